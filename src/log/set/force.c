/* rs.reconfig() with `force`. Where an ordinary change will do, it is one. Otherwise it begins an era
 * (log/member/era.h), unless that would lose writes or documents which a member within reach could save. */
#include "log/set/membership.h"

enum {
    /* The version leaps, as mongod's does, past any that the lost members may have reached. */
    VERSION_LEAP_MIN = 10000,
    VERSION_LEAP_MAX = 100000,
    CLOCK_LEAD_MAX_MS = 5000,
};

static bool leap_version(struct set_config *config, int32_t current, struct error *err) {
    int64_t version = max_int64(config->version, current) + VERSION_LEAP_MIN +
                      (int64_t)(replica_random_id() % (VERSION_LEAP_MAX - VERSION_LEAP_MIN));
    config->version = (int32_t)min_int64(version, INT32_MAX);
    return config->version > current || error_set(err, ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                                                  "the configuration's version can go no higher");
}

/* Raises *term to the highest that the members report. */
static bool check_others(struct replica *replica, const struct set_config *config, const struct member_report *reports,
                         uint64_t *term, struct error *err) {
    uint64_t set_id = replica_identity(replica).set_id;
    for (size_t i = 0; i < config->member_count; i++) {
        const struct member_report *report = &reports[i];
        const char *host = config->members[i].host;
        if (report->set_id != set_id || report->is_self || report->has_diverged) {
            continue;
        }
        if (report->state == MEMBER_PRIMARY) {
            return error_set(err, ERROR_NOT_WRITABLE_PRIMARY,
                             "not primary (not master): the set has one, %s; send the configuration there", host);
        }
        if (report->log_term != replica->log_term ? report->log_term > replica->log_term
                                                  : report->log_index > replica->log_index) {
            return error_set(
                err, ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                "%s has writes that this member lacks; force the configuration there, or stop it to give them up",
                host);
        }
        /* This member is the only voter when the era begins, so no other clock could outvote its own. */
        if (report->clock_lead_ms < -CLOCK_LEAD_MAX_MS) {
            return error_set(err, ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                             "this member's clock is ahead of that of %s, so documents could expire early; correct the "
                             "one that is wrong",
                             host);
        }
        *term = report->term > *term ? report->term : *term;
        *term = report->era_term > *term ? report->era_term : *term;
    }
    return true;
}

static bool check_own_clock(const struct replica_hooks *hooks, struct error *err) {
    int64_t own_ms = hooks->own_clock_ms(hooks->context);
    return own_ms - hooks->clock_ms(hooks->context) <= CLOCK_LEAD_MAX_MS ||
           error_set(err, ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                     "this member's clock is ahead of the majority's last time, so documents could expire early; "
                     "correct it, or restart this member if it is right");
}

static bool begin_era(struct replica *replica, struct operation *op, const struct set_config *config,
                      struct member_report *reports, struct error *err) {
    struct identity identity = replica_identity(replica);
    if (identity.era.has_diverged) {
        return error_set(err, ERROR_NOT_PRIMARY_OR_SECONDARY, "this member is out of the set: " ERA_DIVERGED);
    }
    size_t self = 0;
    if (!admin_check_config(replica, config, identity.set_id, reports, &self, err)) {
        return false;
    }
    if (self == config->member_count) {
        return error_set(err, ERROR_NODE_NOT_FOUND, "none of the members is this server");
    }
    struct set_config old;
    struct member_report old_reports[SET_MEMBERS_MAX];
    replica_config(replica, &old);
    replica_probe(replica, &old, old_reports);
    uint64_t term = 0;
    struct store_batch *batch = admin_config_batch(replica, config, &op->arena);
    bool ok = check_others(replica, &old, old_reports, &term, err) &&
              check_others(replica, config, reports, &term, err) && check_own_clock(&replica->options.hooks, err) &&
              replica->options.backend->begin_era(replica->consensus, config->members[self].host, term, batch, err);
    store_batch_free(batch);
    return ok;
}

bool replica_force_config(struct replica *replica, struct operation *op, const struct set_config *config,
                          struct error *err) {
    struct replica_view view;
    struct set_config forced = *config;
    replica_view(replica, &view);
    if (!leap_version(&forced, view.config.version, err)) {
        return false;
    }
    if (view.state == MEMBER_PRIMARY && config_priority(config, view.host) > 0) {
        bool ok = replica_reconfigure(replica, op, &forced, err);
        /* A primary that has only just lost its majority has yet to notice. */
        if (ok || (replica->state == MEMBER_PRIMARY && err->code != ERROR_NODE_NOT_FOUND)) {
            return ok;
        }
    }
    struct member_report reports[SET_MEMBERS_MAX];
    pthread_mutex_lock(&replica->admin_mutex);
    bool ok = operation_check_now(op, err) && begin_era(replica, op, &forced, reports, err);
    pthread_mutex_unlock(&replica->admin_mutex);
    return ok && admin_await_config(replica, op, &forced, reports, err);
}
