/* data/engine.h: one open data directory. Any thread may use it. */
#pragma once

#include "base/operation.h"

struct engine;
struct replica;

struct engine_options {
    const char *path;        /* Created if it is missing. */
    size_t cache_bytes;      /* The bound on the store's memory; 0 picks one from the memory at hand. */
    const char *replica_set; /* The set's name, or NULL for a single server. */
    void (*reopen)(void);    /* A member calls this, from any thread, to be closed and opened again with a new copy. */
    const struct link_guard *link_guard; /* For a member; borrowed, and may be NULL. */
    int64_t collections_max;             /* With views; 0 for no limit. */
};

/* Opens with the brake on (see data/horizon.h), so that nothing expires before the caller has set the mode.
 * The caller releases *out with engine_close(). On failure *out is NULL. */
MUST_USE bool engine_open(const struct engine_options *options, struct engine **out, struct error *err);
/* Accepts NULL. Every operation must be detached and every collection released. */
void engine_close(struct engine *engine);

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

struct engine_stats {
    int64_t cache_bytes_max;
    int64_t cache_bytes;
    int64_t memtable_bytes;
    int64_t table_file_bytes;
    int64_t compaction_debt_bytes;
    int64_t disk_total_bytes;
    int64_t disk_free_bytes;
    int64_t disk_floor_bytes;
    int64_t ballast_bytes;
    bool is_disk_full;
};
struct engine_stats engine_stats(struct engine *engine);
