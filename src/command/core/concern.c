#include "command/core/concern.h"

#include "command/core/membership.h"
#include "command/core/request.h"
#include "doc/number.h"

enum { REPLICA_SET_MEMBERS_MAX = 50 };

struct write_concern {
    struct value w;
    bool journal;
    bool fsync;
    struct value timeout_ms;
    const char *provenance;
};

static const struct option_spec write_concern_options[] = {
    {"w", OPTION_VALUE, offsetof(struct write_concern, w)},
    {"j", OPTION_FLAG, offsetof(struct write_concern, journal)},
    {"fsync", OPTION_FLAG, offsetof(struct write_concern, fsync)},
    {"wtimeout", OPTION_VALUE, offsetof(struct write_concern, timeout_ms)},
    {"provenance", OPTION_STRING, offsetof(struct write_concern, provenance)},
    {0},
};

/* Where a concern came from, which changes nothing. */
static bool check_provenance(const char *given, struct error *err) {
    static const char *const sources[] = {"clientSupplied", "implicitDefault", "customDefault", "getLastErrorDefaults",
                                          "internalWriteDefault"};
    bool is_known = given == NULL;
    for (size_t i = 0; !is_known && i < COUNT_OF(sources); i++) {
        is_known = strcmp(given, sources[i]) == 0;
    }
    return is_known || error_set(err, ERROR_BAD_VALUE, "a concern has no provenance \"%s\"", given);
}

static bool counts_tags(struct value w) {
    bool has_counts = w.type == BSON_TYPE_DOCUMENT && !document_is_empty(w.bytes);
    FOR_EACH_FIELD (tag, has_counts ? w.bytes : document_empty()) {
        has_counts &= value_is_number(tag.value);
    }
    return has_counts;
}

static bool check_members(struct request *request, struct value w, struct error *err) {
    if (w.type == BSON_TYPE_UTF8 || counts_tags(w)) {
        return error_unsupported(err, ERROR_BAD_VALUE,
                                 "Ebb has no write concern by tags; use a number or \"majority\"");
    }
    int64_t members = value_is_number(w) && !number_is_nan(w) ? number_to_option(w) : -1;
    if (members < 0 || members > REPLICA_SET_MEMBERS_MAX) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "w of a write concern must be \"majority\" or from 0 to %d",
                         REPLICA_SET_MEMBERS_MAX);
    }
    request->demands.members = members;
    return members <= 1 || membership_replica(request) != NULL ||
           error_set(err, ERROR_BAD_VALUE, "a write concern with w above 1 needs a replica set");
}

bool concern_read_write_concern(struct request *request, struct slice concern, struct error *err) {
    struct write_concern given;
    if (!options_parse(write_concern_options, "writeConcern", concern, request->arena, &given, err) ||
        !check_provenance(given.provenance, err)) {
        return false;
    }
    if ((request->command->flags & COMMAND_WRITES) == 0) {
        return error_set(err, ERROR_INVALID_OPTIONS, "%s takes no writeConcern", request->command->name);
    }
    if (given.journal && given.fsync) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "a write concern may ask for j or fsync, but not both");
    }
    request->demands.members_timeout_ms = value_is_number(given.timeout_ms) ? number_to_option(given.timeout_ms) : 0;
    if (request->demands.members_timeout_ms > INT32_MAX) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "wtimeout must be at most %d", INT32_MAX);
    }
    bool is_majority = value_identical(given.w, value_text("majority"));
    request->wants_sync = given.journal || given.fsync || is_majority;
    return is_majority || value_is_nullish(given.w) || check_members(request, given.w, err);
}

void concern_reply_failure(struct request *request, const struct error *failure) {
    struct builder *reply = &request->reply;
    request->has_concern_error = true;
    builder_open_document(reply, "writeConcernError");
    reply_add_error(reply, failure);
    if (failure->code == ERROR_WRITE_CONCERN_TIMEOUT) {
        builder_open_document(reply, "errInfo");
        builder_add(reply, "wtimeout", value_bool(true));
        builder_close(reply);
    }
    builder_close(reply);
    membership_label(request, failure, reply);
}

static bool count_quorum(struct value quorum, int64_t all, int64_t *out, struct error *err) {
    if (value_is_number(quorum)) {
        *out = number_to_option(quorum);
        return (*out >= 0 && *out <= REPLICA_SET_MEMBERS_MAX) ||
               error_set(err, ERROR_FAILED_TO_PARSE, "commitQuorum must be from 0 to %d", REPLICA_SET_MEMBERS_MAX);
    }
    if (quorum.type != BSON_TYPE_UTF8) {
        return options_refuse_type("createIndexes", "commitQuorum", "a number or a string", quorum, err);
    }
    *out = slice_is(quorum.bytes, "votingMembers") ? all : 0;
    return *out > 0 || slice_is(quorum.bytes, "majority") ||
           error_unsupported(err, quorum.bytes.size == 0 ? ERROR_FAILED_TO_PARSE : ERROR_UNKNOWN_REPL_WRITE_CONCERN,
                             "Ebb has no commitQuorum by tags; use a number, \"majority\" or \"votingMembers\"");
}

