#include "data/garbage.h"

#include "base/clock.h"
#include "data/core/garbage_note.h"
#include "store/compact.h"
#include "store/view.h"

struct alarm *garbage_alarm(struct engine *engine) {
    return &engine->reclaimer_alarm;
}

bool garbage_has_dropped_tables(struct engine *engine) {
    return engine->has_dropped_tables;
}

struct garbage_report garbage_report(struct collection *collection) {
    pthread_mutex_lock(&collection->mutex);
    struct garbage_report report = {.bytes = collection->garbage.bytes};
    report.age_us = report.bytes > 0 ? clock_steady_us() - collection->garbage.since_us : 0;
    pthread_mutex_unlock(&collection->mutex);
    return report;
}

/* The caller holds the collection's mutex. */
static struct store_range range_of(struct collection *collection, const struct index *index,
                                   const struct extent *extent, struct arena *arena) {
    struct store_range range = {.table = index_table(collection, index)};
    if (!collection->garbage.anywhere && collection->documents > 0 && !extent_is_empty(extent)) {
        range.lower = arena_copy(arena, buffer_slice(&extent->first));
        range.upper = key_successor(arena, buffer_slice(&extent->last));
    }
    return range;
}

int64_t garbage_spread_bytes(struct collection *collection) {
    struct arena arena = {0};
    pthread_mutex_lock(&collection->mutex);
    struct store_range range = range_of(collection, NULL, &collection->garbage.records, &arena);
    pthread_mutex_unlock(&collection->mutex);
    int64_t bytes = store_range_bytes(collection->engine->store, range);
    arena_free(&arena);
    return bytes;
}

/* Moves the collection's extents to `ranges`, and returns the bytes of garbage in them. */
static int64_t take_ranges(struct collection *collection, struct buffer *ranges) {
    const struct schema *schema = collection_schema(collection);
    struct garbage *garbage = &collection->garbage;
    pthread_mutex_lock(&collection->mutex);
    struct store_range range = range_of(collection, NULL, &garbage->records, ranges->arena);
    *BUFFER_PUSH(ranges, struct store_range) = range;
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        struct extent *removed = &index_runtime(index)->removed;
        if (!index->primary && (garbage->anywhere || !extent_is_empty(removed))) {
            range = range_of(collection, index, removed, ranges->arena);
            *BUFFER_PUSH(ranges, struct store_range) = range;
        }
        extent_free(removed);
    }
    int64_t bytes = garbage->bytes;
    extent_free(&garbage->records);
    *garbage = (struct garbage){0};
    pthread_mutex_unlock(&collection->mutex);
    schema_release(schema);
    return bytes;
}

/* Lowers the stored amount. It does so under a lock, so as not to bring back the counters of a dropped collection. */
static bool write_off(struct operation *op, struct collection *collection, int64_t bytes, struct error *err) {
    struct commit commit;
    commit_init(&commit, op, collection);
    bool ok = commit_begin(&commit, err);
    if (ok) {
        struct store_counters amounts = {.values[COUNTER_GARBAGE_BYTES] = -bytes};
        store_batch_add(commit.batch, META_TABLE(META_COUNTERS), ID_KEY(collection->id), &amounts);
        ok = store_write(collection->engine->store, commit.batch, err);
    }
    commit_end(&commit);
    return ok || err->code == ERROR_NAMESPACE_NOT_FOUND;
}

bool garbage_forget(struct operation *op, struct collection *collection, int64_t bytes, struct error *err) {
    pthread_mutex_lock(&collection->mutex);
    int64_t forgotten = min_int64(bytes, collection->garbage.bytes);
    collection->garbage.bytes -= forgotten;
    collection->garbage.since_us = clock_steady_us();
    pthread_mutex_unlock(&collection->mutex);
    return forgotten == 0 || write_off(op, collection, forgotten, err);
}

/* Adds the dropped tables to `ranges`, and stages taking them off the list. */
static bool take_dropped(struct engine *engine, struct buffer *ranges, struct store_batch *batch, struct error *err) {
    engine->has_dropped_tables = false;
    struct store_iterator *iterator = store_iterate(
        store_latest(engine->store), (struct store_range){.table = META_TABLE(META_DROPPED)}, STORE_FORWARD);
    struct store_item item;
    bool ok = true;
    while ((ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        *BUFFER_PUSH(ranges, struct store_range) =
            (struct store_range){.table = {item.value.data[0], load_be32(item.key.data)}};
        store_batch_delete(batch, META_TABLE(META_DROPPED), item.key);
    }
    store_iterator_close(iterator);
    return ok;
}

bool garbage_collect(struct operation *op, struct engine *engine, struct collection_list collections,
                     struct error *err) {
    struct buffer ranges = {.arena = &op->arena};
    int64_t *bytes = ARENA_ARRAY(&op->arena, int64_t, collections.count);
    for (size_t i = 0; i < collections.count; i++) {
        bytes[i] = take_ranges(collections.items[i], &ranges);
    }
    struct store_batch *batch = store_batch_new(engine->store);
    bool ok = take_dropped(engine, &ranges, batch, err) &&
              store_compact(engine->store, op, BUFFER_ITEMS(&ranges, struct store_range),
                            BUFFER_COUNT(&ranges, struct store_range), err) &&
              (store_batch_is_empty(batch) || store_write(engine->store, batch, err));
    store_batch_free(batch);
    if (!ok) {
        garbage_note_drop(engine);
    }
    for (size_t i = 0; i < collections.count; i++) {
        ok = ok && write_off(op, collections.items[i], bytes[i], err);
        if (!ok) {
            garbage_note_anywhere(collections.items[i], bytes[i]);
        }
    }
    return ok;
}

void garbage_stop_collecting(struct engine *engine) {
    store_stop_compacting(engine->store);
}
