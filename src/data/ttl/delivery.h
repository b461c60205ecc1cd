/* data/ttl/delivery.h: one turn at a queue of the outbox (data/core/outbox.h), from reading its messages to counting
 * them as done. What is done with their documents is up to a deliver_function: see data/rules/deliver.h. */
#pragma once

#include "data/core/catalog.h"
#include "data/core/outbox.h"

struct delivery {
    struct operation *op; /* In no transaction, and holding no lock request. */
    struct engine *engine;
    struct arena arena;
    const struct outbox_turn *turn;

    struct outbox_route route;
    const struct expiry_rule *rule;    /* As it was when the documents were removed. It has no index or activity. */
    const struct collation *collation; /* The source's. */
    const struct outbox_item *items;
    size_t count;
    struct outbox_message last_message;

    /* For the function to add to, as in struct rule_activity, once it has committed. */
    int64_t documents;
    int64_t misfits;
};

/* On success it has committed the end of the messages. */
typedef bool (*deliver_function)(struct delivery *delivery, struct error *err);

/* OUTBOX-2: stages that the items from `from` up to `to` are delivered, as those before them have been. */
void delivery_stage_progress(const struct delivery *delivery, struct store_batch *batch, size_t from, size_t to);
/* Commits the end of all the messages. As a deliver_function it throws them away. */
MUST_USE bool delivery_commit_done(struct delivery *delivery, struct error *err);
/* For when all but the last item are delivered: commits the move of that one to the queue that is set aside. */
MUST_USE bool delivery_set_last_aside(struct delivery *delivery, struct error *err);

/* Delivers the turn's messages, and ends it. */
MUST_USE bool delivery_run(struct operation *op, struct engine *engine, const struct outbox_turn *turn,
                           deliver_function deliver, struct error *err);
/* Delivers all that is chosen, in the caller's thread. If a queue fails it goes on with the others, and then fails. */
MUST_USE bool delivery_run_all(struct operation *op, struct engine *engine, struct outbox_choice choice,
                               deliver_function deliver, struct error *err);
