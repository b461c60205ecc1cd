#include "command/access/granting.h"

#include "command/access/login.h"
#include "command/access/restrictions.h"

bool granting_read_name(struct request *request, const struct account_kind *kind, struct value given,
                        const char *database, struct qualified_name *out, struct error *err) {
    if (given.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_TYPE_MISMATCH, "%s takes the %s's name as a string", request->command->name,
                         kind->noun);
    }
    if (given.bytes.size == 0 || given.bytes.size > ACCOUNT_NAME_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a %s's name must have from 1 to %d bytes", kind->noun,
                         ACCOUNT_NAME_MAX);
    }
    bool is_outside = kind == &users_kind && strcmp(database, EXTERNAL_DATABASE) == 0;
    if (strcmp(database, MEMBER_DATABASE) == 0 || (database[0] == '$' && !is_outside)) {
        return error_set(err, ERROR_BAD_VALUE, "database \"%s\" cannot have %ss", database, kind->noun);
    }
    if (!qualified_name_parse(given, kind->noun, database, request->arena, out, err)) {
        return false;
    }
    return kind != &roles_kind || role_find(*out) == NULL ||
           error_set(err, ERROR_BAD_VALUE, "\"%s\" is a built-in role, which cannot be made, changed or dropped",
                     out->name);
}

bool granting_find_account(struct request *request, const struct account_kind *kind, struct qualified_name *name,
                           struct slice *out, struct error *err) {
    if (!granting_read_name(request, kind, request->argument, request->database, name, err)) {
        return false;
    }
    const char *id = account_id(request->arena, name->database, name->name);
    return accounts_find(request, kind, id, out, err) &&
           (out->size > 0 || error_set(err, kind->absent_code, "%s \"%s\" not found", kind->noun, id));
}

bool granting_read_roles(struct request *request, struct slice array, enum action needs, struct grants *out,
                         struct error *err) {
    bool ok = grants_parse(array, request->database, request->arena, out, err);
    for (size_t i = 0; ok && i < out->count; i++) {
        ok = access_require(request, needs, (struct resource){out->items[i].database, ""}, err);
    }
    return ok;
}

bool granting_read_privileges(struct request *request, struct slice array, enum action needs, struct privileges *out,
                              struct error *err) {
    bool ok = privileges_parse(array, request->arena, out, err);
    for (size_t i = 0; ok && i < out->count; i++) {
        const char *database = out->items[i].pattern.database;
        ok = access_require(request, needs, (struct resource){database[0] != '\0' ? database : "admin", ""}, err);
    }
    return ok;
}

bool granting_check_restrictions(struct request *request, const char *database, struct slice array, struct error *err) {
    return array.size == 0 || (access_require(request, ACTION_SET_RESTRICTION, (struct resource){database, ""}, err) &&
                               restrictions_check(array, request->arena, err));
}

bool granting_resolve(struct request *request, struct grants roles, struct authority *out, struct error *err) {
    if (!authority_resolve(request, roles, request->arena, out, err)) {
        return false;
    }
    for (size_t i = 0; i < roles.count; i++) {
        if (!held_role_exists(&out->roles[i])) {
            return error_set(err, ERROR_ROLE_NOT_FOUND, "database \"%s\" has no role \"%s\"", roles.items[i].database,
                             roles.items[i].name);
        }
    }
    return true;
}

bool granting_check_reach(struct qualified_name role, struct grants roles, struct privileges privileges,
                          struct error *err) {
    bool stays = true;
    for (size_t i = 0; i < roles.count; i++) {
        stays = stays && strcmp(roles.items[i].database, role.database) == 0;
    }
    for (size_t i = 0; i < privileges.count; i++) {
        stays = stays && strcmp(privileges.items[i].pattern.database, role.database) == 0;
    }
    return stays || strcmp(role.database, "admin") == 0 ||
           error_set(
               err, ERROR_INVALID_ROLE_MODIFICATION,
               "role \"%s\" may have roles and privileges only of its database \"%s\"; define a wider one in admin",
               role.name, role.database);
}

bool granting_change_roles(struct request *request, struct slice account, struct grants granted, struct grants revoked,
                           struct slice *out, struct error *err) {
    struct grants held;
    if (!grants_parse(document_get(account, "roles").bytes, "", request->arena, &held, err)) {
        return false;
    }
    struct qualified_name *items = ARENA_ARRAY(request->arena, struct qualified_name, held.count + granted.count);
    struct grants changed = {items, 0};
    for (size_t i = 0; i < held.count + granted.count; i++) {
        struct qualified_name role = i < held.count ? held.items[i] : granted.items[i - held.count];
        if (!grants_hold(changed, role) && !grants_hold(revoked, role)) {
            items[changed.count++] = role;
        }
    }
    *out = document_with(request->arena, account, "roles", grants_describe(changed, request->arena));
    return changed.count <= GRANTS_MAX ||
           error_set(err, ERROR_BAD_VALUE, "a user or role may have %d roles, not %zu", GRANTS_MAX, changed.count);
}

struct slice granting_set_restrictions(struct arena *arena, struct slice account, struct slice array) {
    if (array.size == 0) {
        return account;
    }
    return document_with(arena, account, "authenticationRestrictions",
                         document_is_empty(array) ? value_missing() : value_array(array));
}
