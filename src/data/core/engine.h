/* data/core/engine.h: one open data directory. Any thread may use it. */
#pragma once

#include "base/operation.h"

struct engine;
struct replica;

struct operations *engine_operations(struct engine *engine);
struct horizon *engine_horizon(struct engine *engine);
struct clock_guard *engine_clock(struct engine *engine);
struct replica *engine_replica(struct engine *engine); /* NULL on a single server. */
/* False on a member of a replica set that is not its primary. */
bool engine_is_writable(const struct engine *engine);
/* A directory for temporary files, emptied at each start. */
const char *engine_scratch_path(const struct engine *engine);

/* Whether writes are refused for want of space (store/disk.h). It measures afresh. */
bool engine_disk_is_full(struct engine *engine);
/* Fails as the store's last write did, if that failed: RocksDB refuses all writes once it has met damage. */
MUST_USE bool engine_check_store(struct engine *engine, struct error *err);

/* Returns once every write acknowledged so far is on the disk itself. Concurrent callers share one sync. */
MUST_USE bool engine_sync(struct engine *engine, struct error *err);
/* Writes what is held in memory to table files, as the fsync command does. */
MUST_USE bool engine_flush(struct engine *engine, struct error *err);
/* See store/freeze.h. A stop thaws it too. */
MUST_USE bool engine_freeze(struct engine *engine, struct operation *op, struct error *err);
void engine_thaw(struct engine *engine);
bool engine_is_frozen(const struct engine *engine);

struct engine_stats {
    int64_t cache_bytes_max;
    int64_t cache_bytes;
    int64_t memtable_bytes;
    int64_t table_file_bytes;
    int64_t log_bytes;
    int64_t compaction_debt_bytes;
    int64_t disk_total_bytes;
    int64_t disk_free_bytes;
    int64_t disk_floor_bytes;
    int64_t ballast_bytes;
    bool is_disk_full;
};
struct engine_stats engine_stats(struct engine *engine);
/* Its table_file_bytes and log_bytes together. Unlike engine_stats(), it leaves the ballast alone. */
int64_t engine_disk_bytes(struct engine *engine);
/* Grows with every write, to documents or to the catalog. */
uint64_t engine_write_count(struct engine *engine);
