#include "data/ttl/evict.h"

#include "data/core/bulk.h"
#include "data/schema/frontier.h"
#include "data/ttl/block_sweep.h"
#include "data/ttl/dates.h"
#include "data/ttl/sweep_step.h"

enum { SLACK_PARTS = 20, STEP_ENTRIES_MAX = 16384 };

const struct expiry_rule *evict_rule_exceeded(const struct schema *schema, struct collection_size size) {
    const struct expiry_rule *rule = rules_find_budget(schema);
    return rule != NULL && rule_is_exceeded(rule, size.documents, size.bytes) ? rule : NULL;
}

static bool keeps_enough(int64_t left, int64_t budget) {
    return left >= budget - budget / SLACK_PARTS;
}

/* EVICT-2: whether the next document, of this many bytes, is to go. If so, it is taken off *size. */
static bool eviction_takes(struct eviction *eviction, const struct expiry_rule *rule, struct collection_size *size,
                           int64_t bytes) {
    struct collection_size left = {size->documents - 1, size->bytes - bytes};
    eviction->for_bytes |= size->bytes > rule->max_bytes;
    eviction->for_documents |= size->documents > rule->max_documents;
    bool takes = rule_is_exceeded(rule, size->documents, size->bytes) ||
                 ((eviction->for_bytes || eviction->for_documents) &&
                  (!eviction->for_bytes || keeps_enough(left.bytes, rule->max_bytes)) &&
                  (!eviction->for_documents || keeps_enough(left.documents, rule->max_documents)));
    *size = takes ? left : *size;
    return takes;
}

/* How far the size is above the budget less one part in slack_parts of it. */
static int64_t excess(int64_t size, int64_t budget, int64_t slack_parts) {
    return size - (budget - budget / slack_parts);
}

/* Chooses the time at which blocks of readings are cut, aiming at the middle of the slack, and how many may go without
 * passing its end. */
static bool aim_at_readings(struct collection *collection, const struct expiry_rule *rule, struct eviction *eviction,
                            struct error *err) {
    struct collection_size size = collection_size(collection);
    struct collection_size wanted = {
        size.documents > rule->max_documents ? excess(size.documents, rule->max_documents, 2 * SLACK_PARTS) : 0,
        size.bytes > rule->max_bytes ? excess(size.bytes, rule->max_bytes, 2 * SLACK_PARTS) : 0};
    struct collection_size found = {0};
    eviction->readings_left = 0;
    if (wanted.documents + wanted.bytes > 0 &&
        !block_sweep_estimate(collection, rule->index, wanted, &eviction->until_ms, &found, err)) {
        return false;
    }
    if (found.documents > 0 && wanted.documents > 0) {
        eviction->readings_left = excess(size.documents, rule->max_documents, SLACK_PARTS);
    }
    if (found.documents > 0 && wanted.bytes > 0) {
        int64_t mean_bytes = found.bytes / found.documents;
        int64_t for_bytes = 1 + (excess(size.bytes, rule->max_bytes, SLACK_PARTS) - 1) / mean_bytes;
        eviction->readings_left = max_int64(eviction->readings_left, for_bytes);
    }
    return true;
}

/* It keeps to one aim from step to step, until that is reached. */
static bool plan_readings(struct collection *collection, const struct expiry_rule *rule, struct eviction *eviction,
                          struct sweep_order limit, struct sweep_order *out, struct error *err) {
    bool has_aim = eviction->readings_left > 0 && frontier_of_index(rule->index) <= eviction->until_ms;
    bool ok = has_aim || aim_at_readings(collection, rule, eviction, err);
    *out = (struct sweep_order){min_int64(eviction->until_ms, limit.until_ms), eviction->purges,
                                .evicts = min_size((size_t)eviction->readings_left, limit.evicts)};
    return ok;
}

/* Walks the index from its start, as far as `limit` allows, and gives the order that removes what is to go. A document
 * with several dates may be counted twice, which only leaves some to the next step. */
