#include "command/core/transactions.h"

#include <uthash.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/memory.h"

struct slot_entry {
    struct transaction_slot slot;

    /* The mutex guards the rest. */
    struct transaction_status status;
    uint64_t open_term;
    struct operation *holder;
    const char *pending_abort; /* Why it is to be aborted when it is checked in, or NULL. */
    bool is_ended;             /* With its session. */
    struct slot_entry *prev, *next;
    UT_hash_handle hh;
};

struct transactions {
    struct cursors *cursors;
    atomic_bool has_slots;
    pthread_mutex_t mutex;
    pthread_cond_t checked_in;
    struct slot_entry *by_session;
    struct slot_entry *open;
    struct transactions_stats stats;
};

struct transactions *transactions_new(struct cursors *cursors) {
    struct transactions *transactions = memory_zeroed(sizeof *transactions);
    transactions->cursors = cursors;
    pthread_mutex_init(&transactions->mutex, NULL);
    pthread_cond_init(&transactions->checked_in, NULL);
    return transactions;
}

void transactions_free(struct transactions *transactions) {
    while (transactions != NULL && transactions->by_session != NULL) {
        transactions_end_session(transactions, transactions->by_session->status.session);
    }
    free(transactions);
}

static struct slot_entry *find_entry(const struct transactions *transactions, const uint8_t *session) {
    struct slot_entry *entry = NULL;
    HASH_FIND(hh, transactions->by_session, session, SESSION_ID_SIZE, entry);
    return entry;
}

bool transactions_check_out(struct transactions *transactions, struct operation *op, const uint8_t *session,
                            bool creates, struct transaction_slot **out, struct error *err) {
    *out = NULL;
    if (!creates && !transactions->has_slots) {
        return true;
    }
    bool ok = true;
    struct slot_entry *entry = NULL;
    pthread_mutex_lock(&transactions->mutex);
    while (ok && (entry = find_entry(transactions, session)) != NULL && entry->status.is_active) {
        ok = operation_wait(op, &transactions->checked_in, &transactions->mutex, err);
    }
    if (ok && entry == NULL && creates) {
        entry = memory_zeroed(sizeof *entry);
        entry->slot.number = -1;
        memcpy(entry->status.session, session, SESSION_ID_SIZE);
        HASH_ADD(hh, transactions->by_session, status.session, SESSION_ID_SIZE, entry);
        transactions->has_slots = true;
    }
    if (ok && entry != NULL) {
        entry->status.is_active = true;
        entry->holder = op;
        *out = &entry->slot;
    }
    pthread_mutex_unlock(&transactions->mutex);
    return ok;
}

void transactions_check_in(struct transactions *transactions, struct transaction_slot *slot) {
    struct slot_entry *entry = (struct slot_entry *)slot;
    pthread_mutex_lock(&transactions->mutex);
    entry->holder = NULL;
    while (entry->pending_abort != NULL) {
        const char *reason = entry->pending_abort;
        entry->pending_abort = NULL;
        pthread_mutex_unlock(&transactions->mutex);
        transactions_close(transactions, slot, TRANSACTION_ABORTED, reason);
        pthread_mutex_lock(&transactions->mutex);
    }
    entry->status.is_active = false;
    if (entry->is_ended) {
        HASH_DEL(transactions->by_session, entry);
        transactions->has_slots = transactions->by_session != NULL;
        buffer_free(&slot->conflict.key);
        free(entry);
    }
    pthread_cond_broadcast(&transactions->checked_in);
    pthread_mutex_unlock(&transactions->mutex);
}

void transactions_open(struct transactions *transactions, struct transaction_slot *slot,
                       struct transaction *transaction, const char *user) {
    struct slot_entry *entry = (struct slot_entry *)slot;
    slot->transaction = transaction;
    slot->state = TRANSACTION_OPEN;
    pthread_mutex_lock(&transactions->mutex);
    entry->status.user = arena_copy_text(&transaction->arena, slice_from_text(user));
    entry->status.number = slot->number;
    entry->status.started_us = clock_steady_us();
    entry->status.is_snapshot = slot->is_snapshot;
    entry->open_term = slot->term;
    DL_APPEND(transactions->open, entry);
    transactions->stats.open++;
    transactions->stats.started++;
    pthread_mutex_unlock(&transactions->mutex);
}

