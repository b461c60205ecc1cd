/* log/gossip/gossip.h: what members tell each other outside the log: their clocks, the set's brake, and how current
 * they are. Each keeps a link to every voter, and calls it twice a second. Nothing is stored. Any thread may call these
 * functions.
 *
 * The *majority's time* is the latest that the clocks of a majority of the voters have reached. A voter that has never
 * been heard has reached none; one that has gone silent is taken to run on as it last did.
 *
 * The brake has a version, which the primary raises with each change, and the highest version spreads. So a member that
 * restarts learns it again from any other.
 *
 * Invariant:
 *   GOSSIP-1  A change of the brake succeeds once a majority has it, and a new primary opens its term only after a
 *             majority has answered it. So it removes nothing before it knows the brake and the majority's time. */
#pragma once

#include "log/gossip/brake.h"
#include "log/member/state.h"

struct voter {
    uint64_t id;
    const char *host;
};

struct gossip *gossip_new(struct replica *replica);
MUST_USE bool gossip_start(struct gossip *gossip, struct error *err);
void gossip_stop(struct gossip *gossip); /* Once the replica is stopping. */
void gossip_free(struct gossip *gossip);

/* From the event loop: Raft's voters, at most PEERS_MAX, and the term in which this member leads them, or 0. */
void gossip_follow(struct gossip *gossip, const struct voter *voters, size_t count, uint64_t leading_term);
/* Answers another member's request. */
void gossip_answer(struct gossip *gossip, struct slice request, struct builder *reply);

/* GOSSIP-1: waits until a majority has answered afresh. False if this member no longer leads in that term. */
bool gossip_await_majority(struct gossip *gossip, uint64_t term);
bool gossip_knows_majority_time(struct gossip *gossip);

/* This member has applied every write that the set acknowledged longer ago than this. The bound rests on when questions
 * were sent, so it holds after a pause and however late the answers come. */
int64_t gossip_staleness_ms(struct gossip *gossip);
/* On a primary, asks a majority afresh, which lowers that. It gives up if the lead or the operation ends. */
void gossip_confirm_lead(struct gossip *gossip, struct operation *op);
