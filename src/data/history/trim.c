/* Keeps the history within its limits. The records of one time leave together, so one stored time says what is lost. */
#include "data/history/internal.h"
#include "log/log.h"
#include "store/compact.h"

bool history_trimmed_time(struct store_view *view, uint64_t *out, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    bool ok = store_get(view, META_TABLE(META_HISTORY_STATE), HISTORY_TRIMMED_KEY, &arena, &stored, err);
    *out = ok && stored.size == sizeof *out ? load_le64(stored.data) : 0;
    arena_free(&arena);
    return ok;
}

bool history_last_time(struct store_view *view, uint64_t *out, struct error *err) {
    struct arena arena = {0};
    struct slice key = {0};
    bool ok = history_trimmed_time(view, out, err) && store_last_key(view, STORE_EVENTS_TABLE, &arena, &key, err);
    *out = ok && key.size > 0 ? load_be64(key.data) : *out;
    arena_free(&arena);
    return ok;
}

bool history_size(struct engine *engine, struct history_size *out, struct error *err) {
    struct arena arena = {0};
    struct slice stored = {0};
    bool ok =
        store_get(store_latest(engine->store), META_TABLE(META_HISTORY_STATE), HISTORY_SIZE_KEY, &arena, &stored, err);
    struct store_counters counters = store_counters_decode(stored);
    *out = (struct history_size){counters.values[HISTORY_KEPT_BYTES], counters.values[HISTORY_TRIMMED_BYTES],
                                 watches_count(engine)};
    arena_free(&arena);
    return ok;
}

/* The records after one time and up to another. */
struct cut {
    uint64_t after;
    uint64_t last;
    int64_t bytes;
};

static bool measure_cut(struct operation *op, struct engine *engine, int64_t excess_bytes, int64_t until_ms,
                        struct cut *cut, struct error *err) {
    struct store_range range = {.table = STORE_EVENTS_TABLE, .lower = STORE_EVENT_KEY(cut->after + 1, 0)};
    struct store_iterator *iterator = store_iterate(store_latest(engine->store), range, STORE_FORWARD_ONCE);
    struct store_item item;
    struct fields events;
    bool ok = true;
    while ((ok = operation_check(op, err) && store_next(iterator, &item, err)) && item.key.data != NULL) {
        uint64_t time = load_be64(item.key.data);
        if (time != cut->last && cut->bytes >= excess_bytes &&
            event_record_open(item.value, &events).wall_ms > until_ms) {
            break;
        }
        cut->last = time;
        cut->bytes += (int64_t)item.value.size;
        operation_give_way(op);
    }
    store_iterator_close(iterator);
    return ok;
}

static bool commit_cut(struct operation *op, struct engine *engine, struct cut cut, struct error *err) {
    struct store_batch *batch = store_batch_new(engine->store);
    uint8_t last[sizeof cut.last];
    store_le64(last, cut.last);
    store_batch_delete_range(batch, (struct store_range){STORE_EVENTS_TABLE, STORE_EVENT_KEY(cut.after + 1, 0),
                                                         STORE_EVENT_KEY(cut.last + 1, 0)});
    store_batch_put(batch, META_TABLE(META_HISTORY_STATE), HISTORY_TRIMMED_KEY, slice_of(last, sizeof last));
    struct store_counters amounts = {{[HISTORY_KEPT_BYTES] = -cut.bytes, [HISTORY_TRIMMED_BYTES] = cut.bytes}};
    store_batch_add(batch, META_TABLE(META_HISTORY_STATE), HISTORY_SIZE_KEY, &amounts);
    bool ok = log_commit(engine->log, op, batch, err);
    store_batch_free(batch);
    return ok;
}

bool history_trim(struct operation *op, struct engine *engine, struct history_limits limits, struct error *err) {
    struct history_size size;
    struct cut cut = {0};
    return !engine_is_writable(engine) ||
           (history_size(engine, &size, err) && history_trimmed_time(store_latest(engine->store), &cut.after, err) &&
            measure_cut(op, engine, size.kept_bytes - limits.bytes, horizon_clock_ms(engine->horizon) - limits.age_ms,
                        &cut, err) &&
            (cut.bytes == 0 || commit_cut(op, engine, cut, err)));
}

bool history_compact(struct operation *op, struct engine *engine, struct error *err) {
    uint64_t trimmed = 0;
    return history_trimmed_time(store_latest(engine->store), &trimmed, err) &&
           store_compact(engine->store, op,
                         &(struct store_range){.table = STORE_EVENTS_TABLE, .upper = STORE_EVENT_KEY(trimmed + 1, 0)},
                         1, err);
}
