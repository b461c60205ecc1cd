#include "command/request.h"

#include "base/clock.h"
#include "command/commands.h"
#include "command/concern.h"
#include "command/membership.h"
#include "command/namespace.h"
#include "command/sessions.h"
#include "doc/number.h"

enum { ERROR_DATABASE_MISSING = 40571, ERROR_API_VERSION_MISSING = 4886600 };

struct common_fields {
    struct value database;
    struct slice session;
    struct value max_time_ms;
    struct value comment;
    struct slice write_concern;
    struct slice read_concern;
    struct slice read_preference;
    const char *api_version;
    struct value api_strict;
    struct value transaction_number;
    struct value transaction_flag;
};

#define AT(field) offsetof(struct common_fields, field)
static const struct option_spec common_options[] = {
    {"$db", OPTION_VALUE, AT(database)},
    {"lsid", OPTION_DOCUMENT, AT(session)},
    {"$readPreference", OPTION_DOCUMENT, AT(read_preference)},
    {"writeConcern", OPTION_DOCUMENT, AT(write_concern)},
    {"readConcern", OPTION_DOCUMENT, AT(read_concern)},
    {"maxTimeMS", OPTION_VALUE, AT(max_time_ms)},
    {"comment", OPTION_VALUE, AT(comment)},
    {"apiVersion", OPTION_STRING, AT(api_version)},
    {"apiStrict", OPTION_VALUE, AT(api_strict)},
    {"apiDeprecationErrors", OPTION_IGNORED},
    {"$clusterTime", OPTION_IGNORED},
    {"txnNumber", OPTION_VALUE, AT(transaction_number)},
    {"autocommit", OPTION_VALUE, AT(transaction_flag)},
    {"startTransaction", OPTION_VALUE, AT(transaction_flag)},
    {0},
};
#undef AT

bool request_field_is_common(struct slice name) {
    return options_find(common_options, name) != NULL;
}

const char *request_kind_name(const struct request *request) {
    static const char *const names[KIND_COUNT] = {
        [KIND_COMMAND] = "command", [KIND_QUERY] = "query",   [KIND_GETMORE] = "getmore",
        [KIND_INSERT] = "insert",   [KIND_UPDATE] = "update", [KIND_REMOVE] = "remove",
    };
    return names[request->command->kind];
}

static bool has_flag(const struct request *request, enum command_flag flag) {
    return (request->command->flags & flag) != 0;
}

static bool take_field(const struct request *request, struct option_reader *own, struct option_reader *common,
                       struct field field, struct error *err) {
    struct option_reader *reader = own;
    const struct option_spec *spec = options_find(own->specs, field.name);
    if (spec == NULL) {
        reader = common;
        spec = options_find(common->specs, field.name);
    }
    if (spec == NULL) {
        return has_flag(request, COMMAND_ANY_FIELDS) || options_refuse_unknown(own->where, field.name, err);
    }
    return options_take(reader, spec, field.value, err);
}

static bool take_sequences(struct option_reader *own, const struct client_input *input, struct error *err) {
    for (size_t i = 0; i < input->sequence_count; i++) {
        const struct sequence *sequence = &input->sequences[i];
        const struct option_spec *spec = options_find(own->specs, sequence->name);
        if (spec == NULL) {
            return options_refuse_unknown(own->where, sequence->name, err);
        }
        if (!options_take_documents(own, spec, sequence->documents, err)) {
            return false;
        }
    }
    return true;
}

/* *common must be zeroed, which is how each of its fields says that it is absent. */
static bool read_fields(struct request *request, const struct client_input *input, struct common_fields *common,
                        const void **args, struct error *err) {
    struct fields fields = fields_of(input->body);
    struct field field;
    if (!fields_next(&fields, &field)) {
        return error_set(err, ERROR_COMMAND_NOT_FOUND, "a command must not be an empty document");
    }
    const struct command *command = commands_find(field.name, err);
    if (command == NULL) {
        return false;
    }
    request->command = command;
    request->body = input->body;
    request->argument = field.value;
    if (!access_admit(request, err)) {
        return false;
    }

    struct option_reader shared = {common_options, command->name, request->arena, common};
    struct option_reader own = {command->options, command->name, request->arena};
    *args = own.args = command->args_size > 0 ? arena_zeroed(request->arena, command->args_size) : NULL;
    while (fields_next(&fields, &field)) {
        if (!take_field(request, &own, &shared, field, err)) {
            return false;
        }
    }
    return take_sequences(&own, input, err) && options_finish(&own, err);
}

static bool set_database(struct request *request, struct value name, struct error *err) {
    if (value_is_missing(name)) {
        return error_set(err, ERROR_DATABASE_MISSING, "a command must name its database in the field \"$db\"");
    }
    if (name.type != BSON_TYPE_UTF8) {
        return options_refuse_type(request->command->name, "$db", "a string", name, err);
    }
    if (!namespace_check_database(name.bytes, err)) {
        return false;
    }
    request->database = arena_copy_text(request->arena, name.bytes);
    return true;
}

static bool name_collection(struct request *request, struct slice name, struct error *err) {
    if (!namespace_join(request->arena, request->database, name, &request->ns, err)) {
        return false;
    }
    request->collection = namespace_collection(request->ns);
    return true;
}

