/* The message filter between libraft and its network. Raft takes a message that is dropped here for one that the
 * network lost, which is safe. */
#include <stdio.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "log/raft/entry.h"
#include "log/raft/loop.h"

/* A member that has stepped down stays out of elections for a while. But its log may be the only one that can win, so
 * it stands again once the set has had no leader for this many election timeouts. */
enum { LEADERLESS_TIMEOUTS_MAX = 4 };

static bool stands_aside(const struct consensus *consensus) {
    int64_t now_us = clock_steady_us();
    return now_us < consensus->filter.aside_until_us &&
           now_us - consensus->filter.led_us <
               (int64_t)consensus->raft.election_timeout * 1000 * LEADERLESS_TIMEOUTS_MAX;
}

const struct heard *filter_heard(const struct consensus *consensus, uint64_t id) {
    for (size_t i = 0; i < PEERS_MAX; i++) {
        if (consensus->filter.heard[i].id == id) {
            return &consensus->filter.heard[i];
        }
    }
    return NULL;
}

int64_t filter_heard_us(const struct consensus *consensus, uint64_t id) {
    const struct heard *heard = filter_heard(consensus, id);
    return heard != NULL ? heard->at_us : 0;
}

static void note_heard(struct consensus *consensus, const struct raft_message *message) {
    struct filter *filter = &consensus->filter;
    uint64_t id = message->server_id;
    size_t slot = 0;
    for (size_t i = 0; i < PEERS_MAX && filter->heard[slot].id != id; i++) {
        slot = filter->heard[i].id == id || filter->heard[i].at_us < filter->heard[slot].at_us ? i : slot;
    }
    filter->heard[slot].id = id;
    filter->heard[slot].at_us = clock_steady_us();
    if (message->type == RAFT_APPEND_ENTRIES_RESULT) {
        filter->heard[slot].capacity = message->append_entries_result.capacity;
        peer_disk_review(consensus);
    }
}

static void ask_for_copy(struct replica *replica, const char *source) {
    pthread_mutex_lock(&replica->mutex);
    bool is_news = strcmp(replica->copy_source, source) != 0;
    if (is_news) {
        snprintf(replica->copy_source, HOST_SIZE, "%s", source);
        replica_publish(replica);
        replica_wake_membership(replica);
    }
    pthread_mutex_unlock(&replica->mutex);
}

static void free_entries(struct raft_append_entries *append) {
    if (append->n_entries > 0) {
        raft_free(append->entries[0].batch);
        raft_free(append->entries);
    }
    append->entries = NULL;
    append->n_entries = 0;
}

/* libraft 0.22 lowers its commit index if a message ends before it, and then aborts. */
static void deliver_entries(struct consensus *consensus, struct raft_message *message) {
    struct raft_append_entries *append = &message->append_entries;
    raft_index committed = raft_commit_index(&consensus->raft);
    if (append->prev_log_index + append->n_entries < committed && append->leader_commit > committed) {
        append->leader_commit = committed;
    }
    consensus->filter.receive(&consensus->io, message);
}

/* libraft 0.22 gives a change of members the index of the first new entry of its message, and then never finds it
 * committed. So the entries of such a message are delivered one by one. */
static void deliver_singly(struct consensus *consensus, struct raft_message *message) {
    const struct raft_append_entries *all = &message->append_entries;
    for (unsigned i = 0; i < all->n_entries; i++) {
        struct raft_entry *entry = raft_malloc(sizeof *entry);
        void *bytes = raft_malloc(all->entries[i].buf.len);
        ASSERT(entry != NULL && bytes != NULL);
        *entry = all->entries[i];
        entry->batch = entry->buf.base = memcpy(bytes, entry->buf.base, entry->buf.len);
        struct raft_message one = *message;
        one.append_entries.prev_log_index += i;
        one.append_entries.prev_log_term = i == 0 ? all->prev_log_term : all->entries[i - 1].term;
        one.append_entries.entries = entry;
        one.append_entries.n_entries = 1;
        deliver_entries(consensus, &one);
    }
    free_entries(&message->append_entries);
}

