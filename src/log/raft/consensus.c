/* Starting and stopping libraft, and following its changes of leader. */
#include "log/raft/consensus.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/thread.h"
#include "log/gossip/gossip.h"
#include "log/raft/inspect.h"
#include "log/raft/loop.h"

enum {
    HEARTBEAT_MS = 50,
    FIRST_ELECTION_TIMEOUT_MS = 1000, /* Until the configuration is known. */
    RECONNECT_MS = 100,
    INSTALL_RETRY_MS = 1000,
    DISK_RETRY_MS = 200,
    SEGMENT_BYTES = 4 * MIB,
    SEGMENT_STEP_BYTES = 64 * KIB,
};

static bool check(const struct consensus *consensus, int status, struct error *err) {
    const char *detail = consensus->raft.errmsg[0] != '\0' ? consensus->raft.errmsg : consensus->io.errmsg;
    return status == 0 ||
           error_set(err, ERROR_INTERNAL, "cannot use the replication log \"%s\": %s (%s); see docs/replication.md",
                     consensus->replica->paths.log, raft_strerror(status), detail);
}

/* libraft has no call for it. Its trail is a ring with a record for each term in the log. */
uint64_t consensus_last_term(const struct consensus *consensus) {
    const struct raft_trail *trail = &consensus->raft.trail;
    return trail->front == trail->back ? trail->snapshot.term
                                       : trail->records[(trail->back + trail->size - 1) % trail->size].term;
}

void consensus_refresh_role(struct consensus *consensus) {
    raft_id leader_id = 0;
    const char *leader = NULL;
    raft_leader(&consensus->raft, &leader_id, &leader);
    uint64_t term = raft_current_term(&consensus->raft);
    uint64_t leading_term = raft_state(&consensus->raft) == RAFT_LEADER && !consensus->is_cut_off ? term : 0;
    if (consensus->is_cut_off || (leading_term == 0 && leader_id == consensus->raft.id)) { /* See recovery.c. */
        leader_id = 0;
    }
    if (term == consensus->term && leader_id == consensus->leader_id && leading_term == consensus->leading_term) {
        return;
    }
    struct replica *replica = consensus->replica;
    pthread_mutex_lock(&replica->mutex);
    replica->term = consensus->term = term;
    replica->leading_term = leading_term;
    snprintf(replica->leader, HOST_SIZE, "%s",
             leading_term != 0 ? replica->identity.host
             : leader_id != 0  ? leader
                               : "");
    replica_publish(replica);
    pthread_mutex_unlock(&replica->mutex);
    consensus->leader_id = leader_id;
    if (leading_term != consensus->leading_term) {
        consensus->leading_term = leading_term;
        consensus->has_opened = false;
        replica->first_use_with_space = DISK_TO_GROW;
        proposals_abandon(consensus);
    }
}

static void take_settings(struct consensus *consensus) {
    struct replica *replica = consensus->replica;
    pthread_mutex_lock(&replica->mutex);
    if (replica->config.version != consensus->config.version) {
        consensus->config = replica->config;
        consensus->trim.bytes_max =
            disk_fit(replica->options.directory->disk, (size_t)replica->config.log_megabytes * MIB, LOG_DISK_PARTS);
    }
    consensus->priority = config_priority(&consensus->config, replica->identity.host);
    pthread_mutex_unlock(&replica->mutex);
}

static void tell_gossip(struct consensus *consensus) {
    const struct raft_configuration *members = &consensus->raft.configuration;
    struct voter voters[PEERS_MAX];
    size_t count = 0;
    for (unsigned i = 0; i < members->n && count < PEERS_MAX; i++) {
        if (members->servers[i].role == RAFT_VOTER) {
            voters[count++] = (struct voter){members->servers[i].id, members->servers[i].address,
                                             filter_heard_us(consensus, members->servers[i].id)};
        }
    }
    gossip_follow(consensus->replica->gossip, voters, count, consensus->leading_term, election_timeout_us(consensus));
}

static void on_closed(struct raft *raft) {
    struct consensus *consensus = raft->data;
    uv_stop(&consensus->loop);
}

static void begin_closing(struct consensus *consensus) {
    consensus->closing = true;
    consensus->leading_term = 0;
    proposals_abandon(consensus);
    raft_close(&consensus->raft, on_closed);
    trim_cancel(consensus);
}

/* Runs after every turn of the loop. */
static void tend(uv_check_t *handle) {
    struct consensus *consensus = handle->data;
    transport_tend(consensus);
    if (consensus->closing) {
        return;
    }
    pthread_mutex_lock(&consensus->mutex);
    bool stopping = consensus->stopping;
    pthread_mutex_unlock(&consensus->mutex);
    recovery_tend(consensus);
    consensus_refresh_role(consensus);
    loop_calls_run(consensus);
    if (stopping) {
        begin_closing(consensus);
        return;
    }
    take_settings(consensus);
    tell_gossip(consensus);
    succession_tend(consensus);
    trim_tend(consensus);
    proposals_submit(consensus);
    own_disk_tend(consensus);
}

static struct consensus *consensus_new(struct replica *replica) {
    struct consensus *consensus = memory_zeroed(sizeof *consensus);
    consensus->replica = replica;
    consensus->config.election_timeout_ms = FIRST_ELECTION_TIMEOUT_MS;
    consensus->succession.led_us = clock_steady_us();
    consensus->fsm = (struct raft_fsm){.version = 1, .data = consensus, .apply = proposals_on_commit};
    pthread_mutex_init(&consensus->mutex, NULL);
    int status = uv_loop_init(&consensus->loop) || uv_async_init(&consensus->loop, &consensus->wake, NULL) ||
                 uv_check_init(&consensus->loop, &consensus->tend);
    ASSERT(status == 0);
    consensus->tend.data = consensus;
    transport_install(consensus);
    return consensus;
}

