/* Going on without a majority: beginning an era (log/member/era.h), and entering one that another member has begun.
 *
 * raft_recover() needs libraft to be stopped, and so every client to be cut off. Instead libraft is sent the era's
 * first entries as if by a leader, under this member's own id, and then told to take over. They follow the whole of the
 * log, so a write that was acknowledged is kept even if this member never heard that it was committed. */
#include <stdio.h>

#include "base/files.h"
#include "base/logger.h"
#include "log/raft/loop.h"

/* An era begins at least this many terms on, so that drivers prefer its primary to any that the lost members elect. Up
 * to as many again are added at random, so that two eras which begin in ignorance of each other differ. */
enum { ERA_TERMS = 100000 };

static bool is_only_voter(const struct raft *raft) {
    bool votes = false;
    bool another_votes = false;
    for (unsigned i = 0; i < raft->configuration.n; i++) {
        const struct raft_server *server = &raft->configuration.servers[i];
        votes |= server->role == RAFT_VOTER && server->id == raft->id;
        another_votes |= server->role == RAFT_VOTER && server->id != raft->id;
    }
    return votes && !another_votes;
}

/* No era is begun or entered meanwhile, since the copy may turn out to hold more than the log does. */
static bool is_copying(struct consensus *consensus) {
    struct replica *replica = consensus->replica;
    pthread_mutex_lock(&replica->mutex);
    bool is_fetching = replica->copy_source[0] != '\0';
    pthread_mutex_unlock(&replica->mutex);
    return is_fetching || consensus->raft.snapshot.installing || files_exist(replica->paths.ready);
}

static bool take_identity(struct consensus *consensus, const struct identity *identity, struct error *err) {
    struct replica *replica = consensus->replica;
    if (!identity_save(replica, identity, err)) {
        return false;
    }
    consensus->era = identity->era;
    pthread_mutex_lock(&replica->mutex);
    replica->identity = *identity;
    replica_publish(replica);
    pthread_mutex_unlock(&replica->mutex);
    return true;
}

/* libraft takes the entries of a message as parts of one block. */
static struct raft_entry *first_entries(struct consensus *consensus, const char *host, struct store_batch *batch) {
    struct raft_configuration voters;
    struct raft_buffer change;
    raft_configuration_init(&voters);
    int status = raft_configuration_add(&voters, consensus->raft.id, host, RAFT_VOTER) ||
                 raft_configuration_encode(&voters, &change);
    ASSERT(status == 0);
    raft_configuration_close(&voters);
    struct raft_buffer command = proposals_encode_config(consensus, batch);
    struct raft_entry *entries = raft_malloc(2 * sizeof *entries);
    uint8_t *block = raft_malloc(change.len + command.len);
    ASSERT(entries != NULL && block != NULL);
    entries[0] = (struct raft_entry){.term = consensus->era.term,
                                     .type = RAFT_CHANGE,
                                     .batch = block,
                                     .buf = {memcpy(block, change.base, change.len), change.len}};
    entries[1] = (struct raft_entry){.term = consensus->era.term,
                                     .type = RAFT_COMMAND,
                                     .batch = block,
                                     .buf = {memcpy(block + change.len, command.base, command.len), command.len}};
    raft_free(change.base);
    raft_free(command.base);
    return entries;
}

bool recovery_begin_era(struct consensus *consensus, const char *host, uint64_t term, struct store_batch *batch,
                        struct error *err) {
    struct replica *replica = consensus->replica;
    struct raft *raft = &consensus->raft;
    uint64_t applied = replica->applied_index;
    if (!replica->has_base || is_copying(consensus) || applied > raft_last_index(raft)) {
        return error_set(err, ERROR_NOT_PRIMARY_OR_SECONDARY, "this member has not finished copying the set's data");
    }
    term = term > raft_current_term(raft) ? term : raft_current_term(raft);
    struct identity identity = replica_identity(replica);
    snprintf(identity.host, sizeof identity.host, "%s", host);
    identity.era = (struct era){
        .term = (term > consensus->era.term ? term : consensus->era.term) + ERA_TERMS + replica_random_id() % ERA_TERMS,
        .parent_term = consensus->era.term,
        .last_index = raft_last_index(raft),
        .last_term = consensus_last_term(consensus),
        .commit_index = applied > raft_commit_index(raft) ? applied : raft_commit_index(raft),
    };
    if (!take_identity(consensus, &identity, err)) {
        return false;
    }
    struct raft_message message = {.type = RAFT_APPEND_ENTRIES,
                                   .server_id = raft->id,
                                   .server_address = host,
                                   .append_entries = {.term = identity.era.term,
                                                      .prev_log_index = identity.era.last_index,
                                                      .prev_log_term = identity.era.last_term,
                                                      .entries = first_entries(consensus, host, batch),
                                                      .n_entries = 2}};
    filter_inject(consensus, &message);
    logger_write(
        LOGGER_WARNING, "REPL",
        "the configuration is forced: the set goes on from this member's data, without any write that it lacks");
    return true;
}

