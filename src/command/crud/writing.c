#include "command/crud/writing.h"

#include "base/clock.h"
#include "command/core/client.h"
#include "command/core/membership.h"
#include "command/core/namespace.h"
#include "command/core/request.h"
#include "command/crud/explain.h"
#include "command/monitor/refusals.h"
#include "data/core/workspace.h"
#include "doc/readable.h"
#include "query/pipeline/pipeline.h"

/* Beyond this, errors come without message and details, so that a whole batch of them fits in the reply. */
enum { FULL_ERRORS_SIZE_MAX = MIB, DETAILS_SIZE_MAX = 8 * MIB };

bool writing_check_count(size_t statement_count, struct error *err) {
    return (statement_count > 0 && statement_count <= COMMAND_BATCH_MAX) ||
           error_set(err, ERROR_INVALID_LENGTH, "a write takes from 1 to %d statements, not %zu", COMMAND_BATCH_MAX,
                     statement_count);
}

bool writing_begin(struct request *request, size_t statement_count, struct error *err) {
    if (!writing_check_count(statement_count, err)) {
        return false;
    }
    request->report.statements = (int64_t)statement_count;
    return namespace_check_writable(request->ns, err);
}

static bool fails_whole_command(int code) {
    return code == ERROR_INTERRUPTED || membership_error_is_retryable(code) || code == ERROR_MAX_TIME_MS_EXPIRED ||
           code == ERROR_WRITE_CONFLICT || code == ERROR_TRANSACTION_EXCEEDED_LIFETIME ||
           code == ERROR_TRANSACTION_TOO_LARGE || code == ERROR_WRITES_SYSTEM_COLLECTION;
}

bool write_errors_add(struct write_errors *errors, size_t index, const struct error *err) {
    if (fails_whole_command(err->code)) {
        return false;
    }
    const struct request *request = errors->request;
    if (request->op->transaction != NULL) {
        request->op->transaction->has_write_error = true;
    }
    refusals_note(request->service->refusals, request->client->name, request->ns, err);
    struct builder *list = &errors->list;
    if (errors->count++ == 0) {
        *list = builder_array(request->arena);
    }
    bool has_room = builder_size(list) < FULL_ERRORS_SIZE_MAX;
    builder_open_document(list, NULL);
    builder_add(list, "index", value_integer((int64_t)index));
    builder_add(list, "code", value_int32(err->code));
    builder_add(list, "errmsg", value_text(has_room ? err->message : ""));
    struct slice details = has_room ? document_readable(request->arena, err->details) : (struct slice){0};
    if (details.size <= DETAILS_SIZE_MAX) {
        builder_add_all(list, details);
    }
    builder_close(list);
    return true;
}

bool write_errors_stop(const struct write_errors *errors) {
    return (errors->ordered || errors->request->demands.in_transaction) && errors->count > 0;
}

void write_errors_reply(struct write_errors *errors, struct builder *reply) {
    if (errors->count > 0) {
        builder_add(reply, "writeErrors", builder_finish_value(&errors->list));
    }
}

bool writing_modify(struct request *request, struct target *target, const struct modify_spec *spec, size_t index,
                    struct slice shown, struct arena *arena, struct modify_result *out, struct error *err) {
    if (request->retry != NULL) {
        request->retry->statement = index;
    }
    /* For currentOp: a driver sends the statements beside the command, whose body then shows no filter. A command with
     * a comment stays on show, so that it can be found by it. */
    if (value_is_nullish(request->comment)) {
        operation_describe(request->op, request_kind_name(request), request->ns, shown);
    }
    request->report.statement = shown;
    return operation_check(request->op, err) && modify_run(request->op, target, spec, arena, out, err);
}

bool writing_check_update(const struct modify_spec *spec, struct error *err) {
    struct value update = spec->update;
    FOR_EACH_FIELD (filter, spec->array_filters) {
        if (filter.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type("an update", "arrayFilters", "an array of documents", filter.value, err);
        }
    }
    if (!value_is_container(update)) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "an update is a document or a pipeline, not a value of type %s",
                         value_type_name(update.type));
    }
    return update.type == BSON_TYPE_DOCUMENT || pipeline_check_names(update.bytes, err);
}

bool writing_check_sort(const struct modify_spec *spec, struct error *err) {
    return !spec->multi || spec->sort.size == 0 ||
           error_set(err, ERROR_FAILED_TO_PARSE, "a sort chooses one document, so it cannot go with multi: true");
}

void writing_complete_spec(const struct request *request, struct modify_spec *spec) {
    spec->now_ms = clock_wall_ms();
    spec->retry = request->retry;
    spec->sort_memory_bytes = (size_t)request->service->parameters.sort_memory_bytes;
}

bool writing_check_explained(size_t statement_count, struct error *err) {
    return statement_count == 1 ||
           error_set(err, ERROR_INVALID_LENGTH, "explain takes a write of one statement, not %zu", statement_count);
}

bool writing_explain(struct request *request, const struct modify_spec *spec, enum explain_verbosity verbosity,
                     struct error *err) {
    struct target target = target_open(request->op, request->service->engine, request->ns);
    struct source *source = NULL;
    bool ok = modify_explain(request->op, &target, spec, request->arena, &source, err) &&
              explain_source(request, source, verbosity, err);
    target_close(&target);
    return ok;
}
