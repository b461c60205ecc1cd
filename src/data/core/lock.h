/* data/core/lock.h: a collection's lock table, which keeps its writers, sweeps and readers out of each other's way.
 *
 * A lock request names what its holder may change, in two dimensions:
 *   keys       spans of record keys and of unique keys, or the whole collection;
 *   deadlines  a writer *touches* the deadlines of what it reads and writes; a sweep takes every deadline up to a
 *              moment. So a sweep locks any number of documents at once, before it has even read their keys, and
 *              stands in the way only of writers of expired documents.
 *
 * Invariants:
 *   LOCK-1  Two granted requests share no key, and neither sweeps a deadline that the other touches.
 *   LOCK-2  A request waits only while it holds nothing, so there is no deadlock. Once granted it can only try to grow;
 *           if that fails, its holder releases it and makes a larger request.
 *   LOCK-3  Waiting requests that conflict are granted in order of arrival.
 *   LOCK-4  A reader waits while a write is in flight that may be putting off a deadline which has just passed (a
 *           *rescue*). Otherwise it would hide a document that the next reader sees.
 *   LOCK-5  Whoever locks several collections does so in the order of their ids.
 *   LOCK-6  A waiting request sleeps behind one *blocker*: a request in conflict with it that is granted or came
 *           earlier. It is looked at again only when that one leaves or shrinks, and woken only once it is granted. So
 *           a write costs the same however many wait for its key.
 *   LOCK-7  A request that has been granted, but has not woken yet, *lends* its key to a new request for just that key.
 *           It counts as granted only once the key is back. Otherwise the key would lie idle while the kernel finds it
 *           a core, and a queue that had once formed would never end. */
#pragma once

#include "base/buffer.h"
#include "base/operation.h"

/* Keys of one table from `first` to `last`, both included. The bytes are borrowed for the lock's life. */
struct span {
    uint32_t table;
    struct slice first;
    struct slice last;
};

struct lock_request {
    /* Set these before lock_acquire(). */
    struct buffer spans; /* Of struct span: see lock_request_add(). */
    bool whole;
    int64_t touches_ms; /* The earliest deadline touched. */
    int64_t sweeps_ms;

    bool granted;
    int64_t rescues_ms; /* The earliest deadline that the holder may be putting off. */
    int64_t swept_ms;   /* The furthest that another lock has swept, or asked to, since this one was granted. */
    struct lock_waiter *blocked; /* Those whose blocker this is. */
    struct lock_waiter *waiter;  /* Its own, until lock_acquire() returns. */
    struct lock_waiter *lender;  /* LOCK-7 */
    struct lock_request *prev, *next;
    struct lock_request *prev_sweep, *next_sweep;
};

enum { LOCK_KEY_QUEUES = 64 };

struct lock_table {
    pthread_mutex_t mutex;
    pthread_cond_t released; /* For those who wait without a request, such as readers. */
    struct lock_request *granted;
    struct lock_request *sweeps; /* Granted or waiting. */

    /* Queues of waiters, in order of arrival. Each waiter is in the first. One that asks for only a few single keys is
     * also in the queues of their hashes, and any other is *wide*. */
    struct lock_place *waiting;
    struct lock_place *wide;
    struct lock_place *by_key[LOCK_KEY_QUEUES];
    uint64_t arrivals;
    uint64_t comparisons; /* Of one request with another: a measure of the table's work. */
};

void lock_table_init(struct lock_table *locks);

/* A lock on nothing, whose spans will live in the arena. */
struct lock_request lock_request_new(struct arena *arena);
/* Both are for a lock that is not yet acquired. After adding, sort; that returns whether a span was repeated. */
void lock_request_add(struct lock_request *lock, struct span span);
bool lock_request_sort(struct lock_request *lock);

MUST_USE bool lock_acquire(struct lock_table *locks, struct lock_request *lock, struct operation *op,
                           struct error *err);
void lock_release(struct lock_table *locks, struct lock_request *lock); /* Accepts a lock that is not granted. */

enum lock_outcome {
    LOCK_TAKEN,
    LOCK_ALREADY_HELD,
    LOCK_BUSY,
};
/* Adds a span to a granted lock, without waiting. The span must be one that the lock holds already, or overlap none of
 * those. */
enum lock_outcome lock_try_span(struct lock_table *locks, struct lock_request *lock, struct span span);
/* Lowers the end of a lock's only span. */
void lock_narrow(struct lock_table *locks, struct lock_request *lock, struct slice last);

/* False if a sweep may have removed documents with this deadline since the lock was granted, or may be about to. */
bool lock_try_touch(struct lock_table *locks, struct lock_request *lock, int64_t deadline_ms);

/* LOCK-4. The writer must then read the horizon again: a reader that came before this call did not wait, and may have
 * seen the document expire. */
void lock_announce_rescue(struct lock_table *locks, struct lock_request *lock, int64_t deadline_ms);
/* LOCK-4, for a reader that holds locks->mutex: whether it must wait on locks->released. */
bool lock_blocks_reader(const struct lock_table *locks, int64_t horizon_ms);
/* For such a reader: no write in flight stores a document with an earlier deadline than this. */
int64_t lock_earliest_write(const struct lock_table *locks);
