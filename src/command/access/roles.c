#include "command/access/roles.h"

#include "base/text.h"
#include "command/core/namespace.h"

enum {
    LOOKING = ACTION_COLL_STATS | ACTION_DB_STATS | ACTION_LIST_COLLECTIONS | ACTION_LIST_INDEXES,
    READING = LOOKING | ACTION_FIND | ACTION_CHANGE_STREAM,
    CHANGING = ACTION_INSERT | ACTION_UPDATE | ACTION_REMOVE,
    SHAPING = ACTION_CREATE_COLLECTION | ACTION_DROP_COLLECTION | ACTION_CREATE_INDEX | ACTION_DROP_INDEX |
              ACTION_RENAME_IN_DATABASE,
    WRITING = READING | CHANGING | SHAPING,
    ADMINISTERING = LOOKING | SHAPING | ACTION_BYPASS_VALIDATION | ACTION_COLL_MOD | ACTION_COMPACT |
                    ACTION_DROP_DATABASE | ACTION_ENABLE_PROFILER | ACTION_VALIDATE,
    PROFILING = READING | ACTION_CREATE_COLLECTION | ACTION_DROP_COLLECTION,
    MANAGING_USERS = ACTION_CREATE_USER | ACTION_DROP_USER | ACTION_VIEW_USER | ACTION_CHANGE_PASSWORD |
                     ACTION_CHANGE_CUSTOM_DATA | ACTION_GRANT_ROLE | ACTION_REVOKE_ROLE | ACTION_VIEW_ROLE |
                     ACTION_CREATE_ROLE | ACTION_DROP_ROLE | ACTION_SET_RESTRICTION,
    RESTORING = ACTION_BYPASS_VALIDATION | ACTION_COLL_MOD | ACTION_CREATE_COLLECTION | ACTION_CREATE_INDEX |
                ACTION_DROP_COLLECTION | ACTION_INSERT,
    MEASURING = ACTION_COLL_STATS | ACTION_DB_STATS | ACTION_INDEX_STATS,
    CATALOGUING = ACTION_COLL_STATS | ACTION_LIST_COLLECTIONS | ACTION_LIST_INDEXES,

    WATCHING_SET =
        ACTION_REPL_SET_GET_STATUS | ACTION_REPL_SET_GET_CONFIG | ACTION_LIST_SESSIONS | ACTION_GET_DEFAULT_CONCERNS,
    MANAGING_SET =
        WATCHING_SET | ACTION_REPL_SET_CONFIGURE | ACTION_REPL_SET_STATE_CHANGE | ACTION_SET_DEFAULT_CONCERNS,
    MONITORING = WATCHING_SET | ACTION_LIST_DATABASES | ACTION_SERVER_STATUS | ACTION_TOP | ACTION_HOST_INFO |
                 ACTION_GET_LOG | ACTION_GET_CMD_LINE_OPTS | ACTION_GET_PARAMETER | ACTION_IN_PROGRESS,
    MANAGING_HOST = ACTION_FSYNC | ACTION_KILL_OP | ACTION_KILL_ANY_CURSOR | ACTION_KILL_ANY_SESSION |
                    ACTION_SET_PARAMETER | ACTION_SHUTDOWN | ACTION_UNLOCK | ACTION_LOG_ROTATE |
                    ACTION_ROTATE_CERTIFICATES,
    MANAGING_CLUSTER = MANAGING_SET | MONITORING | MANAGING_HOST,
};

