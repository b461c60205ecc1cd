/* log/gossip/shared.h: what the files of gossip/ share. Whoever passes a struct gossip here holds its mutex. */
#pragma once

#include "log/gossip/gossip.h"

#define UNKNOWN_MS INT64_MIN
#define LONG_AGO_MS (INT64_MIN / 2)

struct brake {
    uint64_t term,
        count; /* Its version: the term of the primary that changed it last, and how many changes it has had. */
    bool is_on;
};

/* What is known of a voter. */
struct contact {
    uint64_t id; /* 0 for an empty slot. */
    char host[HOST_SIZE];
    int64_t line_ms;  /* The lead of its clock over this machine's boot clock, or UNKNOWN_MS. */
    uint64_t round;   /* The last that it has answered, */
    int64_t asked_ms; /* when that was asked, on the boot clock, */
    uint64_t term;    /* and the term that it was in. */
    int64_t heard_us; /* By Raft. */
};

/* A primary's report: at at_ms, on this machine's boot clock, no write beyond `index` had been acknowledged. */
struct progress {
    uint64_t index;
    int64_t at_ms;
};

/* A thread that talks to the voter in one slot of `contacts`. */
struct caller {
    struct gossip *gossip;
    struct contact *contact;
    pthread_t thread;
    bool started;
    int socket;
    uint64_t linked_id; /* Who is at the other end of the socket. */
};

struct gossip {
    struct replica *replica;
    struct caller callers[PEERS_MAX];

    pthread_mutex_t mutex; /* Guards the rest, and keeps the calls of the hooks in order. */
    pthread_cond_t wanted, answered;
    struct contact contacts[PEERS_MAX];
    size_t count;
    uint64_t own_id;
    uint64_t leading_term;
    int64_t election_timeout_us;
    struct heartbeats heartbeats;
    uint64_t round; /* Raised to have every voter called at once. */
    size_t waiters;
    int64_t majority_line_ms;
    struct brake brake;
    bool brake_acts;
    struct progress heard; /* The latest report. */
    int64_t current_ms;    /* This member has applied all that was acknowledged by then, on the boot clock. */
};

static inline bool gossip_leads_in(const struct gossip *gossip, uint64_t term) {
    return term != 0 && gossip->leading_term == term && !gossip->replica->stopping;
}

/* gossip.c */
void gossip_begin_round(struct gossip *gossip);
/* Begins a round, and waits until a majority has answered it. Fails unless this member still leads in that term. `op`
 * may be NULL. */
bool gossip_await_round(struct gossip *gossip, uint64_t term, struct operation *op, struct error *err);

/* brake.c */
void brake_apply(struct gossip *gossip);                    /* After a change of the brake or of leading_term. */
void brake_take(struct gossip *gossip, struct brake brake); /* Unless its version is no higher. */
void brake_add(struct builder *message, struct brake brake);
struct brake brake_in(struct slice message);

/* clocks.c */
void clocks_find_majority(struct gossip *gossip);
void clocks_take(struct gossip *gossip, struct contact *contact, int64_t clock_ms, int64_t asked_ms,
                 int64_t answered_ms);
void clocks_take_progress(struct gossip *gossip, struct contact *contact, struct slice reply, int64_t asked_ms);
int64_t clocks_staleness_ms(struct gossip *gossip);
