/* The update and delete commands, which run a list of statements. */
#include "command/crud/writing.h"
#include "query/plan/hint.h"

struct modify_args {
    struct documents statements;
    bool ordered;
    struct modify_spec shared; /* What the command sets for all its statements. */
};

/* Adds what one statement says to a spec. */
typedef bool (*statement_reader)(struct slice statement, struct arena *arena, struct modify_spec *spec,
                                 struct error *err);

static bool read_update(struct slice statement, struct arena *arena, struct modify_spec *spec, struct error *err) {
    static const struct option_spec options[] = {
        {"q", OPTION_DOCUMENT, offsetof(struct modify_spec, filter), .required = true},
        {"u", OPTION_VALUE, offsetof(struct modify_spec, update), .required = true},
        {"upsert", OPTION_BOOL, offsetof(struct modify_spec, upsert)},
        {"multi", OPTION_BOOL, offsetof(struct modify_spec, multi)},
        {"arrayFilters", OPTION_ARRAY, offsetof(struct modify_spec, array_filters)},
        {"c", OPTION_DOCUMENT, offsetof(struct modify_spec, constants)},
        {"sort", OPTION_DOCUMENT, offsetof(struct modify_spec, sort)},
        {"hint", OPTION_VALUE, offsetof(struct modify_spec, hint)},
        {"collation", OPTION_DOCUMENT, offsetof(struct modify_spec, collation)},
        {0},
    };
    return options_parse(options, "update.updates", statement, arena, spec, err) && writing_check_update(spec, err) &&
           hint_check_type(spec->hint, err) && writing_check_sort(spec, err);
}

static bool read_delete(struct slice statement, struct arena *arena, struct modify_spec *spec, struct error *err) {
    struct delete_args {
        struct modify_spec spec;
        double limit;
    } args = {.spec = *spec};
    static const struct option_spec options[] = {
        {"q", OPTION_DOCUMENT, offsetof(struct delete_args, spec.filter), .required = true},
        {"limit", OPTION_REAL, offsetof(struct delete_args, limit), .required = true},
        {"hint", OPTION_VALUE, offsetof(struct delete_args, spec.hint)},
        {"collation", OPTION_DOCUMENT, offsetof(struct delete_args, spec.collation)},
        {0},
    };
    if (!options_parse(options, "delete.deletes", statement, arena, &args, err) ||
        !hint_check_type(args.spec.hint, err)) {
        return false;
    }
    *spec = args.spec;
    spec->multi = args.limit == 0;
    return spec->multi || args.limit == 1 ||
           error_set(err, ERROR_FAILED_TO_PARSE, "the limit of a delete is 1, or 0 for all matches");
}

/* A statement that cannot be read fails the command before any other has run. */
static bool read_statements(struct request *request, const struct modify_args *args, statement_reader read,
                            struct modify_spec **out, struct error *err) {
    struct modify_spec shared = args->shared;
    writing_complete_spec(request, &shared);
    *out = arena_alloc(request->arena, args->statements.count * sizeof shared);
    for (size_t i = 0; i < args->statements.count; i++) {
        (*out)[i] = shared;
        if (!read(args->statements.items[i], request->arena, &(*out)[i], err)) {
            return false;
        }
    }
    return true;
}

struct totals {
    int64_t matched;
    int64_t modified;
    int64_t upserted;
    struct builder upserted_ids; /* Begun by the first upsert. */
    struct write_errors errors;
};

static void add_result(struct request *request, size_t index, const struct modify_result *result,
                       struct totals *totals) {
    totals->matched += result->matched;
    totals->modified += result->modified;
    if (value_is_missing(result->upserted_id)) {
        return;
    }
    if (totals->upserted++ == 0) {
        totals->upserted_ids = builder_array(request->arena);
    }
    builder_open_document(&totals->upserted_ids, NULL);
    builder_add(&totals->upserted_ids, "index", value_integer((int64_t)index));
    builder_add(&totals->upserted_ids, "_id", result->upserted_id);
    builder_close(&totals->upserted_ids);
}

