/* The findAndModify command. */
#include "command/core/namespace.h"
#include "command/crud/writing.h"
#include "query/cursor.h"

struct find_and_modify_args {
    struct modify_spec spec;
    bool remove;
    bool returns_new;
};

static bool is_positional(struct slice projection) {
    FOR_EACH_FIELD (field, projection) {
        if (field.name.size >= 2 && slice_is(slice_after(field.name, field.name.size - 2), ".$")) {
            return true;
        }
    }
    return false;
}

static bool spec_of(struct request *request, const struct find_and_modify_args *args, struct modify_spec *spec,
                    struct error *err) {
    *spec = args->spec;
    spec->keep = args->returns_new ? MODIFY_KEEP_NEW : MODIFY_KEEP_OLD;
    writing_complete_spec(request, spec);
    if (args->remove == !value_is_missing(spec->update)) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "findAndModify needs either update or remove: true");
    }
    if (args->remove && (args->returns_new || spec->upsert || spec->array_filters.size > 0)) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "remove: true cannot go with new, upsert or arrayFilters");
    }
    if (args->returns_new && is_positional(spec->projection)) {
        return error_set(err, ERROR_BAD_VALUE, "a projection with $ cannot go with new: true");
    }
    return (args->remove || writing_check_update(spec, err)) && namespace_check_writable(request->ns, err);
}

static bool find_and_modify_run(struct request *request, const void *data, struct error *err) {
    const struct find_and_modify_args *args = data;
    struct modify_spec spec;
    struct modify_result result;
    if (!spec_of(request, args, &spec, err)) {
        return false;
    }
    struct target target = target_open(request->op, request->service->engine, request->ns);
    bool ok = modify_run(request->op, &target, &spec, request->arena, &result, err);
    target_close(&target);
    if (!ok || !cursor_check_size(result.document, err)) {
        return false;
    }
    bool upserted = !value_is_missing(result.upserted_id);
    struct builder *reply = &request->reply;
    builder_open_document(reply, "lastErrorObject");
    builder_add(reply, "n", value_integer(result.matched + upserted));
    builder_add(reply, "updatedExisting", args->remove ? value_missing() : value_bool(result.matched > 0));
    builder_add(reply, "upserted", result.upserted_id);
    builder_close(reply);
    builder_add(reply, "value", result.document.size > 0 ? value_document(result.document) : value_null());

    request->report.plan_summary = result.plan_summary;
    if (args->remove) {
        request->report.deleted = result.modified;
    } else {
        request->report.matched = result.matched;
        request->report.modified = result.modified;
        request->report.upserted = upserted;
    }
    return true;
}

static bool find_and_modify_explain(struct request *request, const void *args, enum explain_verbosity verbosity,
                                    struct error *err) {
    struct modify_spec spec;
    return spec_of(request, args, &spec, err) && writing_explain(request, &spec, verbosity, err);
}

static const struct option_spec find_and_modify_options[] = {
    {"query", OPTION_DOCUMENT, offsetof(struct find_and_modify_args, spec.filter)},
    {"update", OPTION_VALUE, offsetof(struct find_and_modify_args, spec.update)},
    {"remove", OPTION_FLAG, offsetof(struct find_and_modify_args, remove)},
    {"new", OPTION_FLAG, offsetof(struct find_and_modify_args, returns_new)},
    {"upsert", OPTION_FLAG, offsetof(struct find_and_modify_args, spec.upsert)},
    {"sort", OPTION_DOCUMENT, offsetof(struct find_and_modify_args, spec.sort)},
    {"fields", OPTION_DOCUMENT, offsetof(struct find_and_modify_args, spec.projection)},
    {"arrayFilters", OPTION_ARRAY, offsetof(struct find_and_modify_args, spec.array_filters)},
    {"hint", OPTION_VALUE, offsetof(struct find_and_modify_args, spec.hint)},
    {"collation", OPTION_DOCUMENT, offsetof(struct find_and_modify_args, spec.collation)},
    {"let", OPTION_DOCUMENT, offsetof(struct find_and_modify_args, spec.let)},
    {"bypassDocumentValidation", OPTION_FLAG, offsetof(struct find_and_modify_args, spec.bypass_validation)},
    {"bypassEmptyTsReplacement", OPTION_BOOL, offsetof(struct find_and_modify_args, spec.keep_empty_timestamps)},
    {0},
};

const struct command command_find_and_modify = {.name = "findAndModify",
                                                .alias = "findandmodify",
                                                .run = find_and_modify_run,
                                                .explain = find_and_modify_explain,
                                                .options = find_and_modify_options,
                                                .args_size = sizeof(struct find_and_modify_args),
                                                .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API};
