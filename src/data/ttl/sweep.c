#include "data/ttl/sweep.h"

#include "data/core/engine.h"
#include "data/ttl/sweep_step.h"

struct alarm *sweep_alarm(struct engine *engine) {
    return &engine->reaper_alarm;
}

struct sweep_totals sweep_totals(const struct engine *engine) {
    return (struct sweep_totals){
        .documents = engine->expired_documents, .keys = engine->expired_keys, .range_deletes = engine->range_deletes};
}

int64_t sweep_limit(struct collection *collection) {
    return max_int64(horizon_removal_limit(collection->engine->horizon), collection_horizon(collection));
}

int64_t sweep_slack_ms(const struct collection *collection, const struct index *index) {
    enum { LIFETIME_PARTS = 32 };
    bool is_hidden = horizon_mode(collection->engine->horizon) == HORIZON_EXACT;
    return collection->is_series && is_hidden && index_expires(index)
               ? min_int64(index_deadline_of_date(index, 0) / LIFETIME_PARTS, collection->engine->sweep_slack_max_ms)
               : 0;
}

void sweep_limit_slack(struct engine *engine, int64_t limit_ms) {
    enum { SLACK_MAX_MS = 15 * MINUTE_MS };
    engine->sweep_slack_max_ms = min_int64(limit_ms, SLACK_MAX_MS);
    alarm_set(sweep_alarm(engine), ALARM_NOW);
}

bool sweep_begin(struct commit *commit, struct operation *op, struct collection *collection, int64_t until_ms,
                 struct error *err) {
    commit_init(commit, op, collection);
    commit->lock.sweeps_ms = until_ms;
    commit->lock.touches_ms = INT64_MIN; /* Conflicts with any other sweep, so they take turns. */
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
        /* Asked under the lock: the brake may have come on, or the horizon fallen, since the caller looked. */
        order.until_ms = min_int64(order.until_ms, sweep_limit(collection));
        const struct index *index = schema_index_with_id(commit.schema, index_id);
        ok = index == NULL || sweep_locked(&commit, index, order, out, err);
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
        if (index_is_swept(&schema->indexes[i])) {
            ok = sweep_index(op, collection, schema->indexes[i].id, (struct sweep_order){until_ms}, NULL, err);
        }
    }
    schema_release(schema);
    return ok;
}

static bool await_idle_in(struct operation *op, struct collection *collection, struct error *err) {
    struct commit commit;
    bool ok = sweep_begin(&commit, op, collection, DEADLINE_NEVER - 1, err);
    commit_end(&commit);
    return ok;
}

bool sweep_await_idle(struct operation *op, struct engine *engine, struct error *err) {
    return catalog_visit(op, engine, await_idle_in, err);
}
