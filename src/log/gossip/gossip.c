#include "log/gossip/gossip.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"

enum {
    PERIOD_US = 500000,
    HURRIED_PERIOD_US = 50000, /* Between tries, while somebody waits for a majority. */
    ROUNDING_MS = 2,
    HEARTBEATS_PER_TIMEOUT = 4,
    SILENT_TIMEOUTS_MAX = 20,
};

#define UNKNOWN INT64_MIN
#define LONG_AGO_MS (INT64_MIN / 2)
#define REPORTED_MS_MAX (INT64_MAX / 4)

struct brake {
    uint64_t term, count; /* Its version. */
    bool is_on;
};

/* What is known of a voter. */
struct contact {
    uint64_t id; /* 0 for an empty place. */
    char host[HOST_SIZE];
    int64_t line_ms;  /* The lead of its clock over this machine's boot clock, or UNKNOWN. */
    uint64_t round;   /* The last that it has answered, */
    int64_t asked_ms; /* when that was asked, on the boot clock, */
    uint64_t term;    /* and the term that it was in. */
    int64_t heard_us; /* By Raft. */
};

/* A primary's word that no write beyond `index` had been acknowledged by some time on this machine's boot clock. */
struct progress {
    uint64_t index;
    int64_t at_ms;
};

/* A thread that talks to the voter in one place of the list. */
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
    struct progress heard; /* The latest. */
    int64_t current_ms;    /* The latest time of one whose index has been applied. */
};

static void begin_round(struct gossip *gossip) {
    gossip->round++;
    pthread_cond_broadcast(&gossip->wanted);
}

static void apply_brake(struct gossip *gossip) {
    const struct replica_hooks *hooks = &gossip->replica->options.hooks;
    bool acts = gossip->brake.is_on && gossip->leading_term != 0;
    if (acts != gossip->brake_acts) {
        gossip->brake_acts = acts;
        hooks->brake(hooks->context, acts);
    }
}

static void take_brake(struct gossip *gossip, struct brake brake) {
    if (brake.term != gossip->brake.term ? brake.term < gossip->brake.term : brake.count <= gossip->brake.count) {
        return;
    }
    if (brake.is_on != gossip->brake.is_on) {
        logger_write(LOGGER_WARNING, "EXPIRY", "the replica set's brake is %s", brake.is_on ? "on" : "released");
    }
    gossip->brake = brake;
    apply_brake(gossip);
    begin_round(gossip);
}

static void add_brake(struct builder *message, struct brake brake) {
    link_add_number(message, "brakeTerm", brake.term);
    link_add_number(message, "brakeCount", brake.count);
    link_add_number(message, "brakeOn", brake.is_on);
}

static struct brake brake_in(struct slice message) {
    return (struct brake){link_number(message, "brakeTerm"), link_number(message, "brakeCount"),
                          link_number(message, "brakeOn") != 0};
}

/* The latest time that more than half of these have reached. */
static int64_t reached_by_majority(const int64_t *times_ms, size_t count) {
    int64_t majority_ms = UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        size_t reached = 0;
        for (size_t other = 0; other < count; other++) {
            reached += times_ms[other] >= times_ms[i];
        }
        majority_ms = reached > count / 2 ? max_int64(majority_ms, times_ms[i]) : majority_ms;
    }
    return majority_ms;
}

/* Works out the majority's time. This member's own clock counts as having reached any time: all that matters is whether
 * it is ahead of the majority, and if it is, it has reached that time anyway. */
static void judge_clocks(struct gossip *gossip) {
    int64_t lines_ms[PEERS_MAX];
    for (size_t i = 0; i < gossip->count; i++) {
        lines_ms[i] = gossip->contacts[i].line_ms;
    }
    int64_t majority_ms = reached_by_majority(lines_ms, gossip->count);
    if (majority_ms != UNKNOWN && majority_ms != gossip->majority_line_ms) {
        const struct replica_hooks *hooks = &gossip->replica->options.hooks;
        gossip->majority_line_ms = majority_ms;
        hooks->majority_line(hooks->context, majority_ms);
    }
}

/* The other member read its clock between asked_ms and answered_ms. The earlier estimate is kept while it fits that
 * range, so that it does not jitter with the network. */
static void take_clock(struct gossip *gossip, struct contact *contact, int64_t clock_ms, int64_t asked_ms,
                       int64_t answered_ms) {
    int64_t least_ms = max_int64(min_int64(clock_ms, REPORTED_MS_MAX), -REPORTED_MS_MAX) - answered_ms;
    if (contact->line_ms < least_ms - ROUNDING_MS ||
        contact->line_ms > least_ms + answered_ms - asked_ms + ROUNDING_MS) {
        contact->line_ms = least_ms;
        judge_clocks(gossip);
    }
}

