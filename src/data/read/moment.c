#include "data/read/moment.h"

#include "data/core/state.h"
#include "data/read/overdue.h"
#include "store/view.h"

static size_t read_total(const struct moment *moment) {
    return BUFFER_COUNT(&moment->reads, struct read);
}

static struct read *read_at(const struct moment *moment, size_t position) {
    return &BUFFER_ITEMS(&moment->reads, struct read)[position];
}

static void release(void *context) {
    struct moment *moment = context;
    moment_end(moment);
    for (size_t i = 0; i < read_total(moment); i++) {
        collection_release(read_at(moment, i)->collection);
    }
    buffer_free(&moment->reads);
}

struct moment *moment_new(struct arena *arena) {
    struct moment *moment = ARENA_NEW(arena, struct moment);
    arena_defer(arena, release, moment);
    return moment;
}

/* NULL if the collection is not included. */
static const struct read *find_read(const struct moment *moment, const struct collection *collection) {
    for (size_t i = 0; i < read_total(moment); i++) {
        if (read_at(moment, i)->collection == collection) {
            return read_at(moment, i);
        }
    }
    return NULL;
}

void moment_include(struct moment *moment, struct collection *collection, bool nested) {
    moment->has_nested_reads |= nested;
    /* A transaction's reads share its snapshot already. */
    if (collection->part != NULL || find_read(moment, collection) != NULL) {
        return;
    }
    size_t position = read_total(moment);
    BUFFER_PUSH(&moment->reads, struct read);
    for (; position > 0 && read_at(moment, position - 1)->collection->id > collection->id; position--) {
        *read_at(moment, position) = *read_at(moment, position - 1);
    }
    *read_at(moment, position) = (struct read){.collection = collection_retain(collection)};
}

/* With every lock table's mutex held, no sweep, refresh or change of schema can begin between reading the horizon and
 * taking the snapshot. Returns NULL, or else a lock table that readers must first wait on (LOCK-4). */
static struct lock_table *try_begin(struct moment *moment, struct engine *engine) {
    for (size_t i = 0; i < read_total(moment); i++) {
        pthread_mutex_lock(&read_at(moment, i)->collection->locks.mutex);
    }
    int64_t now_ms = horizon_now(engine->horizon);
    struct lock_table *busy = NULL;
    for (size_t i = 0; i < read_total(moment); i++) {
        struct read *read = read_at(moment, i);
        struct collection *collection = read->collection;
        read->horizon_ms = collection->schema->expires ? collection_horizon_at(collection, now_ms) : HORIZON_NONE;
        read->moves = collection->moves.count;
        read->frontier_ms = overdue_frontier(collection);
        busy = lock_blocks_reader(&collection->locks, read->horizon_ms) ? &collection->locks : busy;
    }
    moment->view = busy == NULL ? store_snapshot(engine->store) : NULL;
    for (size_t i = 0; i < read_total(moment); i++) {
        struct collection *collection = read_at(moment, i)->collection;
        read_at(moment, i)->schema = busy == NULL && !collection->dropped ? schema_retain(collection->schema) : NULL;
        pthread_mutex_unlock(&collection->locks.mutex);
    }
    return busy;
}

static bool begin(struct moment *moment, struct operation *op, struct engine *engine, struct error *err) {
    bool ok = true;
    for (struct lock_table *busy = NULL; ok && (busy = try_begin(moment, engine)) != NULL;) {
        pthread_mutex_lock(&busy->mutex);
        ok = !lock_blocks_reader(busy, DEADLINE_NEVER - 1) || operation_wait(op, &busy->released, &busy->mutex, err);
        pthread_mutex_unlock(&busy->mutex);
    }
    return ok;
}

bool moment_read(struct moment *moment, struct operation *op, struct collection *collection, struct read *out,
                 struct error *err) {
    const struct read *shared = moment != NULL && moment->shared ? find_read(moment, collection) : NULL;
    *out = (struct read){0};
    if (shared != NULL && moment->view == NULL && !begin(moment, op, collection->engine, err)) {
        return false;
    }
    if (shared == NULL || shared->schema == NULL) {
        return read_open(op, collection, READ_SNAPSHOT, out, err);
    }
    if (!schema_check_keys(shared->schema, err)) {
        return false;
    }
    *out = *shared;
    out->op = op;
    out->schema = schema_retain(shared->schema);
    out->view = moment->view;
    out->borrowers = &moment->borrowers;
    moment->borrowers++;
    return true;
}

void moment_end(struct moment *moment) {
    if (moment == NULL) {
        return;
    }
    for (size_t i = 0; i < read_total(moment); i++) {
        schema_release(read_at(moment, i)->schema);
        read_at(moment, i)->schema = NULL;
    }
    store_view_close(moment->view);
    moment->view = NULL;
}
