#include "data/ttl/held.h"

#include <inttypes.h>

#include "base/logger.h"
#include "data/core/commit.h"
#include "data/schema/frontier.h"
#include "data/series/blocks.h"
#include "data/ttl/dates.h"
#include "data/ttl/sweep_step.h"
#include "log/replica.h"

#define ANY_DEADLINE INT64_MIN

/* Raises *latest_ms to the latest deadline, up to until_ms, that the index has stored. */
static bool find_latest(struct collection *collection, const struct index *index, int64_t until_ms, int64_t *latest_ms,
                        struct error *err) {
    if (!deadline_has_passed(frontier_of_index(index), until_ms)) {
        return true;
    }
    struct arena arena = {0};
    struct store_range range = index_deadlines_between(collection, index, frontier_of_index(index), until_ms, &arena);
    struct store_iterator *iterator = store_iterate(store_latest(collection->engine->store), range, STORE_BACKWARD);
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = store_next(iterator, &item, err);
    while (ok && key_read_date(item.key, &date_ms)) {
        /* Blocks of readings are in order of their first dates, so any of them may have the latest. */
        date_ms = collection->is_series ? block_entry_decode(item).last_ms : date_ms;
        int64_t deadline_ms = min_int64(index_deadline_of_date(index, date_ms), until_ms);
        *latest_ms = max_int64(*latest_ms, max_int64(deadline_ms, HORIZON_NONE + 1));
        if (!collection->is_series || deadline_ms == until_ms) {
            break;
        }
        ok = store_next(iterator, &item, err);
    }
    store_iterator_close(iterator);
    arena_free(&arena);
    return ok;
}

static bool is_steered(struct collection *collection) {
    const struct schema *schema = collection_schema(collection);
    bool steered = schema->steered;
    schema_release(schema);
    return steered;
}

static bool store_limit(struct collection *collection, int64_t limit_ms, struct error *err) {
    if (limit_ms == collection->hidden_until_ms) {
        return true;
    }
    struct store *store = collection->engine->store;
    struct store_batch *batch = store_batch_new(store);
    uint8_t stored[sizeof limit_ms];
    store_le64(stored, (uint64_t)limit_ms);
    if (limit_ms == HORIZON_NONE) {
        store_batch_delete(batch, META_TABLE(META_HIDDEN_UNTIL), ID_KEY(collection->id));
    } else {
        store_batch_put(batch, META_TABLE(META_HIDDEN_UNTIL), ID_KEY(collection->id), slice_of(stored, sizeof stored));
    }
    bool ok = store_write(store, batch, err) && store_sync(store, err);
    store_batch_free(batch);
    if (ok) {
        collection->hidden_until_ms = limit_ms;
    }
    return ok;
}

/* Sets the hiding limit to the latest expired deadline that is still stored. It takes a sweep's lock, so that two
 * callers cannot overwrite each other, and so that the brake, which waits for sweeps, waits for this too. An index that
 * cannot be read may hold any deadline up to the horizon. */
static bool hide_what_is_left(struct operation *op, struct collection *collection, int64_t until_ms,
                              struct error *err) {
    struct commit commit;
    bool ok = sweep_begin(&commit, op, collection, max_int64(until_ms, HORIZON_NONE + 1), err);
    int64_t horizon_ms = collection_horizon(collection);
    int64_t hidden_until_ms = HORIZON_NONE;
    for (size_t i = 0; ok && i < commit.schema->index_count; i++) {
        if (!find_latest(collection, &commit.schema->indexes[i], horizon_ms, &hidden_until_ms, err)) {
            hidden_until_ms = horizon_ms;
        }
    }
    ok = ok && store_limit(collection, hidden_until_ms, err);
    commit_end(&commit);
    return ok || err->code == ERROR_NAMESPACE_NOT_FOUND;
}

static bool sweep_and_hide_rest(struct operation *op, struct collection *collection, struct error *err) {
    bool may_hold = collection->hidden_until_ms != HORIZON_NONE || is_steered(collection);
    int64_t until_ms = collection_horizon(collection);
    return sweep_collection(op, collection, until_ms, err) &&
           (!(may_hold || is_steered(collection)) || hide_what_is_left(op, collection, until_ms, err));
}

/* If a collection cannot be swept, it gets a hiding limit instead, so that the horizon can still fall for the
 * others. */
