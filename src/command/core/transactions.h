/* command/core/transactions.h: the latest transaction of each session that has had one.
 *
 * Any thread may call these. An operation *checks out* a session's slot, and until it checks it in, it alone uses the
 * slot's public fields. */
#pragma once

#include "command/core/command.h"
#include "data/txn/transaction.h"
#include "query/cursor.h"

#define TRANSACTION_LOST_PRIMARY "this member stopped being primary"

enum transaction_state {
    TRANSACTION_UNKNOWN, /* Only the session's retry record can tell what became of it. */
    TRANSACTION_OPEN,
    TRANSACTION_COMMITTED,
    TRANSACTION_ABORTED,
    TRANSACTION_NONE, /* The number is that of a retryable write. */
};

struct transaction_slot {
    int64_t number; /* -1 at first. */
    uint64_t term;  /* In which the state was learned. */
    enum transaction_state state;
    const char *abort_reason;
    struct transaction *transaction; /* NULL unless it is open. */
    bool is_snapshot;                /* Its read concern is "snapshot". */
    struct buffer cursor_ids;        /* Of int64_t. They end with it. */
    struct conflict conflict;
};

/* Borrows the cursors. */
struct transactions *transactions_new(struct cursors *cursors);
void transactions_free(struct transactions *transactions); /* Accepts NULL. None may be checked out. */

/* Waits while another operation has the slot. Unless it `creates`, *out is NULL if the session has none. */
MUST_USE bool transactions_check_out(struct transactions *transactions, struct operation *op, const uint8_t *session,
                                     bool creates, struct transaction_slot **out, struct error *err);
void transactions_check_in(struct transactions *transactions, struct transaction_slot *slot);

/* For a slot that is checked out. The first takes over the transaction. The second does nothing unless one is open;
 * `reason` completes "it was aborted because", and must last. */
void transactions_open(struct transactions *transactions, struct transaction_slot *slot,
                       struct transaction *transaction, const char *user);
void transactions_close(struct transactions *transactions, struct transaction_slot *slot, enum transaction_state state,
                        const char *reason);

/* Aborts the session's transaction and forgets the slot. */
void transactions_end_session(struct transactions *transactions, const uint8_t *session);
/* Aborts those that began at or before that time on the steady clock, or in another term. */
void transactions_abort_old(struct transactions *transactions, int64_t before_us, uint64_t term);

struct transactions_stats {
    int64_t open, started, committed, aborted;
};
struct transactions_stats transactions_stats(struct transactions *transactions);

struct transaction_status {
    uint8_t session[SESSION_ID_SIZE];
    const char *user;
    int64_t number;
    int64_t started_us;
    bool is_snapshot;
    bool is_active; /* An operation is running in it. */
};
/* Those that are open, as an array of struct transaction_status in the arena. */
struct buffer transactions_list(struct transactions *transactions, struct arena *arena);