static bool plan(struct collection *collection, const struct expiry_rule *rule, struct eviction *eviction,
                 struct sweep_order limit, struct sweep_order *out, struct error *err) {
    if (collection->is_series) {
        return plan_readings(collection, rule, eviction, limit, out, err);
    }
    const struct index *index = rule->index;
    int64_t from_ms = frontier_of_index(index);
    *out = (struct sweep_order){.purges = eviction->purges};
    if (from_ms > limit.until_ms) {
        return true;
    }
    struct arena arena = {0};
    struct store_iterator *iterator =
        store_iterate(store_latest(collection->engine->store),
                      index_deadlines_between(collection, index, from_ms, limit.until_ms, &arena), STORE_FORWARD);
    struct collection_size size = collection_size(collection);
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = true;
    while (out->evicts < limit.evicts && (ok = store_next(iterator, &item, err)) && key_read_date(item.key, &date_ms) &&
           eviction_takes(eviction, rule, &size, dated_document_size(index, item))) {
        out->until_ms = index_deadline_of_date(index, date_ms);
        out->evicts++;
    }
    store_iterator_close(iterator);
    arena_free(&arena);
    return ok;
}

/* Plans again, since the writers that the lock now keeps out may have changed what is due. */
static bool evict_locked(struct commit *commit, struct eviction *eviction, struct sweep_order limit,
                         struct sweep_result *out, struct error *err) {
    struct horizon *horizon = commit->collection->engine->horizon;
    const struct expiry_rule *rule = rules_find_budget(commit->schema);
    if (rule == NULL || horizon_mode(horizon) == HORIZON_BRAKE) {
        return true;
    }
    size_t allowed =
        eviction->purges ? SIZE_MAX : steering_allow(rule->index, limit.until_ms, horizon_clock_ms(horizon)).documents;
    limit.evicts = min_size(limit.evicts, allowed);
    struct sweep_order order;
    if (!plan(commit->collection, rule, eviction, limit, &order, err) ||
        (order.evicts > 0 && !sweep_locked(commit, rule->index, order, out, err))) {
        return false;
    }
    rule->activity->documents += out->documents;
    eviction->readings_left -= out->documents;
    out->more = out->documents > 0 && (size_t)out->documents < allowed;
    return true;
}

bool evict_step(struct operation *op, struct collection *collection, struct eviction *eviction,
                struct sweep_result *out, struct error *err) {
    const struct schema *schema = collection_schema(collection);
    const struct expiry_rule *rule = rules_find_budget(schema);
    struct sweep_order limit = {.until_ms = DEADLINE_NEVER - 1,
                                .evicts = collection->is_series
                                              ? SIZE_MAX
                                              : min_size(bulk_limits(collection->engine).writes, STEP_ENTRIES_MAX)};
    struct sweep_order order = {0};
    *out = (struct sweep_result){0};
    /* A first plan tells how far the lock must reach, so that the writers of younger documents go on. */
    bool ok = rule == NULL || plan(collection, rule, eviction, limit, &order, err);
    schema_release(schema);
    if (!ok || order.evicts == 0) {
        return ok;
    }
    struct commit commit;
    order.until_ms = max_int64(order.until_ms, HORIZON_NONE + 1);
    ok = sweep_begin(&commit, op, collection, order.until_ms, err) && evict_locked(&commit, eviction, order, out, err);
    commit_end(&commit);
    return ok || err->code == ERROR_NAMESPACE_NOT_FOUND;
}

bool evict_purge(struct operation *op, struct collection *collection, uint32_t index_id, int64_t *removed,
                 struct error *err) {
    const struct schema *schema = collection_schema(collection);
    const struct expiry_rule *rule = evict_rule_exceeded(schema, collection_size(collection));
    struct eviction eviction = {.purges = true};
    bool is_named = rule != NULL && rule->index->id == index_id;
    bool ok = !is_named || sweep_collection(op, collection, sweep_limit(collection), err);
    for (struct sweep_result step = {.more = is_named}; ok && step.more;) {
        ok = operation_check_now(op, err) && evict_step(op, collection, &eviction, &step, err);
        *removed += ok ? step.documents : 0;
    }
    schema_release(schema);
    return ok;
}

bool evict_foresee(struct operation *op, struct collection *collection, const struct expiry_rule *rule, int64_t from_ms,
                   struct collection_size *size, struct error *err) {
    struct eviction eviction = {0};
    if (collection->is_series) {
        /* Its index lists blocks, so each reading is taken to be of the average size. */
        while (size->documents > 0 && eviction_takes(&eviction, rule, size, size->bytes / size->documents)) {
        }
        return true;
    }
    struct store_iterator *iterator =
        store_iterate(store_latest(collection->engine->store),
                      index_dates_from(collection, rule->index, from_ms, &op->arena), STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = true;
    while ((ok = operation_check(op, err) && store_next(iterator, &item, err)) && item.key.data != NULL &&
           eviction_takes(&eviction, rule, size, dated_document_size(rule->index, item))) {
    }
    store_iterator_close(iterator);
    return ok;
}