static bool prepare_fall(struct operation *op, struct collection *collection, struct error *err) {
    return sweep_and_hide_rest(op, collection, err) ||
           (operation_check_now(op, err) && hide_what_is_left(op, collection, collection_horizon(collection), err));
}

bool held_release_horizon(struct operation *op, struct engine *engine, struct error *err) {
    int64_t pinned_ms = horizon_pinned_ms(engine->horizon);
    if (pinned_ms == HORIZON_NONE) {
        return true;
    }
    if (!engine_is_writable(engine)) {
        /* A secondary can remove nothing, so it goes by its clock alone. A set's only voter is about to be primary. */
        if (!replica_is_alone(engine->replica)) {
            horizon_release(engine->horizon, pinned_ms);
        }
        return true;
    }
    bool ok = catalog_visit(op, engine, prepare_fall, err) && store_sync(engine->store, err); /* HORIZON-1 */
    if (ok) {
        horizon_release(engine->horizon, pinned_ms);
    }
    return ok;
}

bool held_lower_limit(struct operation *op, struct collection *collection, struct error *err) {
    return collection->hidden_until_ms == HORIZON_NONE ||
           collection->hidden_until_ms <= horizon_now(collection->engine->horizon) ||
           sweep_and_hide_rest(op, collection, err);
}

static int64_t hidden_ahead_ms(struct collection *collection, int64_t deadline_ms) {
    struct horizon *horizon = collection->engine->horizon;
    int64_t hidden_until_ms = collection->hidden_until_ms;
    int64_t now_ms = horizon_clock_ms(horizon);
    bool in_the_way = horizon_mode(horizon) != HORIZON_BRAKE && hidden_until_ms > now_ms &&
                      hidden_until_ms >= deadline_ms && (deadline_ms > now_ms || deadline_ms == ANY_DEADLINE);
    return in_the_way ? hidden_until_ms - now_ms : 0;
}

bool held_admit_deadline(struct operation *op, struct collection *collection, int64_t deadline_ms, struct error *err) {
    if (!held_release_horizon(op, collection->engine, err) ||
        (hidden_ahead_ms(collection, deadline_ms) > 0 && !sweep_and_hide_rest(op, collection, err))) {
        return false;
    }
    int64_t ahead_ms = hidden_ahead_ms(collection, deadline_ms);
    return ahead_ms == 0 ||
           error_set(err, ERROR_OPERATION_FAILED,
                     "the clock has stepped back behind expired documents that this collection's removal settings hold "
                     "back, so a deadline in the next %" PRId64 " s would hide a live document; wait that long, get "
                     "them back with the brake (ttlMonitorEnabled: false), or remove them with expiryPurge",
                     (ahead_ms + SECOND_MS - 1) / SECOND_MS);
}

bool held_admit_lifetime(struct operation *op, struct collection *collection, struct error *err) {
    return held_admit_deadline(op, collection, ANY_DEADLINE, err);
}

/* The name comes last, because a long one cuts the message short. The code is not IllegalOperation, whose message
 * drivers may replace with their own. */
bool held_refuse(const struct schema *schema, const char *harm, const char *purge_option, struct error *err) {
    return error_set(err, ERROR_OPERATION_FAILED,
                     "this would %s expired documents that an index's removal settings hold back. To get them back, "
                     "first pull the brake: db.adminCommand({setParameter: 1, ttlMonitorEnabled: false}). To remove "
                     "them for good, %spurge them first with {expiryPurge: \"%s\"} in database \"%s\"",
                     harm, purge_option, schema->name, schema->database);
}

/* If any reading of the block is revived, the last one that has expired is. */
static bool is_block_revived(struct commit *locked, const struct index *index, struct store_item item,
                             const struct schema *next, int64_t horizon_ms, bool *revived, struct error *err) {
    struct arena arena = {0};
    struct codec codec = {0};
    struct block block;
    bool ok = blocks_get(locked->collection, locked->view, block_entry_decode(item).key, &codec, &arena, &block, err);
    size_t expired = block_rank(&block, (struct instant){index_date_of_deadline(index, horizon_ms), UINT64_MAX}, true);
    if (ok && expired > 0) {
        int64_t lifetime_ms = label_lifetime_ms(next, block.header.label, &arena);
        *revived = lifetime_ms < 0 || add_saturating(block_times(&block)[expired - 1], lifetime_ms) > horizon_ms;
    }
    codec_free(&codec);
    arena_free(&arena);
    return ok;
}

