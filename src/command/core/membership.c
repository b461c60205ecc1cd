#include "command/core/membership.h"

#include "base/bytes.h"
#include "command/core/client.h"
#include "command/core/request.h"
#include "command/core/service.h"
#include "doc/number.h"

enum { SIGNATURE_SIZE = 20, OBJECT_ID_SIZE = 12, AWAIT_MAX_MS = 600000 };

struct replica *membership_replica(const struct request *request) {
    return engine_replica(request->service->engine);
}

bool membership_check_in_set(const struct request *request, struct error *err) {
    struct replica *replica = membership_replica(request);
    enum member_state state = replica != NULL ? replica_state(replica) : MEMBER_PRIMARY;
    return state == MEMBER_PRIMARY || state == MEMBER_SECONDARY ||
           error_set(err, ERROR_NOT_PRIMARY_OR_SECONDARY,
                     "not master or secondary: this server is neither primary nor secondary; %s",
                     state == MEMBER_STARTUP ? "call rs.initiate(), or rs.add() on the primary" : "see rs.status()");
}

bool membership_error_is_retryable(int code) {
    return code == ERROR_NOT_WRITABLE_PRIMARY || code == ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE ||
           code == ERROR_INTERRUPTED_AT_SHUTDOWN;
}

static struct value topology_value(struct arena *arena, struct topology topology) {
    uint8_t id[OBJECT_ID_SIZE] = {0};
    store_be64(id, topology.opening);
    struct builder version = builder_document(arena);
    builder_add(&version, "processId", (struct value){.type = BSON_TYPE_OID, .bytes = slice_of(id, sizeof id)});
    builder_add(&version, "counter", value_int64(topology.counter));
    return builder_finish_value(&version);
}

/* These errors carry topologyVersion, by which a driver tells whether it already knows of the change of primary. */
static bool is_about_role(int code) {
    return code == ERROR_NOT_WRITABLE_PRIMARY || code == ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE ||
           code == ERROR_NOT_PRIMARY_NO_SECONDARY_OK || code == ERROR_NOT_PRIMARY_OR_SECONDARY;
}

/* Whether the client may send the command again, or run its whole transaction again; or NULL. */
static const char *label_of(const struct request *request, int code) {
    const struct request_demands *demands = &request->demands;
    bool is_transient = membership_error_is_retryable(code);
    if (is_transient && (demands->is_retryable ||
                         (demands->in_transaction && (request->command->flags & COMMAND_ENDS_TRANSACTION) != 0))) {
        return "RetryableWriteError";
    }
    return demands->in_transaction &&
                   (is_transient || code == ERROR_WRITE_CONFLICT || code == ERROR_NO_SUCH_TRANSACTION)
               ? "TransientTransactionError"
               : NULL;
}

void membership_label(const struct request *request, const struct error *failure, struct builder *reply) {
    const char *label = label_of(request, failure->code);
    if (label != NULL) {
        reply_add_label(reply, label);
    }
}

void membership_stamp(const struct request *request, const struct error *failure, struct builder *reply) {
    static const uint8_t no_signature[SIGNATURE_SIZE];
    struct replica *replica = membership_replica(request);
    if (failure != NULL) {
        membership_label(request, failure, reply);
    }
    if (replica == NULL) {
        return;
    }
    if (failure != NULL && is_about_role(failure->code)) {
        builder_add(reply, "topologyVersion", topology_value(request->arena, replica_topology(replica)));
    }
    uint64_t time = replica_time(replica);
    if (time == 0) {
        return;
    }
    /* No member's time is ever moved by a client's, so there is nothing to sign. */
    builder_open_document(reply, "$clusterTime");
    builder_add(reply, "clusterTime", value_timestamp(time));
    builder_open_document(reply, "signature");
    builder_add(reply, "hash",
                value_binary(request->arena, BSON_SUBTYPE_BINARY, slice_of(no_signature, SIGNATURE_SIZE)));
    builder_add(reply, "keyId", value_int64(0));
    builder_close(reply);
    builder_close(reply);
    builder_add(reply, "operationTime", value_timestamp(time));
}

void membership_add_optime(struct builder *reply, const char *name, const char *date_name, uint64_t time,
                           uint64_t term) {
    builder_open_document(reply, name);
    builder_add(reply, "ts", value_timestamp(time));
    builder_add(reply, "t", value_int64((int64_t)term));
    builder_close(reply);
    builder_add(reply, date_name, value_date((int64_t)(time >> 32) * 1000));
}

