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
 * Raft's heartbeats share a thread and a connection with its entries, so large ones hold them up. When a leader has
 * heard nothing from a voter for a quarter of the election timeout, it calls that voter here, and the call and its
 * answer are *spare heartbeats*. They end after twenty timeouts of silence, so that a leader that hangs is replaced.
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
    int64_t heard_us; /* When Raft last had a message from it. */
};

/* The spare heartbeats that have arrived. Each is for the term beside it; a term of 0 is none. */
struct heartbeats {
    struct heartbeat {
        uint64_t id, term;
    } call, answers[PEERS_MAX];
};

struct gossip *gossip_new(struct replica *replica);
MUST_USE bool gossip_start(struct gossip *gossip, struct error *err);
void gossip_stop(struct gossip *gossip); /* Once the replica is stopping. */
void gossip_free(struct gossip *gossip);

/* From the event loop: Raft's voters, at most PEERS_MAX, and the term in which this member leads them, or 0. */
void gossip_follow(struct gossip *gossip, const struct voter *voters, size_t count, uint64_t leading_term,
                   int64_t election_timeout_us);
struct heartbeats gossip_take_heartbeats(struct gossip *gossip); /* Each is given once. */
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
