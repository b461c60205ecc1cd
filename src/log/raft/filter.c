/* The message filter between libraft and its network. Raft takes a message that is dropped here for one that the
 * network lost, which is safe. */
#include <stdio.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "log/raft/entry.h"
#include "log/raft/loop.h"

/* A bit of the `features` in an answer to the leader, far above those that libraft uses. */
enum { SAYS_WILLING = 1 << 15 };
enum { WILLING_GAP_MAX_US = 1000000 };

/* PEERS_MAX if it has none. */
static size_t slot_of(const struct filter *filter, uint64_t id) {
    size_t slot = 0;
    while (slot < PEERS_MAX && filter->heard[slot].id != id) {
        slot++;
    }
    return slot;
}

const struct heard *filter_heard(const struct consensus *consensus, uint64_t id) {
    size_t slot = slot_of(&consensus->filter, id);
    return slot < PEERS_MAX ? &consensus->filter.heard[slot] : NULL;
}

int64_t filter_heard_us(const struct consensus *consensus, uint64_t id) {
    const struct heard *heard = filter_heard(consensus, id);
    return heard != NULL ? heard->at_us : 0;
}

/* A newcomer takes the place of the member that has been silent longest. */
static struct heard *place_for(struct filter *filter, uint64_t id) {
    size_t slot = slot_of(filter, id);
    if (slot == PEERS_MAX) {
        slot = 0;
        for (size_t i = 1; i < PEERS_MAX; i++) {
            slot = filter->heard[i].at_us < filter->heard[slot].at_us ? i : slot;
        }
        filter->heard[slot] = (struct heard){.id = id};
    }
    return &filter->heard[slot];
}

