/* store/internal.h: what the files of store/ share. */
#pragma once

#include <pthread.h>
#include <rocksdb/c.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "store/store.h"

enum { TABLE_ID_SIZE = 4 };

struct store_view {
    struct store *store;
    const rocksdb_snapshot_t *snapshot; /* NULL for the latest view. */
    rocksdb_readoptions_t *options;
};

struct store {
    const struct directory *directory;
    rocksdb_t *db;
    rocksdb_cache_t *cache;
    rocksdb_column_family_handle_t *spaces[STORE_SPACE_COUNT];
    rocksdb_writeoptions_t *write_options;
    struct store_view latest;
    size_t memory_bytes;
    struct syncer *syncer;
    atomic_int range_deletes[STORE_SPACE_COUNT]; /* Since that space was last flushed for them. */
    atomic_bool compacting_stopped;
    atomic_bool is_failing; /* The last write failed, */
    pthread_mutex_t failure_mutex;
    struct error failure; /* with this. */
};

struct store_batch {
    struct store *store;
    rocksdb_writebatch_t *writes;
    struct buffer key;
    int range_deletes[STORE_SPACE_COUNT];
    int single_writes[STORE_SPACE_COUNT];
    bool adds_data;
};

/* Turns RocksDB's `failure`, which it frees, into err: "could not <doing>: ...". True if it is NULL. */
MUST_USE bool store_check(char *failure, const char *doing, struct error *err);

/* RocksDB's key for a key of a table, and for the upper bound of a range. These replace the buffer's contents. */
void store_set_key(struct buffer *out, struct store_table table, struct slice key);
void store_set_upper_key(struct buffer *out, struct store_range range);

/* The arguments of a RocksDB function that takes a pointer and a size. */
#define ROCKSDB_ARGS(bytes) (const char *)(bytes).data, (bytes).size

/* options.c. The caller destroys *out. */
size_t store_cache_share(size_t memory_bytes);
MUST_USE bool store_options_new(const struct store *store, enum store_space space, rocksdb_options_t **out,
                                struct error *err);

/* batch.c */
rocksdb_mergeoperator_t *store_counter_merger_new(void);

/* syncer.c */
MUST_USE bool syncer_start(rocksdb_t *db, const struct directory *directory, struct syncer **out, struct error *err);
void syncer_note_write(struct syncer *syncer);
MUST_USE bool syncer_sync(struct syncer *syncer, struct error *err);
void syncer_stop(struct syncer *syncer); /* Accepts NULL. Syncs what is left. */
