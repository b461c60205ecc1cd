/* createRole, updateRole, dropRole, dropAllRolesFromDatabase, and granting to and revoking from a role. */
#include "command/access/granting.h"

struct role_args {
    struct slice privileges;
    struct slice roles;
    struct slice restrictions;
};

/* What a command gives to a role, or takes from it. */
struct role_parts {
    struct privileges privileges;
    struct grants roles;
};

static bool read_parts(struct request *request, const struct role_args *args, enum action needs, struct role_parts *out,
                       struct error *err) {
    return granting_read_privileges(request, args->privileges, needs, &out->privileges, err) &&
           granting_read_roles(request, args->roles, needs, &out->roles, err) &&
           privileges_check_names(out->privileges, err) &&
           granting_check_restrictions(request, request->database, args->restrictions, err);
}

static bool check_grant(struct request *request, struct qualified_name role, struct role_parts parts,
                        struct error *err) {
    struct authority inherited = {0};
    if (!granting_check_reach(role, parts.roles, parts.privileges, err) ||
        (!grants_hold(parts.roles, role) && !granting_resolve(request, parts.roles, &inherited, err))) {
        return false;
    }
    return !(grants_hold(parts.roles, role) || authority_holds(inherited, role)) ||
           error_set(err, ERROR_INVALID_ROLE_MODIFICATION, "role \"%s\" would inherit from itself", role.name);
}

/* Replaces the parts that the command has. */
static struct slice with_parts(struct arena *arena, struct slice role, const struct role_args *args,
                               struct role_parts parts) {
    if (args->privileges.size > 0) {
        role = document_with(arena, role, "privileges", privileges_describe(parts.privileges, arena));
    }
    if (args->roles.size > 0) {
        role = document_with(arena, role, "roles", grants_describe(parts.roles, arena));
    }
    return granting_set_restrictions(arena, role, args->restrictions);
}

static bool create_role(struct request *request, const void *args, struct error *err) {
    struct qualified_name name;
    struct role_parts parts;
    if (!granting_read_name(request, &roles_kind, request->argument, request->database, &name, err) ||
        !read_parts(request, args, ACTION_GRANT_ROLE, &parts, err) || !check_grant(request, name, parts, err)) {
        return false;
    }
    struct builder role = builder_document(request->arena);
    builder_add(&role, "_id", value_text(account_id(request->arena, name.database, name.name)));
    builder_add(&role, "role", value_text(name.name));
    builder_add(&role, "db", value_text(name.database));
    return accounts_insert(request, &roles_kind, with_parts(request->arena, builder_finish(&role), args, parts), err);
}

/* It may take away roles and privileges of any database, so it needs the right to revoke in all of them. */
static bool update_role(struct request *request, const void *data, struct error *err) {
    const struct role_args *args = data;
    struct qualified_name name;
    struct role_parts parts;
    struct slice role;
    if (args->privileges.size + args->roles.size + args->restrictions.size == 0) {
        return error_set(err, ERROR_BAD_VALUE, "updateRole needs privileges, roles or authenticationRestrictions");
    }
    return access_require(request, ACTION_REVOKE_ROLE, (struct resource){"", ""}, err) &&
           read_parts(request, args, ACTION_GRANT_ROLE, &parts, err) &&
           granting_find_account(request, &roles_kind, &name, &role, err) && check_grant(request, name, parts, err) &&
           accounts_replace(request, &roles_kind, with_parts(request->arena, role, args, parts), err);
}

static bool change_role(struct request *request, const struct role_args *args, enum action needs, struct error *err) {
    struct arena *arena = request->arena;
    struct grants none = {0};
    struct qualified_name name;
    struct role_parts parts;
    struct privileges held;
    struct slice role;
    bool grants = needs == ACTION_GRANT_ROLE;
    if (document_is_empty(args->privileges) && document_is_empty(args->roles)) {
        return error_set(err, ERROR_BAD_VALUE, "%s needs an array that is not empty", request->command->name);
    }
    if (!read_parts(request, args, needs, &parts, err) ||
        !granting_find_account(request, &roles_kind, &name, &role, err) ||
        (grants && !check_grant(request, name, parts, err)) ||
        !privileges_parse(document_get(role, "privileges").bytes, arena, &held, err) ||
        !granting_change_roles(request, role, grants ? parts.roles : none, grants ? none : parts.roles, &role, err)) {
        return false;
    }
    held = grants ? privileges_add(held, parts.privileges, arena) : privileges_remove(held, parts.privileges, arena);
    struct value described = privileges_describe(held, arena);
    /* Parsing the result checks it against the limits. */
    return privileges_parse(described.bytes, arena, &held, err) &&
           accounts_replace(request, &roles_kind, document_with(arena, role, "privileges", described), err);
}

