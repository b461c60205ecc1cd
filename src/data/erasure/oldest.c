#include "data/erasure/oldest.h"

#include "data/history/internal.h"
#include "data/schema/frontier.h"
#include "data/ttl/dates.h"
#include "log/member/time.h"

/* *key is empty if the range is. Whoever else reads the table reports a failure. */
static bool read_first_key(struct engine *engine, struct store_range range, struct arena *arena, struct slice *key) {
    struct store_iterator *iterator = store_iterate(store_latest(engine->store), range, STORE_FORWARD_ONCE);
    struct store_item item;
    struct error err;
    bool ok = store_next(iterator, &item, &err);
    *key = arena_copy(arena, item.key);
    store_iterator_close(iterator);
    return ok;
}

int64_t oldest_deadline_ms(struct collection *collection, const struct index *index, int64_t now_ms) {
    int64_t oldest_ms = frontier_of_index(index);
    if (oldest_ms > now_ms) {
        return DEADLINE_NEVER;
    }
    struct arena arena = {0};
    struct slice key;
    int64_t date_ms = 0;
    if (read_first_key(collection->engine, index_deadlines_between(collection, index, oldest_ms, now_ms, &arena),
                       &arena, &key)) {
        oldest_ms = key_read_date(key, &date_ms) ? index_deadline_of_date(index, date_ms) : DEADLINE_NEVER;
    }
    arena_free(&arena);
    return oldest_ms;
}

int64_t oldest_event_ms(struct engine *engine) {
    struct arena arena = {0};
    struct error err;
    struct slice key;
    uint64_t trimmed = 0;
    int64_t oldest_ms = 0;
    if (history_trimmed_time(store_latest(engine->store), &trimmed, &err) &&
        read_first_key(engine, (struct store_range){STORE_EVENTS_TABLE, STORE_EVENT_KEY(trimmed + 1, 0)}, &arena,
                       &key)) {
        oldest_ms = key.size > 0 ? log_time_ms(load_be64(key.data)) : INT64_MAX;
    }
    arena_free(&arena);
    return oldest_ms;
}