/* No later leader can have been elected before a majority was last seen in this one's term. */
static int64_t last_led_ms(const struct gossip *gossip, int64_t now_ms) {
    int64_t seen_ms[PEERS_MAX];
    for (size_t i = 0; i < gossip->count; i++) {
        const struct contact *contact = &gossip->contacts[i];
        bool follows = contact->term != 0 && contact->term <= gossip->leading_term;
        seen_ms[i] = contact->id == gossip->own_id ? now_ms : follows ? contact->asked_ms : LONG_AGO_MS;
    }
    return reached_by_majority(seen_ms, gossip->count);
}

/* The caller holds the mutex. */
static int64_t staleness_ms(struct gossip *gossip) {
    int64_t now_ms = clock_boot_ms();
    if (gossip->leading_term != 0 && gossip->replica->state == MEMBER_PRIMARY) {
        gossip->current_ms = max_int64(gossip->current_ms, last_led_ms(gossip, now_ms));
    } else if (gossip->replica->has_base && gossip->replica->applied_index >= gossip->heard.index) {
        gossip->current_ms = max_int64(gossip->current_ms, gossip->heard.at_ms);
    }
    return now_ms - gossip->current_ms;
}

int64_t gossip_staleness_ms(struct gossip *gossip) {
    pthread_mutex_lock(&gossip->mutex);
    int64_t result_ms = staleness_ms(gossip);
    pthread_mutex_unlock(&gossip->mutex);
    return result_ms;
}

static void take_progress(struct gossip *gossip, struct contact *contact, struct slice reply, int64_t asked_ms) {
    contact->asked_ms = asked_ms;
    contact->term = link_number(reply, "term");
    uint64_t index = link_number(reply, "primaryIndex");
    uint64_t stale_ms = link_number(reply, "staleness");
    if (index != 0 && stale_ms < REPORTED_MS_MAX) {
        staleness_ms(gossip); /* Takes in the word before this one, if it has come true. */
        gossip->heard = (struct progress){index, asked_ms - (int64_t)stale_ms};
    }
}

static bool gets_heartbeats(const struct gossip *gossip, const struct contact *contact) {
    return gossip->leading_term != 0 &&
           clock_steady_us() - contact->heard_us < gossip->election_timeout_us * SILENT_TIMEOUTS_MAX;
}

struct heartbeats gossip_take_heartbeats(struct gossip *gossip) {
    pthread_mutex_lock(&gossip->mutex);
    struct heartbeats heartbeats = gossip->heartbeats;
    gossip->heartbeats = (struct heartbeats){0};
    pthread_mutex_unlock(&gossip->mutex);
    return heartbeats;
}

void gossip_answer(struct gossip *gossip, struct slice request, struct builder *reply) {
    struct replica *replica = gossip->replica;
    const struct replica_hooks *hooks = &replica->options.hooks;
    pthread_mutex_lock(&replica->mutex);
    link_add_number(reply, "term", replica->term);
    pthread_mutex_unlock(&replica->mutex);
    pthread_mutex_lock(&gossip->mutex);
    if (replica->state == MEMBER_PRIMARY) {
        link_add_number(reply, "staleness", (uint64_t)staleness_ms(gossip));
        link_add_number(reply, "primaryIndex", replica->applied_index);
    }
    if (link_number(request, "leads") != 0) {
        gossip->heartbeats.call = (struct heartbeat){link_number(request, "id"), link_number(request, "leads")};
        link_add_number(reply, "follows", !replica->lacks_space);
    }
    take_brake(gossip, brake_in(request));
    add_brake(reply, gossip->brake);
    pthread_mutex_unlock(&gossip->mutex);
    link_add_number(reply, "clock", (uint64_t)hooks->own_clock_ms(hooks->context));
}

static void hang_up(struct caller *caller) {
    if (caller->linked_id != 0) {
        close(caller->socket);
        caller->linked_id = 0;
    }
}

/* A failure needs no word: rs.status() tells why a member cannot be reached. */
static bool link_to(struct caller *caller, const struct contact *voter) {
    struct error err;
    if (caller->linked_id != voter->id) {
        hang_up(caller);
        if (link_dial(caller->gossip->replica->options.guard, voter->host, &caller->socket, &err)) {
            link_set_timeout(caller->socket, LINK_PROMPT_MS);
            caller->linked_id = voter->id;
        }
    }
    return caller->linked_id != 0;
}

