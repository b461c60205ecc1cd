#include "command/core/request.h"

#include "command/core/namespace.h"
#include "command/core/service.h"
#include "data/txn/pins.h"
#include "data/txn/transaction.h"
#include "doc/readable.h"
#include "query/target.h"

#define AT(field) offsetof(struct common_fields, field)
const struct option_spec common_options[] = {
    {"$db", OPTION_VALUE, AT(database)},
    {"lsid", OPTION_DOCUMENT, AT(session)},
    {"$readPreference", OPTION_DOCUMENT, AT(read_preference)},
    {"writeConcern", OPTION_DOCUMENT, AT(write_concern)},
    {"readConcern", OPTION_DOCUMENT, AT(read_concern)},
    {"maxTimeMS", OPTION_VALUE, AT(max_time_ms)},
    {"comment", OPTION_VALUE, AT(comment)},
    {"apiVersion", OPTION_STRING, AT(api_version)},
    {"apiStrict", OPTION_VALUE, AT(api_strict)},
    {"rawData", OPTION_BOOL, AT(raw_data)},
    {"apiDeprecationErrors", OPTION_VALUE, AT(api_deprecation_errors)},
    {"$clusterTime", OPTION_IGNORED},
    {"txnNumber", OPTION_VALUE, AT(transaction_number)},
    {"autocommit", OPTION_VALUE, AT(autocommit)},
    {"startTransaction", OPTION_VALUE, AT(starts_transaction)},
    {"stmtId", OPTION_VALUE, AT(statement_id)},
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
    return request->command->kind_name != NULL ? request->command->kind_name : names[request->command->kind];
}

bool request_name_collection(struct request *request, struct slice name, struct error *err) {
    if (!namespace_join(request->arena, request->database, name, &request->ns, err)) {
        return false;
    }
    request->collection = namespace_collection(request->ns);
    return target_refuse_oplog(request->service->engine, request->ns, err);
}

bool request_set_collection(struct request *request, struct slice name, struct error *err) {
    if (!request_name_collection(request, name, err)) {
        return false;
    }
    operation_describe(request->op, request_kind_name(request), request->ns, request->body);
    return true;
}

bool request_read_snapshot(struct request *request, struct error *err) {
    struct snapshot *snapshot = NULL;
    if (!pins_get(request->service->pins, request->op, &request->demands.at_time, &snapshot, err)) {
        return false;
    }
    request->op->transaction = transaction_begin_reading(snapshot);
    snapshot_release(snapshot);
    return true;
}

int64_t request_transaction_number(const struct request *request) {
    return request->demands.in_transaction ? request->demands.write_number : -1;
}

void reply_add_code(struct builder *reply, int code) {
    builder_add(reply, "code", value_int32(code));
    builder_add(reply, "codeName", value_text(error_code_name(code)));
}

void reply_add_error(struct builder *reply, const struct error *err) {
    builder_add(reply, "errmsg", value_text(err->message));
    reply_add_code(reply, err->code);
    builder_add_all(reply, document_readable(reply->bytes.arena, err->details));
}

void reply_add_label(struct builder *reply, const char *label) {
    builder_open_array(reply, "errorLabels");
    builder_push(reply, value_text(label));
    builder_close(reply);
}
