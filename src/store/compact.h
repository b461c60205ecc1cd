/* store/compact.h: giving back the disk that deleted keys hold. */
#pragma once

#include "base/operation.h"
#include "store/store.h"

/* An estimate of the range's bytes in table files. */
int64_t store_range_bytes(struct store *store, struct store_range range);

/* An estimate of the range's writes that are only in the memtables and the write-ahead log. */
struct store_unflushed {
    int64_t writes;
    int64_t bytes; /* If each were of the mean size in the space. */
};
struct store_unflushed store_range_unflushed(struct store *store, struct store_range range);

/* Rewrites every file that overlaps one of the ranges, without what is deleted. It first waits for the snapshots that
 * could still read those keys. It sorts the array, and joins ranges that lie close together, so that a file which
 * many small tables share is rewritten once. */
MUST_USE bool store_compact(struct store *store, struct operation *op, struct store_range *ranges, size_t count,
                            struct error *err);

/* A snapshot that is waited for is wanted back once it has the first age, and is revoked after the grace
 * (store/view.h). A full disk shortens both. */
void store_set_patience(struct store *store, int64_t wanted_after_us, int64_t grace_us);

/* For shutting down: makes store_compact() fail, now and from now on. */
void store_stop_compacting(struct store *store);