static bool grant_to_role(struct request *request, const void *args, struct error *err) {
    return change_role(request, args, ACTION_GRANT_ROLE, err);
}

static bool revoke_from_role(struct request *request, const void *args, struct error *err) {
    return change_role(request, args, ACTION_REVOKE_ROLE, err);
}

static bool revoke_from_all(struct request *request, const struct account_kind *kind, struct grants revoked,
                            struct error *err) {
    struct documents accounts;
    bool ok = accounts_list(request, kind->ns, NULL, &accounts, err);
    for (size_t i = 0; ok && i < accounts.count; i++) {
        struct slice changed;
        ok = granting_change_roles(request, accounts.items[i], (struct grants){0}, revoked, &changed, err) &&
             (slice_equal(changed, accounts.items[i]) || accounts_replace(request, kind, changed, err));
    }
    return ok;
}

/* The roles are revoked before they are removed. In the other order a crash could leave users with the name of a role
 * that is gone, and they would gain the privileges of the next role of that name. */
static bool drop_roles(struct request *request, struct documents roles, struct error *err) {
    struct qualified_name *names = ARENA_ARRAY(request->arena, struct qualified_name, roles.count);
    struct grants revoked = {names, roles.count};
    for (size_t i = 0; i < roles.count; i++) {
        names[i] = (struct qualified_name){arena_copy_text(request->arena, document_get(roles.items[i], "role").bytes),
                                           request->database};
    }
    bool ok =
        revoke_from_all(request, &users_kind, revoked, err) && revoke_from_all(request, &roles_kind, revoked, err);
    for (size_t i = 0; ok && i < roles.count; i++) {
        ok = accounts_remove(request, &roles_kind, roles.items[i], err);
    }
    return ok;
}

static bool drop_role(struct request *request, UNUSED const void *args, struct error *err) {
    struct qualified_name name;
    struct slice role;
    return granting_find_account(request, &roles_kind, &name, &role, err) &&
           drop_roles(request, (struct documents){&role, 1}, err);
}

static bool drop_all_roles(struct request *request, UNUSED const void *args, struct error *err) {
    struct documents roles;
    if (!accounts_list(request, roles_kind.ns, request->database, &roles, err)) {
        return false;
    }
    builder_add(&request->reply, "n", value_integer((int64_t)roles.count));
    return drop_roles(request, roles, err);
}

#define AT(field) offsetof(struct role_args, field)
static const struct option_spec create_options[] = {
    {"privileges", OPTION_ARRAY, AT(privileges), .required = true},
    {"roles", OPTION_ARRAY, AT(roles), .required = true},
    {"authenticationRestrictions", OPTION_ARRAY, AT(restrictions)},
    {0},
};
static const struct option_spec update_options[] = {
    {"privileges", OPTION_ARRAY, AT(privileges)},
    {"roles", OPTION_ARRAY, AT(roles)},
    {"authenticationRestrictions", OPTION_ARRAY, AT(restrictions)},
    {0},
};
static const struct option_spec roles_options[] = {{"roles", OPTION_ARRAY, AT(roles), .required = true}, {0}};
static const struct option_spec privileges_options[] = {{"privileges", OPTION_ARRAY, AT(privileges), .required = true},
                                                        {0}};
#undef AT

#define ROLE_COMMAND(command_name, handler, table)                                                                     \
    {                                                                                                                  \
        .name = (command_name), .run = (handler), .options = (table), .args_size = sizeof(struct role_args),           \
        .flags = COMMAND_WRITES | COMMAND_ON_ACCOUNTS                                                                  \
    }
const struct command command_create_role = ROLE_COMMAND("createRole", create_role, create_options);
const struct command command_update_role = ROLE_COMMAND("updateRole", update_role, update_options);
const struct command command_drop_role = ROLE_COMMAND("dropRole", drop_role, NULL);
const struct command command_drop_all_roles = ROLE_COMMAND("dropAllRolesFromDatabase", drop_all_roles, NULL);
const struct command command_grant_roles_to_role = ROLE_COMMAND("grantRolesToRole", grant_to_role, roles_options);
const struct command command_revoke_roles_from_role =
    ROLE_COMMAND("revokeRolesFromRole", revoke_from_role, roles_options);
const struct command command_grant_privileges =
    ROLE_COMMAND("grantPrivilegesToRole", grant_to_role, privileges_options);
const struct command command_revoke_privileges =
    ROLE_COMMAND("revokePrivilegesFromRole", revoke_from_role, privileges_options);
#undef ROLE_COMMAND
