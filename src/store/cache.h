/* store/cache.h: the latest values of recently used documents, found by hash. Only store/ may include it, and keys are
 * RocksDB's. Any thread may use it.
 *
 * A look-up in RocksDB searches each memtable and level, and waits for memory at every step. This one waits twice.
 * Every batch passes through the cache on its way to RocksDB, so it is right whoever writes, on any member.
 *
 * Invariants:
 *   CACHE-1  A value that is found is what RocksDB holds for its key at its sequence number and at every later one.
 *            Older snapshots do not use it.
 *   CACHE-2  While a write is in flight, its keys are neither found nor added.
 *   CACHE-3  A value is added only if no other write of its key has ended since the value was read, or began to be
 *            written. */
#pragma once

#include "store/batch.h"
#include "store/rocks.h"

enum { CACHE_VALUE_SIZE_MAX = 8 * KIB }; /* A larger value has a block to itself, which RocksDB caches. */

struct cache;

/* It takes that much memory at most, and only as it fills. */
struct cache *cache_new(size_t bytes);
void cache_free(struct cache *cache); /* Accepts NULL. */
size_t cache_usage(struct cache *cache);
/* Forgets every value and wipes its bytes. */
void cache_wipe(struct cache *cache);

/* rocks_get() for a document. What it reads without a snapshot is cached. */
MUST_USE bool cache_get(struct cache *cache, struct rocks *rocks, const struct rocks_snapshot *snapshot,
                        struct slice key, struct arena *arena, struct slice *value, struct error *err);

/* RocksDB's last sequence number before a read or a write, and after it. */
struct cache_interval {
    uint64_t before, after;
};

/* Set the first two and zero the rest. */
struct cache_write {
    struct cache *cache;
    const struct store_batch *batch;

    bool drops_table; /* It gives up all values of its one table, to spare a look at each key. */
    bool succeeded;
    struct cache_interval interval;
};

/* Every batch is written between these two. */
void cache_begin_write(struct cache_write *write);
void cache_end_write(struct cache_write *write, bool succeeded);