static const struct role role_table[] = {
    {"read", ROLE_OF_EACH_DATABASE, .ordinary = READING},
    {"readWrite", ROLE_OF_EACH_DATABASE, .ordinary = WRITING},
    {"dbAdmin", ROLE_OF_EACH_DATABASE, .ordinary = ADMINISTERING, .profile = PROFILING},
    {"userAdmin", ROLE_OF_EACH_DATABASE, .ordinary = MANAGING_USERS},
    {"dbOwner", ROLE_OF_EACH_DATABASE, .ordinary = WRITING | ADMINISTERING | MANAGING_USERS, .profile = PROFILING},
    {"readAnyDatabase", ROLE_OF_ADMIN, .ordinary = READING, .anywhere = ACTION_LIST_DATABASES},
    {"readWriteAnyDatabase", ROLE_OF_ADMIN, .ordinary = WRITING, .anywhere = ACTION_LIST_DATABASES},
    {"dbAdminAnyDatabase", ROLE_OF_ADMIN, .ordinary = ADMINISTERING, .profile = PROFILING,
     .anywhere = ACTION_LIST_DATABASES},
    {"userAdminAnyDatabase", ROLE_OF_ADMIN, .ordinary = MANAGING_USERS, .internal = MANAGING_USERS, .system = READING,
     .anywhere = ACTION_LIST_DATABASES},
    {"clusterMonitor", ROLE_OF_ADMIN, .ordinary = MEASURING, .internal = READING | MEASURING, .profile = ACTION_FIND,
     .anywhere = MONITORING},
    {"clusterManager", ROLE_OF_ADMIN, .internal = READING | CHANGING, .anywhere = MANAGING_SET},
    {"hostManager", ROLE_OF_ADMIN, .anywhere = MANAGING_HOST},
    {"clusterAdmin", ROLE_OF_ADMIN, .ordinary = MEASURING | ACTION_DROP_DATABASE,
     .internal = READING | MEASURING | CHANGING, .profile = ACTION_FIND, .anywhere = MANAGING_CLUSTER},
    {"backup", ROLE_OF_ADMIN,
     .anywhere = ACTION_FIND | CATALOGUING | ACTION_GET_PARAMETER | ACTION_LIST_DATABASES | ACTION_SERVER_STATUS |
                 ACTION_BACKUP},
    {"restore", ROLE_OF_ADMIN, .ordinary = RESTORING | MANAGING_USERS, .internal = RESTORING,
     .system = RESTORING | CHANGING | ACTION_FIND, .anywhere = ACTION_GET_PARAMETER | ACTION_LIST_COLLECTIONS},
    {"root", ROLE_OF_ADMIN, .ordinary = ACTIONS_ON_DATA,
     .internal = READING | MEASURING | CHANGING | RESTORING | MANAGING_USERS, .profile = PROFILING,
     .system = READING | CHANGING | RESTORING,
     .anywhere = MANAGING_CLUSTER | CATALOGUING | ACTION_VALIDATE | ACTION_BACKUP},
};

const struct role role_of_member = {"__system", ROLE_OF_ADMIN, .anywhere = ACTIONS_ON_DATA | ACTIONS_ON_SERVER};
const struct role role_of_localhost_exception = {
    "", ROLE_OF_EACH_DATABASE, .ordinary = ACTION_CREATE_USER | ACTION_SET_RESTRICTION,
    .anywhere = ACTION_GRANT_ROLE | ACTION_REPL_SET_CONFIGURE | ACTION_REPL_SET_GET_STATUS};

const struct role *role_at(size_t position) {
    return position < COUNT_OF(role_table) ? &role_table[position] : NULL;
}

const struct role *role_find(struct qualified_name name) {
    for (size_t i = 0; i < COUNT_OF(role_table); i++) {
        if (strcmp(name.name, role_table[i].name) == 0 &&
            (role_table[i].reach == ROLE_OF_EACH_DATABASE || strcmp(name.database, "admin") == 0)) {
            return &role_table[i];
        }
    }
    return NULL;
}

static enum action local_actions(const struct role *role, const char *database, struct resource resource) {
    if (role->reach == ROLE_OF_EACH_DATABASE && strcmp(database, resource.database) != 0) {
        return 0;
    }
    bool is_set_config = strcmp(resource.database, "local") == 0 && strcmp(resource.collection, "system.replset") == 0;
    if (namespace_is_reserved(resource.collection) && !is_set_config) {
        return strcmp(resource.collection, PROFILE_COLLECTION) == 0 ? role->profile : role->system;
    }
    return role->reach == ROLE_OF_ADMIN && namespace_is_internal(resource.database) ? role->internal : role->ordinary;
}

enum action role_actions(const struct role *role, const char *database, struct resource resource) {
    return role->anywhere | local_actions(role, database, resource);
}

static void push_privilege(struct buffer *privileges, struct pattern pattern, enum action actions) {
    struct builder names = builder_array(privileges->arena);
    for (enum action rest = actions; rest != 0; rest &= rest - 1) {
        builder_push(&names, value_text(action_name(rest)));
    }
    if (actions != 0) {
        *BUFFER_PUSH(privileges, struct privilege) = (struct privilege){pattern, builder_finish(&names), actions};
    }
}