static bool is_revived(struct commit *locked, const struct index *index, struct store_item item,
                       const struct schema *next, int64_t horizon_ms, bool *revived, struct error *err) {
    if (index->trims) {
        *revived = true;
        return true;
    }
    struct arena arena = {0};
    struct record stored;
    bool ok = collection_get(locked->collection, locked->view, dated_record(index, item), &arena, &stored, err);
    *revived =
        ok && stored.document.size > 0 && !deadline_has_passed(schema_deadline(next, stored.document), horizon_ms);
    arena_free(&arena);
    return ok;
}

bool held_check_change(struct commit *locked, const struct index *index, const struct schema *next, int64_t horizon_ms,
                       struct error *err) {
    const struct index *successor = schema_index_with_id(next, index->id);
    int64_t from_ms = frontier_of_index(index);
    if (horizon_ms != HORIZON_NONE && successor != NULL && index_is_swept(successor) && next->series == NULL) {
        from_ms = max_int64(from_ms, index_deadline_of_date(index, index_date_of_deadline(successor, horizon_ms)));
    }
    if (!deadline_has_passed(from_ms, horizon_ms)) {
        return true;
    }
    struct store_range range = index_deadlines_between(locked->collection, index, from_ms, horizon_ms, &locked->arena);
    struct store_iterator *iterator = store_iterate(locked->view, range, STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = true;
    bool revived = false;
    struct seen seen = {0};
    while (ok && !revived && (ok = operation_check(locked->op, err) && store_next(iterator, &item, err)) &&
           item.key.data != NULL) {
        if (next->series != NULL) {
            ok = is_block_revived(locked, index, item, next, horizon_ms, &revived, err);
        } else if (!dated_is_repeat(index, item, &seen)) {
            ok = is_revived(locked, index, item, next, horizon_ms, &revived, err);
        }
    }
    seen_free(&seen);
    store_iterator_close(iterator);
    return ok && (!revived || held_refuse(locked->schema, "revive", "add purge: true to this command, or ", err));
}

static bool check_none_in(struct operation *op, struct collection *collection, struct error *err) {
    const struct schema *schema = collection_schema(collection);
    int64_t horizon_ms = collection_horizon(collection);
    int64_t latest_ms = HORIZON_NONE;
    bool ok = true;
    for (size_t i = 0; ok && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        ok = !steering_is_set(&index->steering) ||
             ((!engine_is_writable(collection->engine) ||
               sweep_index(op, collection, index->id, (struct sweep_order){horizon_ms}, NULL, err)) &&
              find_latest(collection, index, horizon_ms, &latest_ms, err));
    }
    ok = ok && (latest_ms == HORIZON_NONE || held_refuse(schema, "revive", "lift those settings, or ", err));
    schema_release(schema);
    return ok;
}

bool held_check_none(struct operation *op, struct engine *engine, struct error *err) {
    return catalog_visit(op, engine, check_none_in, err);
}

bool held_restore_limits(struct engine *engine, struct error *err) {
    struct store_batch *batch = store_batch_new(engine->store);
    struct store_iterator *iterator = store_iterate(
        store_latest(engine->store), (struct store_range){.table = META_TABLE(META_HIDDEN_UNTIL)}, STORE_FORWARD);
    struct store_item item;
    bool ok = true;
    while ((ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        struct collection *collection = catalog_find_id(engine, load_be32(item.key.data));
        if (collection != NULL) {
            collection->hidden_until_ms = (int64_t)load_le64(item.value.data);
        } else {
            store_batch_delete(batch, META_TABLE(META_HIDDEN_UNTIL), item.key);
        }
        collection_release(collection);
    }
    store_iterator_close(iterator);
    ok = ok && (store_batch_is_empty(batch) || store_write(engine->store, batch, err));
    store_batch_free(batch);
    return ok;
}

void held_forget_limits(struct engine *engine) {
    struct arena arena = {0};
    struct collection_list collections = catalog_list_unsorted(engine, &arena);
    for (size_t i = 0; i < collections.count; i++) {
        struct error err;
        if (!store_limit(collections.items[i], HORIZON_NONE, &err)) {
            logger_write(LOGGER_WARNING, "EXPIRY", "a restart may hide expired documents again: %s", err.message);
            collections.items[i]->hidden_until_ms = HORIZON_NONE;
        }
    }
    arena_free(&arena);
}