static void note_heard(struct consensus *consensus, const struct raft_message *message) {
    struct heard *heard = place_for(&consensus->filter, message->server_id);
    const struct raft_append_entries_result *result = &message->append_entries_result;
    bool is_result = message->type == RAFT_APPEND_ENTRIES_RESULT;
    int64_t now_us = clock_steady_us();
    if (!is_result || (result->features & SAYS_WILLING) == 0) {
        heard->willing_since_us = 0;
    } else if (heard->willing_since_us == 0 || now_us - heard->at_us > WILLING_GAP_MAX_US) {
        heard->willing_since_us = now_us;
    }
    heard->at_us = now_us;
    if (is_result) {
        heard->capacity = result->capacity;
        heard->sent_term = result->rejected != 0 ? 0 : heard->sent_term;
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
    if (!replica->has_base) {
        /* Data from before the set was founded is not in the log, so a new member must copy the store first. */
        ask_for_copy(replica, message->server_address);
        free_entries(append);
        return;
    }
    replica->lacks_space = !peer_disk_takes_entries(consensus, append);
    if (replica->lacks_space || applier_is_backlogged(replica->applier) || !entries_are_sound(append)) {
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

static void discard(struct raft_message *message) {
    if (message->type == RAFT_APPEND_ENTRIES) {
        free_entries(&message->append_entries);
    } else if (message->type == RAFT_INSTALL_SNAPSHOT) {
        raft_configuration_close(&message->install_snapshot.conf);
        raft_free(message->install_snapshot.data.base);
    }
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
    discard(message);
}

static raft_term term_of(const struct raft_message *message) {
    switch (message->type) {
    case RAFT_APPEND_ENTRIES:
        return message->append_entries.term;
    case RAFT_APPEND_ENTRIES_RESULT:
        return message->append_entries_result.term;
    case RAFT_REQUEST_VOTE:
        return message->request_vote.term;
    case RAFT_REQUEST_VOTE_RESULT:
        return message->request_vote_result.term;
    case RAFT_INSTALL_SNAPSHOT:
        return message->install_snapshot.term;
    default:
        return message->timeout_now.term;
    }
}

/* ERA-1, for the links that were open before the era began. */
static bool is_of_era(const struct consensus *consensus, const struct raft_message *message) {
    return !consensus->era.has_diverged && term_of(message) >= consensus->era.term;
}

static void receive(struct raft_io *io, struct raft_message *message) {
    struct consensus *consensus = consensus_of(io);
    if (consensus->closing || term_of(message) == 0 || !is_of_era(consensus, message)) { /* For 0, see heartbeats.c. */
        discard(message);
        return;
    }
    note_heard(consensus, message);
    succession_note(consensus, message);
    if (message->type == RAFT_APPEND_ENTRIES) {
        receive_entries(consensus, message);
    } else if (message->type == RAFT_INSTALL_SNAPSHOT) {
        receive_snapshot(consensus, message);
    } else if (message->type != RAFT_TIMEOUT_NOW || succession_is_willing(consensus)) {
        consensus->filter.receive(io, message);
    }
    consensus_refresh_role(consensus);
}

void filter_inject(struct consensus *consensus, struct raft_message *message) {
    consensus->filter.is_muted = true;
    consensus->filter.receive(&consensus->io, message);
    consensus->filter.is_muted = false;
    consensus_refresh_role(consensus);
}

static int start(struct raft_io *io, unsigned tick_ms, raft_io_tick_cb tick, raft_io_recv_cb receiver) {
    struct filter *filter = &consensus_of(io)->filter;
    filter->receive = receiver;
    filter->tick = tick;
    return filter->start(io, tick_ms, heartbeats_tick, receive);
}

/* Once a member is late with one answer, libraft 0.22 sends it all that it has not acknowledged with every heartbeat,
 * which under large entries swamps it for good. So a message loses the entries that were sent before. If those did not
 * arrive, the member rejects the rest, and then they are sent again. */
static void omit_repeats(struct heard *member, struct raft_append_entries *append) {
    uint64_t first = append->prev_log_index + 1;
    uint64_t last = append->prev_log_index + append->n_entries;
    if (member->sent_term != append->term || first < member->sent_first || first > member->sent_last) {
        bool continues = member->sent_term == append->term && first == member->sent_last + 1;
        member->sent_term = append->term;
        member->sent_first = continues ? member->sent_first : first;
        member->sent_last = last;
        return;
    }
    unsigned repeats = (unsigned)min_size(append->n_entries, member->sent_last + 1 - first);
    append->prev_log_index += repeats;
    append->prev_log_term = append->entries[repeats - 1].term;
    append->entries += repeats;
    append->n_entries -= repeats;
    member->sent_last = last > member->sent_last ? last : member->sent_last;
}

/* A member that lacks disk space does not answer, or the same entries would be sent again at once. */
static bool is_withheld(const struct consensus *consensus, const struct raft_message *message) {
    if (message->type == RAFT_APPEND_ENTRIES_RESULT) {
        return consensus->replica->lacks_space || consensus->filter.is_muted ||
               message->server_id == consensus->raft.id;
    }
    return message->type == RAFT_REQUEST_VOTE && succession_stands_aside(consensus);
}

static int send_message(struct raft_io *io, struct raft_io_send *request, const struct raft_message *message,
                        raft_io_send_cb sent) {
    struct consensus *consensus = consensus_of(io);
    if (!is_of_era(consensus, message) || is_withheld(consensus, message)) {
        sent(request, RAFT_NOCONNECTION);
        return 0;
    }
    struct raft_message edited = *message;
    size_t slot = slot_of(&consensus->filter, message->server_id);
    if (message->type == RAFT_APPEND_ENTRIES_RESULT) {
        edited.append_entries_result.capacity = peer_disk_describe(consensus);
        edited.append_entries_result.features |= succession_is_willing(consensus) ? SAYS_WILLING : 0;
    } else if (message->type == RAFT_APPEND_ENTRIES && message->append_entries.n_entries > 0 && slot < PEERS_MAX) {
        omit_repeats(&consensus->filter.heard[slot], &edited.append_entries);
    }
    return consensus->filter.send(io, request, &edited, sent);
}

void filter_install(struct consensus *consensus) {
    consensus->filter = (struct filter){.start = consensus->io.start, .send = consensus->io.send};
    consensus->io.start = start;
    consensus->io.send = send_message;
}
