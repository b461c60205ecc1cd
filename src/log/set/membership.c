/* The thread for a member's slow duties. On the primary it brings Raft's list of members into line with the
 * configuration, one change at a time: a new member is added, gets the log, and votes once it has caught up.
 * A caretaker (log/raft/succession.c) does so too, or a set could not get back its only electable member. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "log/copy/copy.h"
#include "log/set/membership.h"
#include "store/freeze.h"

enum {
    BUSY_PERIOD_US = 50000,
    IDLE_PERIOD_US = 1000000,
    TOO_LARGE_PERIOD_US = 15000000, /* Between tries at a copy that does not fit on the disk. */
    SILENCE_US = 1000000,           /* A member that says nothing for this long may have been emptied. */
    REMOVAL_NOTICE_US = 200000,     /* A removed member gets the log for this long, to learn of its removal. */
    CAUGHT_UP_ENTRIES = 256,
    /* Drivers work out staleness from lastWrite, and count on a write every 10 s. This thread may be 2 s late. */
    IDLE_ENTRY_US = 7000000,
};

struct membership {
    struct replica *replica;
    pthread_t thread;
    bool started;
    bool has_copied;
    int32_t config_version;
    int64_t config_seen_us;
    int64_t next_probe_us;
    int64_t next_copy_us;
    uint64_t seen_index; /* The last entry that it has seen applied, */
    int64_t seen_us;     /* and when. */
    struct error last_warning;
};

/* What fails is tried again and again, so the same warning is not logged twice in a row. */
static void warn_once(struct membership *membership, const char *doing, const char *host, const struct error *err) {
    bool is_repeated = err->code == ERROR_OUT_OF_DISK_SPACE
                           ? membership->last_warning.code == err->code /* Its figures vary. */
                           : strcmp(membership->last_warning.message, err->message) == 0;
    if (!is_repeated && !membership->replica->stopping) {
        membership->last_warning = *err;
        logger_write(LOGGER_WARNING, "REPL", "cannot %s %s yet: %s", doing, host, err->message);
    }
}

static bool invite(struct replica *replica, const struct peer *peer, struct error *err) {
    struct arena arena = {0};
    struct builder request = request_begin(replica, "invite", &arena);
    link_add_number(&request, "to", peer->id);
    builder_add(&request, "host", value_text(peer->host));
    struct slice reply;
    bool ok = request_once(replica, peer->host, &request, &reply, err);
    arena_free(&arena);
    return ok;
}

/* For a member that Raft lacks or does not hear from. True if that led to a change. */
static bool look_for(struct membership *membership, const struct roster *roster, const char *host) {
    struct replica *replica = membership->replica;
    const struct peer *listed = roster_find(roster, host);
    struct member_report report;
    probe_member(replica, host, &report);
    bool is_listed = false;
    for (size_t i = 0; i < roster->count; i++) {
        is_listed |= roster->peers[i].id == report.id;
    }
    struct identity identity = replica_identity(replica);
    /* The probe has told it of this era, and it needs a moment to enter. */
    bool is_entering_era = report.set_id == identity.set_id && report.era_term != identity.era.term;
    if (report.state == MEMBER_DOWN || is_listed || is_entering_era) {
        return false;
    }
    struct peer peer = {.id = report.id};
    snprintf(peer.host, sizeof peer.host, "%s", host);
    struct error err;
    if (!probe_check_fit(&report, identity.set_id, &err) || (listed == NULL && !invite(replica, &peer, &err))) {
        warn_once(membership, "add", host, &err);
        return false;
    }
    replica->options.backend->change_peer(replica->consensus, listed != NULL ? PEER_REMOVE : PEER_ADD,
                                          listed != NULL ? listed : &peer);
    return true;
}

/* The role that a member should have next, on its way to the one that the configuration gives it. */
static enum peer_role next_role(const struct replica *replica, const struct set_member *member,
                                const struct peer *peer) {
    if (peer->role == PEER_SPARE || !member->votes) {
        return PEER_LEARNER;
    }
    bool has_caught_up = peer->match > 0 && peer->match + CAUGHT_UP_ENTRIES >= replica->applied_index &&
                         clock_steady_us() - peer->heard_us < SILENCE_US;
    return has_caught_up ? PEER_VOTER : peer->role;
}

/* False if there is nothing to do for the members that Raft lists. */
static bool advance_peers(struct membership *membership, const struct set_config *config, const struct roster *roster) {
    struct replica *replica = membership->replica;
    bool is_busy = false;
    for (size_t i = 0; i < roster->count; i++) {
        struct peer peer = roster->peers[i];
        const struct set_member *member = config_find(config, peer.host);
        if (peer.id == replica_identity(replica).id) {
            continue; /* If it is to be removed or to lose its vote, it hands over, and the next primary sees to it. */
        }
        is_busy |= member == NULL || peer.role != (member->votes ? PEER_VOTER : PEER_LEARNER);
        if (member != NULL) {
            peer.role = next_role(replica, member, &peer);
        }
        if (peer.role != roster->peers[i].role) {
            replica->options.backend->change_peer(replica->consensus, PEER_ASSIGN, &peer);
        } else if (member == NULL && clock_steady_us() - membership->config_seen_us >= REMOVAL_NOTICE_US) {
            replica->options.backend->change_peer(replica->consensus, PEER_REMOVE, &peer);
        }
    }
    return is_busy;
}

static bool is_in_charge(struct replica *replica) {
    pthread_mutex_lock(&replica->mutex);
    bool is_caretaker = replica->leading_term != 0 && replica->caretaker_term == replica->leading_term;
    pthread_mutex_unlock(&replica->mutex);
    return is_caretaker || replica->state == MEMBER_PRIMARY;
}

