/* startSession, refreshSessions, endSessions, killSessions and killAllSessions. */
#include <openssl/sha.h>

#include "base/clock.h"
#include "base/uuid.h"
#include "command/access/access.h"
#include "command/access/users.h"
#include "command/core/sessions.h"
#include "command/monitor/reports.h"

enum { SESSIONS_PER_COMMAND_MAX = 10000 }; /* Drivers split longer lists at this size. */

static struct value session_uuid(struct arena *arena, const uint8_t *id) {
    return value_binary(arena, BSON_SUBTYPE_UUID, slice_of(id, SESSION_ID_SIZE));
}

static bool start_session_run(struct request *request, UNUSED const void *args, struct error *err) {
    uint8_t id[SESSION_ID_SIZE];
    uuid_draw(id);
    builder_open_document(&request->reply, "id");
    builder_add(&request->reply, "id", session_uuid(request->arena, id));
    builder_close(&request->reply);
    builder_add(&request->reply, "timeoutMinutes", value_integer(request->service->parameters.session_timeout_minutes));
    return sessions_use(request->service->sessions, id, request->op->status.user, err);
}

typedef bool (*session_action)(struct request *request, const uint8_t *id, struct error *err);

static bool check_list(const struct request *request, struct error *err) {
    const char *name = request->command->name;
    if (request->argument.type != BSON_TYPE_ARRAY) {
        return options_refuse_type(name, name, "an array", request->argument, err);
    }
    return document_count(request->argument.bytes) <= SESSIONS_PER_COMMAND_MAX ||
           error_set(err, ERROR_INVALID_LENGTH, "%s takes a list of at most %d", name, SESSIONS_PER_COMMAND_MAX);
}

static bool for_each_session(struct request *request, session_action act, struct error *err) {
    const char *name = request->command->name;
    if (!check_list(request, err)) {
        return false;
    }
    FOR_EACH_FIELD (element, request->argument.bytes) {
        const uint8_t *id = NULL;
        if (element.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type(name, (const char *)element.name.data, "a document", element.value, err);
        }
        if (!operation_check(request->op, err) || !session_read_id(element.value.bytes, &id, err) ||
            !act(request, id, err)) {
            return false;
        }
    }
    return true;
}

static bool refresh_session(struct request *request, const uint8_t *id, struct error *err) {
    return sessions_use(request->service->sessions, id, request->op->status.user, err);
}

static bool end_session(struct request *request, const uint8_t *id, UNUSED struct error *err) {
    sessions_end(request->service->sessions, id, access_owner(request, ACTION_KILL_ANY_SESSION));
    return true;
}

static bool refresh_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    return for_each_session(request, refresh_session, err);
}

static bool end_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    return for_each_session(request, end_session, err);
}

struct session_search {
    struct slice sessions; /* An array of {id}; empty for all. */
    const char *user;      /* NULL for any. */
    int32_t own_operation;
    struct buffer operations; /* Of int32_t. */
};

static void note_if_in_sessions(void *context, const struct operation_status *status) {
    struct session_search *search = context;
    struct value session = document_get(status->command, "lsid");
    if (session.type != BSON_TYPE_DOCUMENT || status->id == search->own_operation ||
        (search->user != NULL && strcmp(status->user, search->user) != 0)) {
        return;
    }
    struct value id = document_get(session.bytes, "id");
    bool is_wanted = document_is_empty(search->sessions);
    FOR_EACH_FIELD (wanted, search->sessions) {
        is_wanted = is_wanted || value_identical(document_get(wanted.value.bytes, "id"), id);
    }
    if (is_wanted) {
        *BUFFER_PUSH(&search->operations, int32_t) = status->id;
    }
}

static void kill_operations(struct request *request, struct slice sessions, const char *user) {
    struct operations *registry = engine_operations(request->service->engine);
    struct session_search search = {sessions, user, request->op->status.id, {.arena = request->arena}};
    operations_visit(registry, note_if_in_sessions, &search);
    for (size_t i = 0; i < BUFFER_COUNT(&search.operations, int32_t); i++) {
        operations_kill(registry, BUFFER_ITEMS(&search.operations, int32_t)[i]);
    }
}

/* Always true. */
static bool kill_sessions_of(struct request *request, const char *user) {
    sessions_end_unused(request->service->sessions, user, INT64_MAX);
    kill_operations(request, document_empty(), user);
    return true;
}

/* An empty array stands for all of the client's own. */
static bool kill_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    if (!for_each_session(request, end_session, err)) {
        return false;
    }
    if (document_is_empty(request->argument.bytes)) {
        return kill_sessions_of(request, request->op->status.user);
    }
    kill_operations(request, request->argument.bytes, access_owner(request, ACTION_KILL_ANY_SESSION));
    return true;
}

/* The array names users. An empty one stands for everybody. */
static bool kill_all_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    if (!check_list(request, err)) {
        return false;
    }
    FOR_EACH_FIELD (user, request->argument.bytes) {
        struct qualified_name name;
        if (!operation_check_now(request->op, err) ||
            !qualified_name_parse(user.value, "user", request->database, request->arena, &name, err)) {
            return false;
        }
        kill_sessions_of(request, user_id(request->arena, name.database, name.name));
    }
    return !document_is_empty(request->argument.bytes) || kill_sessions_of(request, NULL);
}

struct session_list {
    struct builder array;
    struct arena *arena;
    const char *user; /* NULL for all. */
    int64_t wall_minus_steady_ms;
};

static void list_session(void *context, const uint8_t *id, const char *user, int64_t used_us) {
    struct session_list *list = context;
    if (list->user != NULL && strcmp(user, list->user) != 0) {
        return;
    }
    const char *name = user[0] != '\0' ? user_shown_name(list->arena, user) : "";
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)name, strlen(name), digest);
    builder_open_document(&list->array, NULL);
    builder_open_document(&list->array, "_id");
    builder_add(&list->array, "id", session_uuid(list->arena, id));
    builder_add(&list->array, "uid", value_binary(list->arena, BSON_SUBTYPE_BINARY, slice_of(digest, sizeof digest)));
    builder_close(&list->array);
    builder_add(&list->array, "lastUse", value_date(used_us / 1000 + list->wall_minus_steady_ms));
    builder_add(&list->array, "user", name[0] != '\0' ? value_text(name) : value_missing());
    builder_close(&list->array);
}

struct slice report_sessions(struct request *request, bool all_users) {
    struct session_list list = {.array = builder_array(request->arena),
                                .arena = request->arena,
                                .user = access_owner(request, all_users ? ACTION_LIST_SESSIONS : 0),
                                .wall_minus_steady_ms = clock_wall_ms() - clock_steady_us() / 1000};
    sessions_visit(request->service->sessions, list_session, &list);
    return builder_finish(&list.array);
}

const struct command command_start_session = {.name = "startSession", .run = start_session_run};
const struct command command_refresh_sessions = {
    .name = "refreshSessions", .run = refresh_sessions_run, .flags = COMMAND_STABLE_API};
/* Drivers send it with the write concern w: 0. */
const struct command command_end_sessions = {
    .name = "endSessions", .run = end_sessions_run, .flags = COMMAND_STABLE_API | COMMAND_WRITES};
const struct command command_kill_sessions = {.name = "killSessions", .run = kill_sessions_run};
const struct command command_kill_all_sessions = {.name = "killAllSessions", .run = kill_all_sessions_run};
