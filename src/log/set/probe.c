/* Asking servers who they are and how they fare. Nothing is polled: a probe is made when somebody wants one. */
#include "base/clock.h"
#include "base/thread.h"
#include "log/set/membership.h"

void probe_answer(struct replica *replica, struct builder *reply) {
    const struct replica_hooks *hooks = &replica->options.hooks;
    pthread_mutex_lock(&replica->mutex);
    link_add_number(reply, "id", replica->identity.id);
    link_add_number(reply, "setId", replica->identity.set_id);
    link_add_number(reply, "state", replica->state);
    link_add_number(reply, "term", replica->term);
    era_add(reply, &replica->identity.era);
    pthread_mutex_unlock(&replica->mutex);
    link_add_number(reply, "logIndex", replica->log_index);
    link_add_number(reply, "logTerm", replica->log_term);
    link_add_number(reply, "clock", (uint64_t)hooks->own_clock_ms(hooks->context));
    link_add_number(reply, "hasData", hooks->has_data(hooks->context));
    link_add_number(reply, "time", replica->applied_time);
    link_add_number(reply, "uptime", (uint64_t)(clock_steady_us() - replica->started_us) / 1000000);
    link_add_number(reply, "copiedBytes", replica->copied_bytes);
    link_add_number(reply, "copyBytes", replica->copy_bytes);
}

static void read_report(struct replica *replica, struct slice reply, struct member_report *out) {
    const struct replica_hooks *hooks = &replica->options.hooks;
    struct era era = era_in(reply);
    *out = (struct member_report){
        .era_term = era.term,
        .has_diverged = era.has_diverged,
        .log_index = link_number(reply, "logIndex"),
        .log_term = link_number(reply, "logTerm"),
        .clock_lead_ms = (int64_t)(link_number(reply, "clock") - (uint64_t)hooks->own_clock_ms(hooks->context)),
        .state = (enum member_state)link_number(reply, "state"),
        .id = link_number(reply, "id"),
        .set_id = link_number(reply, "setId"),
        .has_data = link_number(reply, "hasData") != 0,
        .is_self = link_number(reply, "id") == replica_identity(replica).id,
        .term = link_number(reply, "term"),
        .time = link_number(reply, "time"),
        .uptime_s = link_number(reply, "uptime"),
        .copied_bytes = link_number(reply, "copiedBytes"),
        .copy_bytes = link_number(reply, "copyBytes"),
    };
    if (era.has_diverged) {
        error_fill(&out->failure, ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE, ERA_DIVERGED);
    }
}

void probe_member(struct replica *replica, const char *host, struct member_report *out) {
    struct arena arena = {0};
    struct slice reply;
    *out = (struct member_report){.state = MEMBER_DOWN};
    if (strcmp(host, replica_identity(replica).host) == 0) {
        struct builder own = builder_document(&arena);
        probe_answer(replica, &own);
        read_report(replica, builder_finish(&own), out);
    } else {
        struct builder request = request_begin(replica, "survey", &arena);
        if (request_once(replica, host, &request, &reply, &out->failure)) {
            read_report(replica, reply, out);
        }
    }
    arena_free(&arena);
}

struct question {
    struct replica *replica;
    const char *host;
    struct member_report *report;
    pthread_t thread;
    bool has_thread;
};

static void *ask(void *argument) {
    struct question *question = argument;
    probe_member(question->replica, question->host, question->report);
    return NULL;
}

void replica_probe(struct replica *replica, const struct set_config *config, struct member_report *out) {
    struct question questions[SET_MEMBERS_MAX];
    size_t count = config->member_count;
    for (size_t i = 0; i < count; i++) {
        struct error err;
        questions[i] = (struct question){.replica = replica, .host = config->members[i].host, .report = &out[i]};
        questions[i].has_thread = thread_start(&questions[i].thread, "probe", ask, &questions[i], &err);
    }
    struct roster roster = {0};
    if (replica->consensus != NULL) {
        replica->options.backend->list_peers(replica->consensus, &roster);
    }
    for (size_t i = 0; i < count; i++) {
        if (questions[i].has_thread) {
            pthread_join(questions[i].thread, NULL);
        } else {
            ask(&questions[i]);
        }
        const struct peer *peer = roster_find(&roster, questions[i].host);
        out[i].votes =
            peer != NULL && peer->role == PEER_VOTER && (out[i].state == MEMBER_DOWN || out[i].id == peer->id);
    }
}

bool probe_check_fit(const struct member_report *report, uint64_t set_id, struct error *err) {
    if (report->has_diverged) {
        *err = report->failure;
        return false;
    }
    if (report->set_id != 0) {
        return report->set_id == set_id ||
               error_set(err, ERROR_NEW_REPLICA_SET_CONFIGURATION_INCOMPATIBLE,
                         "it belongs to another set of the same name; empty its data directory first");
    }
    return !report->has_data || error_set(err, ERROR_CANNOT_INITIALIZE_NODE_WITH_DATA,
                                          "it has data of its own, which joining would destroy; empty its data "
                                          "directory first, or initiate the set there");
}
