#include "command/core/concern.h"

#include "base/text.h"
#include "command/core/membership.h"
#include "command/core/request.h"
#include "command/core/system_documents.h"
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
    static const char sources[] =
        " clientSupplied implicitDefault customDefault getLastErrorDefaults internalWriteDefault ";
    return given == NULL || text_lists_word(sources, slice_from_text(given)) ||
           error_set(err, ERROR_BAD_VALUE, "a concern has no provenance \"%s\"", given);
}

static bool counts_tags(struct value w) {
    bool has_counts = w.type == BSON_TYPE_DOCUMENT && !document_is_empty(w.bytes);
    FOR_EACH_FIELD (tag, has_counts ? w.bytes : document_empty()) {
        has_counts &= value_is_number(tag.value);
    }
    return has_counts;
}

/* Gives 0 for "majority", which every write waits for, and for no w. */
static bool count_members(struct value w, int tags_code, int64_t *out, struct error *err) {
    *out = 0;
    if (value_is_nullish(w) || value_identical(w, value_text("majority"))) {
        return true;
    }
    if (w.type == BSON_TYPE_UTF8 || counts_tags(w)) {
        return error_unsupported(err, tags_code, "Ebb has no write concern by tags; use a number or \"majority\"");
    }
    *out = value_is_number(w) && !number_is_nan(w) ? number_to_option(w) : -1;
    return (*out >= 0 && *out <= REPLICA_SET_MEMBERS_MAX) ||
           error_set(err, ERROR_FAILED_TO_PARSE, "w of a write concern must be \"majority\" or from 0 to %d",
                     REPLICA_SET_MEMBERS_MAX);
}

static int64_t timeout_of(struct value timeout_ms) {
    return value_is_number(timeout_ms) ? number_to_option(timeout_ms) : 0;
}

static bool parse_write_concern(struct slice concern, struct arena *arena, struct write_concern *out,
                                struct error *err) {
    if (!options_parse(write_concern_options, "writeConcern", concern, arena, out, err) ||
        !check_provenance(out->provenance, err)) {
        return false;
    }
    if (out->journal && out->fsync) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "a write concern may ask for j or fsync, but not both");
    }
    return timeout_of(out->timeout_ms) <= INT32_MAX ||
           error_set(err, ERROR_FAILED_TO_PARSE, "wtimeout must be at most %d", INT32_MAX);
}

bool concern_take_write(struct request *request, struct slice concern, struct error *err) {
    struct request_demands *demands = &request->demands;
    struct write_concern given;
    if (!parse_write_concern(concern, request->arena, &given, err)) {
        return false;
    }
    if ((request->command->flags & (COMMAND_WRITES | COMMAND_IGNORES_WRITE_CONCERN)) == 0) {
        return error_set(err, ERROR_INVALID_OPTIONS, "%s takes no writeConcern", request->command->name);
    }
    demands->gives_w = !value_is_nullish(given.w);
    demands->members_timeout_ms = timeout_of(given.timeout_ms);
    request->wants_sync = given.journal || given.fsync || value_identical(given.w, value_text("majority"));
    return count_members(given.w, ERROR_BAD_VALUE, &demands->members, err) &&
           (demands->members <= 1 || membership_replica(request) != NULL ||
            error_set(err, ERROR_BAD_VALUE, "a write concern with w above 1 needs a replica set"));
}

bool concern_load_defaults(struct request *request, struct slice *out, struct error *err) {
    return system_document_find(request->op, request->service->engine, CONCERN_DEFAULTS_NS, CONCERN_DEFAULTS_ID, out,
                                err);
}

bool concern_apply_default(struct request *request, struct error *err) {
    struct request_demands *demands = &request->demands;
    struct slice defaults = {0};
    if (!concern_load_defaults(request, &defaults, err)) {
        return false;
    }
    struct value concern = document_get(defaults, "defaultWriteConcern");
    struct value w = value_get(concern, "w");
    if (value_is_number(w)) {
        demands->members = number_to_option(w);
    }
    if (value_is_number(w) && demands->members_timeout_ms == 0) {
        demands->members_timeout_ms = min_int64(timeout_of(document_get(concern.bytes, "wtimeout")), INT32_MAX);
    }
    return true;
}

