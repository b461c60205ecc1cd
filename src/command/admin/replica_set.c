/* The commands behind rs.initiate(), rs.conf(), rs.reconfig(), rs.status() and rs.stepDown(). */
#include "base/clock.h"
#include "command/core/membership.h"
#include "command/core/service.h"
#include "doc/number.h"

enum { STEP_DOWN_DEFAULT_S = 60, CATCH_UP_DEFAULT_S = 10 };

static bool require_replica(const struct request *request, struct replica **out, struct error *err) {
    *out = membership_replica(request);
    return *out != NULL || error_set(err, ERROR_NO_REPLICATION_ENABLED,
                                     "this server is in no replica set: it was started without --replSet");
}

static bool require_view(const struct request *request, struct replica **replica, struct replica_view *view,
                         struct error *err) {
    if (!require_replica(request, replica, err)) {
        return false;
    }
    replica_view(*replica, view);
    return view->config.member_count > 0 ||
           error_set(err, ERROR_NOT_YET_INITIALIZED, "this server has no configuration yet; %s",
                     view->state == MEMBER_STARTUP ? "call rs.initiate(), or rs.add() on the primary"
                                                   : "it is copying the set's data");
}

/* The first address that it listens on; the machine's name stands for all of them. */
static const char *own_address(const struct request *request) {
    const struct service *service = request->service;
    struct value net = document_get(service->host.parsed_arguments, "net");
    struct value bound = value_get(net, "bindIp");
    char *name = arena_copy_text(request->arena, bound.type == BSON_TYPE_UTF8 ? bound.bytes : slice_from_text("*"));
    name[strcspn(name, ", ")] = '\0';
    if (strcmp(name, "*") == 0 || strcmp(name, "0.0.0.0") == 0 || strcmp(name, "::") == 0) {
        return service->host_and_port;
    }
    return arena_format(request->arena, strchr(name, ':') != NULL ? "[%s]:%d" : "%s:%d", name, service->host.port);
}

static struct slice config_of_one(const struct request *request, const struct replica *replica) {
    struct builder config = builder_document(request->arena);
    builder_add(&config, "_id", value_text(replica_name(replica)));
    builder_open_array(&config, "members");
    builder_open_document(&config, NULL);
    builder_add(&config, "_id", value_int32(0));
    builder_add(&config, "host", value_text(own_address(request)));
    builder_close(&config);
    builder_close(&config);
    return builder_finish(&config);
}

static bool initiate_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct replica *replica = NULL;
    struct set_config config;
    struct value given = request->argument;
    bool is_given = given.type == BSON_TYPE_DOCUMENT && !document_is_empty(given.bytes);
    return require_replica(request, &replica, err) &&
           config_parse(is_given ? given.bytes : config_of_one(request, replica), &config, err) &&
           replica_initiate(replica, request->op, &config, err);
}

static bool get_config_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct replica *replica = NULL;
    struct replica_view view;
    if (!require_view(request, &replica, &view, err)) {
        return false;
    }
    builder_add(&request->reply, "config", value_document(config_encode(&view.config, request->arena)));
    return true;
}

static const struct option_spec reconfig_options[] = {{"force", OPTION_FLAG}, {0}};

static bool reconfig_run(struct request *request, const void *force, struct error *err) {
    struct replica *replica = NULL;
    struct replica_view view;
    struct set_config config;
    if (request->argument.type != BSON_TYPE_DOCUMENT) {
        return options_refuse_type("replSetReconfig", "replSetReconfig", "a document", request->argument, err);
    }
    return require_view(request, &replica, &view, err) && config_parse(request->argument.bytes, &config, err) &&
           (*(const bool *)force ? replica_force_config : replica_reconfigure)(replica, request->op, &config, err);
}

static const char *state_name(enum member_state state) {
    switch (state) {
    case MEMBER_STARTUP:
        return "STARTUP";
    case MEMBER_PRIMARY:
        return "PRIMARY";
    case MEMBER_SECONDARY:
        return "SECONDARY";
    case MEMBER_COPYING:
        return "STARTUP2";
    case MEMBER_REMOVED:
        return "REMOVED";
    default:
        return "(not reachable/healthy)";
    }
}

