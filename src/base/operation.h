/* base/operation.h: what a thread is working on: the thing that currentOp lists and killOp stops.
 *
 * A connection or background thread attaches one struct operation for its whole life, and brackets each piece of
 * work with operation_begin() and operation_end(). Every loop whose length a client or the data decides calls
 * operation_check(). Only the owning thread touches the fields, except through operations_visit() and the kills. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"

/* Work done so far, for explain and the profiler. */
struct operation_counts {
    int64_t keys_examined;
    int64_t docs_examined;
    int64_t keys_inserted;
    int64_t keys_deleted;
    int64_t parks; /* Calls of operation_park() that slept. */
};

/* What a client's command does to documents. */
enum operation_use { OPERATION_OTHER, OPERATION_READS, OPERATION_WRITES, OPERATION_USE_COUNT };

/* What other threads may see. Every pointer is borrowed until operation_end(). */
struct operation_status {
    const char *owner;  /* "conn12", "TTLMonitor" */
    const char *client; /* The peer's address, or NULL. */
    const char *user;   /* "database.name" under access control, else "". */
    bool active;
    int32_t id;
    int64_t started_us;     /* On the steady clock. */
    const char *kind;       /* currentOp's "op": "query", "insert", "remove", "command", ... */
    const char *ns;         /* "db.collection", or "". */
    struct slice command;   /* A BSON document, or empty. */
    const uint8_t *session; /* The id of its logical session, or NULL. */
    const char *phase;      /* NULL, or what a long operation is doing, with done and total. */
    int64_t done;
    int64_t total;
    _Atomic enum operation_use use;
    atomic_bool is_queued; /* It is in operation_park(). */
};

struct operation {
    struct arena arena; /* Reset by operation_end(). */
    struct operation_counts counts;
    int64_t deadline_us;             /* On the steady clock; 0 for none. Set it after operation_begin(). */
    uint64_t term;                   /* operations_term() when it began. */
    bool has_committed;              /* Through a replica set, since it began. */
    uint64_t cluster_time;           /* When a client's command began on a member of a set; else 0. */
    struct slice user_roles;         /* $$USER_ROLES, as a BSON array, or empty. It belongs to the login. */
    struct transaction *transaction; /* NULL outside one (data/txn/transaction.h). */
    struct slice metadata;           /* Of the row that was read last (doc/metadata.h). */
    /* May be NULL. Once the operation has run for a while, this is asked now and then whether to end it. */
    bool (*is_abandoned)(const void *context);
    const void *abandon_context;
    int64_t next_abandon_check_us;

    struct operations *registry;
    atomic_int killed_with; /* An error code, or 0. */
    sem_t unparked;
    uint32_t checks;
    int64_t first_balance; /* The thread's, in base/budget.h, when the operation began. */
    pthread_mutex_t mutex; /* Guards status against visitors. */
    struct operation_status status;
    struct operation *prev, *next;
};

/* The operations of one engine. */
struct operations *operations_new(void);
void operations_free(struct operations *registry); /* Accepts NULL. All must be detached. */

/* Calls visit for each attached operation, idle ones too. It runs under locks: it must copy and return. */
void operations_visit(struct operations *registry, void (*visit)(void *context, const struct operation_status *status),
                      void *context);
/* Counts every operation_begin(), and wraps round: a measure of how busy the server is. */
uint32_t operations_begun(const struct operations *registry);
/* In a replica set: the term in which this member may commit as primary, or 0. */
uint64_t operations_term(const struct operations *registry);
void operations_set_term(struct operations *registry, uint64_t term);
/* Makes the active operation with this id fail its next check. False if there is none. */
bool operations_kill(struct operations *registry, int32_t id);
/* Makes every operation, also those yet to begin, fail with InterruptedAtShutdown. */
void operations_shut_down(struct operations *registry);

/* Initialises *op. The strings are borrowed until operation_detach(). */
void operation_attach(struct operation *op, struct operations *registry, const char *owner, const char *client);
void operation_detach(struct operation *op);
/* The string is borrowed until the next call. */
void operation_set_user(struct operation *op, const char *user);

void operation_begin(struct operation *op, const char *kind, const char *ns, struct slice command);
void operation_describe(struct operation *op, const char *kind, const char *ns, struct slice command);
void operation_set_session(struct operation *op, const uint8_t *session);
void operation_set_progress(struct operation *op, const char *phase, int64_t done, int64_t total);
void operation_end(struct operation *op);

/* From any thread that knows op to be active. The first kill decides the code. */
void operation_kill(struct operation *op, int code);

/* Fails if the operation was killed, is past its deadline, or is a client's and has grown large while the memory budget
 * is overdrawn. Cheap enough for every row: it reads the clock only
 * now and then. After a wait or a large step, use operation_check_now(). */
MUST_USE bool operation_check(struct operation *op, struct error *err);
MUST_USE bool operation_check_now(struct operation *op, struct error *err);
/* For a long wait: fails if the operation began on a primary that has since stepped down. */
MUST_USE bool operation_check_term(const struct operation *op, struct error *err);

/* For a background thread. While operations keep beginning, it leaves the processor for a moment now and then: the
 * kernel would let it run for milliseconds, and the requests queued behind it would wait as long. */
void operations_give_way(const struct operations *registry);
/* The same, cheap enough for each row. */
void operation_give_way(struct operation *op);

/* Waits on the condition for a short while, then checks. Call it in a loop, like pthread_cond_wait. */
MUST_USE bool operation_wait(struct operation *op, pthread_cond_t *condition, pthread_mutex_t *mutex,
                             struct error *err);
/* The same for a wait that thousands may be in all day: it wakes seldom, and so is slower to notice a kill. It returns
 * by until_us, on the steady clock. */
MUST_USE bool operation_sleep(struct operation *op, pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t until_us,
                              struct error *err);

/* Like operation_wait(), for a queue of any length: it does not poll. It sleeps without the mutex until it is unparked,
 * killed or out of time, or until_us (INT64_MAX for never) has come. It may also return for no reason. */
MUST_USE bool operation_park(struct operation *op, pthread_mutex_t *mutex, int64_t until_us, struct error *err);
/* Ends the operation's present or next operation_park(). */
void operation_unpark(struct operation *op);
