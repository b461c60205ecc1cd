/* data/core/outbox.h: expired documents on their way to the targets of archive, rollUp and cascade rules.
 *
 * The outbox is a stored and replicated table of *messages* (data/core/outbox_message.h). This module lists them in
 * memory on every member, in a *queue* for each route, and hands out *turns* at delivering them
 * (data/ttl/delivery.h). Any thread may call it.
 *
 * Invariants:
 *   OUTBOX-1  A message is stored by the batch that removes its documents.
 *   OUTBOX-2  It is deleted, or its progress is stored, by each batch that writes them to the target. A cascade can
 *             safely be repeated, so its message is deleted after the last removal.
 *   OUTBOX-3  One thread at a time has a queue's turn. It holds no lock request while it waits for one.
 *   OUTBOX-4  A document of a few megabytes is the last of its message, and that message is the last of its turn. */
#pragma once

#include "base/operation.h"
#include "data/core/outbox_message.h"
#include "store/batch.h"

struct engine;

/* After the catalog is loaded. */
MUST_USE bool outbox_open(struct engine *engine, struct error *err);
void outbox_close(struct engine *engine);

uint64_t outbox_take_number(struct engine *engine);
/* After a batch that changes the outbox has been written, whoever made it. */
void outbox_note_batch(struct engine *engine, const struct store_batch *batch);

enum { OUTBOX_TURN_MESSAGES_MAX = 1024 };

/* What is left of a message. */
struct outbox_part {
    uint64_t number;
    uint32_t delivered; /* Its items before these. */
    uint32_t count;
};

/* The oldest messages of one queue. */
struct outbox_turn {
    struct outbox_queue *queue; /* NULL if there is nothing to do. */
    struct outbox_part messages[OUTBOX_TURN_MESSAGES_MAX];
    size_t count;
    uint64_t term; /* In which those numbers meant those messages. */
};

/* Some of the messages that were there when outbox_choose_all() made it. Narrow it by setting the first three. */
struct outbox_choice {
    uint32_t source;      /* 0 for any. */
    const char *database; /* NULL for any. */
    uint32_t kinds;       /* RULE_BIT()s. */
    uint64_t last_number;
    uint64_t failures; /* A queue that fails after this many have is left out. With UINT64_MAX none is, so the
                        * caller must stop at a failure of its own. */
};
struct outbox_choice outbox_choose_all(struct engine *engine);

/* Waits for a turn at one of the chosen queues, unless they are all done. */
MUST_USE bool outbox_await_turn(struct operation *op, struct engine *engine, const struct outbox_choice *choice,
                                struct outbox_turn *out, struct error *err);
/* Sleeps until a queue can be served: this member is primary, and the queue is not resting after a failure or, if it is
 * a cascade's, held by the brake. False after outbox_stop_work(). */
bool outbox_await_work(struct engine *engine, struct outbox_turn *out);
void outbox_stop_work(struct engine *engine);
/* Keeps that collection's queues from outbox_await_work() until the arena is freed, which must be before the engine. */
void outbox_pause(struct engine *engine, const char *ns, struct arena *arena);
/* Whether the failure comes of a race with another writer, or with a drop. Such a one is soon tried again. */
static inline bool outbox_is_transient(const struct error *failure) {
    return failure->code == ERROR_WRITE_CONFLICT || failure->code == ERROR_NAMESPACE_NOT_FOUND;
}
/* `failure` is NULL on success. Returns whether the queue has begun to fail, or fails in a new way. */
bool outbox_end_turn(struct engine *engine, const struct outbox_turn *turn, const struct error *failure);

/* Whether the collection's sweeps should let delivery catch up. A queue that is failing holds up the collection's other
 * rules only once its list of messages has taken much memory. */
bool outbox_is_congested(struct engine *engine, uint32_t source);
/* The collection from which this message removes documents; 0 if there is none, or the message is not a cascade's. */
uint32_t outbox_cascade_target(struct engine *engine, struct slice key);

struct outbox_status {
    struct outbox_route route;
    int64_t documents;
    int64_t bytes;
    int64_t since_ms;     /* None of them was hidden earlier. */
    struct error failure; /* Of the last try; its code is 0 if that did not fail. */
};

struct outbox_listing {
    const struct outbox_status *items;
    size_t count;
};

/* The queues that are not empty, in the arena. */
struct outbox_listing outbox_list(struct engine *engine, struct arena *arena);
/* The least since_ms, or INT64_MAX: of all queues, or only of those that are failing. */
int64_t outbox_oldest_ms(struct engine *engine, bool only_failing);
