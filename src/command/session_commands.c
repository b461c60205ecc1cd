/* startSession, refreshSessions, endSessions, killSessions and killAllSessions. */
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/clock.h"
#include "command/commands.h"
#include "command/reports.h"
#include "command/sessions.h"

enum { SESSIONS_PER_COMMAND_MAX = 10000 }; /* Drivers split longer lists at this size. */

static struct value session_uuid(struct arena *arena, const uint8_t *id) {
    return value_binary(arena, BSON_SUBTYPE_UUID, slice_of(id, SESSION_ID_SIZE));
}

static bool start_session_run(struct request *request, UNUSED const void *args, struct error *err) {
    uint8_t id[SESSION_ID_SIZE];
    if (RAND_bytes(id, sizeof id) != 1) {
        return error_set(err, ERROR_INTERNAL, "the system gives no random bytes for a session's id");
    }
    id[6] = (id[6] & 0x0f) | 0x40; /* The version and variant of a random UUID. */
    id[8] = (id[8] & 0x3f) | 0x80;
    builder_open_document(&request->reply, "id");
    builder_add(&request->reply, "id", session_uuid(request->arena, id));
    builder_close(&request->reply);
    builder_add(&request->reply, "timeoutMinutes", value_integer(request->service->parameters.session_timeout_minutes));
    return sessions_use(request->service->sessions, id, err);
}

typedef bool (*session_action)(struct service *service, const uint8_t *id, struct error *err);

static bool for_each_session(struct request *request, session_action act, struct error *err) {
    const char *name = request->command->name;
    if (request->argument.type != BSON_TYPE_ARRAY) {
        return options_refuse_type(name, name, "an array", request->argument, err);
    }
    if (document_count(request->argument.bytes) > SESSIONS_PER_COMMAND_MAX) {
        return error_set(err, ERROR_INVALID_LENGTH, "%s takes at most %d sessions", name, SESSIONS_PER_COMMAND_MAX);
    }
    FOR_EACH_FIELD (element, request->argument.bytes) {
        const uint8_t *id = NULL;
        if (element.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type(name, (const char *)element.name.data, "a document", element.value, err);
        }
        if (!operation_check(request->op, err) || !session_read_id(element.value.bytes, &id, err) ||
            !act(request->service, id, err)) {
            return false;
        }
    }
    return true;
}

static bool refresh_session(struct service *service, const uint8_t *id, struct error *err) {
    return sessions_use(service->sessions, id, err);
}

static bool end_session(struct service *service, const uint8_t *id, UNUSED struct error *err) {
    sessions_end(service->sessions, id);
    return true;
}

static bool refresh_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    return for_each_session(request, refresh_session, err);
}

static bool end_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    return for_each_session(request, end_session, err);
}

struct session_search {
    struct value sessions; /* An array of {id}; empty for all. */
    int32_t own_operation;
    struct buffer operations; /* Of int32_t. */
};

static void note_if_in_sessions(void *context, const struct operation_status *status) {
    struct session_search *search = context;
    struct value session = document_get(status->command, "lsid");
    if (session.type != BSON_TYPE_DOCUMENT || status->id == search->own_operation) {
        return;
    }
    struct value id = document_get(session.bytes, "id");
    bool is_wanted = document_is_empty(search->sessions.bytes);
    FOR_EACH_FIELD (wanted, search->sessions.bytes) {
        is_wanted = is_wanted || value_identical(document_get(wanted.value.bytes, "id"), id);
    }
    if (is_wanted) {
        *BUFFER_PUSH(&search->operations, int32_t) = status->id;
    }
}

/* Clients are nobody in particular, so "all of mine" and "all of everybody's" are the same sessions. */
static bool kill_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    bool kills_all = request->argument.type == BSON_TYPE_ARRAY && document_is_empty(request->argument.bytes);
    if (kills_all) {
        sessions_end_unused(request->service->sessions, INT64_MAX);
    } else if (request->command == &command_kill_all_sessions) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb has no users, so killAllSessions takes only an empty array");
    } else if (!for_each_session(request, end_session, err)) {
        return false;
    }
    struct operations *registry = engine_operations(request->service->engine);
    struct session_search search = {request->argument, request->op->status.id, {.arena = request->arena}};
    operations_visit(registry, note_if_in_sessions, &search);
    for (size_t i = 0; i < BUFFER_COUNT(&search.operations, int32_t); i++) {
        operations_kill(registry, BUFFER_ITEMS(&search.operations, int32_t)[i]);
    }
    return true;
}

struct session_list {
    struct builder array;
    struct arena *arena;
    struct value user;
    int64_t wall_minus_steady_ms;
};

static void list_session(void *context, const uint8_t *id, int64_t used_us) {
    struct session_list *list = context;
    builder_open_document(&list->array, NULL);
    builder_open_document(&list->array, "_id");
    builder_add(&list->array, "id", session_uuid(list->arena, id));
    builder_add(&list->array, "uid", list->user);
    builder_close(&list->array);
    builder_add(&list->array, "lastUse", value_date(used_us / 1000 + list->wall_minus_steady_ms));
    builder_close(&list->array);
}

struct slice report_sessions(struct request *request) {
    uint8_t digest[SHA256_DIGEST_LENGTH]; /* A session's user is the digest of its name, here the empty one. */
    SHA256((const uint8_t *)"", 0, digest);
    struct session_list list = {.array = builder_array(request->arena),
                                .arena = request->arena,
                                .user =
                                    value_binary(request->arena, BSON_SUBTYPE_BINARY, slice_of(digest, sizeof digest)),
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
const struct command command_kill_all_sessions = {.name = "killAllSessions", .run = kill_sessions_run};
