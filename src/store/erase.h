/* store/erase.h: takes every trace of deleted and overwritten values out of the store's files.
 *
 * Each table file says, for each of its tables, how early its writes are (store/rocks.h). So the files themselves show
 * which need rewriting, and when none does.
 *
 * Invariant:
 *   ERASE-1  After store_erase(), no table file, write-ahead log or MANIFEST in the store's folder holds a key or a
 *            value that was removed from one of the chosen tables before the call. */
#pragma once

#include "base/operation.h"
#include "store/store.h"

struct store_erasure {
    bool (*chooses)(void *context, struct store_table table);
    void *context;
    _Atomic int64_t *rewritten_bytes; /* It adds the size of the files that it writes. */
};

/* It works in the caller's thread, and while others use the store, for a seventh of the time. */
MUST_USE bool store_erase(struct store *store, struct operation *op, const struct store_erasure *erasure,
                          struct error *err);
