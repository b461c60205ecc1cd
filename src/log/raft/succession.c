/* Which member leads. Raft would take any voter whose log is long enough; this steers it in two ways.
 *
 * A member that cannot serve *stands aside*: it asks for no votes. That is one with priority 0, a frozen store or a
 * signal to stop, and for a while one that has stepped down. Its log may be the only one that can win, though, and then
 * it stands after all. With priority 0 it leads as a *caretaker*, which never becomes primary (apply/applier.c).
 *
 * The others say in their answers to the leader that they are *willing*. A leader that cannot serve hands over to the
 * best of those at once, and any leader does to one of higher priority. */
#include "base/clock.h"
#include "log/raft/loop.h"
#include "store/freeze.h"

enum {
    LEADERLESS_TIMEOUTS_MAX = 4, /* After this long without a leader, nobody stands aside who could lead. */
    SHORT_TIMEOUT_MIN_MS = 200,
    RECENT_US = 500000,
    CAUGHT_UP_ENTRIES = 64,
    TAKEOVER_AFTER_US = 1000000,  /* Of being willing. */
    TAKEOVER_RETRY_US = 10000000, /* A try that fails has held writes up for an election timeout. */
};

static bool can_serve(const struct consensus *consensus) {
    const struct replica *replica = consensus->replica;
    return consensus->priority > 0 && !replica->leaving && !store_is_frozen(replica->options.store);
}

static bool is_reluctant(const struct consensus *consensus) {
    return !can_serve(consensus) || clock_steady_us() < consensus->succession.aside_until_us;
}

bool succession_is_willing(const struct consensus *consensus) {
    const struct replica *replica = consensus->replica;
    return !is_reluctant(consensus) && replica->state == MEMBER_SECONDARY && !applier_is_backlogged(replica->applier);
}

bool succession_stands_aside(const struct consensus *consensus) {
    const struct succession *succession = &consensus->succession;
    if (consensus->is_cut_off || consensus->replica->leaving) {
        return true;
    }
    bool is_leaderless =
        clock_steady_us() - succession->led_us >= election_timeout_us(consensus) * LEADERLESS_TIMEOUTS_MAX;
    return is_reluctant(consensus) && !is_leaderless && (can_serve(consensus) || !succession->is_needed);
}

void succession_note(struct consensus *consensus, const struct raft_message *message) {
    struct succession *succession = &consensus->succession;
    if (message->type == RAFT_APPEND_ENTRIES) {
        succession->led_us = clock_steady_us();
        succession->is_needed = false;
    } else if (message->type == RAFT_REQUEST_VOTE) {
        const struct raft_request_vote *request = &message->request_vote;
        uint64_t last_term = consensus_last_term(consensus);
        succession->is_needed |= request->last_log_term != last_term
                                     ? request->last_log_term < last_term
                                     : request->last_log_index < raft_last_index(&consensus->raft);
    }
}

/* NULL unless it has been heard lately. */
static const struct heard *heard_lately(const struct consensus *consensus, uint64_t id) {
    const struct heard *heard = filter_heard(consensus, id);
    return heard != NULL && clock_steady_us() - heard->at_us < RECENT_US ? heard : NULL;
}

static uint64_t entries_behind(struct raft *raft, uint64_t id) {
    raft_index match = 0;
    raft_match_index(raft, id, &match);
    return raft_last_index(raft) - match;
}

struct candidate {
    uint64_t id; /* 0 for none. */
    bool is_fit; /* It has caught up, and has disk space. */
    double priority;
    int64_t willing_since_us;
};

/* Of equals, the one that has been up longest is the likeliest to be known to the drivers. */
static bool is_better(const struct candidate *one, const struct candidate *other) {
    if (other->id == 0 || one->is_fit != other->is_fit) {
        return other->id == 0 || one->is_fit;
    }
    return one->priority != other->priority ? one->priority > other->priority
                                            : one->willing_since_us < other->willing_since_us;
}

/* A member that is stopping has no successor unless the others make a majority without it. */
static struct candidate best_successor(struct consensus *consensus) {
    const struct raft_configuration *members = &consensus->raft.configuration;
    struct candidate best = {0};
    unsigned voters = 0;
    unsigned others_up = 0;
    for (const struct raft_server *server = members->servers; server < members->servers + members->n; server++) {
        const struct heard *heard = server->role == RAFT_VOTER ? heard_lately(consensus, server->id) : NULL;
        voters += server->role == RAFT_VOTER;
        others_up += heard != NULL;
        if (heard != NULL && heard->willing_since_us != 0) {
            struct candidate one = {
                .id = server->id,
                .is_fit =
                    peer_disk_has_space(heard) && entries_behind(&consensus->raft, server->id) <= CAUGHT_UP_ENTRIES,
                .priority = config_priority(&consensus->config, server->address),
                .willing_since_us = heard->willing_since_us,
            };
            best = is_better(&one, &best) ? one : best;
        }
    }
    return consensus->replica->leaving && others_up <= voters / 2 ? (struct candidate){0} : best;
}

