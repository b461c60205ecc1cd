#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/logger.h"
#include "base/memory.h"
#include "store/cache.h"
#include "store/compact.h"
#include "store/inspect.h"
#include "store/internal.h"

enum {
    /* Every read of a memtable pays for the range deletes in it: about 1 ms for 1,000. */
    MEMTABLE_RANGE_DELETES_MAX = 100,
    /* Sorted keys enter an empty memtable with no search. So a sweep's batch this large, which is likely to be followed
     * by another, gets a file of its own. */
    BULK_WRITES_MIN = 65536,
};

void store_set_key(struct buffer *out, struct store_table table, struct slice key) {
    out->size = 0;
    store_be32(buffer_extend(out, TABLE_ID_SIZE), table.id);
    buffer_add(out, key);
}

void store_set_upper_key(struct buffer *out, struct store_range range) {
    range.table.id += range.upper.size == 0;
    store_set_key(out, range.table, range.upper);
}

/* store/inspect.c cannot tell a start that was cut short from a lost log, so the sync mark first notes that a start has
 * begun. A start that is refused for damage leaves the files as they were. */
static bool open_rocks(struct store *store, struct sync_mark mark, struct error *err) {
    const char *path = store->directory->sync_mark_path;
    if (mark.is_latest && !sync_mark_set_latest(path, false, err)) {
        return false;
    }
    bool ok = rocks_open(&store->config, &store->rocks, err);
    struct error restoring;
    if (!ok && mark.is_latest && err->code == ERROR_DATA_CORRUPTION_DETECTED &&
        !sync_mark_set_latest(path, true, &restoring)) {
        logger_write(LOGGER_WARNING, "STORE", "%s", restoring.message);
    }
    return ok;
}

static void count_stall(void *store, int change) {
    ((struct store *)store)->stalled_spaces += change;
}

bool store_open(const struct directory *directory, size_t memory_bytes, struct store **out, struct error *err) {
    struct store *store = memory_zeroed(sizeof *store);
    pthread_mutex_init(&store->failure_mutex, NULL);
    pthread_mutex_init(&store->holds_mutex, NULL);
    store_set_patience(store, INT64_MAX / 2, INT64_MAX / 2);
    pthread_mutex_init(&store->gaps.mutex, NULL);
    store->seatings = seatings_new();
    store->changes = GATE_OPEN;
    store->directory = directory;
    store->memory_bytes = memory_bytes;
    store->config = store_configure(directory, memory_bytes, &store->arena);
    store->config.on_progress = store_pace;
    store->config.on_stall = count_stall;
    store->config.context = store;
    store->cache = cache_new(store_cache_bytes(memory_bytes));
    store->latest = (struct store_view){.store = store, .revocable_us = INT64_MAX};
    struct sync_mark mark;
    if (!sync_mark_read(directory->sync_mark_path, &mark, err) || !store_inspect(&store->config, mark, err) ||
        !open_rocks(store, mark, err) || !syncer_start(store->rocks, directory, &store->syncer, err)) {
        store_close(store);
        *out = NULL;
        return false;
    }
    *out = store;
    return true;
}

void store_close(struct store *store) {
    if (store == NULL) {
        return;
    }
    syncer_stop(store->syncer);
    rocks_close(store->rocks);
    gaps_free(&store->gaps);
    seatings_free(store->seatings);
    cache_free(store->cache);
    arena_free(&store->arena);
    free(store);
}

/* The writer holds locks, so a flush that would make anyone wait is skipped. That costs only speed, and the next range
 * delete tries again. */
static void flush_if_due(struct store *store, enum store_space space, const struct store_batch *batch) {
    int ranges = batch->range_deletes[space];
    bool is_bulk = batch->single_writes[space] >= BULK_WRITES_MIN && !batch->adds_data;
    bool is_due =
        (ranges > 0 && atomic_fetch_add(&store->range_deletes[space], ranges) + ranges >= MEMTABLE_RANGE_DELETES_MAX) ||
        is_bulk;
    if (is_bulk) {
        store_note_bulk_removal(store);
    }
    if (is_due && !store_flush_would_stall(store, space) && rocks_start_flush(store->rocks, space)) {
        store->range_deletes[space] = 0;
    }
}