/* Of two servers that say they are primary, drivers believe the one with the greater id. */
static void add_election_id(struct builder *reply, uint64_t term) {
    uint8_t id[OBJECT_ID_SIZE];
    store_be32(id, INT32_MAX);
    store_be64(id + sizeof(uint32_t), term);
    builder_add(reply, "electionId", (struct value){.type = BSON_TYPE_OID, .bytes = slice_of(id, sizeof id)});
}

/* `hosts` are the members that can be primary, and `passives` the others. Drivers learn of no hidden one. */
static void add_hosts(const struct set_config *config, const char *name, bool are_passive, struct builder *reply) {
    struct builder hosts = builder_array(reply->bytes.arena);
    bool has_any = false;
    for (const struct set_member *member = config->members; member < config->members + config->member_count; member++) {
        if (!member->is_hidden && (member->priority == 0) == are_passive) {
            builder_push(&hosts, value_text(member->host));
            has_any = true;
        }
    }
    builder_add(reply, name, has_any ? builder_finish_value(&hosts) : value_missing());
}

void membership_describe(struct replica *replica, const char *role_field, struct builder *reply) {
    struct replica_view view;
    replica_view(replica, &view);
    builder_add(reply, role_field, value_bool(view.state == MEMBER_PRIMARY));
    builder_add(reply, "secondary", value_bool(view.state == MEMBER_SECONDARY));
    const struct set_member *self = config_find(&view.config, view.host);
    if (self == NULL || view.state == MEMBER_REMOVED) {
        builder_add(reply, "isreplicaset", value_bool(true));
        return;
    }
    builder_add(reply, "setName", value_text(view.config.name));
    builder_add(reply, "setVersion", value_int32(view.config.version));
    add_hosts(&view.config, "hosts", false, reply);
    add_hosts(&view.config, "passives", true, reply);
    builder_add(reply, "primary", view.primary[0] != '\0' ? value_text(view.primary) : value_missing());
    builder_add(reply, "passive", self->priority == 0 ? value_bool(true) : value_missing());
    builder_add(reply, "hidden", self->is_hidden ? value_bool(true) : value_missing());
    builder_add(reply, "me", value_text(view.host));
    if (!document_is_empty(config_member_tags(self))) {
        builder_add(reply, "tags", value_document(config_member_tags(self)));
    }
    if (view.state == MEMBER_PRIMARY) {
        add_election_id(reply, view.term);
    }
    uint64_t time = replica_time(replica);
    builder_open_document(reply, "lastWrite");
    membership_add_optime(reply, "opTime", "lastWriteDate", time, view.term);
    membership_add_optime(reply, "majorityOpTime", "majorityWriteDate", time, view.term);
    builder_close(reply);
}

static bool await_news(struct request *request, struct replica *replica, struct error *err) {
    struct value known = document_get(request->body, "topologyVersion");
    struct value patience = document_get(request->body, "maxAwaitTimeMS");
    if (value_is_missing(known) && value_is_missing(patience)) {
        return true;
    }
    struct slice fields = known.type == BSON_TYPE_DOCUMENT ? known.bytes : document_empty();
    struct value id = document_get(fields, "processId");
    struct value counter = document_get(fields, "counter");
    int64_t timeout_ms = value_is_number(patience) ? number_to_saturated_int64(patience) : -1;
    if (id.type != BSON_TYPE_OID || !value_is_number(counter) || timeout_ms < 0) {
        return error_set(
            err, ERROR_BAD_VALUE,
            "to wait, hello needs both the topologyVersion of an earlier reply and a maxAwaitTimeMS of 0 or more");
    }
    struct topology seen = {load_be64(id.bytes.data), number_to_saturated_int64(counter)};
    return replica_await_topology(replica, request->op, seen, min_int64(timeout_ms, AWAIT_MAX_MS), err);
}

/* The topologyVersion is read before the state that it goes with. If the state changes in between, the client hears of
 * it again in the next reply. In the other order it would never hear of it. */
bool membership_answer_hello(struct request *request, const char *role_field, struct error *err) {
    struct replica *replica = membership_replica(request);
    if (!await_news(request, replica, err)) {
        return false;
    }
    struct value version = topology_value(request->arena, replica_topology(replica));
    builder_add(&request->reply, "topologyVersion", version);
    if (value_is_true(document_get(request->body, "maxAwaitTimeMS"))) {
        request->client->sequel =
            document_with(&request->client->reply_arena, request->body, "topologyVersion", version);
    }
    membership_describe(replica, role_field, &request->reply);
    return true;
}
