/* Keeps libraft from taking a member that is busy for one that has failed. Before libraft looks at its timers, it is
 * given the spare heartbeats (log/gossip/gossip.h), as Raft messages that say nothing about the log. */
#include "base/clock.h"
#include "log/gossip/gossip.h"
#include "log/raft/loop.h"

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
}
