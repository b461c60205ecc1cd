/* getMore and killCursors. */
#include "command/access/access.h"
#include "command/core/batch.h"
#include "command/core/client.h"
#include "command/core/request.h"

enum {
    ERROR_CURSOR_NEEDS_NO_TRANSACTION = 50739,
    ERROR_CURSOR_NEEDS_TRANSACTION = 50740,
    ERROR_CURSOR_OF_OTHER_TRANSACTION = 50741
};

struct get_more_args {
    const char *collection;
    int64_t batch_size;
};

/* A cursor goes on with the snapshot that it began with. */
static bool join_snapshot(struct request *request, const struct cursor *cursor, struct error *err) {
    int64_t number = request_transaction_number(request);
    if (number != cursor->transaction_number) {
        int code = number < 0                       ? ERROR_CURSOR_NEEDS_TRANSACTION
                   : cursor->transaction_number < 0 ? ERROR_CURSOR_NEEDS_NO_TRANSACTION
                                                    : ERROR_CURSOR_OF_OTHER_TRANSACTION;
        return error_set(err, code, "a cursor must be read in the transaction, if any, that it was opened in");
    }
    request->demands.at_time = cursor->snapshot_time;
    return cursor->snapshot_time == 0 || request_read_snapshot(request, err);
}

static bool get_more_run(struct request *request, const void *data, struct error *err) {
    const struct get_more_args *args = data;
    struct cursors *cursors = request->service->cursors;
    struct cursor *cursor = NULL;
    if (request->argument.type != BSON_TYPE_INT64) {
        return options_refuse_type("getMore", "getMore", "long", request->argument, err);
    }
    int64_t id = request->report.cursor_id = request->argument.int64;
    if (!request_set_collection(request, slice_from_text(args->collection), err) ||
        !cursors_pin(cursors, request->op, id, request->ns, request->session_id, &cursor, err)) {
        return false;
    }
    if (!access_require_permits(request, cursor->permits, err) || !join_snapshot(request, cursor, err)) {
        cursors_unpin(cursors, cursor, true);
        return false;
    }
    request->report.cursor_command = value_copy(request->arena, cursor->command);
    if (value_is_missing(request->comment)) {
        request->comment = value_copy(request->arena, cursor->comment);
    }
    if (!batch_reply_next(request, cursor, args->batch_size > 0 ? args->batch_size : INT64_MAX, err)) {
        return false;
    }
    if (!request->report.cursor_exhausted) {
        request->client->sequel = arena_copy(&request->client->reply_arena, request->body);
    }
    return true;
}

static const struct option_spec get_more_options[] = {
    {"collection", OPTION_STRING, offsetof(struct get_more_args, collection), .required = true},
    {"batchSize", OPTION_INTEGER, offsetof(struct get_more_args, batch_size), .max = INT64_MAX},
    {0},
};

const struct command command_get_more = {.name = "getMore",
                                         .run = get_more_run,
                                         .options = get_more_options,
                                         .args_size = sizeof(struct get_more_args),
                                         .flags = COMMAND_STABLE_API,
                                         .kind = KIND_GETMORE};

struct kill_cursors_args {
    struct slice cursors;
};

static bool kill_cursors_run(struct request *request, const void *data, struct error *err) {
    const struct kill_cursors_args *args = data;
    const char *owner = access_owner(request, ACTION_KILL_ANY_CURSOR);
    FOR_EACH_FIELD (id, args->cursors) {
        if (id.value.type != BSON_TYPE_INT64) {
            return options_refuse_type("killCursors", "cursors", "array of long", id.value, err);
        }
        if (owner != NULL && !cursors_check_user(request->service->cursors, id.value.int64, owner, err)) {
            return false;
        }
    }
    struct builder killed = builder_array(request->arena);
    struct builder not_found = builder_array(request->arena);
    FOR_EACH_FIELD (id, args->cursors) {
        builder_push(cursors_kill(request->service->cursors, id.value.int64) ? &killed : &not_found, id.value);
    }
    builder_add(&request->reply, "cursorsKilled", builder_finish_value(&killed));
    builder_add(&request->reply, "cursorsNotFound", builder_finish_value(&not_found));
    builder_add(&request->reply, "cursorsAlive", value_array(document_empty()));
    builder_add(&request->reply, "cursorsUnknown", value_array(document_empty()));
    return true;
}

static const struct option_spec kill_cursors_options[] = {
    {"cursors", OPTION_ARRAY, offsetof(struct kill_cursors_args, cursors), .required = true},
    {0},
};

const struct command command_kill_cursors = {.name = "killCursors",
                                             .run = kill_cursors_run,
                                             .options = kill_cursors_options,
                                             .args_size = sizeof(struct kill_cursors_args),
                                             .flags = COMMAND_ON_COLLECTION | COMMAND_STABLE_API};