/* The caller holds the mutex, which this gives up while it waits for the network. */
static void exchange(struct caller *caller) {
    struct gossip *gossip = caller->gossip;
    struct contact voter = *caller->contact;
    struct brake brake = gossip->brake;
    uint64_t round = gossip->round;
    uint64_t leads = gets_heartbeats(gossip, &voter) ? gossip->leading_term : 0;
    pthread_mutex_unlock(&gossip->mutex);

    struct arena arena = {0};
    struct builder request = request_begin(gossip->replica, "gossip", &arena);
    link_add_number(&request, "to", voter.id);
    link_add_number(&request, "leads", leads);
    add_brake(&request, brake);
    struct slice reply;
    struct error err;
    bool ok = link_to(caller, &voter);
    int64_t asked_ms = clock_boot_ms();
    ok = ok && link_call(caller->socket, builder_finish(&request), &arena, &reply, &err) &&
         replica_shares_era(gossip->replica, reply);
    int64_t answered_ms = clock_boot_ms();
    if (!ok) {
        hang_up(caller);
    }

    pthread_mutex_lock(&gossip->mutex);
    if (ok && caller->contact->id == voter.id) {
        take_brake(gossip, brake_in(reply));
        take_clock(gossip, caller->contact, (int64_t)link_number(reply, "clock"), asked_ms, answered_ms);
        take_progress(gossip, caller->contact, reply, asked_ms);
        if (link_number(reply, "follows") != 0 && caller->contact->term == leads) {
            gossip->heartbeats.answers[caller - gossip->callers] = (struct heartbeat){voter.id, leads};
        }
        caller->contact->round = round;
        pthread_cond_broadcast(&gossip->answered);
    }
    arena_free(&arena);
}

/* Waits until the next call is due, or a round after this one begins. */
static void rest(struct gossip *gossip, const struct contact *contact, uint64_t round) {
    int64_t called_us = clock_steady_us();
    while (gossip->round == round) {
        int64_t due_us = called_us + (gossip->waiters > 0 ? HURRIED_PERIOD_US : PERIOD_US);
        if (gets_heartbeats(gossip, contact)) {
            due_us = min_int64(due_us, max_int64(called_us, contact->heard_us) +
                                           gossip->election_timeout_us / HEARTBEATS_PER_TIMEOUT);
        }
        int64_t left_us = due_us - clock_steady_us();
        if (left_us <= 0) {
            return;
        }
        clock_wait_us(&gossip->wanted, &gossip->mutex, left_us);
    }
}

static void *run(void *argument) {
    struct caller *caller = argument;
    struct gossip *gossip = caller->gossip;
    pthread_mutex_lock(&gossip->mutex);
    while (!gossip->replica->stopping) {
        uint64_t round = gossip->round;
        if (caller->contact->id == 0 || caller->contact->id == gossip->own_id) {
            hang_up(caller);
            pthread_cond_wait(&gossip->wanted, &gossip->mutex);
            continue;
        }
        exchange(caller);
        rest(gossip, caller->contact, round);
    }
    pthread_mutex_unlock(&gossip->mutex);
    hang_up(caller);
    return NULL;
}

static void replace_voters(struct gossip *gossip, const struct voter *voters, size_t count) {
    struct contact next[PEERS_MAX] = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_self = voters[i].id == gossip->own_id;
        next[i] = (struct contact){voters[i].id, "", is_self ? INT64_MAX : UNKNOWN, is_self ? UINT64_MAX : 0};
        for (size_t old = 0; old < gossip->count; old++) {
            next[i] = gossip->contacts[old].id == voters[i].id ? gossip->contacts[old] : next[i];
        }
        snprintf(next[i].host, HOST_SIZE, "%s", voters[i].host);
    }
    memcpy(gossip->contacts, next, sizeof next);
    gossip->count = count;
    judge_clocks(gossip);
    begin_round(gossip);
}

void gossip_follow(struct gossip *gossip, const struct voter *voters, size_t count, uint64_t leading_term,
                   int64_t election_timeout_us) {
    pthread_mutex_lock(&gossip->mutex);
    bool is_same = count == gossip->count;
    for (size_t i = 0; is_same && i < count; i++) {
        is_same = voters[i].id == gossip->contacts[i].id;
    }
    if (!is_same) {
        replace_voters(gossip, voters, count);
    }
    for (size_t i = 0; i < count; i++) {
        gossip->contacts[i].heard_us = voters[i].heard_us;
    }
    gossip->election_timeout_us = election_timeout_us;
    if (!is_same || leading_term != gossip->leading_term) {
        gossip->leading_term = leading_term;
        apply_brake(gossip);
        pthread_cond_broadcast(&gossip->answered);
    }
    pthread_mutex_unlock(&gossip->mutex);
}

