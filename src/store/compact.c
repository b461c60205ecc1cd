#include "store/compact.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "store/internal.h"

enum {
    /* Ranges with less than this between them probably share a file. */
    JOINED_GAP_BYTES_MAX = 32 * MIB,
    FULL_DISK_PATIENCE_US = 5 * 1000 * 1000,
};

static int64_t bytes_between(struct store *store, enum store_space space, struct slice lower, struct slice upper) {
    return slice_compare(lower, upper) < 0 ? rocks_estimate_bytes(store->rocks, space, lower, upper) : 0;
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

struct store_unflushed store_range_unflushed(struct store *store, struct store_range range) {
    struct buffer lower = {0};
    struct buffer upper = {0};
    struct store_unflushed unflushed = {0};
    store_set_key(&lower, range.table, range.lower);
    store_set_upper_key(&upper, range);
    if (slice_compare(buffer_slice(&lower), buffer_slice(&upper)) < 0) {
        unflushed.bytes = rocks_estimate_unflushed(store->rocks, range.table.space, buffer_slice(&lower),
                                                   buffer_slice(&upper), &unflushed.writes);
    }
    buffer_free(&lower);
    buffer_free(&upper);
    return unflushed;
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

/* Compacts the first range and those that join it. Adds their number to *done. */
static bool compact_joined(struct store *store, const struct store_range *ranges, size_t count, size_t *done,
                           struct error *err) {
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
    gate_enter(&store->changes);
    bool ok = rocks_compact(store->rocks, space, buffer_slice(&lower), buffer_slice(&upper), err);
    gate_leave(&store->changes);
    arena_free(&arena);
    *done += joined;
    return ok;
}

static bool has_snapshot_before(struct store *store, uint64_t sequence) {
    uint64_t oldest = rocks_property(store->rocks, STORE_META, "rocksdb.oldest-snapshot-sequence");
    return rocks_property(store->rocks, STORE_META, "rocksdb.num-snapshots") > 0 && oldest < sequence;
}

bool store_check_not_stopped(struct store *store, struct operation *op, struct error *err) {
    if (store->compacting_stopped) {
        return error_set(err, ERROR_INTERRUPTED_AT_SHUTDOWN, "the compaction was cut short by the shutdown");
    }
    return operation_check_now(op, err);
}

void store_set_patience(struct store *store, int64_t wanted_after_us, int64_t grace_us) {
    store->wanted_after_us = wanted_after_us;
    store->grace_us = grace_us;
}

static void raise_to(_Atomic int64_t *bound_us, int64_t time_us) {
    int64_t seen_us = *bound_us;
    while (seen_us < time_us && !atomic_compare_exchange_weak(bound_us, &seen_us, time_us)) {
    }
}

bool store_wait_for_readers(struct store *store, struct operation *op, int64_t began_us, struct error *err) {
    int64_t patience_max_us = disk_report(store_disk(store)).is_full ? FULL_DISK_PATIENCE_US : INT64_MAX;
    int64_t grace_us = min_int64(store->grace_us, patience_max_us);
    int64_t now_us = clock_steady_us();
    int64_t old_us = now_us - min_int64(store->wanted_after_us, patience_max_us);
    raise_to(&store->wanted_before_us, min_int64(began_us, old_us));
    if (now_us - began_us >= grace_us) {
        raise_to(&store->revoked_before_us, min_int64(began_us, old_us - grace_us));
    }
    usleep(STORE_POLL_US);
    return store_check_not_stopped(store, op, err);
}

bool store_await_snapshots(struct store *store, struct operation *op, uint64_t sequence, struct error *err) {
    int64_t began_us = clock_steady_us();
    bool ok = true;
    while (ok && has_snapshot_before(store, sequence)) {
        ok = store_wait_for_readers(store, op, began_us, err);
    }
    return ok;
}

bool store_compact(struct store *store, struct operation *op, struct store_range *ranges, size_t count,
                   struct error *err) {
    /* The write-ahead log holds the deleted bytes too, until every space has been flushed. */
    bool ok = store_await_snapshots(store, op, rocks_last_sequence(store->rocks), err) && store_flush(store, err);
    if (count > 1) {
        qsort(ranges, count, sizeof *ranges, compare_ranges);
    }
    for (size_t done = 0; ok && done < count;) {
        bool is_compacted = compact_joined(store, ranges + done, count - done, &done, err);
        /* If a stop has cut the compaction short, the stop is the error to report. */
        ok = store_check_not_stopped(store, op, err) && is_compacted;
    }
    return ok;
}

void store_stop_compacting(struct store *store) {
    if (!atomic_exchange(&store->compacting_stopped, true)) {
        rocks_stop_compacting(store->rocks);
    }
}
