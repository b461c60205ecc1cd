#include "command/transaction_rules.h"

#include "command/commands.h"
#include "command/core/namespace.h"

static const struct command *const statements[] = {
    &command_find,         &command_insert,     &command_update,   &command_delete, &command_find_and_modify,
    &command_get_more,     &command_aggregate,  &command_distinct, &command_create, &command_create_indexes,
    &command_kill_cursors, &command_bulk_write,
};

static const char *const refused_stages[] = {
    "$out",       "$merge",     "$changeStream", "$collStats",         "$indexStats",
    "$unionWith", "$currentOp", "$listSessions", "$listLocalSessions", "$listClusterCatalog",
};

static bool is_statement(const struct command *command) {
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        if (statements[i] == command) {
            return true;
        }
    }
    return false;
}

static bool refuse(const char *what, struct error *err) {
    return error_set(err, ERROR_OPERATION_NOT_SUPPORTED_IN_TRANSACTION, "%s cannot be used in a transaction", what);
}

static bool has_field(const struct request *request, const char *name) {
    return !value_is_nullish(document_get(request->body, name));
}

bool transaction_admit(const struct request *request, struct error *err) {
    const struct request_demands *demands = &request->demands;
    const char *collection = request->collection != NULL ? request->collection : "";
    if (request->session_id == NULL) {
        return error_set(err, ERROR_INVALID_OPTIONS, "txnNumber needs a session");
    }
    if (!demands->starts_transaction && has_field(request, "readConcern")) {
        return error_set(err, ERROR_INVALID_OPTIONS, "only the first command of a transaction takes a readConcern");
    }
    if ((request->command->flags & COMMAND_ENDS_TRANSACTION) != 0) {
        return !demands->starts_transaction || refuse("startTransaction with a commit or an abort", err);
    }
    if (!is_statement(request->command)) {
        return refuse(request->command->name, err);
    }
    if (namespace_is_internal(request->database) || strcmp(collection, "system.views") == 0 ||
        strcmp(collection, PROFILE_COLLECTION) == 0) {
        return refuse(request->ns, err);
    }
    return !has_field(request, "writeConcern") ||
           error_set(err, ERROR_INVALID_OPTIONS, "in a transaction, only the commit or the abort takes a writeConcern");
}

static struct slice stages_of(const struct request *request) {
    struct value stages =
        request->command == &command_aggregate ? document_get(request->body, "pipeline") : value_null();
    return stages.type == BSON_TYPE_ARRAY ? stages.bytes : document_empty();
}

static bool has_stage(const struct request *request, const char *name) {
    FOR_EACH_FIELD (stage, stages_of(request)) {
        if (!value_is_missing(value_get(stage.value, name))) {
            return true;
        }
    }
    return false;
}

static bool check_not_tailable(const struct request *request, struct error *err) {
    return request->command != &command_find || !value_is_true(document_get(request->body, "tailable")) ||
           error_set(err, ERROR_INVALID_OPTIONS,
                     "a tailable cursor cannot be opened in a transaction or on a snapshot");
}

bool transaction_check_statement(const struct request *request, bool is_snapshot, struct error *err) {
    const struct command *command = request->command;
    for (size_t i = 0; command == &command_aggregate && i < COUNT_OF(refused_stages); i++) {
        if (has_stage(request, refused_stages[i])) {
            return refuse(refused_stages[i], err);
        }
    }
    if (command == &command_aggregate && value_is_true(document_get(request->body, "explain"))) {
        return refuse("explain", err);
    }
    if (is_snapshot && (command == &command_create || command == &command_create_indexes)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "%s cannot be used in a transaction with read concern \"snapshot\"", command->name);
    }
    return check_not_tailable(request, err);
}

bool transaction_admit_snapshot_read(const struct request *request, struct error *err) {
    const struct command *command = request->command;
    if (command != &command_find && command != &command_distinct &&
        (command != &command_aggregate || has_stage(request, "$changeStream"))) {
        return error_set(err, ERROR_INVALID_OPTIONS, "%s takes no read concern \"snapshot\"",
                         command == &command_aggregate ? "a change stream" : command->name);
    }
    return check_not_tailable(request, err);
}