bool concern_read_commit_quorum(struct request *request, struct value quorum, struct error *err) {
    if (membership_replica(request) == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "commitQuorum needs a replica set");
    }
    struct replica_view view;
    replica_view(membership_replica(request), &view);
    int64_t members = 0;
    if (!count_quorum(quorum, (int64_t)view.config.member_count, &members, err)) {
        return false;
    }
    request->demands.members = max_int64(request->demands.members, members);
    builder_add(&request->reply, "commitQuorum",
                value_is_number(quorum) ? value_integer(max_int64(members, 1)) : quorum);
    return members <= (int64_t)view.config.member_count ||
           error_set(err, ERROR_UNSATISFIABLE_COMMIT_QUORUM, "commitQuorum is more than the set's %zu members",
                     view.config.member_count);
}

struct read_concern {
    const char *level;
    struct value time;
    struct value at_time;
    const char *provenance;
};

static const struct option_spec read_concern_options[] = {
    {"level", OPTION_STRING, offsetof(struct read_concern, level)},
    {"afterClusterTime", OPTION_VALUE, offsetof(struct read_concern, time)},
    {"atClusterTime", OPTION_VALUE, offsetof(struct read_concern, at_time)},
    {"afterOpTime", OPTION_UNSUPPORTED},
    {"provenance", OPTION_STRING, offsetof(struct read_concern, provenance)},
    {0},
};

static bool read_snapshot_time(struct request *request, const struct read_concern *given, struct error *err) {
    struct request_demands *demands = &request->demands;
    struct replica *replica = membership_replica(request);
    if (given->at_time.type != BSON_TYPE_TIMESTAMP) {
        return options_refuse_type("readConcern", "atClusterTime", "a timestamp", given->at_time, err);
    }
    if (!demands->is_snapshot || !value_is_nullish(given->time)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "atClusterTime needs the level \"snapshot\", and no afterClusterTime");
    }
    demands->after_time = demands->at_time = given->at_time.timestamp;
    return (demands->at_time != 0 && (request->op->term == 0 || demands->at_time <= replica_time(replica))) ||
           error_set(err, ERROR_INVALID_OPTIONS, "atClusterTime must not be 0 or in the future");
}

bool concern_check_read_concern(struct request *request, struct slice concern, struct error *err) {
    struct read_concern given;
    if (!options_parse(read_concern_options, "readConcern", concern, request->arena, &given, err) ||
        !check_provenance(given.provenance, err)) {
        return false;
    }
    bool is_member = membership_replica(request) != NULL;
    if (!value_is_missing(given.time) && given.time.type != BSON_TYPE_TIMESTAMP) {
        return options_refuse_type("readConcern", "afterClusterTime", "a timestamp", given.time, err);
    }
    if (!value_is_missing(given.time) && !is_member) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "afterClusterTime needs a replica set");
    }
    request->demands.after_time = value_is_nullish(given.time) ? 0 : given.time.timestamp;
    request->demands.is_snapshot = given.level != NULL && strcmp(given.level, "snapshot") == 0;
    if (!value_is_missing(given.at_time)) {
        return read_snapshot_time(request, &given, err);
    }
    if (given.level == NULL || strcmp(given.level, "local") == 0 || request->demands.is_snapshot) {
        return true;
    }
    if (request->demands.in_transaction) {
        return strcmp(given.level, "majority") == 0 ||
               error_set(err, ERROR_INVALID_OPTIONS,
                         "the read concern of a transaction is \"local\", \"majority\" or \"snapshot\"");
    }
    request->demands.is_linearizable = is_member && strcmp(given.level, "linearizable") == 0;
    if (request->demands.is_linearizable || strcmp(given.level, "majority") == 0 ||
        strcmp(given.level, "available") == 0) {
        return (request->command->flags & COMMAND_READS) != 0 ||
               error_set(err, ERROR_INVALID_OPTIONS, "%s takes no read concern \"%s\"", request->command->name,
                         given.level);
    }
    if (strcmp(given.level, "linearizable") == 0) {
        return error_set(err, ERROR_NOT_A_REPLICA_SET, "read concern \"linearizable\" needs a replica set");
    }
    return error_set(err, ERROR_BAD_VALUE, "there is no read concern \"%s\"", given.level);
}

/* Drivers choose the member. All that a server needs to know is whether it must be the primary. */
bool concern_check_read_preference(struct request *request, struct slice preference, struct error *err) {
    static const char *const modes[] = {"primaryPreferred", "primary", "secondary", "secondaryPreferred", "nearest"};
    struct value mode = document_get(preference, "mode");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (mode.type == BSON_TYPE_UTF8 && slice_is(mode.bytes, modes[i])) {
            request->demands.accepts_secondary = !slice_is(mode.bytes, "primary");
            return true;
        }
    }
    return value_is_missing(mode) || error_set(err, ERROR_BAD_VALUE, "$readPreference has an unknown mode");
}
