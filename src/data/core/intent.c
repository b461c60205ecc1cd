#include "data/core/intent.h"

#include <uthash.h>
#include <utlist.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"

enum { RESERVATION_US = 50 * 1000, COMMITTED_BYTES_MAX = 32 * MIB };

struct waiter {
    struct intent_owner *owner;
    struct operation *op;
    bool is_served;
    struct waiter *prev, *next;
};

/* It exists while it has an owner or a commit is remembered. Without an owner it has no waiters. */
struct intent {
    struct intent_owner *owner;
    int64_t lapses_us; /* 0 unless it is only reserved. */
    struct intent *prev, *next;
    struct waiter *waiters;
    uint64_t commit; /* The last that wrote it, or 0. */
    struct intent *older, *newer;
    UT_hash_handle hh;
    uint8_t key[];
};

static struct intent *find(struct intents *intents, struct span key) {
    intents->key.size = 0;
    store_be32(buffer_extend(&intents->key, sizeof key.table), key.table);
    buffer_add(&intents->key, key.first);
    struct intent *intent = NULL;
    HASH_FIND(hh, intents->by_key, intents->key.data, intents->key.size, intent);
    return intent;
}

static struct intent *find_or_add(struct intents *intents, struct span key) {
    struct intent *intent = find(intents, key);
    if (intent == NULL) {
        intent = memory_zeroed(sizeof *intent + intents->key.size);
        memcpy(intent->key, intents->key.data, intents->key.size);
        HASH_ADD(hh, intents->by_key, key, intents->key.size, intent);
    }
    return intent;
}

static void free_if_unused(struct intents *intents, struct intent *intent) {
    if (intent->owner == NULL && intent->commit == 0) {
        ASSERT(intents->by_key != NULL);
        HASH_DEL(intents->by_key, intent);
        free(intent);
    }
}

/* `owner` may be NULL. */
static void assign(struct intents *intents, struct intent *intent, struct intent_owner *owner, int64_t lapses_us) {
    if (intent->owner != NULL) {
        DL_DELETE(intent->owner->held, intent);
    }
    if (intent->lapses_us != 0) {
        pthread_cond_broadcast(&intents->reservation_ended);
    }
    intent->owner = owner;
    intent->lapses_us = lapses_us;
    if (owner != NULL) {
        DL_APPEND(owner->held, intent);
    }
}

/* Only the first waiter watches for a reservation to lapse, so a waiter is woken when it becomes the first. */
static void leave_queue(struct intent *intent, struct waiter *waiter) {
    bool was_first = intent->waiters == waiter;
    DL_DELETE(intent->waiters, waiter);
    if (was_first && intent->waiters != NULL) {
        operation_unpark(intent->waiters->op);
    }
}

/* INTENT-2 */
static void pass_on(struct intents *intents, struct intent *intent) {
    struct waiter *first = intent->waiters;
    if (first == NULL) {
        assign(intents, intent, NULL, 0);
        return;
    }
    assign(intents, intent, first->owner, clock_steady_us() + RESERVATION_US);
    first->is_served = true;
    operation_unpark(first->op);
    leave_queue(intent, first);
}

static bool has_lapsed(const struct intent *intent) {
    return intent->lapses_us != 0 && clock_steady_us() >= intent->lapses_us;
}

static bool is_free_for(const struct intent *intent, const struct intent_owner *owner) {
    return intent->owner == NULL || intent->owner == owner || (intent->waiters == NULL && has_lapsed(intent));
}

static void forget_commit(struct intents *intents, struct intent *intent) {
    if (intent->commit != 0) {
        DL_DELETE2(intents->committed, intent, older, newer);
        intents->committed_bytes -= sizeof *intent + intent->hh.keylen;
        intent->commit = 0;
    }
}

static void remember_commit(struct intents *intents, struct intent *intent) {
    forget_commit(intents, intent);
    intent->commit = ++intents->commits;
    DL_APPEND2(intents->committed, intent, older, newer);
    intents->committed_bytes += sizeof *intent + intent->hh.keylen;
}