bool concern_parse_default_write(struct slice concern, struct arena *arena, struct value *out, struct error *err) {
    struct write_concern given;
    int64_t members = 0;
    if (!parse_write_concern(concern, arena, &given, err) ||
        !count_members(given.w, ERROR_UNKNOWN_REPL_WRITE_CONCERN, &members, err)) {
        return false;
    }
    if (given.provenance != NULL || (members == 0 && given.w.type != BSON_TYPE_UTF8)) {
        return error_set(err, ERROR_BAD_VALUE,
                         "a default write concern needs a w other than 0, and takes no provenance");
    }
    struct builder stored = builder_document(arena);
    builder_add(&stored, "w", members > 0 ? value_integer(members) : given.w);
    builder_add(&stored, "j",
                value_is_nullish(document_get(concern, "j")) ? value_missing() : value_bool(given.journal));
    builder_add(&stored, "wtimeout", value_integer(timeout_of(given.timeout_ms)));
    builder_add(&stored, "fsync", given.fsync ? value_bool(true) : value_missing());
    *out = builder_finish_value(&stored);
    return true;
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

static bool count_quorum(struct value quorum, int64_t voters, int64_t *out, struct error *err) {
    if (value_is_number(quorum)) {
        *out = number_to_option(quorum);
        return (*out >= 0 && *out <= REPLICA_SET_MEMBERS_MAX) ||
               error_set(err, ERROR_FAILED_TO_PARSE, "commitQuorum must be from 0 to %d", REPLICA_SET_MEMBERS_MAX);
    }
    if (quorum.type != BSON_TYPE_UTF8) {
        return options_refuse_type("createIndexes", "commitQuorum", "a number or a string", quorum, err);
    }
    *out = slice_is(quorum.bytes, "votingMembers") ? voters : 0;
    return *out > 0 || slice_is(quorum.bytes, "majority") ||
           error_unsupported(err, quorum.bytes.size == 0 ? ERROR_FAILED_TO_PARSE : ERROR_UNKNOWN_REPL_WRITE_CONCERN,
                             "Ebb has no commitQuorum by tags; use a number, \"majority\" or \"votingMembers\"");
}

bool concern_take_commit_quorum(struct request *request, struct value quorum, struct error *err) {
    if (membership_replica(request) == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "commitQuorum needs a replica set");
    }
    struct replica_view view;
    replica_view(membership_replica(request), &view);
    int64_t members = 0;
    if (!count_quorum(quorum, (int64_t)config_count_voters(&view.config), &members, err)) {
        return false;
    }
    request->demands.members = max_int64(request->demands.members, members);
    request->demands.all_voters = !value_is_number(quorum) && members > 0;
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

bool concern_take_read(struct request *request, struct slice concern, struct error *err) {
    struct read_concern given;
    if (!options_parse(read_concern_options, "readConcern", concern, request->arena, &given, err) ||
        !check_provenance(given.provenance, err)) {
        return false;
    }
    if (request->command->kind == KIND_GETMORE && !request->demands.in_transaction) {
        return true; /* The cursor has its own, which PyMongo repeats in a snapshot session. */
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

bool concern_parse_default_read(struct slice concern, struct arena *arena, struct value *out, struct error *err) {
    struct read_concern given;
    if (!options_parse(read_concern_options, "defaultReadConcern", concern, arena, &given, err)) {
        return false;
    }
    if (given.provenance != NULL || !value_is_missing(given.time) || !value_is_missing(given.at_time) ||
        (given.level != NULL && !text_lists_word(" local available majority ", slice_from_text(given.level)))) {
        return error_set(err, ERROR_BAD_VALUE, "a default read concern has only a level: local, available or majority");
    }
    *out = given.level != NULL
               ? value_document(document_with(arena, document_empty(), "level", value_text(given.level)))
               : value_missing();
    return true;
}

/* Drivers choose the member. All that a server needs to know is whether it must be the primary. */
bool concern_take_read_preference(struct request *request, struct slice preference, struct error *err) {
    struct value mode = document_get(preference, "mode");
    if (mode.type == BSON_TYPE_UTF8 &&
        text_lists_word(" primary primaryPreferred secondary secondaryPreferred nearest ", mode.bytes)) {
        request->demands.accepts_secondary = !slice_is(mode.bytes, "primary");
        return true;
    }
    return value_is_missing(mode) || error_set(err, ERROR_BAD_VALUE, "$readPreference has an unknown mode");
}
