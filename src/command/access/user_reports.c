/* usersInfo, rolesInfo and connectionStatus. */
#include "command/access/access.h"
#include "command/access/login.h"
#include "command/access/users.h"
#include "command/core/client.h"
#include "command/core/subject.h"

enum { NAMES_MAX = 1000 }; /* In one usersInfo or rolesInfo. */

struct report_args {
    bool shows_credentials;
    bool shows_custom_data;
    bool shows_privileges;
    bool shows_restrictions;
    bool shows_built_in;
    struct slice filter;
};

struct report {
    struct request *request;
    const struct report_args *args;
    const struct match *filter;
};

typedef bool (*name_reporter)(struct report *report, struct qualified_name name, struct error *err);

/* The argument is one name, or an array of them. */
static bool report_each_name(struct report *report, const char *kind, name_reporter add, struct error *err) {
    struct request *request = report->request;
    struct slice names = request->argument.type == BSON_TYPE_ARRAY
                             ? request->argument.bytes
                             : document_with(request->arena, document_empty(), "0", request->argument);
    if (document_count(names) > NAMES_MAX) {
        return error_set(err, ERROR_INVALID_LENGTH, "%s takes at most %d names", request->command->name, NAMES_MAX);
    }
    FOR_EACH_FIELD (given, names) {
        struct qualified_name name;
        if (!qualified_name_parse(given.value, kind, request->database, request->arena, &name, err) ||
            !add(report, name, err)) {
            return false;
        }
    }
    return true;
}

static bool describe_user(const struct report_args *args, struct slice user, struct arena *arena, struct slice *out,
                          struct error *err) {
    struct builder entry = builder_document(arena);
    FOR_EACH_FIELD (field, user) {
        if ((args->shows_credentials || !slice_is(field.name, "credentials")) &&
            (args->shows_custom_data || !slice_is(field.name, "customData"))) {
            builder_add_field(&entry, field.name, field.value);
        }
    }
    builder_add(&entry, "mechanisms", user_mechanisms(arena, user));
    if (args->shows_privileges || args->shows_restrictions) {
        struct grants grants;
        if (!grants_parse(document_get(user, "roles").bytes, "", arena, &grants, err)) {
            return false;
        }
        builder_add(&entry, "inheritedRoles", grants_describe(grants, arena));
        builder_add(&entry, "inheritedPrivileges", grants_describe_privileges(grants, arena));
        builder_add(&entry, "inheritedAuthenticationRestrictions", value_array(document_empty()));
    }
    if (args->shows_restrictions) {
        builder_add(&entry, "authenticationRestrictions", value_array(document_empty()));
    }
    *out = builder_finish(&entry);
    return true;
}

static bool add_user(void *context, struct slice user, struct error *err) {
    struct report *report = context;
    struct builder *reply = &report->request->reply;
    struct arena scratch = {0};
    struct slice entry;
    bool ok = describe_user(report->args, user, &scratch, &entry, err) &&
              push_if_matching(report->request, report->filter, entry, reply, NULL, err);
    arena_free(&scratch);
    return ok && (builder_size(reply) <= DOCUMENT_SIZE_MAX ||
                  error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "the users do not fit in one reply; give a filter"));
}

static bool add_named_user(struct report *report, struct qualified_name name, struct error *err) {
    struct request *request = report->request;
    const char *id = user_id(request->arena, name.database, name.name);
    const char *own = request->client->login->user;
    struct slice user;
    return ((own != NULL && strcmp(own, id) == 0) ||
            access_require(request, ACTION_VIEW_USER, (struct resource){name.database, ""}, err)) &&
           users_find(request, id, &user, err) && (user.size == 0 || add_user(report, user, err));
}

static bool add_users(struct report *report, struct error *err) {
    struct request *request = report->request;
    bool is_everywhere = request->argument.type == BSON_TYPE_DOCUMENT &&
                         value_is_true(document_get(request->argument.bytes, "forAllDBs"));
    if (!is_everywhere && !value_is_number(request->argument)) {
        return report_each_name(report, "user", add_named_user, err);
    }
    if (report->args->shows_privileges || report->args->shows_restrictions) {
        return error_set(err, ERROR_ILLEGAL_OPERATION,
                         "privileges and restrictions are shown only for users given by name");
    }
    return access_require(request, ACTION_VIEW_USER, (struct resource){is_everywhere ? "" : request->database, ""},
                          err) &&
           users_visit(request, is_everywhere ? NULL : request->database, add_user, report, err);
}

