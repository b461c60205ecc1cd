#include "command/crud/reading.h"

#include "base/clock.h"
#include "command/crud/explain.h"
#include "query/pipeline/pipeline.h"
#include "query/plan/hint.h"

bool reading_prepare(struct request *request, const struct target *target, struct reading *reading, struct arena *arena,
                     struct error *err) {
    const struct collation *collation = NULL;
    return find_collation(target->collection, reading->collation, arena, &collation, err) &&
           expr_env_init(&reading->find.env, arena, collation, reading->let, clock_wall_ms(), request->op, err);
}

static bool may_use_disk(const struct request *request, const struct reading *reading) {
    return value_is_missing(reading->allow_disk_use) ? request->service->parameters.allow_disk_use != 0
                                                     : value_is_true(reading->allow_disk_use);
}

static void add_stage(struct builder *stages, const char *name, struct value argument, bool wanted) {
    if (wanted) {
        builder_open_document(stages, NULL);
        builder_add(stages, name, argument);
        builder_close(stages);
    }
}

static bool open_pipeline(struct request *request, const struct reading *reading, struct arena *arena,
                          struct source **out, struct error *err) {
    const struct find_spec *find = &reading->find;
    struct slice sort = find->sort;
    int natural = 0;
    if (!hint_read_natural(find->hint, &sort, &natural, err)) {
        return false;
    }
    struct builder stages = builder_array(request->arena);
    add_stage(&stages, "$match", value_document(find->filter), !document_is_empty(find->filter));
    add_stage(&stages, "$sort", value_document(sort), !document_is_empty(sort));
    add_stage(&stages, "$skip", value_int64(find->skip), find->skip > 0);
    add_stage(&stages, "$limit", value_int64(find->limit), find->limit > 0);
    add_stage(&stages, "$project", value_document(find->projection), !document_is_empty(find->projection));
    struct pipeline_spec spec = {
        .engine = request->service->engine,
        .database = request->database,
        .collection = request->collection,
        .stages = builder_finish(&stages),
        .collation = reading->collation,
        .let = reading->let,
        .hint = natural != 0 && value_is_missing(find->hint) ? value_document(find->sort) : find->hint,
        .sort_memory_bytes = (size_t)request->service->parameters.sort_memory_bytes,
        .group_memory_bytes = (size_t)request->service->parameters.group_memory_bytes,
        .allow_disk_use = may_use_disk(request, reading),
        .on_buckets = request->on_buckets,
        .input = report_member_collection(request),
    };
    return pipeline_open(request->op, &spec, arena, out, err);
}

bool reading_open(struct request *request, const struct target *target, struct reading *reading, struct arena *arena,
                  struct source **out, struct error *err) {
    if (reading_is_pipeline(request, target)) {
        return open_pipeline(request, reading, arena, out, err);
    }
    reading->find.sort_memory_bytes = (size_t)request->service->parameters.sort_memory_bytes;
    reading->find.spill_path = may_use_disk(request, reading) ? engine_scratch_path(target->engine) : NULL;
    return reading_prepare(request, target, reading, arena, err) &&
           find_open(request->op, target->collection, &reading->find, arena, out, err);
}

bool reading_explain(struct request *request, const struct target *target, struct reading *reading,
                     enum explain_verbosity verbosity, struct error *err) {
    struct source *source = NULL;
    if (!reading_open(request, target, reading, request->arena, &source, err)) {
        return false;
    }
    return reading_is_pipeline(request, target) ? explain_pipeline(request, source, verbosity, err)
                                                : explain_source(request, source, verbosity, err);
}