/* An entry that cannot be applied must not get into the log, where it would stop this member at every start. */
static bool entries_are_sound(const struct raft_append_entries *append) {
    for (unsigned i = 0; i < append->n_entries; i++) {
        if (append->entries[i].type == RAFT_COMMAND && !job_entry_is_sound(&append->entries[i].buf)) {
            return false;
        }
    }
    return true;
}

static void receive_entries(struct consensus *consensus, struct raft_message *message) {
    struct replica *replica = consensus->replica;
    struct raft_append_entries *append = &message->append_entries;
    consensus->filter.led_us = clock_steady_us();
    if (!replica->has_base) {
        /* Data from before the set was founded is not in the log, so a new member must copy the store first. */
        ask_for_copy(replica, message->server_address);
        free_entries(append);
        return;
    }
    consensus->filter.lacks_space = !peer_disk_takes_entries(consensus, append);
    if (consensus->filter.lacks_space || applier_is_backlogged(replica->applier) || !entries_are_sound(append)) {
        free_entries(append);
    }
    for (unsigned i = 1; i < append->n_entries; i++) {
        if (append->entries[i].type == RAFT_CHANGE) {
            deliver_singly(consensus, message);
            return;
        }
    }
    deliver_entries(consensus, message);
}

/* REPLICA-4. */
static void receive_snapshot(struct consensus *consensus, struct raft_message *message) {
    struct replica *replica = consensus->replica;
    struct raft_install_snapshot *install = &message->install_snapshot;
    /* If the leader took another snapshot while it was sending this one, libraft has mixed the two. */
    const uint8_t *data = install->data.base;
    bool is_sound = install->data.len == SNAPSHOT_SIZE && load_le64(data) == install->last_index &&
                    load_le64(data + 8) == install->last_term;
    bool is_covered = replica->has_base && (install->last_index <= replica->base_index ||
                                            install->last_index <= raft_commit_index(&consensus->raft));
    if (is_sound && is_covered && !consensus->raft.snapshot.installing) {
        consensus->filter.receive(&consensus->io, message);
        return;
    }
    if (!is_covered && install->term >= raft_current_term(&consensus->raft)) {
        ask_for_copy(replica, message->server_address);
    }
    raft_configuration_close(&install->conf);
    raft_free(install->data.base);
}

static void receive(struct raft_io *io, struct raft_message *message) {
    struct consensus *consensus = consensus_of(io);
    note_heard(consensus, message);
    if (consensus->closing) {
        consensus->filter.receive(io, message);
        return;
    }
    if (message->type == RAFT_APPEND_ENTRIES) {
        receive_entries(consensus, message);
    } else if (message->type == RAFT_INSTALL_SNAPSHOT) {
        receive_snapshot(consensus, message);
    } else if (message->type != RAFT_TIMEOUT_NOW || !stands_aside(consensus)) {
        consensus->filter.receive(io, message);
    }
    consensus_refresh_role(consensus);
}

static int start(struct raft_io *io, unsigned tick_ms, raft_io_tick_cb tick, raft_io_recv_cb receiver) {
    struct filter *filter = &consensus_of(io)->filter;
    filter->receive = receiver;
    return filter->start(io, tick_ms, tick, receive);
}

static int send_message(struct raft_io *io, struct raft_io_send *request, const struct raft_message *message,
                        raft_io_send_cb sent) {
    struct consensus *consensus = consensus_of(io);
    bool is_result = message->type == RAFT_APPEND_ENTRIES_RESULT;
    /* A member that lacks disk space does not answer, or the same entries would be sent again at once. */
    if ((message->type == RAFT_REQUEST_VOTE && stands_aside(consensus)) ||
        (is_result && consensus->filter.lacks_space)) {
        sent(request, RAFT_NOCONNECTION);
        return 0;
    }
    struct raft_message stamped = *message;
    if (is_result) {
        stamped.append_entries_result.capacity = peer_disk_describe(consensus);
    }
    return consensus->filter.send(io, request, &stamped, sent);
}

void filter_install(struct consensus *consensus) {
    consensus->filter = (struct filter){.start = consensus->io.start, .send = consensus->io.send};
    consensus->io.start = start;
    consensus->io.send = send_message;
}