/* Returns whether more is to be done soon. */
static bool tend_members(struct membership *membership) {
    struct replica *replica = membership->replica;
    struct set_config config;
    struct roster roster;
    replica_config(replica, &config);
    replica->options.backend->list_peers(replica->consensus, &roster);
    if (config.version != membership->config_version) {
        membership->config_version = config.version;
        membership->next_probe_us = membership->config_seen_us = clock_steady_us();
    }
    bool is_busy = advance_peers(membership, &config, &roster);
    if (clock_steady_us() < membership->next_probe_us) {
        return is_busy;
    }
    for (size_t i = 0; i < config.member_count && is_in_charge(replica) && !replica->stopping; i++) {
        const struct peer *peer = roster_find(&roster, config.members[i].host);
        bool is_missing = peer == NULL ? roster.count < PEERS_MAX : clock_steady_us() - peer->heard_us > SILENCE_US;
        if (is_missing && look_for(membership, &roster, config.members[i].host)) {
            return true;
        }
    }
    membership->next_probe_us = clock_steady_us() + IDLE_PERIOD_US / 2;
    return is_busy;
}

static void promote(struct membership *membership, uint64_t term) {
    struct replica *replica = membership->replica;
    struct error err;
    if (!replica->options.hooks.promote(replica->options.hooks.context, &err)) {
        warn_once(membership, "serve as", "primary", &err);
        return;
    }
    pthread_mutex_lock(&replica->mutex);
    replica->serving_term = term;
    replica_publish(replica);
    pthread_mutex_unlock(&replica->mutex);
}

static void fetch_copy(struct membership *membership, const char *source) {
    struct replica *replica = membership->replica;
    struct error err;
    membership->has_copied = copy_fetch(replica, source, &err);
    if (membership->has_copied) {
        replica->options.hooks.reopen();
        return;
    }
    warn_once(membership, "copy the data from", source, &err);
    /* Each try that gets as far as the source makes it keep a checkpoint, and so its dead files, for a while. */
    bool is_too_large = err.code == ERROR_OUT_OF_DISK_SPACE && !disk_report(replica->options.directory->disk).is_full;
    membership->next_copy_us = clock_steady_us() + (is_too_large ? TOO_LARGE_PERIOD_US : IDLE_PERIOD_US);
    /* If the copy is still needed, the leader's next message says so, and who the leader is by now. */
    pthread_mutex_lock(&replica->mutex);
    replica->copy_source[0] = '\0';
    replica_publish(replica);
    pthread_mutex_unlock(&replica->mutex);
}

/* Commits an entry that changes nothing but the time, unless it would have to wait for a thaw or for disk space. */
static void write_if_idle(struct membership *membership) {
    struct replica *replica = membership->replica;
    const struct replica_options *options = &replica->options;
    struct error err;
    if (replica->state == MEMBER_PRIMARY && replica->applied_index == membership->seen_index &&
        clock_steady_us() - membership->seen_us >= IDLE_ENTRY_US && !store_is_frozen(options->store) &&
        replica_check_space(replica, DISK_TO_GROW, &err) &&
        disk_check(options->directory->disk, DISK_TO_GROW, 0, &err)) {
        options->hooks.commit_for(options->hooks.context, NULL, &err); /* It fails only if the lead is lost. */
    }
    if (replica->applied_index != membership->seen_index) {
        membership->seen_index = replica->applied_index;
        membership->seen_us = clock_steady_us();
    }
}

/* Returns how long it may sleep. */
static int64_t do_duties(struct membership *membership) {
    struct replica *replica = membership->replica;
    char source[HOST_SIZE];
    pthread_mutex_lock(&replica->mutex);
    memcpy(source, replica->copy_source, sizeof source);
    uint64_t term = replica->open_term == replica->leading_term ? replica->open_term : 0;
    bool awaits_promotion = term != 0 && replica->serving_term != term;
    pthread_mutex_unlock(&replica->mutex);

    checkpoint_drop_if_unused(replica->checkpoint);
    if (replica->consensus == NULL || membership->has_copied) {
        return IDLE_PERIOD_US;
    }
    if (source[0] == '\0') {
        copy_drop_if_unwanted(replica);
    }
    if (source[0] != '\0' && clock_steady_us() >= membership->next_copy_us) {
        fetch_copy(membership, source);
    } else if (awaits_promotion) {
        promote(membership, term);
    }
    write_if_idle(membership);
    return is_in_charge(replica) && tend_members(membership) ? BUSY_PERIOD_US : IDLE_PERIOD_US;
}

static void *run(void *argument) {
    struct membership *membership = argument;
    struct replica *replica = membership->replica;
    while (!replica->stopping) {
        int64_t rest_us = do_duties(membership);
        pthread_mutex_lock(&replica->wake_mutex);
        if (!replica->is_woken) {
            clock_wait_us(&replica->woken, &replica->wake_mutex, rest_us);
        }
        replica->is_woken = false;
        pthread_mutex_unlock(&replica->wake_mutex);
    }
    return NULL;
}

bool membership_start(struct replica *replica, struct error *err) {
    struct membership *membership = replica->membership = memory_zeroed(sizeof *membership);
    *membership = (struct membership){.replica = replica};
    membership->started = thread_start(&membership->thread, "membership", run, membership, err);
    return membership->started;
}

void membership_stop(struct membership *membership) {
    if (membership != NULL && membership->started) {
        replica_wake_membership(membership->replica);
        pthread_join(membership->thread, NULL);
    }
    free(membership);
}
