/* rolesInfo */
#include "command/access/access.h"
#include "command/access/accounts.h"
#include "command/access/login.h"

struct roles_info_args {
    bool shows_privileges;
    bool shows_restrictions;
    bool shows_built_in;
};

struct report {
    struct request *request;
    const struct roles_info_args *args;
};

/* The first of `all` is the role, and the rest is what it inherits. */
static void describe_role(const struct roles_info_args *args, struct authority all, struct arena *arena,
                          struct builder *reply) {
    const struct held_role *role = &all.roles[0];
    struct authority own = {all.roles, 1};
    builder_open_document(reply, NULL);
    builder_add(reply, "_id", document_get(role->document, "_id"));
    builder_add(reply, "role", value_text(role->name.name));
    builder_add(reply, "db", value_text(role->name.database));
    builder_add(reply, "roles", value_array(document_get(role->document, "roles").bytes));
    builder_add(reply, "inheritedRoles",
                authority_describe_roles((struct authority){all.roles + 1, all.count - 1}, arena));
    if (args->shows_privileges) {
        builder_add(reply, "privileges", authority_describe_privileges(own, arena));
        builder_add(reply, "inheritedPrivileges", authority_describe_privileges(all, arena));
    }
    if (args->shows_restrictions) {
        builder_add(reply, "authenticationRestrictions", authority_describe_restrictions(own, arena));
        builder_add(reply, "inheritedAuthenticationRestrictions", authority_describe_restrictions(all, arena));
    }
    builder_add(reply, "isBuiltin", value_bool(role->built_in != NULL));
    builder_close(reply);
}

static bool add_role(const struct report *report, struct qualified_name name, struct error *err) {
    struct builder *reply = &report->request->reply;
    struct arena scratch = {0};
    struct authority all;
    bool ok = authority_resolve(report->request, (struct grants){&name, 1}, &scratch, &all, err);
    if (ok && held_role_exists(&all.roles[0])) {
        describe_role(report->args, all, &scratch, reply);
    }
    arena_free(&scratch);
    return ok && (builder_size(reply) <= DOCUMENT_SIZE_MAX ||
                  error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "the roles do not fit in one reply; name some"));
}

static bool add_stored_role(void *context, struct slice role, struct error *err) {
    const struct report *report = context;
    const char *name = arena_copy_text(report->request->arena, document_get(role, "role").bytes);
    return add_role(report, (struct qualified_name){name, report->request->database}, err);
}

static bool add_named_roles(const struct report *report, struct error *err) {
    struct request *request = report->request;
    struct grants names;
    bool ok = qualified_names_parse(request->argument, "role", request->database, request->arena, &names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        ok = (authority_holds(request->client->login->authority, names.items[i]) ||
              access_require(request, ACTION_VIEW_ROLE, (struct resource){names.items[i].database, ""}, err)) &&
             add_role(report, names.items[i], err);
    }
    return ok;
}

static bool add_all_roles(struct report *report, struct error *err) {
    struct request *request = report->request;
    bool ok = access_require(request, ACTION_VIEW_ROLE, (struct resource){request->database, ""}, err) &&
              accounts_visit(request, roles_kind.ns, request->database, add_stored_role, report, err);
    for (size_t i = 0; ok && report->args->shows_built_in && role_at(i) != NULL; i++) {
        struct qualified_name name = {role_at(i)->name, request->database};
        ok = role_find(name) == NULL || add_role(report, name, err);
    }
    return ok;
}

static bool roles_info_run(struct request *request, const void *args, struct error *err) {
    struct report report = {request, args};
    builder_open_array(&request->reply, "roles");
    bool ok = value_is_number(request->argument) ? add_all_roles(&report, err) : add_named_roles(&report, err);
    builder_close(&request->reply);
    return ok;
}

static const struct option_spec roles_info_options[] = {
    {"showPrivileges", OPTION_FLAG, offsetof(struct roles_info_args, shows_privileges)},
    {"showAuthenticationRestrictions", OPTION_FLAG, offsetof(struct roles_info_args, shows_restrictions)},
    {"showBuiltinRoles", OPTION_FLAG, offsetof(struct roles_info_args, shows_built_in)},
    {0},
};

const struct command command_roles_info = {.name = "rolesInfo",
                                           .run = roles_info_run,
                                           .options = roles_info_options,
                                           .args_size = sizeof(struct roles_info_args)};
