/* store/store.h: ordered, durable tables of bytes, on RocksDB. Nothing outside store/ knows RocksDB.
 *
 * Any thread may use the store. A write is in the operating system's hands when store_write() returns, and on the
 * disk within 100 ms. */
#pragma once

#include "store/directory.h"
#include "store/table.h"

struct operations;
struct store;
struct store_batch;

/* Borrows the directory. It refuses a damaged store (store/inspect.h). The caller releases *out with store_close(),
 * after every view and batch. */
MUST_USE bool store_open(const struct directory *directory, size_t memory_bytes, struct store **out, struct error *err);
void store_close(struct store *store); /* Accepts NULL. */

/* From now on flushes and compactions give way to these operations. The registry must outlive the store. */
void store_watch_traffic(struct store *store, const struct operations *registry);
/* For any long work in the background to call often: it leaves the processor for a moment if they keep coming. */
void store_give_way(struct store *store);

struct disk *store_disk(const struct store *store);
/* Fails as the last write did, if that failed. */
MUST_USE bool store_check_health(struct store *store, struct error *err);

/* Applies the whole batch or none of it. */
MUST_USE bool store_write(struct store *store, struct store_batch *batch, struct error *err);
/* A guard is given every batch in place of store_write(), and passes it to store_write_unguarded(). Set it before other
 * threads use the store. */
typedef bool (*store_guard)(void *context, struct store_batch *batch, struct error *err);
void store_guard_writes(struct store *store, store_guard guard, void *context);
MUST_USE bool store_write_unguarded(struct store *store, struct store_batch *batch, struct error *err);
/* Whether nothing has ever been written to it. */
bool store_is_new(struct store *store);
/* Returns once every earlier write is on the disk. Concurrent callers share one sync. */
MUST_USE bool store_sync(struct store *store, struct error *err);
/* Moves every earlier write to table files, which frees the write-ahead log. */
MUST_USE bool store_flush(struct store *store, struct error *err);

struct store_stats {
    int64_t memory_bytes_max;
    int64_t cache_bytes;
    int64_t memtable_bytes;
    int64_t table_file_bytes;
    int64_t log_bytes; /* Of the write-ahead logs. */
    int64_t compaction_debt_bytes;
};
struct store_stats store_stats(struct store *store);
/* Grows with every write. */
uint64_t store_write_count(struct store *store);
