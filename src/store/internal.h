/* store/internal.h: what the files of store/ share. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/gate.h"
#include "store/batch.h"
#include "store/gaps.h"
#include "store/rocks.h"
#include "store/view.h"

enum { TABLE_ID_SIZE = 4, STORE_POLL_US = 20000 };

struct store_view {
    struct store *store;
    const struct rocks_snapshot *snapshot; /* NULL for the latest view. */
    int64_t revocable_us;                  /* When the snapshot was taken, or INT64_MAX if it may stay. */
    struct store_overlay *overlay;         /* May be NULL. With one, the snapshot is borrowed. */
    uint64_t version;                      /* How many of the overlay's batches it sees. */
};

struct store {
    struct arena arena;
    const struct directory *directory;
    struct rocks_config config;
    struct rocks *rocks;
    struct store_view latest;
    size_t memory_bytes;
    struct syncer *syncer;
    struct gate changes;                         /* All that changes a file passes through it; see store/freeze.h. */
    atomic_bool is_paused;                       /* RocksDB's own threads are. */
    atomic_int range_deletes[STORE_SPACE_COUNT]; /* Since that space was last flushed for them. */
    atomic_bool compacting_stopped;
    atomic_bool is_failing; /* The last write failed. */
    pthread_mutex_t failure_mutex;
    struct error failure;                      /* Of that write. */
    _Atomic int64_t wanted_before_us;          /* Snapshots taken before then are wanted back. */
    _Atomic int64_t revoked_before_us;         /* These can no longer be read. */
    _Atomic int64_t wanted_after_us, grace_us; /* See store_set_patience(). */
    store_guard guard;
    void *guard_context;
    pthread_mutex_t holds_mutex;
    struct store_hold *holds;
    struct gaps gaps;
    struct seatings *seatings;
    struct cache *cache;
    const struct operations *_Atomic traffic;  /* May be NULL. */
    atomic_int stalled_spaces;                 /* Those whose writers wait for a flush or a compaction. */
    _Atomic int64_t compactions_wait_until_us; /* See store_note_bulk_removal(). */
};

struct store_batch {
    struct store *store;
    struct rocks_batch *writes;
    struct buffer key;
    struct buffer events; /* Those not yet stamped: each is its size (4 bytes) and its bytes. */
    uint32_t event_count;
    struct store_outline outline;
    int range_deletes[STORE_SPACE_COUNT];
    int single_writes[STORE_SPACE_COUNT];
    bool adds_data;
    bool is_no_growth;
};

/* RocksDB's key for a key of a table, and for the upper bound of a range. These replace the buffer's contents. */
void store_set_key(struct buffer *out, struct store_table table, struct slice key);
void store_set_upper_key(struct buffer *out, struct store_range range);

MUST_USE bool store_flush_space(struct store *store, enum store_space space, struct error *err);

/* options.c. The config's strings are in the arena. */
struct rocks_config store_configure(const struct directory *directory, size_t memory_bytes, struct arena *arena);
/* The part of the store's memory that is for store/cache.h. */
size_t store_cache_bytes(size_t memory_bytes);
/* Whether one more flush of that space would make RocksDB slow or stop the writers. */
bool store_flush_would_stall(struct store *store, enum store_space space);

/* Whether level 0 of any space has three quarters of the files that would slow the writers. */
bool store_level0_is_crowded(struct store *store);

/* pace.c */
void store_pace(void *context, bool is_compaction); /* For rocks_config, with the store. */
/* Has compactions wait for the removal's next batch, so that they rewrite what lies beneath once for many batches. */
void store_note_bulk_removal(struct store *store);

/* compact.c */
MUST_USE bool store_check_not_stopped(struct store *store, struct operation *op, struct error *err);
/* One pause of a wait that began at began_us. It asks for the old snapshots from before that, or revokes them. */
MUST_USE bool store_wait_for_readers(struct store *store, struct operation *op, int64_t began_us, struct error *err);
/* Waits until no snapshot is from before that write. */
MUST_USE bool store_await_snapshots(struct store *store, struct operation *op, uint64_t sequence, struct error *err);

/* batch.c */
enum { COUNTERS_SIZE = STORE_COUNTER_COUNT * sizeof(int64_t) };
void store_counters_add(uint8_t *sum, struct slice operand);
/* Adds a write to the batch's counts. */
void store_batch_tally(struct store_batch *batch, const struct rocks_write *write);

/* overlay.c. Keys are RocksDB's, and a value without data is a delete. False if the view's overlay lacks the key. */
bool overlay_get(const struct store_view *view, enum store_space space, struct slice key, struct slice *value);
enum overlay_search { OVERLAY_AT_OR_AFTER, OVERLAY_AFTER, OVERLAY_BEFORE };
/* The nearest item to `from`, if it is below `limit` or, searching before, not below it. Else its key has no data. */
struct store_item overlay_find(const struct store_view *view, enum store_space space, struct slice from,
                               struct slice limit, enum overlay_search search);
/* A *hole* is a range in which the overlay has deleted every key, as at the head of a queue. This notes one that a
 * walk from `from` has passed; `to` is the last key that it found deleted. */
void overlay_note_hole(const struct store_view *view, enum store_space space, struct slice from, struct slice to,
                       bool backward);
/* Where a walk from `from` may start instead. */
struct slice overlay_skip_hole(const struct store_view *view, enum store_space space, struct slice from, bool backward);

/* order.c */
void store_batch_order(struct store_batch *batch);

/* draw.c */
struct seatings *seatings_new(void);
void seatings_free(struct seatings *all);
/* For every batch with a put of a document or an entry, once it has been written. */
void seatings_note_written(struct seatings *all, const struct rocks_batch *batch);

/* syncer.c */
MUST_USE bool syncer_start(struct rocks *rocks, const struct directory *directory, struct syncer **out,
                           struct error *err);
void syncer_note_write(struct syncer *syncer);
MUST_USE bool syncer_sync(struct syncer *syncer, struct error *err);
void syncer_stop(struct syncer *syncer); /* Accepts NULL. Syncs what is left. */