struct disk *store_disk(const struct store *store) {
    return store->directory->disk;
}

static void note_failure(struct store *store, const struct error *err) {
    pthread_mutex_lock(&store->failure_mutex);
    store->failure = *err;
    if (!atomic_exchange(&store->is_failing, true)) {
        logger_write(LOGGER_ERROR, "STORE", "%s", err->message);
    }
    pthread_mutex_unlock(&store->failure_mutex);
}

bool store_check_health(struct store *store, struct error *err) {
    pthread_mutex_lock(&store->failure_mutex);
    bool is_failing = store->is_failing;
    *err = store->failure;
    pthread_mutex_unlock(&store->failure_mutex);
    return !is_failing;
}

bool store_is_new(struct store *store) {
    return rocks_last_sequence(store->rocks) == 0;
}

void store_guard_writes(struct store *store, store_guard guard, void *context) {
    store->guard = guard;
    store->guard_context = context;
}

bool store_write(struct store *store, struct store_batch *batch, struct error *err) {
    return store->guard != NULL ? store->guard(store->guard_context, batch, err)
                                : store_write_unguarded(store, batch, err);
}

static bool write_batch(struct store *store, struct store_batch *batch, struct error *err) {
    struct gaps_write in_gaps = {batch->writes};
    struct cache_write in_cache = {store->cache, batch};
    if (batch->adds_data) {
        gaps_begin_write(&store->gaps, &in_gaps);
    }
    cache_begin_write(&in_cache);
    bool ok = rocks_write_batch(store->rocks, batch->writes, err);
    cache_end_write(&in_cache, ok);
    if (batch->adds_data) {
        gaps_end_write(&store->gaps, &in_gaps);
        seatings_note_written(store->seatings, batch->writes);
    }
    return ok;
}

static bool write_and_note(struct store *store, struct store_batch *batch, struct error *err) {
    ASSERT(batch->event_count == 0);
    store_batch_order(batch);
    if (!write_batch(store, batch, err)) {
        note_failure(store, err);
        return false;
    }
    if (store->is_failing) {
        store->is_failing = false;
    }
    syncer_note_write(store->syncer);
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        flush_if_due(store, space, batch);
    }
    return true;
}

bool store_write_unguarded(struct store *store, struct store_batch *batch, struct error *err) {
    gate_enter(&store->changes);
    bool ok = write_and_note(store, batch, err);
    gate_leave(&store->changes);
    return ok;
}

bool store_sync(struct store *store, struct error *err) {
    return syncer_sync(store->syncer, err);
}

bool store_flush_space(struct store *store, enum store_space space, struct error *err) {
    gate_enter(&store->changes);
    bool ok = rocks_flush(store->rocks, space, err);
    gate_leave(&store->changes);
    return ok;
}

bool store_flush(struct store *store, struct error *err) {
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        if (!store_flush_space(store, space, err)) {
            return false;
        }
    }
    return true;
}

static int64_t property_total(struct store *store, const char *name) {
    uint64_t total = 0;
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        total += rocks_property(store->rocks, space, name);
    }
    return (int64_t)total;
}

/* RocksDB's own list of them holds up the deletion of files, and reads from each. */
static int64_t log_bytes(const struct store *store) {
    DIR *folder = opendir(store->directory->store_path);
    if (folder == NULL) {
        return 0;
    }
    int64_t total = 0;
    for (struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder)) {
        struct stat status;
        if (fnmatch("*.log", entry->d_name, 0) == 0 && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0) {
            total += status.st_size;
        }
    }
    closedir(folder);
    return total;
}

uint64_t store_write_count(struct store *store) {
    return rocks_last_sequence(store->rocks);
}

struct store_stats store_stats(struct store *store) {
    return (struct store_stats){
        .memory_bytes_max = (int64_t)store->memory_bytes,
        .cache_bytes = (int64_t)(rocks_cache_usage(store->rocks) + cache_usage(store->cache)),
        .memtable_bytes = property_total(store, "rocksdb.cur-size-all-mem-tables"),
        .table_file_bytes = property_total(store, "rocksdb.total-sst-files-size"),
        .log_bytes = log_bytes(store),
        .compaction_debt_bytes = property_total(store, "rocksdb.estimate-pending-compaction-bytes"),
    };
}