void transactions_close(struct transactions *transactions, struct transaction_slot *slot, enum transaction_state state,
                        const char *reason) {
    struct slot_entry *entry = (struct slot_entry *)slot;
    if (slot->state != TRANSACTION_OPEN) {
        return;
    }
    pthread_mutex_lock(&transactions->mutex);
    DL_DELETE(transactions->open, entry);
    entry->pending_abort = NULL;
    transactions->stats.open--;
    transactions->stats.committed += state == TRANSACTION_COMMITTED;
    transactions->stats.aborted += state != TRANSACTION_COMMITTED;
    pthread_mutex_unlock(&transactions->mutex);
    for (size_t i = 0; i < BUFFER_COUNT(&slot->cursor_ids, int64_t); i++) {
        cursors_kill(transactions->cursors, BUFFER_ITEMS(&slot->cursor_ids, int64_t)[i]);
    }
    buffer_free(&slot->cursor_ids);
    transaction_end(slot->transaction);
    slot->transaction = NULL;
    slot->state = state;
    slot->abort_reason = reason;
}

/* The caller holds the mutex. The abort happens when the slot is next checked in, so its holder is killed. True if it
 * had no holder: the caller has then checked it out, and must check it in. */
static bool request_abort(struct slot_entry *entry, const char *reason, int code) {
    entry->pending_abort = reason;
    if (entry->holder != NULL) {
        operation_kill(entry->holder, code);
    }
    bool was_idle = !entry->status.is_active;
    entry->status.is_active = true;
    return was_idle;
}

void transactions_end_session(struct transactions *transactions, const uint8_t *session) {
    pthread_mutex_lock(&transactions->mutex);
    struct slot_entry *entry = find_entry(transactions, session);
    bool is_ours = entry != NULL && request_abort(entry, "its session was ended", ERROR_INTERRUPTED);
    if (entry != NULL) {
        entry->is_ended = true;
    }
    pthread_mutex_unlock(&transactions->mutex);
    if (is_ours) {
        transactions_check_in(transactions, &entry->slot);
    }
}

void transactions_abort_old(struct transactions *transactions, int64_t before_us, uint64_t term) {
    struct buffer ours = {0};
    pthread_mutex_lock(&transactions->mutex);
    for (struct slot_entry *entry = transactions->open; entry != NULL; entry = entry->next) {
        bool is_ours = entry->open_term != term
                           ? request_abort(entry, TRANSACTION_LOST_PRIMARY, ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE)
                           : entry->status.started_us <= before_us &&
                                 request_abort(entry, "it outlived transactionLifetimeLimitSeconds",
                                               ERROR_TRANSACTION_EXCEEDED_LIFETIME);
        if (is_ours) {
            *BUFFER_PUSH(&ours, struct slot_entry *) = entry;
        }
    }
    pthread_mutex_unlock(&transactions->mutex);
    for (size_t i = 0; i < BUFFER_COUNT(&ours, struct slot_entry *); i++) {
        transactions_check_in(transactions, &BUFFER_ITEMS(&ours, struct slot_entry *)[i]->slot);
    }
    buffer_free(&ours);
}

struct transactions_stats transactions_stats(struct transactions *transactions) {
    pthread_mutex_lock(&transactions->mutex);
    struct transactions_stats stats = transactions->stats;
    pthread_mutex_unlock(&transactions->mutex);
    return stats;
}

struct buffer transactions_list(struct transactions *transactions, struct arena *arena) {
    struct buffer list = {.arena = arena};
    pthread_mutex_lock(&transactions->mutex);
    for (const struct slot_entry *entry = transactions->open; entry != NULL; entry = entry->next) {
        struct transaction_status status = entry->status;
        status.user = arena_copy_text(arena, slice_from_text(status.user));
        *BUFFER_PUSH(&list, struct transaction_status) = status;
    }
    pthread_mutex_unlock(&transactions->mutex);
    return list;
}
