/* startSession, refreshSessions, endSessions, killSessions and killAllSessions. */
#include "base/clock.h"
#include "base/key_table.h"
#include "base/uuid.h"
#include "command/access/access.h"
#include "command/access/accounts.h"
#include "command/access/users.h"
#include "command/core/sessions.h"
#include "command/monitor/reports.h"

enum { SESSIONS_PER_COMMAND_MAX = 10000 }; /* Drivers split longer lists at this size. */

static bool start_session_run(struct request *request, UNUSED const void *args, struct error *err) {
    uint8_t id[SESSION_ID_SIZE];
    uuid_draw(id);
    session_describe(&request->reply, "id", id, request->arena);
    builder_add(&request->reply, "timeoutMinutes", value_integer(request->service->parameters.session_timeout_minutes));
    return sessions_use(request->service->sessions, id, request->op->status.user, err);
}

static bool check_list(const struct request *request, struct error *err) {
    const char *name = request->command->name;
    if (request->argument.type != BSON_TYPE_ARRAY) {
        return options_refuse_type(name, name, "an array", request->argument, err);
    }
    return document_count(request->argument.bytes) <= SESSIONS_PER_COMMAND_MAX ||
           error_set(err, ERROR_INVALID_LENGTH, "%s takes a list of at most %d", name, SESSIONS_PER_COMMAND_MAX);
}

/* The ids that the command lists, as keys. */
static bool read_sessions(struct request *request, struct key_table *ids, struct error *err) {
    const char *name = request->command->name;
    *ids = (struct key_table){.arena = request->arena};
    if (!check_list(request, err)) {
        return false;
    }
    FOR_EACH_FIELD (element, request->argument.bytes) {
        const uint8_t *id = NULL;
        if (value_is_nullish(element.value)) {
            continue;
        }
        if (element.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type(name, (const char *)element.name.data, "a document", element.value, err);
        }
        if (!session_read_id(element.value.bytes, &id, err)) {
            return false;
        }
        if (key_table_find(ids, slice_of(id, SESSION_ID_SIZE)) == NULL) {
            key_table_add(ids, slice_of(id, SESSION_ID_SIZE), NULL);
        }
    }
    return true;
}

static bool refresh_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct key_table ids;
    bool ok = read_sessions(request, &ids, err);
    for (const struct key_entry *id = ids.first; ok && id != NULL; id = id->next) {
        ok = sessions_use(request->service->sessions, id->key, request->op->status.user, err);
    }
    return ok;
}

struct session_search {
    const struct key_table *ids; /* NULL for all. */
    const char *user;            /* NULL for any. */
    int32_t own_operation;
    struct buffer operations; /* Of int32_t: what runs in those sessions. */
    struct key_table busy;    /* Their sessions. */
};

static void note_if_in_sessions(void *context, const struct operation_status *status) {
    struct session_search *search = context;
    struct slice id = slice_of(status->session, SESSION_ID_SIZE);
    if (status->session == NULL || status->id == search->own_operation ||
        (search->user != NULL && strcmp(status->user, search->user) != 0) ||
        (search->ids != NULL && key_table_find(search->ids, id) == NULL)) {
        return;
    }
    *BUFFER_PUSH(&search->operations, int32_t) = status->id;
    if (key_table_find(&search->busy, id) == NULL) {
        key_table_add(&search->busy, id, NULL);
    }
}

static struct session_search find_operations(struct request *request, const struct key_table *ids, const char *user) {
    struct session_search search = {
        ids, user, request->op->status.id, {.arena = request->arena}, {.arena = request->arena}};
    operations_visit(engine_operations(request->service->engine), note_if_in_sessions, &search);
    return search;
}

/* It stops nothing that runs, so a session that is busy is left to time out. */
static bool end_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    const char *user = request->op->status.user;
    struct key_table ids;
    if (!read_sessions(request, &ids, err)) {
        return false;
    }
    struct session_search search = find_operations(request, &ids, user);
    for (const struct key_entry *id = ids.first; id != NULL; id = id->next) {
        if (key_table_find(&search.busy, slice_of(id->key, SESSION_ID_SIZE)) == NULL) {
            sessions_end(request->service->sessions, id->key, user);
        }
    }
    return true;
}

/* Call it before the sessions end, or a getMore would fail as CursorKilled and not as Interrupted. */
static void kill_operations(struct request *request, const struct key_table *ids, const char *user) {
    struct session_search search = find_operations(request, ids, user);
    for (size_t i = 0; i < BUFFER_COUNT(&search.operations, int32_t); i++) {
        operations_kill(engine_operations(request->service->engine), BUFFER_ITEMS(&search.operations, int32_t)[i]);
    }
}

/* Always true. */
static bool kill_sessions_of(struct request *request, const char *user) {
    kill_operations(request, NULL, user);
    sessions_end_unused(request->service->sessions, user, INT64_MAX);
    return true;
}

