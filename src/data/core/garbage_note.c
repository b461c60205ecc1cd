#include "data/core/garbage_note.h"

#include "base/clock.h"

/* The caller holds the collection's mutex. */
static void add_bytes(struct collection *collection, int64_t bytes) {
    if (bytes > 0 && collection->garbage.bytes == 0) {
        collection->garbage.since_us = clock_steady_us();
        alarm_set(&collection->engine->reclaimer_alarm, ALARM_NOW);
    }
    collection->garbage.bytes += bytes;
}

void garbage_note(const struct commit *commit) {
    struct collection *collection = commit->collection;
    pthread_mutex_lock(&collection->mutex);
    add_bytes(collection, commit->tally.counters.values[COUNTER_GARBAGE_BYTES]);
    extent_join(&collection->garbage.records, &commit->removed_records);
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        extent_join(&index_runtime(&commit->schema->indexes[i])->removed, &commit->effects[i].removed);
    }
    pthread_mutex_unlock(&collection->mutex);
}

void garbage_stage_drop(struct store_batch *batch, struct store_table table) {
    uint8_t space = (uint8_t)table.space;
    store_batch_delete_range(batch, (struct store_range){.table = table});
    store_batch_put(batch, META_TABLE(META_DROPPED), ID_KEY(table.id), slice_of(&space, 1));
}

void garbage_note_drop(struct engine *engine) {
    engine->has_dropped_tables = true;
    alarm_set(&engine->reclaimer_alarm, ALARM_NOW);
}

void garbage_note_anywhere(struct collection *collection, int64_t bytes) {
    pthread_mutex_lock(&collection->mutex);
    add_bytes(collection, bytes);
    collection->garbage.anywhere = true;
    pthread_mutex_unlock(&collection->mutex);
}
