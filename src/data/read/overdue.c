#include "data/read/overdue.h"

#include "base/key_table.h"
#include "base/memory.h"
#include "data/schema/frontier.h"
#include "data/ttl/dates.h"

enum {
    FETCHES_BEFORE_LISTING = 8,
    /* With no frontier, the walk starts at the index's first key, and may pass over many deleted ones. */
    FETCHES_BEFORE_BLIND_LISTING = 1024,
    ENTRIES_PER_FETCH = 16,
    LIST_BYTES_MAX = 8 * MIB,
};

struct overdue {
    int64_t fetches;
    size_t indexes_listed; /* Of the schema's. */
    struct store_iterator *walk;
    bool given_up;
    struct arena arena;
    struct key_table records;
};

/* A commit lowers the frontier only after it can be seen, but until then its lock request tells its deadlines. A
 * transaction's copy has an older snapshot and writes of its own, of which the frontier knows nothing. */
int64_t overdue_frontier(const struct collection *collection) {
    if (!collection->schema->expires) {
        return DEADLINE_NEVER;
    }
    if (collection->part != NULL) {
        return INT64_MIN;
    }
    return min_int64(frontier_of_schema(collection->schema), lock_earliest_write(&collection->locks));
}

static void end_walk(struct overdue *overdue) {
    store_iterator_close(overdue->walk);
    overdue->walk = NULL;
}

/* Adds one record key to the list, or moves on to the next index. */
static bool list_one(struct read *read, struct overdue *overdue, struct error *err) {
    const struct index *index = &read->schema->indexes[overdue->indexes_listed];
    if (overdue->walk == NULL && index_expires(index)) {
        struct store_range due =
            index_deadlines_between(read->collection, index, read->frontier_ms, read->horizon_ms, &overdue->arena);
        overdue->walk = store_iterate(read->view, due, STORE_FORWARD);
    }
    struct store_item item = {0};
    if (overdue->walk != NULL && !store_next(overdue->walk, &item, err)) {
        return false;
    }
    if (item.key.data == NULL) {
        end_walk(overdue);
        overdue->indexes_listed++;
        return true;
    }
    struct slice record = dated_record(index, item);
    if (key_table_find(&overdue->records, record) == NULL) {
        key_table_add(&overdue->records, record, NULL);
    }
    if (overdue->arena.size > LIST_BYTES_MAX) {
        end_walk(overdue);
        arena_free(&overdue->arena);
        overdue->given_up = true;
    }
    return true;
}

static bool is_whole(const struct read *read) {
    return read->overdue->indexes_listed == read->schema->index_count;
}

static bool list_some(struct read *read, struct error *err) {
    struct overdue *overdue = read->overdue;
    if (++overdue->fetches <=
        (read->frontier_ms == INT64_MIN ? FETCHES_BEFORE_BLIND_LISTING : FETCHES_BEFORE_LISTING)) {
        return true;
    }
    for (int i = 0; i < ENTRIES_PER_FETCH && !overdue->given_up && !is_whole(read); i++) {
        if (!list_one(read, overdue, err)) {
            return false;
        }
    }
    return true;
}

bool overdue_ask(struct read *read, struct slice record, enum liveness *out, struct error *err) {
    if (!read_may_meet_expired(read)) {
        *out = LIVENESS_LIVE;
        return true;
    }
    if (read->overdue == NULL) {
        read->overdue = memory_zeroed(sizeof *read->overdue);
        read->overdue->records.arena = &read->overdue->arena;
    }
    if (!list_some(read, err)) {
        return false;
    }
    *out = !is_whole(read)                                           ? LIVENESS_UNKNOWN
           : key_table_find(&read->overdue->records, record) != NULL ? LIVENESS_EXPIRED
                                                                     : LIVENESS_LIVE;
    return true;
}

void overdue_free(struct overdue *overdue) {
    if (overdue != NULL) {
        end_walk(overdue);
        arena_free(&overdue->arena);
        free(overdue);
    }
}
