#include "command/access/roles.h"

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
                     ACTION_CHANGE_CUSTOM_DATA | ACTION_GRANT_ROLE | ACTION_REVOKE_ROLE | ACTION_VIEW_ROLE,
    RESTORING = ACTION_BYPASS_VALIDATION | ACTION_COLL_MOD | ACTION_CREATE_COLLECTION | ACTION_CREATE_INDEX |
                ACTION_DROP_COLLECTION | ACTION_INSERT,
    MEASURING = ACTION_COLL_STATS | ACTION_DB_STATS | ACTION_INDEX_STATS,
    CATALOGUING = ACTION_COLL_STATS | ACTION_LIST_COLLECTIONS | ACTION_LIST_INDEXES,

    WATCHING_SET = ACTION_REPL_SET_GET_STATUS | ACTION_REPL_SET_GET_CONFIG | ACTION_LIST_SESSIONS,
    MANAGING_SET = WATCHING_SET | ACTION_REPL_SET_CONFIGURE | ACTION_REPL_SET_STATE_CHANGE,
    MONITORING = WATCHING_SET | ACTION_LIST_DATABASES | ACTION_SERVER_STATUS | ACTION_TOP | ACTION_HOST_INFO |
                 ACTION_GET_LOG | ACTION_GET_CMD_LINE_OPTS | ACTION_GET_PARAMETER | ACTION_IN_PROGRESS,
    MANAGING_HOST = ACTION_FSYNC | ACTION_KILL_OP | ACTION_KILL_ANY_CURSOR | ACTION_KILL_ANY_SESSION |
                    ACTION_SET_PARAMETER | ACTION_SHUTDOWN,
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

static const struct role member = {"__system", ROLE_OF_ADMIN, .anywhere = ACTIONS_ON_DATA | ACTIONS_ON_SERVER};
static const struct role first_visitor = {"", ROLE_OF_EACH_DATABASE, .ordinary = ACTION_CREATE_USER,
                                          .anywhere = ACTION_GRANT_ROLE | ACTION_REPL_SET_CONFIGURE |
                                                      ACTION_REPL_SET_GET_STATUS};
const struct grants grants_of_member = {&(const struct grant){&member, "admin"}, 1};
const struct grants grants_of_first_visitor = {&(const struct grant){&first_visitor, "admin"}, 1};

const struct role *role_at(size_t position) {
    return position < COUNT_OF(role_table) ? &role_table[position] : NULL;
}

bool role_is_in(const struct role *role, const char *database) {
    return role->reach == ROLE_OF_EACH_DATABASE || strcmp(database, "admin") == 0;
}

const struct role *role_find(const char *name, const char *database) {
    for (size_t i = 0; i < COUNT_OF(role_table); i++) {
        if (strcmp(name, role_table[i].name) == 0 && role_is_in(&role_table[i], database)) {
            return &role_table[i];
        }
    }
    return NULL;
}

static enum action local_actions(struct grant grant, struct resource resource) {
    const struct role *role = grant.role;
    if (role->reach == ROLE_OF_EACH_DATABASE && strcmp(grant.database, resource.database) != 0) {
        return 0;
    }
    if (namespace_is_reserved(resource.collection)) {
        return strcmp(resource.collection, "system.profile") == 0 ? role->profile : role->system;
    }
    bool is_internal = strcmp(resource.database, "local") == 0 || strcmp(resource.database, "config") == 0;
    return role->reach == ROLE_OF_ADMIN && is_internal ? role->internal : role->ordinary;
}

enum action grants_actions(struct grants grants, struct resource resource) {
    enum action actions = 0;
    for (size_t i = 0; i < grants.count; i++) {
        actions |= grants.items[i].role->anywhere | local_actions(grants.items[i], resource);
    }
    return actions;
}