static void add_member(struct builder *reply, const struct set_member *member, const struct member_report *report) {
    builder_open_document(reply, NULL);
    builder_add(reply, "_id", value_int32(member->number));
    builder_add(reply, "name", value_text(member->host));
    builder_add(reply, "health", value_double(report->state != MEMBER_DOWN));
    builder_add(reply, "state", value_int32((int32_t)report->state));
    builder_add(reply, "stateStr", value_text(state_name(report->state)));
    builder_add(reply, "votes", value_bool(report->votes));
    builder_add(reply, "uptime", value_integer((int64_t)report->uptime_s));
    membership_add_optime(reply, "optime", "optimeDate", report->time, report->term);
    if (report->state == MEMBER_COPYING) {
        builder_add(reply, "copiedBytes", value_int64((int64_t)report->copied_bytes));
        builder_add(reply, "bytesToCopy", value_int64((int64_t)report->copy_bytes));
    }
    if (report->is_self) {
        builder_add(reply, "self", value_bool(true));
        builder_add(reply, "infoMessage", value_text(report->failure.message));
    } else {
        builder_add(reply, "lastHeartbeatMessage", value_text(report->failure.message));
    }
    builder_close(reply);
}

static const struct option_spec get_status_options[] = {{"initialSync", OPTION_IGNORED}, {0}};

static bool get_status_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct replica *replica = NULL;
    struct replica_view view;
    struct member_report reports[SET_MEMBERS_MAX];
    if (!require_view(request, &replica, &view, err)) {
        return false;
    }
    replica_probe(replica, &view.config, reports);
    struct builder *reply = &request->reply;
    builder_add(reply, "set", value_text(view.config.name));
    builder_add(reply, "date", value_date(clock_wall_ms()));
    builder_add(reply, "myState", value_int32((int32_t)view.state));
    builder_add(reply, "term", value_int64((int64_t)view.term));
    int32_t voters = 0;
    builder_open_array(reply, "members");
    for (size_t i = 0; i < view.config.member_count; i++) {
        add_member(reply, &view.config.members[i], &reports[i]);
        voters += reports[i].votes;
    }
    builder_close(reply);
    builder_add(reply, "votingMembersCount", value_int32(voters));
    builder_add(reply, "majorityVoteCount", value_int32(voters / 2 + 1));
    builder_add(reply, "writableVotingMembersCount", value_int32(voters));
    builder_add(reply, "writeMajorityCount", value_int32(voters / 2 + 1));
    return true;
}

struct step_down_args {
    int64_t catch_up_s;
    bool force;
};

static const struct option_spec step_down_options[] = {
    {"secondaryCatchUpPeriodSecs", OPTION_INTEGER, offsetof(struct step_down_args, catch_up_s),
     .initial = CATCH_UP_DEFAULT_S, .max = INT32_MAX},
    {"force", OPTION_FLAG, offsetof(struct step_down_args, force)},
    {0},
};

static bool step_down_run(struct request *request, const void *arguments, struct error *err) {
    const struct step_down_args *args = arguments;
    struct replica *replica = NULL;
    int64_t aside_s = value_is_number(request->argument) ? number_to_saturated_int64(request->argument) : 0;
    if (aside_s < 0 || aside_s > INT32_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "replSetStepDown takes from 0 to %d seconds", INT32_MAX);
    }
    return require_replica(request, &replica, err) &&
           (!args->force ||
            error_set(err, ERROR_NOT_IMPLEMENTED,
                      "Ebb does not support the option \"force\" of replSetStepDown; see docs/replication.md")) &&
           replica_step_down(replica, request->op, (aside_s == 0 ? STEP_DOWN_DEFAULT_S : aside_s) * 1000,
                             args->catch_up_s * 1000, err);
}

const struct command command_repl_set_initiate = {
    .name = "replSetInitiate", .run = initiate_run, .flags = COMMAND_ADMIN_ONLY};
const struct command command_repl_set_get_config = {
    .name = "replSetGetConfig", .run = get_config_run, .flags = COMMAND_ADMIN_ONLY};
const struct command command_repl_set_reconfig = {.name = "replSetReconfig",
                                                  .run = reconfig_run,
                                                  .options = reconfig_options,
                                                  .args_size = sizeof(bool),
                                                  .flags = COMMAND_ADMIN_ONLY};
const struct command command_repl_set_get_status = {
    .name = "replSetGetStatus", .run = get_status_run, .options = get_status_options, .flags = COMMAND_ADMIN_ONLY};
const struct command command_repl_set_step_down = {.name = "replSetStepDown",
                                                   .run = step_down_run,
                                                   .options = step_down_options,
                                                   .args_size = sizeof(struct step_down_args),
                                                   .flags = COMMAND_ADMIN_ONLY};
