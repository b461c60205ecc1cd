/* Keeps libraft from taking a member that is busy for one that has failed. Before libraft looks at its timers, it is
 * given the spare heartbeats (log/gossip/gossip.h), as Raft messages that say nothing about the log.
 * It also keeps open the links that an election will need. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "log/gossip/gossip.h"
#include "log/raft/loop.h"

enum { LINK_TEST_PERIOD_US = 250000 };

/* Fills in the sender. False if the heartbeat is out of date. */
static bool address(const struct raft *raft, struct heartbeat heartbeat, struct raft_message *message) {
    for (unsigned i = 0; heartbeat.term == raft_current_term(raft) && i < raft->configuration.n; i++) {
        if (raft->configuration.servers[i].id == heartbeat.id) {
            message->server_id = heartbeat.id;
            message->server_address = raft->configuration.servers[i].address;
            return true;
        }
    }
    return false;
}

static void deliver_spares(struct consensus *consensus) {
    struct raft *raft = &consensus->raft;
    struct heartbeats heartbeats = gossip_take_heartbeats(consensus->replica->gossip);
    struct raft_message call = {.type = RAFT_APPEND_ENTRIES, .append_entries.term = heartbeats.call.term};
    if (raft_state(raft) != RAFT_LEADER && address(raft, heartbeats.call, &call)) {
        succession_note(consensus, &call);
        filter_inject(consensus, &call);
    }
    for (size_t i = 0; i < PEERS_MAX; i++) {
        struct raft_message answer = {.type = RAFT_APPEND_ENTRIES_RESULT,
                                      .append_entries_result.term = heartbeats.answers[i].term};
        if (address(raft, heartbeats.answers[i], &answer)) {
            filter_inject(consensus, &answer);
        }
    }
}

static void free_request(struct raft_io_send *request, UNUSED int status) {
    free(request);
}

/* Followers talk to each other only in an election, and libraft notices that a link has closed only by losing two
 * messages on it. That would cost two rounds of votes. So they keep sending each other messages of term 0, which the
 * filter drops. */
static void test_links(struct consensus *consensus) {
    const struct raft_configuration *members = &consensus->raft.configuration;
    for (const struct raft_server *server = members->servers; server < members->servers + members->n; server++) {
        if (server->role == RAFT_VOTER && server->id != consensus->raft.id && server->id != consensus->leader_id) {
            struct raft_message message = {
                .type = RAFT_APPEND_ENTRIES_RESULT, .server_id = server->id, .server_address = server->address};
            struct raft_io_send *request = memory_zeroed(sizeof *request);
            if (consensus->filter.send(&consensus->io, request, &message, free_request) != 0) {
                free(request);
            }
        }
    }
}

/* When this loop has itself been held up, the others' silence means nothing until it has read its sockets. libuv runs
 * timers first, so one tick is left out. */
void heartbeats_tick(struct raft_io *io) {
    struct consensus *consensus = consensus_of(io);
    struct filter *filter = &consensus->filter;
    int64_t now_us = clock_steady_us();
    filter->has_skipped_tick =
        !filter->has_skipped_tick && now_us - filter->ticked_us > election_timeout_us(consensus) / 2;
    filter->ticked_us = now_us;
    if (!filter->has_skipped_tick && !consensus->closing) {
        deliver_spares(consensus);
        filter->tick(io);
    }
    bool follows = consensus->leader_id != 0 && consensus->leading_term == 0 && !consensus->closing;
    if (follows && now_us >= filter->next_link_test_us) {
        filter->next_link_test_us = now_us + LINK_TEST_PERIOD_US;
        test_links(consensus);
    }
}
