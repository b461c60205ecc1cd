/* The calls themselves: a thread for each voter, and the answers to the other members' calls. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "log/gossip/shared.h"

enum {
    PERIOD_US = 500000,
    HURRIED_PERIOD_US = 50000, /* Between tries, while somebody waits for a majority. */
    HEARTBEATS_PER_TIMEOUT = 4,
    SILENT_TIMEOUTS_MAX = 20,
};

void gossip_begin_round(struct gossip *gossip) {
    gossip->round++;
    pthread_cond_broadcast(&gossip->wanted);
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
        link_add_number(reply, "staleness", (uint64_t)clocks_staleness_ms(gossip));
        link_add_number(reply, "primaryIndex", replica->applied_index);
    }
    if (link_number(request, "leads") != 0) {
        gossip->heartbeats.call = (struct heartbeat){link_number(request, "id"), link_number(request, "leads")};
        link_add_number(reply, "follows", !replica->lacks_space);
    }
    brake_take(gossip, brake_in(request));
    brake_add(reply, gossip->brake);
    pthread_mutex_unlock(&gossip->mutex);
    link_add_number(reply, "clock", (uint64_t)hooks->own_clock_ms(hooks->context));
}

static void hang_up(struct caller *caller) {
    if (caller->linked_id != 0) {
        close(caller->socket);
        caller->linked_id = 0;
    }
}

/* A failure is not logged: rs.status() tells why a member cannot be reached. */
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
    brake_add(&request, brake);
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
        brake_take(gossip, brake_in(reply));
        clocks_take(gossip, caller->contact, (int64_t)link_number(reply, "clock"), asked_ms, answered_ms);
        clocks_take_progress(gossip, caller->contact, reply, asked_ms);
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
        next[i] = (struct contact){voters[i].id, "", is_self ? INT64_MAX : UNKNOWN_MS, is_self ? UINT64_MAX : 0};
        for (size_t old = 0; old < gossip->count; old++) {
            next[i] = gossip->contacts[old].id == voters[i].id ? gossip->contacts[old] : next[i];
        }
        snprintf(next[i].host, HOST_SIZE, "%s", voters[i].host);
    }
    memcpy(gossip->contacts, next, sizeof next);
    gossip->count = count;
    clocks_find_majority(gossip);
    gossip_begin_round(gossip);
}

void gossip_follow(struct gossip *gossip, const struct voter *voters, size_t count, uint64_t leading_term,
                   int64_t election_timeout_us) {
    pthread_mutex_lock(&gossip->mutex);
    bool is_same = count == gossip->count;
    for (size_t i = 0; is_same && i < count; i++) {
        is_same = voters[i].id == gossip->contacts[i].id && strcmp(voters[i].host, gossip->contacts[i].host) == 0;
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
        brake_apply(gossip);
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

bool gossip_await_round(struct gossip *gossip, uint64_t term, struct operation *op, struct error *err) {
    gossip_begin_round(gossip);
    uint64_t round = gossip->round;
    bool ok = true;
    gossip->waiters++;
    while (ok && gossip_leads_in(gossip, term) && !majority_has_answered(gossip, round)) {
        if (op != NULL) {
            ok = operation_wait(op, &gossip->answered, &gossip->mutex, err);
        } else {
            pthread_cond_wait(&gossip->answered, &gossip->mutex);
        }
    }
    gossip->waiters--;
    return ok &&
           (gossip_leads_in(gossip, term) ||
            error_set(err, ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE,
                      "this member stopped being primary before a majority had heard; set it on the new primary"));
}

bool gossip_await_majority(struct gossip *gossip, uint64_t term) {
    struct error err;
    pthread_mutex_lock(&gossip->mutex);
    bool ok = gossip_await_round(gossip, term, NULL, &err);
    pthread_mutex_unlock(&gossip->mutex);
    return ok;
}

void gossip_confirm_lead(struct gossip *gossip, struct operation *op) {
    struct error err;
    pthread_mutex_lock(&gossip->mutex);
    gossip_await_round(gossip, op->term, op, &err);
    pthread_mutex_unlock(&gossip->mutex);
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
                              .majority_line_ms = UNKNOWN_MS,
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
    gossip_begin_round(gossip);
    pthread_cond_broadcast(&gossip->answered);
    pthread_mutex_unlock(&gossip->mutex);
    for (size_t i = 0; i < PEERS_MAX && gossip->callers[i].started; i++) {
        pthread_join(gossip->callers[i].thread, NULL);
    }
}

void gossip_free(struct gossip *gossip) {
    free(gossip);
}