bool grants_hold(struct grants grants, struct grant grant) {
    for (size_t i = 0; i < grants.count; i++) {
        if (grants.items[i].role == grant.role && strcmp(grants.items[i].database, grant.database) == 0) {
            return true;
        }
    }
    return false;
}

bool qualified_name_parse(struct value given, const char *kind, const char *database, struct arena *arena,
                          struct qualified_name *out, struct error *err) {
    bool is_pair = given.type == BSON_TYPE_DOCUMENT;
    struct value name = is_pair ? document_get(given.bytes, kind) : given;
    struct value home = is_pair ? document_get(given.bytes, "db") : value_text(database);
    if (name.type != BSON_TYPE_UTF8 || home.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_BAD_VALUE, "a %s is named by a string, or by {%s: name, db: database}", kind, kind);
    }
    if (memchr(name.bytes.data, '\0', name.bytes.size) != NULL) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "the name of a %s must not hold a NUL", kind);
    }
    *out = (struct qualified_name){arena_copy_text(arena, name.bytes), arena_copy_text(arena, home.bytes)};
    return namespace_check_database(home.bytes, err);
}

bool grants_parse(struct slice array, const char *database, struct arena *arena, struct grants *out,
                  struct error *err) {
    size_t count = document_count(array);
    if (count > GRANTS_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a user may have %d roles, not %zu", GRANTS_MAX, count);
    }
    struct grant *items = ARENA_ARRAY(arena, struct grant, count);
    *out = (struct grants){items, 0};
    FOR_EACH_FIELD (element, array) {
        struct qualified_name name;
        if (!qualified_name_parse(element.value, "role", database, arena, &name, err)) {
            return false;
        }
        struct grant grant = {role_find(name.name, name.database), name.database};
        if (grant.role == NULL) {
            return error_set(err, ERROR_ROLE_NOT_FOUND, "database \"%s\" has no built-in role \"%s\"", name.database,
                             name.name);
        }
        if (!grants_hold(*out, grant)) {
            items[out->count++] = grant;
        }
    }
    return true;
}

struct value grants_describe(struct grants grants, struct arena *arena) {
    struct builder array = builder_array(arena);
    for (size_t i = 0; i < grants.count; i++) {
        builder_open_document(&array, NULL);
        builder_add(&array, "role", value_text(grants.items[i].role->name));
        builder_add(&array, "db", value_text(grants.items[i].database));
        builder_close(&array);
    }
    return builder_finish_value(&array);
}

/* The resource is {db, collection} or, if the database is NULL, {<collection>: true}. */
static void push_privilege(struct builder *array, const char *database, const char *collection, enum action actions) {
    if (actions == 0) {
        return;
    }
    builder_open_document(array, NULL);
    builder_open_document(array, "resource");
    if (database == NULL) {
        builder_add(array, collection, value_bool(true));
    } else {
        builder_add(array, "db", value_text(database));
        builder_add(array, "collection", value_text(collection));
    }
    builder_close(array);
    builder_open_array(array, "actions");
    for (; actions != 0; actions &= actions - 1) {
        builder_push(array, value_text(action_name(actions)));
    }
    builder_close(array);
    builder_close(array);
}

struct value grants_describe_privileges(struct grants grants, struct arena *arena) {
    struct builder array = builder_array(arena);
    for (size_t i = 0; i < grants.count; i++) {
        const struct role *role = grants.items[i].role;
        const char *database = role->reach == ROLE_OF_ADMIN ? "" : grants.items[i].database;
        push_privilege(&array, database, "", role->ordinary);
        push_privilege(&array, "local", "", role->internal);
        push_privilege(&array, "config", "", role->internal);
        push_privilege(&array, database, "system.profile", role->profile);
        push_privilege(&array, database, "system.users", role->system);
        push_privilege(&array, NULL, "anyResource", role->anywhere & ACTIONS_ON_DATA);
        push_privilege(&array, NULL, "cluster", role->anywhere & ACTIONS_ON_SERVER);
    }
    return builder_finish_value(&array);
}
