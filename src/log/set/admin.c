/* What an operator does to a set: founding it, and changing its members. */
#include "base/clock.h"
#include "log/set/membership.h"

enum { CONFIG_WAIT_US = 10000000 };

bool admin_pause(struct replica *replica, struct operation *op, struct error *err) {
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

static bool check_priorities(const struct set_config *config, uint64_t set_id, struct error *err) {
    for (size_t i = 0; i < config->member_count; i++) {
        if (config->members[i].priority > 0) {
            return true;
        }
    }
    return error_set(err,
                     set_id == 0 ? ERROR_INVALID_REPLICA_SET_CONFIG : ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                     "no member could be primary: give one a priority above 0");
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

bool admin_check_config(struct replica *replica, const struct set_config *config, uint64_t set_id,
                        struct member_report *reports, size_t *self, struct error *err) {
    if (!check_name(replica, config, err) || !check_priorities(config, set_id, err)) {
        return false;
    }
    replica_probe(replica, config, reports);
    return check_reports(config, reports, set_id, self, err);
}

/* Whether Raft lists just the configuration's members, and each of them that answered the probe has its role. */
static bool matches_config(struct replica *replica, const struct set_config *config,
                           const struct member_report *reports) {
    struct roster roster;
    struct replica_view view;
    replica->options.backend->list_peers(replica->consensus, &roster);
    replica_view(replica, &view);
    bool matches = view.primary[0] != '\0' && view.config.version >= config->version;
    for (size_t i = 0; i < roster.count; i++) {
        matches = matches && config_find(config, roster.peers[i].host) != NULL;
    }
    for (size_t i = 0; i < config->member_count; i++) {
        const struct peer *peer = roster_find(&roster, config->members[i].host);
        bool has_role = peer != NULL && peer->role == (config->members[i].votes ? PEER_VOTER : PEER_LEARNER);
        matches = matches && (reports[i].state == MEMBER_DOWN || has_role);
    }
    return matches;
}

bool admin_await_config(struct replica *replica, struct operation *op, const struct set_config *config,
                        const struct member_report *reports, struct error *err) {
    int64_t until_us = clock_steady_us() + CONFIG_WAIT_US;
    while (!matches_config(replica, config, reports) && clock_steady_us() < until_us) {
        if (!admin_pause(replica, op, err)) {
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
    return admin_check_config(replica, config, 0, reports, &self, err) &&
           (self < config->member_count ||
            error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG, "none of the members is this server")) &&
           (config->members[self].priority > 0 ||
            error_set(err, ERROR_INVALID_REPLICA_SET_CONFIG,
                      "this server would have priority 0; initiate the set on a member that can be primary")) &&
           replica_join(replica, replica_random_id(), (struct era){0}, config->members[self].host, config, err);
}

bool replica_initiate(struct replica *replica, struct operation *op, const struct set_config *config,
                      struct error *err) {
    struct member_report reports[SET_MEMBERS_MAX];
    pthread_mutex_lock(&replica->admin_mutex);
    bool ok = found(replica, config, reports, err);
    pthread_mutex_unlock(&replica->admin_mutex);
    return ok && admin_await_config(replica, op, config, reports, err);
}

/* Without a majority, a set could not even undo the change. */
static bool check_majority_is_up(const struct set_config *config, const struct member_report *reports,
                                 struct error *err) {
    size_t voters = 0;
    size_t up = 0;
    for (size_t i = 0; i < config->member_count; i++) {
        bool keeps_vote = reports[i].votes && config->members[i].votes;
        voters += keeps_vote;
        up += keeps_vote && reports[i].state != MEMBER_DOWN;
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
    return admin_check_config(replica, config, identity.set_id, reports, &self, err) &&
           (config_priority(config, identity.host) > 0 ||
            error_set(err, ERROR_NODE_NOT_ELECTABLE,
                      "the primary, %s, must keep a priority above 0; call rs.stepDown() first", identity.host)) &&
           check_majority_is_up(config, reports, err);
}

struct store_batch *admin_config_batch(struct replica *replica, const struct set_config *config, struct arena *arena) {
    struct store_batch *batch = store_batch_new(replica->options.store);
    store_batch_put(batch, META_TABLE(META_REPLICA), CONFIG_KEY, config_encode(config, arena));
    return batch;
}

bool replica_reconfigure(struct replica *replica, struct operation *op, const struct set_config *config,
                         struct error *err) {
    if (replica->state != MEMBER_PRIMARY) {
        return replica_fail_not_primary(err);
    }
    struct member_report reports[SET_MEMBERS_MAX];
    struct store_batch *batch = admin_config_batch(replica, config, &op->arena);
    pthread_mutex_lock(&replica->admin_mutex);
    bool ok =
        check_change(replica, config, reports, err) && replica->options.backend->commit(replica, op, batch, true, err);
    pthread_mutex_unlock(&replica->admin_mutex);
    store_batch_free(batch);
    return ok && admin_await_config(replica, op, config, reports, err);
}
