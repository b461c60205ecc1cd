/* What an operator does to a set: founding it, changing its members, and moving the primary. */
#include <inttypes.h>

#include "base/clock.h"
#include "log/set/membership.h"

enum { CONFIG_WAIT_US = 10000000, HAND_OVER_WAIT_US = 100000, RECENT_US = 1000000 };

static bool pause_briefly(struct replica *replica, struct operation *op, struct error *err) {
    pthread_mutex_lock(&replica->mutex);
    bool ok = operation_wait(op, &replica->changed, &replica->mutex, err);
    pthread_mutex_unlock(&replica->mutex);
    return ok;
}

static bool check_name(const struct replica *replica, const struct set_config *config, struct error *err) {
    return strcmp(config->name, replica->options.name) == 0 ||
           error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "the set's _id must be \"%s\", as --replSet says",
                     replica->options.name);
}

/* A server that is down may be added to a set, but cannot found one. *self is this server's place. */
static bool check_reports(const struct set_config *config, const struct member_report *reports, uint64_t set_id,
                          size_t *self, struct error *err) {
    *self = config->member_count;
    for (size_t i = 0; i < config->member_count; i++) {
        const struct member_report *report = &reports[i];
        const char *host = config->members[i].host;
        *self = report->is_self ? i : *self;
        if (report->state == MEMBER_DOWN && (set_id == 0 || report->failure.code != ERROR_HOST_UNREACHABLE)) {
            return error_set(err, set_id == 0 ? ERROR_NODE_NOT_FOUND : ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                             "%s cannot be a member: %s", host, report->failure.message);
        }
        if (report->state != MEMBER_DOWN && !report->is_self && !probe_check_fit(report, set_id, err)) {
            return error_set(err, err->code, "%s cannot be a member: %s", host, err->message);
        }
        for (size_t other = 0; other < i && report->state != MEMBER_DOWN; other++) {
            if (reports[other].id == report->id) {
                return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "%s and %s are the same server",
                                 config->members[other].host, host);
            }
        }
    }
    return true;
}

/* Whether Raft lists just the configuration's members, and each of them that answered the probe votes. */
static bool matches_config(struct replica *replica, const struct set_config *config,
                           const struct member_report *reports) {
    struct roster roster;
    replica->options.backend->list_peers(replica->consensus, &roster);
    bool matches = replica->state == MEMBER_PRIMARY;
    for (size_t i = 0; i < roster.count; i++) {
        matches = matches && config_find(config, roster.peers[i].host) != NULL;
    }
    for (size_t i = 0; i < config->member_count; i++) {
        const struct peer *peer = roster_find(&roster, config->members[i].host);
        matches = matches && (reports[i].state == MEMBER_DOWN || (peer != NULL && peer->role == PEER_VOTER));
    }
    return matches;
}

static bool await_config(struct replica *replica, struct operation *op, const struct set_config *config,
                         const struct member_report *reports, struct error *err) {
    int64_t until_us = clock_steady_us() + CONFIG_WAIT_US;
    while (!matches_config(replica, config, reports) && clock_steady_us() < until_us) {
        if (!pause_briefly(replica, op, err)) {
            return false;
        }
    }
    return true;
}

static bool found(struct replica *replica, const struct set_config *config, struct member_report *reports,
                  struct error *err) {
    if (replica_identity(replica).set_id != 0) {
        return error_set(err, ERROR_ALREADY_INITIALIZED, "this server is a member of a set already");
    }
    size_t self = 0;
    uint64_t set_id = 0;
    replica_probe(replica, config, reports);
    return check_reports(config, reports, 0, &self, err) &&
           (self < config->member_count ||
            error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "none of the members is this server")) &&
           replica_random_id(&set_id, err) && replica_join(replica, set_id, config->members[self].host, config, err);
}

bool replica_initiate(struct replica *replica, struct operation *op, const struct set_config *config,
                      struct error *err) {
    struct member_report reports[SET_MEMBERS_MAX];
    pthread_mutex_lock(&replica->admin_mutex);
    bool ok = check_name(replica, config, err) && found(replica, config, reports, err);
    pthread_mutex_unlock(&replica->admin_mutex);
    return ok && await_config(replica, op, config, reports, err);
}

/* Without a majority, a set could not even undo the change. */
static bool check_majority_is_up(const struct set_config *config, const struct member_report *reports,
                                 struct error *err) {
    size_t voters = 0;
    size_t up = 0;
    for (size_t i = 0; i < config->member_count; i++) {
        voters += reports[i].votes;
        up += reports[i].votes && reports[i].state != MEMBER_DOWN;
    }
    return up > voters / 2 || error_set(err, ERROR_NODE_NOT_FOUND,
                                        "only %zu of the %zu voters that would remain can be reached", up, voters);
}

