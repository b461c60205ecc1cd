/* store/rocks.h: the parts of RocksDB's C++ interface that store/ uses, for C. Only store/ may include it.
 * The C++ is in store/rocks/.
 *
 * RocksDB's own C interface has no file system wrapper, status codes, Resume() or batch handler. These functions
 * translate and decide nothing: keys are RocksDB's, with the table's id in front. They are as safe for threads as the
 * RocksDB calls behind them. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "store/disk.h"
#include "store/table.h"

struct rocks;
struct rocks_batch;
struct rocks_iterator;
struct rocks_snapshot;

enum rocks_access {
    ROCKS_READ_WRITE,
    ROCKS_READ_ONLY,        /* Changes no file. Fails on a damaged write-ahead log, unless it is only cut short. */
    ROCKS_READ_PAST_DAMAGE, /* The same, but skips what is damaged. */
};

/* Follows a start as it reads CURRENT, the MANIFEST and the write-ahead logs. */
struct rocks_observer {
    void *context;
    void (*on_read)(void *context, const char *path, int64_t offset);
    void (*on_batch)(void *context, uint64_t writes); /* For each that is replayed from a log. */
};

struct rocks_config {
    const char *path;
    struct disk *disk; /* Asked for space when a write finds none. */
    enum rocks_access access;
    size_t cache_bytes;
    struct {
        const char *name;
        const char *options; /* In RocksDB's text form. The first space's also hold those of the whole database. */
    } spaces[STORE_SPACE_COUNT];
    size_t sum_size; /* Of a value in STORE_META that STORE_ADD adds to. It starts as zeros. */
    void (*add)(uint8_t *sum, struct slice operand);
    bool (*patch)(uint8_t *value, size_t *size, struct slice patch); /* As patch_apply(), for STORE_PATCH. */
    /* Called often by each flush and compaction. May be NULL. */
    void (*on_progress)(void *context, bool is_compaction);
    /* Gets +1 when a space begins to slow or stop the writers, and -1 when it ceases to. May be NULL. */
    void (*on_stall)(void *context, int change);
    void *context;
    uint64_t replay_writes_max;            /* What the write-ahead logs hold beyond this many writes is dropped. */
    const struct rocks_observer *observer; /* May be NULL. */
};

/* What the config points to must outlive *out, which the caller releases with rocks_close(), also after a failure. */
MUST_USE bool rocks_open(const struct rocks_config *config, struct rocks **out, struct error *err);
void rocks_close(struct rocks *rocks); /* Accepts NULL. */

/* Every write has a sequence number, one more than the write before it. */
uint64_t rocks_last_sequence(struct rocks *rocks);
/* The writes from the start of that write-ahead log, through later logs, up to the first gap. */
MUST_USE bool rocks_follow_logs(struct rocks *rocks, uint64_t log, uint64_t *first, uint64_t *last, struct error *err);
uint64_t rocks_property(struct rocks *rocks, enum store_space space, const char *name);
size_t rocks_cache_usage(struct rocks *rocks);
int64_t rocks_estimate_bytes(struct rocks *rocks, enum store_space space, struct slice lower, struct slice upper);
/* The same for the memtables, whose bytes are taken to be shared evenly among their keys. */
int64_t rocks_estimate_unflushed(struct rocks *rocks, enum store_space space, struct slice lower, struct slice upper,
                                 int64_t *keys);

struct rocks_write {
    enum store_change_kind kind;
    enum store_space space;
    struct slice key;
    struct slice value; /* Of a range: its upper bound. */
};

struct rocks_batch *rocks_batch_new(void);
void rocks_batch_free(struct rocks_batch *batch);
void rocks_batch_clear(struct rocks_batch *batch);
void rocks_batch_add(struct rocks *rocks, struct rocks_batch *batch, const struct rocks_write *write);
/* A put whose value goes on with `tail`. */
void rocks_batch_put_parts(struct rocks *rocks, struct rocks_batch *batch, const struct rocks_write *write,
                           struct slice tail);
size_t rocks_batch_count(const struct rocks_batch *batch);
/* The form that a write-ahead log holds, and so every later RocksDB reads. Borrowed until the batch changes. */
struct slice rocks_batch_bytes(const struct rocks_batch *batch);
void rocks_batch_set_bytes(struct rocks_batch *batch, struct slice bytes);
/* Visits the writes in order. False if the bytes are no batch, or hold another kind of write, or `visit` was false. */
bool rocks_batch_visit(const struct rocks_batch *batch, bool (*visit)(void *context, const struct rocks_write *write),
                       void *context);

