/* What other threads ask of the event loop, besides commits. */
#include <errno.h>
#include <stdio.h>
#include <utlist.h>

#include "base/clock.h"
#include "log/raft/loop.h"

static const int raft_roles[] = {[PEER_SPARE] = RAFT_SPARE, [PEER_LEARNER] = RAFT_STANDBY, [PEER_VOTER] = RAFT_VOTER};

static void run_on_loop(struct consensus *consensus, void (*run)(struct consensus *, void *), void *argument) {
    struct loop_call call = {.run = run, .argument = argument};
    sem_init(&call.done, 0, 0);
    pthread_mutex_lock(&consensus->mutex);
    DL_APPEND(consensus->calls, &call);
    pthread_mutex_unlock(&consensus->mutex);
    consensus_wake(consensus);
    while (sem_wait(&call.done) != 0 && errno == EINTR) {
    }
    sem_destroy(&call.done);
}

static void list_peers(struct consensus *consensus, void *argument) {
    struct roster *roster = argument;
    const struct raft_configuration *list = &consensus->raft.configuration;
    roster->count = min_size(list->n, PEERS_MAX);
    for (size_t i = 0; i < roster->count; i++) {
        const struct raft_server *server = &list->servers[i];
        raft_index match = 0;
        raft_match_index(&consensus->raft, server->id, &match);
        roster->peers[i] = (struct peer){
            .id = server->id,
            .role = server->role == RAFT_VOTER     ? PEER_VOTER
                    : server->role == RAFT_STANDBY ? PEER_LEARNER
                                                   : PEER_SPARE,
            .match = match,
            .heard_us = server->id == consensus->raft.id ? clock_steady_us() : filter_heard_us(consensus, server->id),
        };
        snprintf(roster->peers[i].host, HOST_SIZE, "%s", server->address);
    }
}

void consensus_list_peers(struct consensus *consensus, struct roster *out) {
    run_on_loop(consensus, list_peers, out);
}

struct wanted_change {
    enum peer_change change;
    const struct peer *peer;
};

static void on_changed(struct raft_change *change, UNUSED int status) {
    struct consensus *consensus = change->data;
    consensus->changing = false;
    replica_wake_membership(consensus->replica);
}

/* Raft's one-at-a-time rule holds only once the leader has committed an entry of its own term. */
static void change_peer(struct consensus *consensus, void *argument) {
    const struct wanted_change *wanted = argument;
    const struct peer *peer = wanted->peer;
    struct raft *raft = &consensus->raft;
    bool has_committed = operations_term(consensus->replica->options.operations) == consensus->leading_term ||
                         consensus->replica->caretaker_term == consensus->leading_term;
    if (consensus->changing || consensus->succession.successor != 0 || consensus->leading_term == 0 || !has_committed) {
        return;
    }
    consensus->change = (struct raft_change){.data = consensus};
    int status = 0;
    if (wanted->change == PEER_ADD) {
        status = raft_add(raft, &consensus->change, peer->id, peer->host, on_changed);
    } else if (wanted->change == PEER_ASSIGN) {
        status = raft_assign(raft, &consensus->change, peer->id, raft_roles[peer->role], on_changed);
    } else {
        status = raft_remove(raft, &consensus->change, peer->id, on_changed);
    }
    consensus->changing = status == 0;
}

void consensus_change_peer(struct consensus *consensus, enum peer_change change, const struct peer *peer) {
    run_on_loop(consensus, change_peer, &(struct wanted_change){change, peer});
}

struct wanted_successor {
    int64_t until_us, aside_ms;
    bool is_under_way;
};

static void hand_over(struct consensus *consensus, void *argument) {
    struct wanted_successor *wanted = argument;
    wanted->is_under_way = succession_hand_over(consensus, wanted->until_us, wanted->aside_ms);
}

bool consensus_hand_over(struct consensus *consensus, int64_t until_us, int64_t aside_ms) {
    struct wanted_successor wanted = {until_us, aside_ms};
    run_on_loop(consensus, hand_over, &wanted);
    return wanted.is_under_way;
}

struct wanted_era {
    const char *host;
    uint64_t term;
    struct store_batch *batch;
    struct error *err;
    bool ok;
};

static void begin_era(struct consensus *consensus, void *argument) {
    struct wanted_era *wanted = argument;
    wanted->ok = recovery_begin_era(consensus, wanted->host, wanted->term, wanted->batch, wanted->err);
}

bool consensus_begin_era(struct consensus *consensus, const char *host, uint64_t term, struct store_batch *batch,
                         struct error *err) {
    struct wanted_era wanted = {host, term, batch, err};
    run_on_loop(consensus, begin_era, &wanted);
    return wanted.ok;
}

struct arrival {
    int socket;
    uint64_t id;
    const char *host;
};

static void accept_link(struct consensus *consensus, void *argument) {
    const struct arrival *arrival = argument;
    transport_accept(consensus, arrival->socket, arrival->id, arrival->host);
}

void consensus_accept(struct consensus *consensus, int socket, uint64_t id, const char *host) {
    run_on_loop(consensus, accept_link, &(struct arrival){socket, id, host});
}

void loop_calls_run(struct consensus *consensus) {
    pthread_mutex_lock(&consensus->mutex);
    struct loop_call *call = consensus->calls;
    consensus->calls = NULL;
    pthread_mutex_unlock(&consensus->mutex);
    for (struct loop_call *next = NULL; call != NULL; call = next) {
        next = call->next;
        call->run(consensus, call->argument);
        sem_post(&call->done);
    }
}
