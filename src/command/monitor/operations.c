/* Watching and stopping operations: currentOp and killOp. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/logger.h"
#include "command/access/access.h"
#include "command/access/users.h"
#include "command/core/client.h"
#include "command/core/listing.h"
#include "command/core/request.h"
#include "command/core/sessions.h"
#include "command/core/summary.h"
#include "command/core/transactions.h"
#include "command/monitor/reports.h"
#include "doc/number.h"
#include "query/cursor.h"

enum { ERROR_OPID_RANGE = 26823 };

enum { CURRENT_COMMAND_SIZE_MAX = 16 * KIB };

struct operation_list {
    struct request *request;
    bool includes_idle;
    const char *user; /* NULL for all. */
    struct builder array;
    struct key_table transactions; /* The active ones, by session. */
};

static void add_progress(struct builder *entry, struct arena *arena, const struct operation_status *status) {
    if (status->total <= 0) {
        builder_add(entry, "msg", value_text(status->phase));
        return;
    }
    int64_t percent = min_int64(status->done * 100 / status->total, 100);
    builder_add(entry, "msg",
                value_text(arena_format(arena, "%s: %" PRId64 "/%" PRId64 " %" PRId64 "%%", status->phase, status->done,
                                        status->total, percent)));
    builder_open_document(entry, "progress");
    builder_add(entry, "done", value_integer(status->done));
    builder_add(entry, "total", value_integer(status->total));
    builder_close(entry);
}

static void add_activity(struct builder *entry, struct arena *arena, const struct operation_status *status) {
    int64_t running_us = clock_steady_us() - status->started_us;
    builder_add(entry, "opid", value_int32(status->id));
    if (status->session != NULL) {
        session_describe(entry, "lsid", status->session, arena);
    }
    builder_add(entry, "secs_running", value_int64(running_us / 1000 / 1000));
    builder_add(entry, "microsecs_running", value_int64(running_us));
    builder_add(entry, "op", value_text(status->kind));
    builder_add(entry, "ns", value_text(status->ns));
    builder_add(entry, "command", command_summary(arena, status->command, CURRENT_COMMAND_SIZE_MAX));
    if (status->phase != NULL) {
        add_progress(entry, arena, status);
    }
}

static void add_transaction(struct builder *entry, const struct transaction_status *status) {
    builder_open_document(entry, "transaction");
    builder_open_document(entry, "parameters");
    builder_add(entry, "txnNumber", value_int64(status->number));
    builder_add(entry, "autocommit", value_bool(false));
    builder_open_document(entry, "readConcern");
    builder_add(entry, "level", value_text(status->is_snapshot ? "snapshot" : "local"));
    builder_close(entry);
    builder_close(entry);
    builder_add(entry, "timeOpenMicros", value_int64(clock_steady_us() - status->started_us));
    builder_close(entry);
}

static void add_user(struct builder *entry, struct arena *arena, const char *user) {
    if (user[0] != '\0') {
        builder_open_array(entry, "effectiveUsers");
        builder_push(entry, user_describe_id(arena, user));
        builder_close(entry);
    }
}

static void list_idle_transaction(struct operation_list *list, const struct transaction_status *status) {
    struct builder *entry = &list->array;
    builder_open_document(entry, NULL);
    builder_add(entry, "type", value_text("idleSession"));
    builder_add(entry, "host", value_text(list->request->service->host_and_port));
    builder_add(entry, "desc", value_text("inactive transaction"));
    builder_add(entry, "active", value_bool(false));
    add_user(entry, list->request->arena, status->user);
    session_describe(entry, "lsid", status->session, list->request->arena);
    add_transaction(entry, status);
    builder_close(entry);
}

static void list_operation(void *context, const struct operation_status *status) {
    struct operation_list *list = context;
    struct builder *entry = &list->array;
    if ((!status->active && !list->includes_idle) || (list->user != NULL && strcmp(status->user, list->user) != 0)) {
        return;
    }
    builder_open_document(entry, NULL);
    builder_add(entry, "type", value_text("op"));
    builder_add(entry, "host", value_text(list->request->service->host_and_port));
    builder_add(entry, "desc", value_text(status->owner));
    if (status->client != NULL) {
        builder_add(entry, "connectionId",
                    value_integer(strtoll(status->owner + strlen(CLIENT_NAME_PREFIX), NULL, 10)));
        builder_add(entry, "client", value_text(status->client));
    }
    builder_add(entry, "active", value_bool(status->active));
    add_user(entry, list->request->arena, status->user);
    if (status->active) {
        add_activity(entry, list->request->arena, status);
    }
    const struct key_entry *transaction =
        status->session != NULL ? key_table_find(&list->transactions, slice_of(status->session, SESSION_ID_SIZE))
                                : NULL;
    if (transaction != NULL) {
        add_transaction(entry, transaction->value);
    }
    builder_close(entry);
}

