#include "data/core/bulk.h"

#include "base/clock.h"
#include "base/sort.h"
#include "log/replica.h"

enum {
    BUSY_WRITES = 1024,
    /* A batch may have one more write for each 8 µs since a client last wrote. A write takes about 2 µs, so a client
     * that arrives waits for at most a quarter of that quiet time. */
    QUIET_US_A_WRITE = 8,
    MEMORY_SHARE = 16,
    FENCE_KEYS = 40, /* A scan counts each with its tombstone, and gives up after 64. */
};

struct bulk_limits bulk_limits(const struct engine *engine) {
    size_t bytes =
        disk_fit(engine->directory.disk, min_size(engine->memory_bytes / MEMORY_SHARE, 32 * MIB), DISK_STEP_PARTS);
    size_t quiet_us = (size_t)max_int64(clock_steady_us() - engine->client_wrote_us, 0);
    return (struct bulk_limits){.writes = min_size(BUSY_WRITES + quiet_us / QUIET_US_A_WRITE, bytes / BULK_BYTES_A_KEY),
                                .bytes = bytes};
}

void bulk_add(struct bulk_entries *entries, size_t index_position, const struct entry *entry) {
    *BUFFER_PUSH(&entries->lists[index_position], struct entry) = *entry;
    entries->count++;
}

void bulk_stage_puts(struct bulk_entries *entries, struct commit *commit) {
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        struct entry *items = BUFFER_ITEMS(&entries->lists[i], struct entry);
        size_t count = BUFFER_COUNT(&entries->lists[i], struct entry);
        sort_by_key(items, count, sizeof *items);
        for (size_t e = 0; e < count; e++) {
            sort_prefetch(items, e, count, sizeof *items);
            commit_put_entry(commit, &commit->schema->indexes[i], &items[e]);
        }
    }
    commit->tally.keys_inserted += (int64_t)entries->count;
}

void bulk_free(struct bulk_entries *entries) {
    for (size_t i = 0; i < INDEXES_MAX; i++) {
        buffer_free(&entries->lists[i]);
    }
}

static struct slice key_at(const void *items, size_t position, size_t item_size) {
    return *(const struct slice *)((const uint8_t *)items + position * item_size);
}

static void delete_each(struct commit *commit, const struct index *index, const void *items, size_t from, size_t to,
                        size_t item_size) {
    for (size_t i = from; i < to; i++) {
        commit_delete_key(commit, index, key_at(items, i, item_size));
    }
}

/* A disk that is too full for single deletes still takes a batch with only range deletes. */
static bool has_space_for_fences(struct engine *engine) {
    struct error ignored;
    return !engine_disk_is_full(engine) &&
           (engine->replica == NULL || replica_check_space(engine->replica, DISK_TO_GROW, &ignored));
}

void bulk_delete_run(struct commit *commit, const struct index *index, const void *items, size_t count,
                     size_t item_size) {
    _Static_assert(BULK_RANGE_KEYS_MIN > 2 * FENCE_KEYS, "a range lies between the fences");
    if (count < BULK_RANGE_KEYS_MIN) {
        delete_each(commit, index, items, 0, count, item_size);
        return;
    }
    size_t fence = has_space_for_fences(commit->collection->engine) ? FENCE_KEYS : 0;
    delete_each(commit, index, items, 0, fence, item_size);
    commit_delete_keys(commit, index, key_at(items, fence, item_size), key_at(items, count - fence - 1, item_size),
                       count - 2 * fence);
    delete_each(commit, index, items, count - fence, count, item_size);
}
