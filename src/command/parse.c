#include "command/parse.h"

#include "base/clock.h"
#include "command/commands.h"
#include "command/core/concern.h"
#include "command/core/membership.h"
#include "command/core/namespace.h"
#include "command/core/raw_data.h"
#include "command/core/request.h"
#include "command/core/sessions.h"
#include "command/core/stable_api.h"
#include "command/core/subject.h"
#include "doc/number.h"

enum { ERROR_DATABASE_MISSING = 40571, ERROR_API_VERSION_MISSING = 4886600 };

static bool has_flag(const struct request *request, enum command_flag flag) {
    return (request->command->flags & flag) != 0;
}

enum { READER_OWN, READER_COMMON, READER_UUID, READER_COUNT };

static const struct option_spec uuid_options[] = {{"collectionUUID", OPTION_UUID}, {0}};

/* Gives the field to the first of the readers whose table has it. */
static bool take_field(const struct request *request, struct option_reader readers[READER_COUNT], struct field field,
                       struct error *err) {
    for (size_t i = 0; i < READER_COUNT; i++) {
        const struct option_spec *spec = options_find(readers[i].specs, field.name);
        if (spec != NULL) {
            return options_take(&readers[i], spec, field.value, err);
        }
    }
    return has_flag(request, COMMAND_ANY_FIELDS) || options_refuse_unknown(request->command->name, field.name, err);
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
    request->rule = commands_rule(command);
    request->body = input->body;
    request->argument = field.value;
    if (!access_admit(request, err)) {
        return false;
    }

    void *own_args = command->args_size > 0 ? arena_zeroed(request->arena, command->args_size) : NULL;
    struct option_reader readers[READER_COUNT] = {
        [READER_OWN] = {command->options, command->name, request->arena, own_args},
        [READER_COMMON] = {common_options, command->name, request->arena, common},
        [READER_UUID] = {has_flag(request, COMMAND_TAKES_UUID) ? uuid_options : NULL, command->name, request->arena,
                         &request->expected_uuid},
    };
    *args = own_args;
    while (fields_next(&fields, &field)) {
        if (!take_field(request, readers, field, err)) {
            return false;
        }
    }
    return take_sequences(&readers[READER_OWN], input, err) && options_finish(&readers[READER_OWN], err);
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

static bool set_namespace(struct request *request, struct error *err) {
    const char *name = request->command->name;
    if (has_flag(request, COMMAND_ADMIN_ONLY) && strcmp(request->database, "admin") != 0) {
        return error_set(err, ERROR_UNAUTHORIZED, "%s must be run on the database \"admin\"", name);
    }
    if (has_flag(request, COMMAND_ON_COLLECTION) && request->argument.type == BSON_TYPE_UTF8) {
        return request_name_collection(request, request->argument.bytes, err);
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
        return (value_is_nullish(common->api_strict) && value_is_nullish(common->api_deprecation_errors)) ||
               error_set(err, ERROR_API_VERSION_MISSING, "apiStrict and apiDeprecationErrors need an apiVersion");
    }
    if (strcmp(common->api_version, "1") != 0) {
        return error_set(err, ERROR_API_VERSION_ERROR, "apiVersion must be \"1\"");
    }
    return !value_is_true(common->api_strict) || stable_api_check_command(request, err);
}

/* `given` must be missing or the one value that means something. */
static bool read_transaction_flag(const struct request *request, const char *name, struct value given, bool wanted,
                                  bool *is_given, struct error *err) {
    *is_given = !value_is_nullish(given);
    if (*is_given && given.type != BSON_TYPE_BOOL) {
        return options_refuse_type(request->command->name, name, "a bool", given, err);
    }
    return !*is_given || value_is_true(given) == wanted ||
           error_set(err, ERROR_INVALID_OPTIONS, "%s can only be %s", name, wanted ? "true" : "false");
}

static bool read_write_number(struct request *request, const struct common_fields *common, struct error *err) {
    struct request_demands *demands = &request->demands;
    struct value number = common->transaction_number;
    if (!read_transaction_flag(request, "autocommit", common->autocommit, false, &demands->in_transaction, err) ||
        !read_transaction_flag(request, "startTransaction", common->starts_transaction, true,
                               &demands->starts_transaction, err)) {
        return false;
    }
    if (demands->starts_transaction && !demands->in_transaction) {
        return error_set(err, ERROR_INVALID_OPTIONS, "startTransaction needs autocommit: false");
    }
    /* The old mongo shell sends it in a transaction, where it changes nothing. In a retryable write it would. */
    if (!value_is_nullish(common->statement_id) && !demands->in_transaction) {
        return error_unsupported(err, ERROR_NOT_IMPLEMENTED, "Ebb supports stmtId only in a transaction");
    }
    if (value_is_nullish(number)) {
        return !demands->in_transaction || error_set(err, ERROR_INVALID_OPTIONS, "autocommit needs a txnNumber");
    }
    if (membership_replica(request) == NULL && !demands->in_transaction) {
        /* Drivers and libraries know a single server by the first clause. */
        return error_set(
            err, ERROR_ILLEGAL_OPERATION,
            "Transaction numbers are only allowed on a replica set member or mongos; connect with retryWrites=false");
    }
    if (number.type != BSON_TYPE_INT64) {
        return options_refuse_type(request->command->name, "txnNumber", "a long", number, err);
    }
    demands->is_retryable = !demands->in_transaction;
    demands->write_number = number.int64;
    return number.int64 >= 0 || error_set(err, ERROR_BAD_VALUE, "txnNumber must not be negative");
}

static bool apply_common_fields(struct request *request, const struct common_fields *common, struct error *err) {
    if (!value_is_missing(common->comment)) {
        request->comment = common->comment;
    }
    request->has_raw_data |= common->raw_data;
    return set_namespace(request, err) && raw_data_rename(request, err) && read_write_number(request, common, err) &&
           check_api(request, common, err) && set_time_limit(request, common->max_time_ms, err) &&
           (common->write_concern.size == 0 || concern_take_write(request, common->write_concern, err)) &&
           (common->read_concern.size == 0 || concern_take_read(request, common->read_concern, err)) &&
           (common->read_preference.size == 0 || concern_take_read_preference(request, common->read_preference, err));
}

/* A client that has not logged in gets no session, because it would outlive the connection. */
static bool join_session(struct request *request, struct slice session, struct error *err) {
    if (session.size == 0 || access_is_unauthenticated(request->client)) {
        return true;
    }
    if (!session_read_id(session, &request->session_id, err) ||
        !sessions_use(request->service->sessions, request->session_id, request->op->status.user, err)) {
        return false;
    }
    operation_set_session(request->op, request->session_id);
    return true;
}

bool request_resolve(struct request *request, struct error *err) {
    return raw_data_resolve(request, err) && subject_check_uuid(request, request->ns, request->expected_uuid, err);
}

bool request_read(struct request *request, const struct client_input *input, const void **args, struct error *err) {
    struct common_fields common = {0};
    return read_fields(request, input, &common, args, err) && set_database(request, common.database, err) &&
           apply_common_fields(request, &common, err) && access_check(request, *args, err) &&
           join_session(request, common.session, err) &&
           (request->demands.in_transaction || request->demands.is_snapshot || request_resolve(request, err));
}

bool request_enter(struct request *request, struct slice body, const void **args, struct error *err) {
    struct common_fields common = {0};
    if (!read_fields(request, &(struct client_input){.body = body}, &common, args, err)) {
        return false;
    }
    if (!value_is_missing(common.database) && !value_identical(common.database, value_text(request->database))) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "the inner command names another database");
    }
    return apply_common_fields(request, &common, err) && access_check(request, *args, err) &&
           request_resolve(request, err);
}

/* Explain can be given any command, even one with a password that it will go on to refuse. */
static bool wraps_no_query(const struct request *request) {
    struct error ignored;
    const struct command *inner = commands_find(value_first_field(request->argument).name, &ignored);
    return inner == NULL || inner->explain == NULL;
}

struct slice request_shown_body(const struct request *request) {
    const struct command *command = request->command;
    if ((command->flags & COMMAND_SECRET) == 0 && (command != &command_explain || !wraps_no_query(request))) {
        return request->body;
    }
    struct builder shown = builder_document(request->arena);
    builder_add(&shown, command->name, value_is_container(request->argument) ? value_text("...") : request->argument);
    builder_add(&shown, "lsid", document_get(request->body, "lsid"));
    builder_add(&shown, "$db", value_text(request->database));
    return builder_finish(&shown);
}