struct privileges role_privileges(const struct role *role, const char *database, struct arena *arena) {
    struct buffer all = {.arena = arena};
    const char *reach = role->reach == ROLE_OF_ADMIN ? "" : database;
    push_privilege(&all, (struct pattern){PATTERN_NAMES, reach, ""}, role->ordinary);
    push_privilege(&all, (struct pattern){PATTERN_NAMES, "local", ""}, role->internal);
    push_privilege(&all, (struct pattern){PATTERN_NAMES, "config", ""}, role->internal);
    push_privilege(&all, (struct pattern){PATTERN_NAMES, reach, PROFILE_COLLECTION}, role->profile);
    push_privilege(&all, (struct pattern){PATTERN_NAMES, reach, "system.users"}, role->system);
    push_privilege(&all, (struct pattern){PATTERN_NAMES, reach, "system.roles"}, role->system);
    push_privilege(&all, (struct pattern){PATTERN_ANYTHING}, role->anywhere & ACTIONS_ON_DATA);
    push_privilege(&all, (struct pattern){PATTERN_CLUSTER}, role->anywhere & ACTIONS_ON_SERVER);
    return (struct privileges){BUFFER_ITEMS(&all, struct privilege), BUFFER_COUNT(&all, struct privilege)};
}

bool qualified_name_equal(struct qualified_name a, struct qualified_name b) {
    return strcmp(a.name, b.name) == 0 && strcmp(a.database, b.database) == 0;
}

bool qualified_name_parse(struct value given, const char *kind, const char *database, struct arena *arena,
                          struct qualified_name *out, struct error *err) {
    bool is_pair = given.type == BSON_TYPE_DOCUMENT;
    struct value name = is_pair ? document_get(given.bytes, kind) : given;
    struct value home = is_pair ? document_get(given.bytes, "db") : value_text(database);
    if (name.type != BSON_TYPE_UTF8 || home.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_BAD_VALUE, "a %s is named by a string, or by {%s: name, db: database}", kind, kind);
    }
    if (text_has_nul(name.bytes)) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "the name of a %s must not hold a NUL", kind);
    }
    *out = (struct qualified_name){arena_copy_text(arena, name.bytes), arena_copy_text(arena, home.bytes)};
    return namespace_check_database(home.bytes, err);
}

bool qualified_names_parse(struct value given, const char *kind, const char *database, struct arena *arena,
                           struct grants *out, struct error *err) {
    struct slice array =
        given.type == BSON_TYPE_ARRAY ? given.bytes : document_with(arena, document_empty(), "0", given);
    size_t count = document_count(array);
    if (count > GRANTS_MAX) {
        return error_set(err, ERROR_INVALID_LENGTH, "a list may name %d %ss, not %zu", GRANTS_MAX, kind, count);
    }
    struct qualified_name *items = ARENA_ARRAY(arena, struct qualified_name, count);
    *out = (struct grants){items, 0};
    FOR_EACH_FIELD (element, array) {
        struct qualified_name name;
        if (!qualified_name_parse(element.value, kind, database, arena, &name, err)) {
            return false;
        }
        if (!grants_hold(*out, name)) {
            items[out->count++] = name;
        }
    }
    return true;
}

bool grants_parse(struct slice array, const char *database, struct arena *arena, struct grants *out,
                  struct error *err) {
    return (document_count(array) <= GRANTS_MAX ||
            error_set(err, ERROR_BAD_VALUE, "a user or role may have %d roles", GRANTS_MAX)) &&
           qualified_names_parse(value_array(array), "role", database, arena, out, err);
}

bool grants_hold(struct grants grants, struct qualified_name name) {
    for (size_t i = 0; i < grants.count; i++) {
        if (qualified_name_equal(grants.items[i], name)) {
            return true;
        }
    }
    return false;
}

struct value grants_describe(struct grants grants, struct arena *arena) {
    struct builder array = builder_array(arena);
    for (size_t i = 0; i < grants.count; i++) {
        builder_open_document(&array, NULL);
        builder_add(&array, "role", value_text(grants.items[i].name));
        builder_add(&array, "db", value_text(grants.items[i].database));
        builder_close(&array);
    }
    return builder_finish_value(&array);
}