static bool set_namespace(struct request *request, struct error *err) {
    const char *name = request->command->name;
    if (has_flag(request, COMMAND_ADMIN_ONLY) && strcmp(request->database, "admin") != 0) {
        return error_set(err, ERROR_UNAUTHORIZED, "%s must be run on the database \"admin\"", name);
    }
    if (has_flag(request, COMMAND_ON_COLLECTION) && request->argument.type == BSON_TYPE_UTF8) {
        return name_collection(request, request->argument.bytes, err);
    }
    if (has_flag(request, COMMAND_ON_COLLECTION) && !has_flag(request, COMMAND_OR_DATABASE)) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "%s needs the name of a collection, but was given type %s", name,
                         value_type_name(request->argument.type));
    }
    request->collection = NULL;
    return namespace_join(request->arena, request->database, slice_from_text("$cmd"), &request->ns, err);
}

static bool set_time_limit(struct request *request, struct value limit, struct error *err) {
    int64_t ms = 0;
    if (value_is_nullish(limit)) {
        return true;
    }
    if (!value_is_number(limit)) {
        return options_refuse_type(request->command->name, "maxTimeMS", "a number", limit, err);
    }
    if (!number_to_exact_int64(limit, &ms)) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "maxTimeMS must be a whole number");
    }
    if (ms < 0 || ms > INT32_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "maxTimeMS must be from 0 to %d", INT32_MAX);
    }
    request->max_time_ms = ms;
    request->op->deadline_us = ms == 0 ? 0 : clock_steady_us() + ms * 1000;
    return true;
}

static bool check_api(const struct request *request, const struct common_fields *common, struct error *err) {
    if (common->api_version == NULL) {
        return value_is_nullish(common->api_strict) ||
               error_set(err, ERROR_API_VERSION_MISSING, "apiStrict needs an apiVersion");
    }
    if (strcmp(common->api_version, "1") != 0) {
        return error_set(err, ERROR_API_VERSION_ERROR, "apiVersion must be \"1\"");
    }
    return !value_is_true(common->api_strict) || has_flag(request, COMMAND_STABLE_API) ||
           error_set(err, ERROR_API_STRICT_ERROR, "%s is not in API version 1, and apiStrict is set",
                     request->command->name);
}

static bool read_write_number(struct request *request, const struct common_fields *common, struct error *err) {
    if (!value_is_missing(common->transaction_flag)) {
        return error_set(err,
                         value_is_missing(common->transaction_number) ? ERROR_INVALID_OPTIONS : ERROR_ILLEGAL_OPERATION,
                         "Ebb does not support multi-document transactions");
    }
    struct value number = common->transaction_number;
    if (value_is_missing(number)) {
        return true;
    }
    if (membership_replica(request) == NULL) {
        return error_set(err, ERROR_ILLEGAL_OPERATION,
                         "txnNumber, which retryable writes use, needs a replica set; connect with retryWrites=false");
    }
    if (number.type != BSON_TYPE_INT64) {
        return options_refuse_type(request->command->name, "txnNumber", "a long", number, err);
    }
    request->demands.is_retryable = true;
    request->demands.write_number = number.int64;
    return number.int64 >= 0 || error_set(err, ERROR_BAD_VALUE, "txnNumber must not be negative");
}

static bool apply_common_fields(struct request *request, const struct common_fields *common, struct error *err) {
    if (!value_is_missing(common->comment)) {
        request->comment = common->comment;
    }
    return set_namespace(request, err) && read_write_number(request, common, err) && check_api(request, common, err) &&
           set_time_limit(request, common->max_time_ms, err) &&
           (common->write_concern.size == 0 || concern_read_write_concern(request, common->write_concern, err)) &&
           (common->read_concern.size == 0 || concern_check_read_concern(request, common->read_concern, err)) &&
           (common->read_preference.size == 0 || concern_check_read_preference(request, common->read_preference, err));
}

/* A stranger gets no session, because it would outlive the connection. */
static bool join_session(struct request *request, struct slice session, struct error *err) {
    return session.size == 0 || access_is_stranger(request->client) ||
           (session_read_id(session, &request->session_id, err) &&
            sessions_use(request->service->sessions, request->session_id, request->op->status.user, err));
}

bool request_read(struct request *request, const struct client_input *input, const void **args, struct error *err) {
    struct common_fields common = {0};
    return read_fields(request, input, &common, args, err) && set_database(request, common.database, err) &&
           apply_common_fields(request, &common, err) && access_check(request, *args, err) &&
           join_session(request, common.session, err);
}

bool request_enter(struct request *request, struct slice body, const void **args, struct error *err) {
    struct common_fields common = {0};
    if (!read_fields(request, &(struct client_input){.body = body}, &common, args, err)) {
        return false;
    }
    if (!value_is_missing(common.database) && !value_identical(common.database, value_text(request->database))) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "the command inside explain names another database");
    }
    return apply_common_fields(request, &common, err) && access_check(request, *args, err);
}

bool request_set_collection(struct request *request, struct slice name, struct error *err) {
    if (!name_collection(request, name, err)) {
        return false;
    }
    operation_describe(request->op, request_kind_name(request), request->ns, request->body);
    return true;
}