/* Tells libraft to stand for election, which it does once the era's first entries are on disk. */
static void take_over(struct consensus *consensus) {
    struct raft *raft = &consensus->raft;
    raft_id leader_id = 0;
    const char *leader = NULL;
    raft_leader(raft, &leader_id, &leader);
    if (raft_state(raft) == RAFT_FOLLOWER && leader_id == raft->id) {
        struct raft_message message = {.type = RAFT_TIMEOUT_NOW,
                                       .server_id = raft->id,
                                       .server_address = raft->address,
                                       .timeout_now = {.term = raft_current_term(raft),
                                                       .last_log_index = raft_last_index(raft),
                                                       .last_log_term = consensus_last_term(consensus)}};
        filter_inject(consensus, &message);
    }
}

/* ERA-2. Logs that end in the same term were written by one leader, so the shorter is the start of the longer. An only
 * voter could go on committing by itself. */
static bool began_from_own_data(struct consensus *consensus, const struct era *era) {
    uint64_t last = raft_last_index(&consensus->raft);
    uint64_t applied = consensus->replica->applied_index;
    bool is_within_committed = last <= era->commit_index && applied <= era->commit_index;
    bool is_within_log = consensus_last_term(consensus) == era->last_term && last <= era->last_index && applied <= last;
    return !consensus->replica->has_base ||
           (era->parent_term == consensus->era.term && !consensus->era.has_diverged &&
            !is_only_voter(&consensus->raft) && (is_within_committed || is_within_log));
}

/* What cannot be done now is tried again at the loop's next turn. */
static void enter(struct consensus *consensus, const struct era *era) {
    struct replica *replica = consensus->replica;
    if (is_copying(consensus) || pthread_mutex_trylock(&replica->admin_mutex) != 0) {
        return;
    }
    struct identity identity = replica_identity(replica);
    identity.era = *era;
    identity.era.has_diverged = !began_from_own_data(consensus, era);
    struct error err;
    if (!take_identity(consensus, &identity, &err)) {
        consensus->era.has_diverged = true; /* Until a restart, after which it is judged again. */
        consensus->era.term = era->term;
        logger_write(LOGGER_ERROR, "REPL", "cannot follow the set's forced configuration: %s", err.message);
    }
    pthread_mutex_unlock(&replica->admin_mutex);
}

static void log_cut_off(const struct era *era) {
    if (era->has_diverged) {
        logger_write(LOGGER_ERROR, "REPL", "this member serves nothing: %s", ERA_DIVERGED);
    } else {
        logger_write(LOGGER_INFO, "REPL",
                     "the set's configuration has been forced; this member serves once its primary has added it");
    }
}

void recovery_tend(struct consensus *consensus) {
    struct replica *replica = consensus->replica;
    pthread_mutex_lock(&replica->mutex);
    struct era latest = replica->latest_era;
    pthread_mutex_unlock(&replica->mutex);
    if (latest.term > consensus->era.term) {
        enter(consensus, &latest);
    }
    replica->log_index = raft_last_index(&consensus->raft);
    replica->log_term = consensus_last_term(consensus);
    bool is_cut_off = consensus->era.has_diverged || replica->log_term < consensus->era.term;
    if (is_cut_off != consensus->is_cut_off) {
        if (is_cut_off) {
            log_cut_off(&consensus->era);
        }
        pthread_mutex_lock(&replica->mutex);
        replica->is_cut_off = consensus->is_cut_off = is_cut_off;
        replica_publish(replica);
        pthread_mutex_unlock(&replica->mutex);
    }
    take_over(consensus);
}
