/* store/gaps.h: lets scans leap over deleted keys. Only store/ may include it, and keys are RocksDB's.
 *
 * RocksDB steps over each tombstone and old version until a compaction drops it, so the head of a queue would cost as
 * much as the queue's history. A *gap* is a range that a scan has found to hold no live key. Gaps are kept in memory
 * only, and any of them may be forgotten.
 *
 * Invariants:
 *   GAP-1  A gap holds no live key at its sequence number or at any later one. Older snapshots do not use it.
 *   GAP-2  A put is cut out of the gaps before it can be read, also out of one that is added while it is in flight.
 *   GAP-3  A gap is added first, and proved by a read that begins afterwards. Until then nobody uses it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "store/rocks.h"

/* A batch on its way into RocksDB. */
struct gaps_write {
    const struct rocks_batch *batch;
    struct gaps_write *prev, *next;
};

/* It starts zeroed, but for the mutex. */
struct gaps {
    pthread_mutex_t mutex;
    struct buffer lists[STORE_SPACE_COUNT]; /* Of struct gap: apart, and in order. */
    struct gaps_write *writes;
    _Atomic int64_t used_us; /* When a scan last gave up and looked. */
};

void gaps_free(struct gaps *gaps);

/* Whether gaps are kept for that space. */
bool gaps_cover(enum store_space space);
/* Every batch with a put in such a space is written between these two. */
void gaps_begin_write(struct gaps *gaps, struct gaps_write *write);
void gaps_end_write(struct gaps *gaps, struct gaps_write *write);

/* A search for the first live key from `lower` up to but not including `upper`, or backward for the last. */
struct gaps_search {
    struct rocks *rocks;
    const struct rocks_snapshot *snapshot;
    enum store_space space;
    bool backward;
    bool fills_cache;
    bool is_foreseen;           /* No scan has given up, so the search does not show that its gaps are still needed. */
    struct buffer lower, upper; /* The search changes them. */
    struct rocks_iterator *found; /* Stands at the key. NULL if there is none. */
};

/* Whether a scan has just had to leap from where this search would start. It is only a guess. */
bool gaps_foresee(struct gaps *gaps, const struct gaps_search *search, struct slice start);
/* Replaces search->found, and remembers the gaps that it has had to walk. */
MUST_USE bool gaps_search(struct gaps *gaps, struct gaps_search *search, struct error *err);
void gaps_search_free(struct gaps_search *search);
