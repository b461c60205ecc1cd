#include "data/sweep.h"

#include "data/engine.h"
#include "data/held.h"
#include "data/sweep_step.h"

struct alarm *sweep_alarm(struct engine *engine) {
    return &engine->reaper_alarm;
}

struct sweep_totals sweep_totals(const struct engine *engine) {
    return (struct sweep_totals){
        .documents = engine->expired_documents, .keys = engine->expired_keys, .range_deletes = engine->range_deletes};
}

int64_t sweep_index_deadline(const struct index *index) {
    if (!index_expires(index)) {
        return DEADLINE_NEVER;
    }
    /* In this order, because a sweep moves a date from the first to the second. */
    const struct frontier *frontier = &index_runtime(index)->frontier;
    int64_t written_ms = frontier->written_ms;
    int64_t date_ms = min_int64(written_ms, frontier->resume_ms);
    return index_deadline_of_date(index, index->primary ? max_int64(date_ms, 0) : date_ms);
}

int64_t sweep_next_deadline(const struct schema *schema) {
    int64_t deadline_ms = DEADLINE_NEVER;
    for (size_t i = 0; i < schema->index_count; i++) {
        deadline_ms = min_int64(deadline_ms, sweep_index_deadline(&schema->indexes[i]));
    }
    return deadline_ms;
}

int64_t sweep_limit(struct collection *collection) {
    return max_int64(horizon_removal_limit(collection->engine->horizon), collection_horizon(collection));
}

bool sweep_begin(struct commit *commit, struct operation *op, struct collection *collection, int64_t until_ms,
                 struct error *err) {
    commit_init(commit, op, collection);
    commit->claim.sweeps_ms = until_ms;
    commit->claim.touches_ms = INT64_MIN; /* So sweeps take turns. */
    return commit_begin(commit, err);
}

bool sweep_step(struct operation *op, struct collection *collection, uint32_t index_id, struct sweep_order order,
                struct sweep_result *out, struct error *err) {
    *out = (struct sweep_result){0};
    if (order.until_ms == HORIZON_NONE) {
        return true;
    }
    struct commit commit;
    bool ok = sweep_begin(&commit, op, collection, order.until_ms, err);
    if (ok) {
        /* Asked under the claim: the brake may have come on, or the horizon fallen, since the caller looked. */
        order.until_ms = min_int64(order.until_ms, sweep_limit(collection));
        const struct index *index = schema_index_with_id(commit.schema, index_id);
        ok = index == NULL || sweep_latched(&commit, index, order, out, err);
    }
    commit_end(&commit);
    return ok || err->code == ERROR_NAMESPACE_NOT_FOUND;
}

bool sweep_index(struct operation *op, struct collection *collection, uint32_t index_id, struct sweep_order order,
                 int64_t *removed, struct error *err) {
    bool ok = true;
    int64_t done = 0;
    for (struct sweep_result step = {.more = true}; ok && step.more; done += ok ? step.documents : 0) {
        operation_set_progress(op, "Removing expired documents", done, done + collection->documents);
        ok = operation_check_now(op, err) && sweep_step(op, collection, index_id, order, &step, err);
    }
    operation_set_progress(op, NULL, 0, 0);
    if (removed != NULL) {
        *removed += done;
    }
    return ok;
}

bool sweep_collection(struct operation *op, struct collection *collection, int64_t until_ms, struct error *err) {
    const struct schema *schema = collection_schema(collection);
    bool ok = true;
    for (size_t i = 0; ok && i < schema->index_count; i++) {
        if (index_expires(&schema->indexes[i])) {
            ok = sweep_index(op, collection, schema->indexes[i].id, (struct sweep_order){until_ms}, NULL, err);
        }
    }
    schema_release(schema);
    return ok;
}

bool sweep_settle(struct operation *op, struct engine *engine, struct error *err) {
    int64_t held_ms = horizon_held_ms(engine->horizon);
    if (held_ms == HORIZON_NONE) {
        return true;
    }
    struct arena arena = {0};
    struct collection_list collections = catalog_list_unsorted(engine, &arena);
    bool ok = true;
    /* A secondary can remove nothing, so it goes by its clock alone. */
    for (size_t i = 0; ok && engine_is_writable(engine) && i < collections.count; i++) {
        ok = held_settle(op, collections.items[i], err);
    }
    arena_free(&arena);
    if (ok) {
        horizon_release(engine->horizon, held_ms);
    }
    return ok;
}

bool sweep_await_idle(struct operation *op, struct engine *engine, struct error *err) {
    struct arena arena = {0};
    struct collection_list collections = catalog_list_unsorted(engine, &arena);
    bool ok = true;
    for (size_t i = 0; ok && i < collections.count; i++) {
        struct commit commit;
        ok = sweep_begin(&commit, op, collections.items[i], DEADLINE_NEVER - 1, err) ||
             err->code == ERROR_NAMESPACE_NOT_FOUND;
        commit_end(&commit);
    }
    arena_free(&arena);
    return ok;
}