static void list_idle_cursor(void *context, const struct idle_cursor *idle) {
    struct operation_list *list = context;
    const struct cursor *cursor = idle->cursor;
    struct builder *entry = &list->array;
    if (list->user != NULL && strcmp(cursor->user, list->user) != 0) {
        return;
    }
    builder_open_document(entry, NULL);
    builder_add(entry, "type", value_text("idleCursor"));
    builder_add(entry, "host", value_text(list->request->service->host_and_port));
    builder_add(entry, "ns", value_text(cursor->ns));
    if (idle->session != NULL) {
        session_describe(entry, "lsid", idle->session, list->request->arena);
    }
    builder_open_document(entry, "cursor");
    builder_add(entry, "cursorId", value_int64(cursor->id));
    builder_add(entry, "lastAccessDate", value_date(clock_wall_ms() - (clock_steady_us() - idle->used_us) / 1000));
    builder_add(entry, "nDocsReturned", value_int64(idle->returned));
    builder_add(entry, "noCursorTimeout", value_bool(cursor->no_timeout));
    builder_add(entry, "tailable", value_bool(cursor->tailable));
    builder_add(entry, "awaitData", value_bool(cursor->awaited != NULL || cursor->stream != NULL));
    builder_add(entry, "originatingCommand", cursor->command);
    builder_close(entry);
    builder_close(entry);
}

struct slice report_operations(struct request *request, struct operations_wanted wanted) {
    struct operation_list list = {request,
                                  wanted.idle,
                                  access_owner(request, wanted.all_users ? ACTION_IN_PROGRESS : 0),
                                  builder_array(request->arena),
                                  {.arena = request->arena}};
    struct buffer open = transactions_list(request->service->transactions, request->arena);
    for (size_t i = 0; i < BUFFER_COUNT(&open, struct transaction_status); i++) {
        struct transaction_status *status = &BUFFER_ITEMS(&open, struct transaction_status)[i];
        if (status->is_active) {
            key_table_add(&list.transactions, slice_of(status->session, SESSION_ID_SIZE), status);
        } else if (wanted.idle_sessions && (list.user == NULL || strcmp(status->user, list.user) == 0)) {
            list_idle_transaction(&list, status);
        }
    }
    operations_visit(engine_operations(request->service->engine), list_operation, &list);
    if (wanted.idle_cursors) {
        cursors_visit_idle(request->service->cursors, list_idle_cursor, &list);
    }
    return builder_finish(&list.array);
}

/* Whatever else the command holds is a filter. */
static bool current_op_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct builder conditions = builder_document(request->arena);
    FOR_EACH_FIELD (field, request->body) {
        if (!slice_is(field.name, "currentOp") && !slice_is(field.name, "$all") && !slice_is(field.name, "$ownOps") &&
            !slice_is(field.name, "$truncateOps") && !request_field_is_common(field.name)) {
            builder_add_field(&conditions, field.name, field.value);
        }
    }
    const struct match *filter = NULL;
    if (!match_parse_stored(builder_finish(&conditions), request->arena, NULL, &filter, err)) {
        return false;
    }
    struct operations_wanted wanted = {.idle = value_is_true(document_get(request->body, "$all")),
                                       .idle_sessions = true,
                                       .all_users = !value_is_true(document_get(request->body, "$ownOps"))};
    struct slice entries = report_operations(request, wanted);
    builder_open_array(&request->reply, "inprog");
    FOR_EACH_FIELD (entry, entries) {
        if (!listing_push_if_matching(request, filter, entry.value.bytes, &request->reply, NULL, err)) {
            return false;
        }
    }
    builder_close(&request->reply);
    builder_add(&request->reply, "fsyncLock", request->service->fsync_locks > 0 ? value_bool(true) : value_missing());
    return true;
}

static const struct option_spec kill_op_options[] = {{"op", OPTION_VALUE}, {0}};

struct operation_search {
    int32_t id;
    const char *user;
    bool found;
};

static void note_if_sought(void *context, const struct operation_status *status) {
    struct operation_search *search = context;
    search->found |= status->active && status->id == search->id && strcmp(status->user, search->user) == 0;
}

static bool check_may_kill(struct request *request, int32_t id, struct error *err) {
    struct operation_search own = {id, request->op->status.user};
    operations_visit(engine_operations(request->service->engine), note_if_sought, &own);
    return own.found || access_require(request, ACTION_KILL_OP, (struct resource){"", ""}, err);
}

/* The operation may have ended meanwhile, so finding none is no failure. */
static bool kill_op_run(struct request *request, const void *args, struct error *err) {
    struct value given = *(const struct value *)args;
    int64_t whole = 0;
    int32_t id = 0;
    if (value_is_missing(given)) {
        return error_set(err, ERROR_NO_SUCH_KEY, "killOp needs the field \"op\": an opid from currentOp");
    }
    if (!value_is_number(given)) {
        return options_refuse_type("killOp", "op", "a number", given, err);
    }
    if (!number_to_exact_int32(given, &id)) {
        return error_set(err, number_to_exact_int64(given, &whole) ? ERROR_OPID_RANGE : ERROR_BAD_VALUE,
                         "an opid is a whole number of 32 bits");
    }
    if (!check_may_kill(request, id, err)) {
        return false;
    }
    if (operations_kill(engine_operations(request->service->engine), id)) {
        logger_write(LOGGER_INFO, "COMMAND", "%s killed operation %d", request->client->name, id);
    }
    builder_add(&request->reply, "info", value_text("attempting to kill op"));
    return true;
}

const struct command command_current_op = {
    .name = "currentOp", .run = current_op_run, .flags = COMMAND_ADMIN_ONLY | COMMAND_ANY_FIELDS};
const struct command command_kill_op = {.name = "killOp",
                                        .run = kill_op_run,
                                        .options = kill_op_options,
                                        .args_size = sizeof(struct value),
                                        .flags = COMMAND_ADMIN_ONLY | COMMAND_ANY_FIELDS};