static bool check_change(struct replica *replica, const struct set_config *config, struct member_report *reports,
                         struct error *err) {
    struct set_config current;
    replica_config(replica, &current);
    struct identity identity = replica_identity(replica);
    if (config->version <= current.version) {
        return error_set(err, ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                         "the new configuration's version must be above %d", current.version);
    }
    if (config_find(config, identity.host) == NULL) {
        return error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG,
                         "the primary, %s, must stay a member; call rs.stepDown() first", identity.host);
    }
    size_t self = 0;
    replica_probe(replica, config, reports);
    return check_reports(config, reports, identity.set_id, &self, err) && check_majority_is_up(config, reports, err);
}

bool replica_reconfigure(struct replica *replica, struct operation *op, const struct set_config *config,
                         struct error *err) {
    if (replica->state != MEMBER_PRIMARY) {
        return replica_fail_not_primary(err);
    }
    struct member_report reports[SET_MEMBERS_MAX];
    struct store_batch *batch = store_batch_new(replica->options.store);
    store_batch_put(batch, META_TABLE(META_REPLICA), CONFIG_KEY, config_encode(config, &op->arena));
    pthread_mutex_lock(&replica->admin_mutex);
    bool ok = check_name(replica, config, err) && check_change(replica, config, reports, err) &&
              replica->options.backend->commit(replica, op, batch, true, err);
    pthread_mutex_unlock(&replica->admin_mutex);
    store_batch_free(batch);
    return ok && await_config(replica, op, config, reports, err);
}

/* The voters take turns, since one that has just stepped down declines. 0 if none has been heard lately. */
static uint64_t next_successor(struct replica *replica, uint64_t previous) {
    struct roster roster;
    replica->options.backend->list_peers(replica->consensus, &roster);
    uint64_t own_id = replica_identity(replica).id;
    size_t start = 0;
    for (size_t i = 0; i < roster.count; i++) {
        start = roster.peers[i].id == (previous != 0 ? previous : own_id) ? i + 1 : start;
    }
    for (size_t i = 0; i < roster.count; i++) {
        const struct peer *peer = &roster.peers[(start + i) % roster.count];
        if (peer->id != own_id && peer->role == PEER_VOTER && clock_steady_us() - peer->heard_us < RECENT_US) {
            return peer->id;
        }
    }
    return 0;
}

bool replica_step_down(struct replica *replica, struct operation *op, int64_t aside_ms, int64_t patience_ms,
                       struct error *err) {
    if (replica->state != MEMBER_PRIMARY) {
        return replica_fail_not_primary(err);
    }
    struct set_config config;
    replica_config(replica, &config);
    int64_t until_us = clock_steady_us() + patience_ms * 1000;
    uint64_t successor = 0;
    do {
        /* libraft gives a hand-over up after one election timeout. */
        int64_t turn_ends_us = clock_steady_us() + (int64_t)config.election_timeout_ms * 1000 + HAND_OVER_WAIT_US;
        successor = next_successor(replica, successor);
        replica->options.backend->hand_over(replica->consensus, successor, aside_ms);
        while (replica->state == MEMBER_PRIMARY && clock_steady_us() < turn_ends_us) {
            if (!pause_briefly(replica, op, err)) {
                return false;
            }
        }
    } while (replica->state == MEMBER_PRIMARY && clock_steady_us() < until_us);
    return replica->state != MEMBER_PRIMARY ||
           error_set(err, ERROR_EXCEEDED_TIME_LIMIT, "no secondary has taken over; see rs.status()");
}

static int64_t count_holders(struct replica *replica, uint64_t index) {
    struct roster roster;
    replica->options.backend->list_peers(replica->consensus, &roster);
    int64_t count = 0;
    for (size_t i = 0; i < roster.count; i++) {
        count += roster.peers[i].match >= index;
    }
    return count;
}

bool replica_await_members(struct replica *replica, struct operation *op, int64_t count, int64_t timeout_ms,
                           struct error *err) {
    struct set_config config;
    replica_config(replica, &config);
    if (count > (int64_t)config.member_count) {
        return error_set(err, ERROR_UNSATISFIABLE_WRITE_CONCERN, "w is %" PRId64 ", but the set has %zu members", count,
                         config.member_count);
    }
    uint64_t index = replica->applied_index;
    int64_t until_us = timeout_ms > 0 ? clock_steady_us() + min_int64(timeout_ms, INT32_MAX) * 1000 : INT64_MAX;
    while (count_holders(replica, index) < count) {
        if (operations_term(replica->options.operations) != op->term) {
            return error_set(err, ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE,
                             "this member stopped being primary while it waited for the others");
        }
        if (clock_steady_us() >= until_us) {
            return error_set(err, ERROR_WRITE_CONCERN_TIMEOUT,
                             "waiting for replication timed out: a majority has the write, but not %" PRId64 " members",
                             count);
        }
        if (!pause_briefly(replica, op, err)) {
            return false;
        }
    }
    return true;
}