static bool can_begin(const struct consensus *consensus) {
    return consensus->leading_term != 0 && consensus->succession.successor == 0 &&
           !consensus->succession.transferring && !consensus->changing;
}

static void begin(struct consensus *consensus, uint64_t successor) {
    consensus->succession.successor = successor;
    consensus->succession.give_up_us = clock_steady_us() + election_timeout_us(consensus);
    consensus->succession.aside_ms = 0;
}

static bool successor_is_willing(const struct consensus *consensus) {
    uint64_t successor = consensus->succession.successor;
    const struct heard *heard = successor != 0 ? heard_lately(consensus, successor) : NULL;
    return heard != NULL && heard->willing_since_us != 0;
}

bool succession_hand_over(struct consensus *consensus, int64_t until_us, int64_t aside_ms) {
    if (can_begin(consensus) && clock_steady_us() < until_us) {
        begin(consensus, best_successor(consensus).id);
    }
    consensus->succession.aside_ms = aside_ms;
    return consensus->leading_term != 0 && successor_is_willing(consensus);
}

static void give_up(struct succession *succession) {
    succession->successor = 0;
    succession->next_takeover_us = clock_steady_us() + TAKEOVER_RETRY_US;
}

static void on_transferred(struct raft_transfer *transfer) {
    struct consensus *consensus = transfer->data;
    consensus->succession.transferring = false;
    if (raft_state(&consensus->raft) == RAFT_LEADER) {
        give_up(&consensus->succession);
    }
}

/* Nothing is proposed meanwhile, and what is in flight goes first, so no write is left with an unknown outcome. The
 * successor must have the whole log by then: libraft 0.22 tells it to stand only once, and may do so too early. */
static void go_on(struct consensus *consensus) {
    struct succession *succession = &consensus->succession;
    if (consensus->leading_term == 0) {
        succession->successor = 0;
        succession->aside_until_us =
            max_int64(succession->aside_until_us, clock_steady_us() + succession->aside_ms * 1000);
    } else if (succession->transferring) {
        return;
    } else if (clock_steady_us() >= succession->give_up_us || !successor_is_willing(consensus)) {
        give_up(succession);
    } else if (consensus->in_flight == NULL && entries_behind(&consensus->raft, succession->successor) == 0) {
        succession->transfer = (struct raft_transfer){.data = consensus};
        succession->transferring =
            raft_transfer(&consensus->raft, &succession->transfer, succession->successor, on_transferred) == 0;
    }
}

static void consider_handing_over(struct consensus *consensus) {
    struct candidate best = best_successor(consensus);
    int64_t now_us = clock_steady_us();
    bool takes_over = consensus->replica->state == MEMBER_PRIMARY && best.is_fit &&
                      best.priority > consensus->priority && now_us - best.willing_since_us >= TAKEOVER_AFTER_US &&
                      now_us >= consensus->succession.next_takeover_us;
    if (takes_over || !can_serve(consensus)) {
        begin(consensus, best.id);
    }
}

/* A member grants no vote until its own timer has run out. One that will not stand itself has a shorter timer, so that
 * it is ready for the first who does. */
static void set_timer(struct consensus *consensus) {
    int64_t timeout_ms = consensus->config.election_timeout_ms;
    if (consensus->leading_term == 0 && is_reluctant(consensus)) {
        timeout_ms = max_int64(timeout_ms / 2, SHORT_TIMEOUT_MIN_MS);
    }
    if (consensus->raft.election_timeout != timeout_ms) {
        raft_set_election_timeout(&consensus->raft, (unsigned)timeout_ms);
    }
}

void succession_tend(struct consensus *consensus) {
    struct succession *succession = &consensus->succession;
    if (consensus->leading_term != 0) {
        succession->led_us = clock_steady_us();
    }
    if (can_begin(consensus)) {
        consider_handing_over(consensus);
    }
    if (succession->successor != 0) {
        go_on(consensus);
    }
    set_timer(consensus);
}
