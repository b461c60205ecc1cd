/* The count command. */
#include "command/crud/explain.h"
#include "command/crud/reading.h"
#include "data/read/read.h"

/* Gives no rows, and counts those of its input. Without an input, the count is known already. */
struct counter {
    struct source base;
    int64_t count;
};

static bool counter_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    *out = (struct row){0};
    int64_t dropped = 0;
    bool ok = source->input == NULL || source_drop(source->input, op, INT64_MAX, &dropped, err);
    ((struct counter *)source)->count += dropped;
    return ok;
}

static void counter_explain(const struct source *source, bool stats, struct builder *out) {
    builder_add(out, "stage", value_text(source->input != NULL ? "COUNT" : "RECORD_STORE_FAST_COUNT"));
    if (stats) {
        builder_add(out, "nCounted", value_integer(((const struct counter *)source)->count));
    }
}

static struct reading reading_of(const struct reading *args) {
    struct reading reading = *args;
    reading.find.needs_known = true;
    reading.find.use = ROWS_SUMMARIZED;
    reading.find.limit = llabs(reading.find.limit);
    return reading;
}

static bool counts_everything(const struct target *target, const struct reading *reading) {
    return target->collection != NULL && document_is_empty(reading->find.filter) &&
           value_is_missing(reading->find.hint) && reading->collation.size == 0;
}

/* The collection's counter includes expired documents that are still stored, so it serves only while there are none.
 * That is checked before and after reading it, because one might expire, or be removed, in between. */
static bool count_everything(struct operation *op, struct collection *collection, int64_t *count, struct error *err) {
    if (!collection_has_backlog(collection)) {
        *count = collection_size(collection).documents;
        if (!collection_has_backlog(collection)) {
            return true;
        }
    }
    struct read read;
    *count = 0;
    if (!read_open(op, collection, READ_SNAPSHOT, &read, err)) {
        return err->code == ERROR_NAMESPACE_NOT_FOUND;
    }
    bool ok = read_count(&read, count, err);
    read_close(&read);
    return ok;
}

static bool counter_open(struct request *request, const struct target *target, struct reading *reading,
                         struct counter *out, struct error *err) {
    static const struct source_type type = {.next = counter_next, .explain = counter_explain};
    *out = (struct counter){.base.type = &type};
    if (reading_is_pipeline(request, target) || !counts_everything(target, reading)) {
        return reading_open(request, target, reading, request->arena, &out->base.input, err);
    }
    const struct find_spec *find = &reading->find;
    int64_t all = 0;
    bool ok = count_everything(request->op, target->collection, &all, err);
    out->count = min_int64(max_int64(0, all - find->skip), find->limit > 0 ? find->limit : INT64_MAX);
    return ok;
}

static bool count_run(struct request *request, const void *args, struct error *err) {
    struct reading reading = reading_of(args);
    struct target target = target_open(request->op, request->service->engine, request->ns);
    struct counter counter;
    struct row end;
    bool ok = counter_open(request, &target, &reading, &counter, err);
    if (ok) {
        ok = source_next(&counter.base, request->op, &end, err);
        builder_add(&request->reply, "n", value_integer(counter.count));
        request->report.plan_summary = find_summary(&counter.base, request->arena);
        source_close(&counter.base);
    }
    target_close(&target);
    return ok;
}

static bool count_explain(struct request *request, const void *args, enum explain_verbosity verbosity,
                          struct error *err) {
    struct reading reading = reading_of(args);
    struct target target = target_open(request->op, request->service->engine, request->ns);
    struct counter counter;
    bool ok = reading_is_pipeline(request, &target) ? reading_explain(request, &target, &reading, verbosity, err)
                                                    : counter_open(request, &target, &reading, &counter, err) &&
                                                          explain_source(request, &counter.base, verbosity, err);
    target_close(&target);
    return ok;
}

static const struct option_spec count_options[] = {
    {"query", OPTION_DOCUMENT, offsetof(struct reading, find.filter)},
    {"skip", OPTION_INTEGER, offsetof(struct reading, find.skip), .max = INT64_MAX},
    {"limit", OPTION_INTEGER, offsetof(struct reading, find.limit), .min = -INT64_MAX, .max = INT64_MAX,
     .range_code = ERROR_FAILED_TO_PARSE, .is_whole = true},
    {"hint", OPTION_VALUE, offsetof(struct reading, find.hint)},
    {"collation", OPTION_DOCUMENT, offsetof(struct reading, collation)},
    {"fields", OPTION_IGNORED},
    {0},
};

const struct command command_count = {.name = "count",
                                      .run = count_run,
                                      .explain = count_explain,
                                      .options = count_options,
                                      .args_size = sizeof(struct reading),
                                      .flags = COMMAND_ON_COLLECTION | COMMAND_KNOWS_BUCKETS | COMMAND_READS |
                                               COMMAND_STABLE_API};