MUST_USE bool rocks_write_batch(struct rocks *rocks, struct rocks_batch *batch, struct error *err);
MUST_USE bool rocks_sync(struct rocks *rocks, struct error *err);
MUST_USE bool rocks_flush(struct rocks *rocks, enum store_space space, struct error *err);
/* Waits neither for the flush nor for compactions. False if RocksDB takes no flush now. */
bool rocks_start_flush(struct rocks *rocks, enum store_space space);
/* Also rewrites the last level. */
MUST_USE bool rocks_compact(struct rocks *rocks, enum store_space space, struct slice lower, struct slice upper,
                            struct error *err);

/* What a table file holds of one table. These are sequence numbers, or UINT64_MAX for none. */
struct rocks_table {
    uint32_t id;
    uint64_t first_put; /* The earliest that may have an older value beneath it. */
    /* The earliest delete, range delete, patch, or put whose older value is in this file too. */
    uint64_t first_removal;
};

struct rocks_file {
    const char *name;
    int level;
    struct slice smallest, largest;
    bool lists_tables; /* Those of format 1 do not. */
    const struct rocks_table *tables;
    size_t table_count;
};

struct rocks_files {
    const struct rocks_file *items; /* By level. Level 0 has the newest first, and the others are in key order. */
    size_t count;
    int last_level;
};

/* The results of these two are in the arena. The second gives the names of the table files of every space. */
MUST_USE bool rocks_list_files(struct rocks *rocks, enum store_space space, struct arena *arena,
                               struct rocks_files *out, struct error *err);
const char **rocks_live_names(struct rocks *rocks, struct arena *arena, size_t *count);

struct rocks_rewriting {
    const char *name;
    int level;                /* Of the output. */
    const struct slice *cuts; /* In order. No output file has keys from both sides of one. */
    size_t cut_count;
    void (*on_progress)(void *context); /* Called often, with no lock held. May be NULL. */
    void *context;

    bool was_busy; /* Another compaction has, or has had, one of the files; nothing was done. */
    int64_t written_bytes;
};

/* Compacts a file with those that it must take along, in the caller's thread. It never merely moves one. */
MUST_USE bool rocks_rewrite(struct rocks *rocks, enum store_space space, struct rocks_rewriting *job,
                            struct error *err);
void rocks_stop_compacting(struct rocks *rocks);
/* Waits for flushes and compactions to end. No more begin, and no file is deleted, until rocks_continue(). */
MUST_USE bool rocks_pause(struct rocks *rocks, struct error *err);
void rocks_continue(struct rocks *rocks);
MUST_USE bool rocks_checkpoint(struct rocks *rocks, const char *path, struct error *err);
/* Checks every block of a table file against its checksum. */
MUST_USE bool rocks_check_table_file(const char *path, struct error *err);

const struct rocks_snapshot *rocks_snapshot_new(struct rocks *rocks);
uint64_t rocks_snapshot_sequence(const struct rocks_snapshot *snapshot);
/* It lasts until it has been freed once more than it has been retained. */
void rocks_snapshot_retain(const struct rocks_snapshot *snapshot);
void rocks_snapshot_free(struct rocks *rocks, const struct rocks_snapshot *snapshot);

/* In the next two, a NULL snapshot reads the latest writes. *value is in the arena, or has no data if there is none. */
MUST_USE bool rocks_get(struct rocks *rocks, const struct rocks_snapshot *snapshot, enum store_space space,
                        struct slice key, struct arena *arena, struct slice *value, struct error *err);
/* Borrows the bounds. Unless skips_max is 0, a move gives up after so many deleted or old keys. */
struct rocks_iterator *rocks_iterator_new(struct rocks *rocks, const struct rocks_snapshot *snapshot,
                                          enum store_space space, struct slice lower, struct slice upper,
                                          bool fills_cache, uint64_t skips_max);
void rocks_iterator_free(struct rocks_iterator *iterator);
/* Goes to the first key at or after the target; or, backward, to the last key before it. */
void rocks_iterator_seek(struct rocks_iterator *iterator, struct slice target, bool backward);
void rocks_iterator_step(struct rocks_iterator *iterator, bool backward); /* Does nothing at the end. */
/* Steps from a key, and reads the next. False if there is none, for whatever reason. */
bool rocks_iterator_advance(struct rocks_iterator *iterator, bool backward, struct slice *key, struct slice *value);
bool rocks_iterator_gave_up(const struct rocks_iterator *iterator); /* Then it can only seek. */
/* How many keys the iterators of this thread have stepped over, counted from its first call of this. */
uint64_t rocks_keys_skipped(void);
/* Both are borrowed until the iterator moves. At the end they are left as they were. */
MUST_USE bool rocks_iterator_read(struct rocks_iterator *iterator, struct slice *key, struct slice *value,
                                  struct error *err);