static bool users_info_run(struct request *request, const void *args, struct error *err) {
    struct report report = {request, args};
    builder_open_array(&request->reply, "users");
    bool ok =
        match_parse_stored(report.args->filter, request->arena, NULL, &report.filter, err) && add_users(&report, err);
    builder_close(&request->reply);
    return ok;
}

static void add_role(struct report *report, struct grant grant) {
    struct builder *reply = &report->request->reply;
    builder_open_document(reply, NULL);
    builder_add(reply, "db", value_text(grant.database));
    builder_add(reply, "role", value_text(grant.role->name));
    builder_add(reply, "roles", value_array(document_empty()));
    builder_add(reply, "inheritedRoles", value_array(document_empty()));
    if (report->args->shows_privileges) {
        struct value privileges = grants_describe_privileges((struct grants){&grant, 1}, report->request->arena);
        builder_add(reply, "privileges", privileges);
        builder_add(reply, "inheritedPrivileges", privileges);
    }
    builder_add(reply, "isBuiltin", value_bool(true));
    builder_close(reply);
}

static bool add_named_role(struct report *report, struct qualified_name name, struct error *err) {
    struct grant grant = {role_find(name.name, name.database), name.database};
    if (!grants_hold(report->request->client->login->grants, grant) &&
        !access_require(report->request, ACTION_VIEW_ROLE, (struct resource){name.database, ""}, err)) {
        return false;
    }
    if (grant.role != NULL) {
        add_role(report, grant);
    }
    return true;
}

static bool add_roles(struct report *report, struct error *err) {
    struct request *request = report->request;
    if (!value_is_number(request->argument)) {
        return report_each_name(report, "role", add_named_role, err);
    }
    for (size_t i = 0; report->args->shows_built_in && role_at(i) != NULL; i++) {
        if (role_is_in(role_at(i), request->database)) {
            add_role(report, (struct grant){role_at(i), request->database});
        }
    }
    return access_require(request, ACTION_VIEW_ROLE, (struct resource){request->database, ""}, err);
}

static bool roles_info_run(struct request *request, const void *args, struct error *err) {
    builder_open_array(&request->reply, "roles");
    bool ok = add_roles(&(struct report){request, args}, err);
    builder_close(&request->reply);
    return ok;
}

static bool connection_status_run(struct request *request, const void *shows_privileges, struct error *err) {
    const struct login *login = request->client->login;
    struct builder *reply = &request->reply;
    if (!login_refresh(request, err)) {
        return false;
    }
    builder_open_document(reply, "authInfo");
    builder_open_array(reply, "authenticatedUsers");
    if (login->user != NULL) {
        builder_push(reply, user_describe_id(request->arena, login->user));
    }
    builder_close(reply);
    builder_add(reply, "authenticatedUserRoles", grants_describe(login->grants, request->arena));
    if (*(const bool *)shows_privileges) {
        builder_add(reply, "authenticatedUserPrivileges", grants_describe_privileges(login->grants, request->arena));
    }
    builder_close(reply);
    return true;
}

#define AT(field) offsetof(struct report_args, field)
static const struct option_spec users_info_options[] = {
    {"showCredentials", OPTION_FLAG, AT(shows_credentials)},
    {"showCustomData", OPTION_FLAG, AT(shows_custom_data), .initial = true},
    {"showPrivileges", OPTION_FLAG, AT(shows_privileges)},
    {"showAuthenticationRestrictions", OPTION_FLAG, AT(shows_restrictions)},
    {"filter", OPTION_DOCUMENT, AT(filter)},
    {0},
};

static const struct option_spec roles_info_options[] = {
    {"showPrivileges", OPTION_FLAG, AT(shows_privileges)},
    {"showBuiltinRoles", OPTION_FLAG, AT(shows_built_in)},
    {"showAuthenticationRestrictions", OPTION_IGNORED}, /* No built-in role has any. */
    {0},
};
#undef AT

static const struct option_spec connection_status_options[] = {{"showPrivileges", OPTION_FLAG}, {0}};

const struct command command_users_info = {
    .name = "usersInfo", .run = users_info_run, .options = users_info_options, .args_size = sizeof(struct report_args)};
const struct command command_roles_info = {
    .name = "rolesInfo", .run = roles_info_run, .options = roles_info_options, .args_size = sizeof(struct report_args)};
const struct command command_connection_status = {.name = "connectionStatus",
                                                  .run = connection_status_run,
                                                  .options = connection_status_options,
                                                  .args_size = sizeof(bool)};
