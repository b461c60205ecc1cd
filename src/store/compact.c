#include "store/compact.h"

#include <unistd.h>

#include "base/memory.h"
#include "store/internal.h"

enum {
    /* Ranges with less than this between them probably share a file. */
    JOINED_GAP_BYTES_MAX = 32 * MIB,
    /* RocksDB's kForceOptimized: rewrite the last level too, but not the files this compaction has just made. */
    REWRITE_LAST_LEVEL = 3,
    SNAPSHOT_POLL_US = 20000,
};

static int64_t bytes_between(struct store *store, enum store_space space, struct slice lower, struct slice upper) {
    if (slice_compare(lower, upper) >= 0) {
        return 0;
    }
    const char *lower_data = (const char *)lower.data;
    const char *upper_data = (const char *)upper.data;
    uint64_t bytes = 0;
    char *failure = NULL;
    rocksdb_approximate_sizes_cf(store->db, store->spaces[space], 1, &lower_data, &lower.size, &upper_data, &upper.size,
                                 &bytes, &failure);
    rocksdb_free(failure); /* It is an estimate; a damaged file is reported by whoever reads it. */
    return (int64_t)bytes;
}

int64_t store_range_bytes(struct store *store, struct store_range range) {
    struct buffer lower = {0};
    struct buffer upper = {0};
    store_set_key(&lower, range.table, range.lower);
    store_set_upper_key(&upper, range);
    int64_t bytes = bytes_between(store, range.table.space, buffer_slice(&lower), buffer_slice(&upper));
    buffer_free(&lower);
    buffer_free(&upper);
    return bytes;
}

static int compare_ranges(const void *left, const void *right) {
    const struct store_range *a = left;
    const struct store_range *b = right;
    if (a->table.space != b->table.space) {
        return a->table.space < b->table.space ? -1 : 1;
    }
    if (a->table.id != b->table.id) {
        return a->table.id < b->table.id ? -1 : 1;
    }
    return slice_compare(a->lower, b->lower);
}

/* Compacts the first range and those that join it. Returns how many they are. */
static size_t compact_joined(struct store *store, const struct store_range *ranges, size_t count) {
    struct arena arena = {0};
    struct buffer lower = {.arena = &arena};
    struct buffer upper = {.arena = &arena};
    struct buffer next = {.arena = &arena};
    enum store_space space = ranges[0].table.space;
    store_set_key(&lower, ranges[0].table, ranges[0].lower);
    store_set_upper_key(&upper, ranges[0]);
    size_t joined = 1;
    for (; joined < count && ranges[joined].table.space == space; joined++) {
        store_set_key(&next, ranges[joined].table, ranges[joined].lower);
        if (bytes_between(store, space, buffer_slice(&upper), buffer_slice(&next)) > JOINED_GAP_BYTES_MAX) {
            break;
        }
        store_set_upper_key(&next, ranges[joined]);
        if (slice_compare(buffer_slice(&next), buffer_slice(&upper)) > 0) {
            buffer_set(&upper, buffer_slice(&next));
        }
    }
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();
    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    rocksdb_compactoptions_set_bottommost_level_compaction(options, REWRITE_LAST_LEVEL);
    rocksdb_compact_range_cf_opt(store->db, store->spaces[space], options, ROCKSDB_ARGS(lower), ROCKSDB_ARGS(upper));
    rocksdb_compactoptions_destroy(options);
    arena_free(&arena);
    return joined;
}

static bool has_snapshot_before(struct store *store, uint64_t sequence) {
    uint64_t count = 0;
    uint64_t oldest = 0;
    rocksdb_property_int(store->db, "rocksdb.oldest-snapshot-sequence", &oldest);
    rocksdb_property_int(store->db, "rocksdb.num-snapshots", &count);
    return count > 0 && oldest < sequence;
}

static bool check_not_stopped(struct store *store, struct operation *op, struct error *err) {
    if (store->compacting_stopped) {
        return error_set(err, ERROR_INTERRUPTED_AT_SHUTDOWN, "the compaction was cut short by the shutdown");
    }
    return operation_check_now(op, err);
}

/* It is the only sign that the C API gives of a compaction that has failed. */
static uint64_t count_failures(struct store *store) {
    uint64_t count = 0;
    rocksdb_property_int(store->db, "rocksdb.background-errors", &count);
    return count;
}

static bool check_no_failure(struct store *store, uint64_t failures_before, struct error *err) {
    if (count_failures(store) == failures_before) {
        return true;
    }
    /* After any failure but that for space, RocksDB refuses a flush too, and then tells why. */
    return store_flush(store, err) &&
           error_set(err, ERROR_OUT_OF_DISK_SPACE, "the disk of \"%s\" is too full for the compaction",
                     store->directory->path);
}

bool store_compact(struct store *store, struct operation *op, struct store_range *ranges, size_t count,
                   struct error *err) {
    uint64_t sequence = rocksdb_get_latest_sequence_number(store->db);
    while (has_snapshot_before(store, sequence)) {
        if (!check_not_stopped(store, op, err)) {
            return false;
        }
        usleep(SNAPSHOT_POLL_US);
    }
    /* The write-ahead log holds the deleted bytes too, until every space has been flushed. */
    bool ok = store_flush(store, err);
    uint64_t failures = count_failures(store);
    if (count > 1) {
        qsort(ranges, count, sizeof *ranges, compare_ranges);
    }
    for (size_t done = 0; ok && done < count;) {
        done += compact_joined(store, ranges + done, count - done);
        ok = check_not_stopped(store, op, err);
    }
    return ok && check_no_failure(store, failures, err);
}

void store_stop_compacting(struct store *store) {
    if (!atomic_exchange(&store->compacting_stopped, true)) {
        rocksdb_disable_manual_compaction(store->db);
    }
}