/* An empty array stands for all of the client's own. */
static bool kill_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct key_table ids;
    if (!read_sessions(request, &ids, err)) {
        return false;
    }
    if (document_is_empty(request->argument.bytes)) {
        return kill_sessions_of(request, request->op->status.user);
    }
    const char *user = access_owner(request, ACTION_KILL_ANY_SESSION);
    kill_operations(request, &ids, user);
    for (const struct key_entry *id = ids.first; id != NULL; id = id->next) {
        sessions_end(request->service->sessions, id->key, user);
    }
    return true;
}

/* Reads an array of {user, db} as the keys that account_id() gives. */
static bool read_users(struct request *request, struct slice array, struct key_table *ids, struct error *err) {
    static const struct option_spec fields[] = {
        {"user", OPTION_STRING, offsetof(struct qualified_name, name), .required = true},
        {"db", OPTION_STRING, offsetof(struct qualified_name, database), .required = true},
        {0},
    };
    *ids = (struct key_table){.arena = request->arena};
    FOR_EACH_FIELD (user, array) {
        struct qualified_name name;
        if (value_is_nullish(user.value)) {
            continue;
        }
        if (user.value.type != BSON_TYPE_DOCUMENT) {
            return options_refuse_type("a list of users", (const char *)user.name.data, "a document", user.value, err);
        }
        if (!options_parse(fields, "a user", user.value.bytes, request->arena, &name, err)) {
            return false;
        }
        const char *id = account_id(request->arena, name.database, name.name);
        if (key_table_find(ids, slice_from_text(id)) == NULL) {
            key_table_add(ids, slice_from_text(id), (void *)id);
        }
    }
    return true;
}

/* The array names users. An empty one stands for everybody. */
static bool kill_all_sessions_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct key_table users;
    if (!check_list(request, err) || !read_users(request, request->argument.bytes, &users, err)) {
        return false;
    }
    for (const struct key_entry *user = users.first; user != NULL; user = user->next) {
        if (!operation_check_now(request->op, err)) {
            return false;
        }
        kill_sessions_of(request, user->value);
    }
    return !document_is_empty(request->argument.bytes) || kill_sessions_of(request, NULL);
}

struct session_list {
    struct builder array;
    struct arena *arena;
    const char *user;       /* NULL for all. */
    struct key_table named; /* If there are any, only theirs are listed. */
    int64_t wall_minus_steady_ms;
};

static void list_session(void *context, const uint8_t *id, const char *user, int64_t used_us) {
    struct session_list *list = context;
    if ((list->user != NULL && strcmp(user, list->user) != 0) ||
        (list->named.count > 0 && key_table_find(&list->named, slice_from_text(user)) == NULL)) {
        return;
    }
    builder_open_document(&list->array, NULL);
    builder_open_document(&list->array, "_id");
    builder_add(&list->array, "id", value_binary(list->arena, BSON_SUBTYPE_UUID, slice_of(id, SESSION_ID_SIZE)));
    builder_add(&list->array, "uid", value_binary(list->arena, BSON_SUBTYPE_BINARY, user_digest(list->arena, user)));
    builder_close(&list->array);
    builder_add(&list->array, "lastUse", value_date(used_us / 1000 + list->wall_minus_steady_ms));
    builder_add(&list->array, "user",
                user[0] != '\0' ? value_text(user_shown_name(list->arena, user)) : value_missing());
    builder_close(&list->array);
}

bool report_sessions(struct request *request, bool all_users, struct slice users, struct slice *out,
                     struct error *err) {
    struct session_list list = {
        .array = builder_array(request->arena),
        .arena = request->arena,
        .user = access_owner(request, all_users || !document_is_empty(users) ? ACTION_LIST_SESSIONS : 0),
        .wall_minus_steady_ms = clock_wall_ms() - clock_steady_us() / 1000};
    if (!read_users(request, users, &list.named, err)) {
        return false;
    }
    sessions_visit(request->service->sessions, list_session, &list);
    *out = builder_finish(&list.array);
    return true;
}

const struct command command_start_session = {
    .name = "startSession", .run = start_session_run, .flags = COMMAND_ANY_FIELDS};
const struct command command_refresh_sessions = {
    .name = "refreshSessions", .run = refresh_sessions_run, .flags = COMMAND_STABLE_API};
/* Drivers send it with the write concern w: 0. */
const struct command command_end_sessions = {
    .name = "endSessions", .run = end_sessions_run, .flags = COMMAND_STABLE_API | COMMAND_IGNORES_WRITE_CONCERN};
const struct command command_kill_sessions = {
    .name = "killSessions", .run = kill_sessions_run, .flags = COMMAND_ANY_FIELDS};
const struct command command_kill_all_sessions = {
    .name = "killAllSessions", .run = kill_all_sessions_run, .flags = COMMAND_ANY_FIELDS};
