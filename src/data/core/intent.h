/* data/core/intent.h: which open transaction has written which record key or unique key.
 *
 * A *write intent* fails a second transaction at once, and makes a plain writer wait. Readers and sweeps ignore it.
 * Whoever has waited for a key gets a *reservation*, which keeps others off it just long enough to write. While a
 * transaction is open, committed keys are also remembered, so that it learns at once that its snapshot is too old.
 * All this decides who goes first. What keeps the data right is the check at commit (data/txn/validate.h).
 *
 * Invariants:
 *   INTENT-1  Nobody waits for an intent while holding a lock or another intent, so there is no deadlock. A
 *             transaction may wait for a reservation, because that lapses.
 *   INTENT-2  Those who wait for a key get it one at a time, in order of arrival. */
#pragma once

#include "data/core/lock.h"

/* A transaction, or a plain writer that has had to wait. It starts zeroed, and must not be moved. */
struct intent_owner {
    struct intent *held;
    uint64_t commits_seen; /* How many commits its snapshot includes. */
    bool has_waited;
    struct intent_owner *prev, *next;
};

struct intents {
    atomic_int open_count; /* Of transactions. While it is 0, plain writers need call nothing here. */
    pthread_mutex_t mutex;
    pthread_cond_t reservation_ended;
    struct intent *by_key;
    struct intent_owner *open; /* By commits_seen. */
    struct intent *committed;  /* Oldest first. */
    size_t committed_bytes;
    uint64_t commits;
    struct buffer key;
};

/* For a transaction. It is opened before it reserves anything, and again just before its snapshot is taken. */
void intents_open(struct intents *intents, struct intent_owner *owner);
/* False if another has the key, or has committed it since the snapshot. *is_new unless the owner had it already. */
bool intents_take(struct intents *intents, struct intent_owner *owner, struct span key, bool *is_new);
/* Gives up all that the owner has, and closes it if it is open. */
void intents_release(struct intents *intents, struct intent_owner *owner, bool has_committed);

/* For a plain writer, which holds the lock on these keys. */
bool intents_allow(struct intents *intents, const struct intent_owner *owner, struct span key);
void intents_note_commit(struct intents *intents, const struct span *keys, size_t count);

/* Waits for the key, until that time on the steady clock. Running out of time is not a failure. */
MUST_USE bool intents_reserve(struct intents *intents, struct intent_owner *owner, struct operation *op,
                              struct span key, int64_t until_us, struct error *err);