static bool majority_has_answered(const struct gossip *gossip, uint64_t round) {
    size_t answers = 0;
    for (size_t i = 0; i < gossip->count; i++) {
        answers += gossip->contacts[i].round >= round;
    }
    return answers > gossip->count / 2;
}

static bool leads_in(const struct gossip *gossip, uint64_t term) {
    return term != 0 && gossip->leading_term == term && !gossip->replica->stopping;
}

/* The caller holds the mutex. `op` may be NULL. */
static bool await_majority(struct gossip *gossip, uint64_t term, struct operation *op, struct error *err) {
    begin_round(gossip);
    uint64_t round = gossip->round;
    bool ok = true;
    gossip->waiters++;
    while (ok && leads_in(gossip, term) && !majority_has_answered(gossip, round)) {
        if (op != NULL) {
            ok = operation_wait(op, &gossip->answered, &gossip->mutex, err);
        } else {
            pthread_cond_wait(&gossip->answered, &gossip->mutex);
        }
    }
    gossip->waiters--;
    return ok &&
           (leads_in(gossip, term) ||
            error_set(err, ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE,
                      "this member stopped being primary before a majority had heard; set it on the new primary"));
}

bool gossip_await_majority(struct gossip *gossip, uint64_t term) {
    struct error err;
    pthread_mutex_lock(&gossip->mutex);
    bool ok = await_majority(gossip, term, NULL, &err);
    pthread_mutex_unlock(&gossip->mutex);
    return ok;
}

void gossip_confirm_lead(struct gossip *gossip, struct operation *op) {
    struct error err;
    pthread_mutex_lock(&gossip->mutex);
    await_majority(gossip, op->term, op, &err);
    pthread_mutex_unlock(&gossip->mutex);
}

bool gossip_knows_majority_time(struct gossip *gossip) {
    pthread_mutex_lock(&gossip->mutex);
    bool knows = gossip->majority_line_ms != UNKNOWN;
    pthread_mutex_unlock(&gossip->mutex);
    return knows;
}

bool replica_set_brake(struct replica *replica, struct operation *op, bool is_on, struct error *err) {
    struct gossip *gossip = replica->gossip;
    pthread_mutex_lock(&gossip->mutex);
    if (leads_in(gossip, op->term)) {
        take_brake(gossip, (struct brake){op->term, gossip->brake.count + 1, is_on});
    }
    bool ok = await_majority(gossip, op->term, op, err);
    pthread_mutex_unlock(&gossip->mutex);
    return ok;
}

bool replica_brake_is_on(struct replica *replica) {
    pthread_mutex_lock(&replica->gossip->mutex);
    bool is_on = replica->gossip->brake.is_on;
    pthread_mutex_unlock(&replica->gossip->mutex);
    return is_on;
}

bool replica_is_alone(struct replica *replica) {
    struct gossip *gossip = replica->gossip;
    pthread_mutex_lock(&gossip->mutex);
    bool is_alone = gossip->count == 1 && gossip->contacts[0].id == gossip->own_id;
    pthread_mutex_unlock(&gossip->mutex);
    return is_alone;
}

struct gossip *gossip_new(struct replica *replica) {
    struct gossip *gossip = memory_zeroed(sizeof *gossip);
    *gossip = (struct gossip){.replica = replica,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .wanted = PTHREAD_COND_INITIALIZER,
                              .answered = PTHREAD_COND_INITIALIZER,
                              .majority_line_ms = UNKNOWN,
                              .heard.at_ms = LONG_AGO_MS,
                              .current_ms = LONG_AGO_MS};
    return gossip;
}

bool gossip_start(struct gossip *gossip, struct error *err) {
    gossip->own_id = replica_identity(gossip->replica).id;
    for (size_t i = 0; i < PEERS_MAX; i++) {
        struct caller *caller = &gossip->callers[i];
        *caller = (struct caller){.gossip = gossip, .contact = &gossip->contacts[i]};
        caller->started = thread_start(&caller->thread, "gossip", run, caller, err);
        if (!caller->started) {
            return false;
        }
    }
    return true;
}

void gossip_stop(struct gossip *gossip) {
    pthread_mutex_lock(&gossip->mutex);
    begin_round(gossip);
    pthread_cond_broadcast(&gossip->answered);
    pthread_mutex_unlock(&gossip->mutex);
    for (size_t i = 0; i < PEERS_MAX && gossip->callers[i].started; i++) {
        pthread_join(gossip->callers[i].thread, NULL);
    }
}

void gossip_free(struct gossip *gossip) {
    free(gossip);
}
