#include "data/ttl/lease.h"

#include "data/schema/frontier.h"
#include "data/ttl/dates.h"

/* No deadline that the index has stored lies after bound_ms and before the result. */
static int64_t next_deadline(struct collection *collection, const struct index *index, int64_t bound_ms) {
    int64_t frontier_ms = frontier_of_index(index);
    if (frontier_ms > bound_ms) {
        return frontier_ms;
    }
    struct arena arena = {0};
    /* A block of readings that begins before the bound may have any deadline after it. */
    int64_t from_ms = collection->is_series ? frontier_ms : bound_ms + 1;
    struct store_range range = index_dates_from(collection, index, index_date_of_deadline(index, from_ms), &arena);
    struct store_iterator *iterator = store_iterate(store_latest(collection->engine->store), range, STORE_FORWARD_ONCE);
    struct store_item item;
    struct error err; /* The reaper reports an index that cannot be read. */
    int64_t date_ms = 0;
    int64_t next_ms = frontier_ms;
    if (store_next(iterator, &item, &err)) {
        next_ms = key_read_date(item.key, &date_ms) ? max_int64(index_deadline_of_date(index, date_ms), bound_ms + 1)
                                                    : DEADLINE_NEVER;
    }
    store_iterator_close(iterator);
    arena_free(&arena);
    return next_ms;
}

int64_t lease_next_deadline(struct engine *engine, int64_t bound_ms) {
    struct arena arena = {0};
    struct collection_list collections = catalog_list_unsorted(engine, &arena);
    int64_t next_ms = DEADLINE_NEVER;
    for (size_t c = 0; c < collections.count; c++) {
        const struct schema *schema = collection_schema(collections.items[c]);
        for (size_t i = 0; i < schema->index_count; i++) {
            if (index_is_swept(&schema->indexes[i])) {
                next_ms = min_int64(next_ms, next_deadline(collections.items[c], &schema->indexes[i], bound_ms));
            }
        }
        schema_release(schema);
    }
    arena_free(&arena);
    return next_ms;
}

void lease_renew(struct engine *engine) {
    int64_t bound_ms = horizon_begin_renewal(engine->horizon);
    if (horizon_mode(engine->horizon) == HORIZON_EXACT) { /* A change of mode sets the alarm. */
        horizon_end_renewal(engine->horizon, lease_next_deadline(engine, bound_ms));
    }
}