static bool run_statements(struct request *request, const struct modify_args *args, statement_reader read,
                           struct totals *totals, struct error *err) {
    size_t count = args->statements.count;
    struct modify_spec *specs = NULL;
    totals->errors = (struct write_errors){.request = request, .ordered = args->ordered};
    if (!writing_begin(request, count, err) || !read_statements(request, args, read, &specs, err)) {
        return false;
    }
    struct target target = target_open(request->op, request->service->engine, request->ns);
    struct arena reused = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count && !write_errors_stop(&totals->errors); i++) {
        /* The last statement is the one that the profiler shows, and most often the only one. */
        bool last = i + 1 == count;
        struct modify_result result;
        if (writing_modify(request, &target, &specs[i], i, args->statements.items[i], last ? request->arena : &reused,
                           &result, err)) {
            add_result(request, i, &result, totals);
            request->report.plan_summary = last ? result.plan_summary : NULL;
        } else {
            ok = write_errors_add(&totals->errors, i, err);
        }
        arena_reset(&reused);
    }
    arena_free(&reused);
    target_close(&target);
    return ok;
}

static bool explain_statement(struct request *request, const struct modify_args *args, statement_reader read,
                              enum explain_verbosity verbosity, struct error *err) {
    struct modify_spec *spec = NULL;
    return writing_check_explained(args->statements.count, err) && read_statements(request, args, read, &spec, err) &&
           writing_explain(request, spec, verbosity, err);
}

static bool update_run(struct request *request, const void *args, struct error *err) {
    struct totals totals = {0};
    if (!run_statements(request, args, read_update, &totals, err)) {
        return false;
    }
    builder_add(&request->reply, "n", value_integer(totals.matched + totals.upserted));
    write_errors_reply(&totals.errors, &request->reply);
    if (totals.upserted > 0) {
        builder_add(&request->reply, "upserted", builder_finish_value(&totals.upserted_ids));
    }
    builder_add(&request->reply, "nModified", value_integer(totals.modified));
    request->report.matched = totals.matched;
    request->report.modified = totals.modified;
    request->report.upserted = totals.upserted;
    return true;
}

static bool update_explain(struct request *request, const void *args, enum explain_verbosity verbosity,
                           struct error *err) {
    return explain_statement(request, args, read_update, verbosity, err);
}

static const struct option_spec update_options[] = {
    {"updates", OPTION_DOCUMENTS, offsetof(struct modify_args, statements), .required = true},
    {"ordered", OPTION_BOOL, offsetof(struct modify_args, ordered), .initial = true},
    {"let", OPTION_DOCUMENT, offsetof(struct modify_args, shared.let)},
    {"bypassDocumentValidation", OPTION_FLAG, offsetof(struct modify_args, shared.bypass_validation)},
    {"bypassEmptyTsReplacement", OPTION_BOOL, offsetof(struct modify_args, shared.keep_empty_timestamps)},
    {0},
};

const struct command command_update = {.name = "update",
                                       .run = update_run,
                                       .explain = update_explain,
                                       .options = update_options,
                                       .args_size = sizeof(struct modify_args),
                                       .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API |
                                                COMMAND_TAKES_UUID,
                                       .kind = KIND_UPDATE};

static bool delete_run(struct request *request, const void *args, struct error *err) {
    struct totals totals = {0};
    if (!run_statements(request, args, read_delete, &totals, err)) {
        return false;
    }
    builder_add(&request->reply, "n", value_integer(totals.modified));
    write_errors_reply(&totals.errors, &request->reply);
    request->report.deleted = totals.modified;
    return true;
}

static bool delete_explain(struct request *request, const void *args, enum explain_verbosity verbosity,
                           struct error *err) {
    return explain_statement(request, args, read_delete, verbosity, err);
}

static const struct option_spec delete_options[] = {
    {"deletes", OPTION_DOCUMENTS, offsetof(struct modify_args, statements), .required = true},
    {"ordered", OPTION_BOOL, offsetof(struct modify_args, ordered), .initial = true},
    {"let", OPTION_DOCUMENT, offsetof(struct modify_args, shared.let)},
    {"bypassDocumentValidation", OPTION_FLAG, .discarded = true},
    {0},
};

const struct command command_delete = {.name = "delete",
                                       .run = delete_run,
                                       .explain = delete_explain,
                                       .options = delete_options,
                                       .args_size = sizeof(struct modify_args),
                                       .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API |
                                                COMMAND_TAKES_UUID,
                                       .kind = KIND_REMOVE};