static void forget_old_commits(struct intents *intents) {
    uint64_t seen_by_all = intents->open != NULL ? intents->open->commits_seen : UINT64_MAX;
    while (intents->committed != NULL &&
           (intents->committed->commit <= seen_by_all || intents->committed_bytes > COMMITTED_BYTES_MAX)) {
        struct intent *oldest = intents->committed;
        forget_commit(intents, oldest);
        free_if_unused(intents, oldest);
    }
}

void intents_open(struct intents *intents, struct intent_owner *owner) {
    pthread_mutex_lock(&intents->mutex);
    if (owner->prev != NULL) {
        DL_DELETE(intents->open, owner);
    } else {
        intents->open_count++;
    }
    owner->commits_seen = intents->commits;
    DL_APPEND(intents->open, owner);
    pthread_mutex_unlock(&intents->mutex);
}

bool intents_take(struct intents *intents, struct intent_owner *owner, struct span key, bool *is_new) {
    pthread_mutex_lock(&intents->mutex);
    struct intent *intent = find_or_add(intents, key);
    /* A reservation may never be used, so wait for it rather than fail. An owner that has waited for a key may have a
     * reservation itself, and does not wait here: two such owners would wait for each other. */
    while (!owner->has_waited && intent->lapses_us != 0 && intent->commit <= owner->commits_seen &&
           !has_lapsed(intent)) {
        clock_wait_us(&intents->reservation_ended, &intents->mutex, RESERVATION_US);
        intent = find_or_add(intents, key);
    }
    *is_new = intent->owner != owner || intent->lapses_us != 0;
    bool is_taken = is_free_for(intent, owner) && intent->commit <= owner->commits_seen;
    if (is_taken && *is_new) {
        assign(intents, intent, owner, 0);
    }
    pthread_mutex_unlock(&intents->mutex);
    return is_taken;
}

void intents_release(struct intents *intents, struct intent_owner *owner, bool has_committed) {
    pthread_mutex_lock(&intents->mutex);
    while (owner->held != NULL) {
        struct intent *intent = owner->held;
        if (has_committed && intent->lapses_us == 0) {
            remember_commit(intents, intent);
        }
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not see that passing an intent on takes it off this list.
        pass_on(intents, intent);
        free_if_unused(intents, intent);
    }
    if (owner->prev != NULL) {
        DL_DELETE(intents->open, owner);
        intents->open_count--;
        forget_old_commits(intents);
    }
    *owner = (struct intent_owner){0};
    pthread_mutex_unlock(&intents->mutex);
}

bool intents_allow(struct intents *intents, const struct intent_owner *owner, struct span key) {
    pthread_mutex_lock(&intents->mutex);
    const struct intent *intent = find(intents, key);
    bool allows = intent == NULL || is_free_for(intent, owner);
    pthread_mutex_unlock(&intents->mutex);
    return allows;
}

void intents_note_commit(struct intents *intents, const struct span *keys, size_t count) {
    pthread_mutex_lock(&intents->mutex);
    for (size_t i = 0; i < count; i++) {
        remember_commit(intents, find_or_add(intents, keys[i]));
    }
    forget_old_commits(intents);
    pthread_mutex_unlock(&intents->mutex);
}

bool intents_reserve(struct intents *intents, struct intent_owner *owner, struct operation *op, struct span key,
                     int64_t until_us, struct error *err) {
    struct waiter waiter = {.owner = owner, .op = op};
    bool ok = true;
    pthread_mutex_lock(&intents->mutex);
    owner->has_waited = true;
    struct intent *intent = find_or_add(intents, key);
    DL_APPEND(intent->waiters, &waiter);
    while (ok && !waiter.is_served) {
        if (intent->owner == NULL || has_lapsed(intent)) {
            pass_on(intents, intent);
        } else if (clock_steady_us() < until_us) {
            int64_t lapses_us = intent->waiters == &waiter && intent->lapses_us != 0 ? intent->lapses_us : INT64_MAX;
            ok = operation_park(op, &intents->mutex, min_int64(until_us, lapses_us), err);
        } else {
            break;
        }
    }
    if (!waiter.is_served) {
        leave_queue(intent, &waiter);
    }
    pthread_mutex_unlock(&intents->mutex);
    return ok;
}