static bool init_raft(struct consensus *consensus, const struct identity *identity, struct error *err) {
    struct raft *raft = &consensus->raft;
    if (!check(consensus,
               raft_uv_init(&consensus->io, &consensus->loop, consensus->replica->paths.log, &consensus->transport),
               err)) {
        return false;
    }
    size_t steps = disk_fit(disk_of(consensus), SEGMENT_BYTES, DISK_STEP_PARTS) / SEGMENT_STEP_BYTES;
    size_t segment_bytes = max_size(steps, 1) * SEGMENT_STEP_BYTES;
    raft_uv_set_segment_size(&consensus->io, segment_bytes);
    raft_uv_set_disk_retry(&consensus->io, DISK_RETRY_MS);
    /* Auto-recovery would set damaged segments aside, and forget their entries. */
    raft_uv_set_auto_recovery(&consensus->io, false);
    raft_uv_set_connect_retry_delay(&consensus->io, RECONNECT_MS);
    disk_await_free(disk_of(consensus), DISK_SMALL_BYTES); /* libraft writes a file to probe the file system. */
    if (!check(consensus, raft_init(raft, &consensus->io, &consensus->fsm, identity->id, identity->host), err)) {
        return false;
    }
    raft->data = consensus;
    raft_set_pre_vote(raft, true);
    raft_set_heartbeat_timeout(raft, HEARTBEAT_MS);
    raft_set_install_snapshot_timeout(raft, INSTALL_RETRY_MS);
    raft_set_capacity_threshold(raft, 0);
    filter_install(consensus);
    own_disk_install(consensus, segment_bytes);
    trim_install(consensus);
    return true;
}

static void consensus_free(struct consensus *consensus) {
    if (consensus == NULL) {
        return;
    }
    uv_close((uv_handle_t *)&consensus->wake, NULL);
    uv_close((uv_handle_t *)&consensus->tend, NULL);
    uv_run(&consensus->loop, UV_RUN_NOWAIT);
    if (consensus->io.impl != NULL) {
        raft_uv_close(&consensus->io);
    }
    uv_loop_close(&consensus->loop);
    free(consensus->dialer);
    free(consensus);
}

/* For one whose thread was never started. */
static void discard(struct consensus *consensus) {
    if (consensus->raft.data != NULL) {
        uv_check_start(&consensus->tend, tend);
        begin_closing(consensus);
        uv_run(&consensus->loop, UV_RUN_DEFAULT);
    }
    consensus_free(consensus);
}

static bool consensus_prepare(struct replica *replica, const struct identity *identity, bool founds,
                              struct error *err) {
    if (!files_remove_folder(replica->paths.log, err) || !files_make_folder(replica->paths.log, err)) {
        return false;
    }
    if (!founds) {
        return true;
    }
    struct consensus *consensus = consensus_new(replica);
    struct raft_configuration voters;
    raft_configuration_init(&voters);
    bool ok = init_raft(consensus, identity, err) &&
              check(consensus, raft_configuration_add(&voters, identity->id, identity->host, RAFT_VOTER), err) &&
              check(consensus, raft_bootstrap(&consensus->raft, &voters), err);
    raft_configuration_close(&voters);
    discard(consensus);
    return ok;
}

static void *run(void *argument) {
    struct consensus *consensus = argument;
    uv_run(&consensus->loop, UV_RUN_DEFAULT);
    return NULL;
}

static bool consensus_start(struct replica *replica, struct error *err) {
    struct consensus *consensus = consensus_new(replica);
    struct identity identity = replica_identity(replica);
    uint64_t stored_index = 0;
    bool ok = position_load_stored(replica, &stored_index, err) && inspect_log(replica->paths.log, stored_index, err) &&
              init_raft(consensus, &identity, err);
    if (ok) {
        take_settings(consensus);
        uv_check_start(&consensus->tend, tend);
        ok = check(consensus, raft_start(&consensus->raft), err);
    }
    if (ok) {
        consensus->era = identity.era;
        recovery_tend(consensus);
        tell_gossip(consensus);
        succession_tend(consensus);
        ok = thread_start(&consensus->thread, "consensus", run, consensus, err);
    }
    if (!ok) {
        discard(consensus);
        return false;
    }
    replica->consensus = consensus;
    consensus_wake(consensus);
    replica_wake_membership(replica);
    return true;
}

void consensus_wake(struct consensus *consensus) {
    if (consensus != NULL) { /* The applier may finish a job before consensus_start() has returned. */
        uv_async_send(&consensus->wake);
    }
}

static void consensus_stop(struct consensus *consensus) {
    if (consensus != NULL) {
        pthread_mutex_lock(&consensus->mutex);
        consensus->stopping = true;
        pthread_mutex_unlock(&consensus->mutex);
        consensus_wake(consensus);
        pthread_join(consensus->thread, NULL);
    }
}

const struct consensus_backend consensus_on_libraft = {
    .prepare = consensus_prepare,
    .start = consensus_start,
    .stop = consensus_stop,
    .release = consensus_free,
    .commit = proposals_commit,
    .list_peers = consensus_list_peers,
    .change_peer = consensus_change_peer,
    .hand_over = consensus_hand_over,
    .begin_era = consensus_begin_era,
    .accept = consensus_accept,
};
