#include "command/access/authority.h"

#include "command/access/accounts.h"
#include "command/access/restrictions.h"

const struct authority authority_of_member = {&(const struct held_role){{"__system", "admin"}, &role_of_member}, 1};
const struct authority authority_of_localhost_exception = {
    (const struct held_role[]){{{"", "admin"}, &role_of_localhost_exception},
                               {{"", EXTERNAL_DATABASE}, &role_of_localhost_exception}},
    2};

static struct authority authority_in(const struct buffer *roles) {
    return (struct authority){BUFFER_ITEMS(roles, struct held_role), BUFFER_COUNT(roles, struct held_role)};
}

static bool add_grants(struct buffer *roles, struct grants grants, struct error *err) {
    for (size_t i = 0; i < grants.count; i++) {
        if (!authority_holds(authority_in(roles), grants.items[i])) {
            *BUFFER_PUSH(roles, struct held_role) = (struct held_role){grants.items[i], role_find(grants.items[i])};
        }
    }
    return authority_in(roles).count <= GRANTS_MAX ||
           error_set(err, ERROR_BAD_VALUE, "a user or role may have %d roles, with those that it inherits", GRANTS_MAX);
}

static bool find_stored(struct request *request, struct qualified_name name, struct slice *out, struct error *err) {
    return accounts_find(request, &roles_kind, account_id(request->arena, name.database, name.name), out, err);
}

/* Fills the role in, and gives the roles that it inherits directly. */
static bool read_role(struct request *request, struct held_role *role, struct arena *arena, struct grants *inherited,
                      struct error *err) {
    struct slice stored = {0};
    if (role->built_in == NULL && !find_stored(request, role->name, &stored, err)) {
        return false;
    }
    role->document = arena_copy(arena, stored);
    return privileges_parse(document_get(role->document, "privileges").bytes, arena, &role->privileges, err) &&
           grants_parse(document_get(role->document, "roles").bytes, "", arena, inherited, err);
}

bool authority_resolve(struct request *request, struct grants grants, struct arena *arena, struct authority *out,
                       struct error *err) {
    struct buffer roles = {.arena = arena};
    bool ok = add_grants(&roles, grants, err);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&roles, struct held_role); i++) {
        struct grants inherited;
        ok = read_role(request, &BUFFER_ITEMS(&roles, struct held_role)[i], arena, &inherited, err) &&
             add_grants(&roles, inherited, err);
    }
    *out = ok ? authority_in(&roles) : (struct authority){0};
    return ok;
}

bool authority_of(struct request *request, struct slice account, struct arena *arena, struct authority *out,
                  struct error *err) {
    struct grants grants;
    return grants_parse(document_get(account, "roles").bytes, "", arena, &grants, err) &&
           authority_resolve(request, grants, arena, out, err);
}

bool authority_check_current(struct request *request, struct authority authority, bool *is_current, struct error *err) {
    *is_current = true;
    for (size_t i = 0; *is_current && i < authority.count; i++) {
        struct slice stored = {0};
        if (authority.roles[i].built_in == NULL && !find_stored(request, authority.roles[i].name, &stored, err)) {
            return false;
        }
        *is_current = slice_equal(stored, authority.roles[i].document);
    }
    return true;
}

bool authority_holds(struct authority authority, struct qualified_name role) {
    for (size_t i = 0; i < authority.count; i++) {
        if (qualified_name_equal(authority.roles[i].name, role)) {
            return true;
        }
    }
    return false;
}

enum action authority_actions(struct authority authority, struct resource resource) {
    enum action actions = 0;
    for (size_t i = 0; i < authority.count; i++) {
        const struct held_role *role = &authority.roles[i];
        actions |= role->built_in != NULL ? role_actions(role->built_in, role->name.database, resource)
                                          : privileges_actions(role->privileges, resource);
    }
    return actions;
}

bool authority_reaches(struct authority authority, const char *database) {
    for (size_t i = 0; i < authority.count; i++) {
        if (privileges_reach(authority.roles[i].privileges, database)) {
            return true;
        }
    }
    return (authority_actions(authority, (struct resource){database, ""}) & ACTIONS_ON_DATA) != 0;
}

static struct value restrictions_of(const struct held_role *role) {
    return document_get(role->document, "authenticationRestrictions");
}

bool authority_admits(struct authority authority, const struct client *client) {
    for (size_t i = 0; i < authority.count; i++) {
        if (!restrictions_admit(restrictions_of(&authority.roles[i]).bytes, client)) {
            return false;
        }
    }
    return true;
}

static struct value describe_names(struct authority authority, bool shows_ids, struct arena *arena) {
    struct builder array = builder_array(arena);
    for (size_t i = 0; i < authority.count; i++) {
        struct qualified_name name = authority.roles[i].name;
        if (held_role_exists(&authority.roles[i])) {
            builder_open_document(&array, NULL);
            builder_add(&array, "_id",
                        shows_ids ? value_text(account_id(arena, name.database, name.name)) : value_missing());
            builder_add(&array, "role", value_text(name.name));
            builder_add(&array, "db", value_text(name.database));
            builder_close(&array);
        }
    }
    return builder_finish_value(&array);
}

struct value authority_describe_roles(struct authority authority, struct arena *arena) {
    return describe_names(authority, false, arena);
}

struct value authority_describe_variable(struct authority authority, struct arena *arena) {
    return describe_names(authority, true, arena);
}

struct value authority_describe_privileges(struct authority authority, struct arena *arena) {
    struct builder array = builder_array(arena);
    for (size_t i = 0; i < authority.count; i++) {
        const struct held_role *role = &authority.roles[i];
        privileges_push(&array, role->built_in != NULL ? role_privileges(role->built_in, role->name.database, arena)
                                                       : role->privileges);
    }
    return builder_finish_value(&array);
}

struct value authority_describe_restrictions(struct authority authority, struct arena *arena) {
    struct builder array = builder_array(arena);
    for (size_t i = 0; i < authority.count; i++) {
        builder_push(&array, restrictions_of(&authority.roles[i]));
    }
    return builder_finish_value(&array);
}
