/* usersInfo and connectionStatus. */
#include "command/access/access.h"
#include "command/access/accounts.h"
#include "command/access/login.h"
#include "command/access/users.h"
#include "command/core/client.h"
#include "command/core/listing.h"

struct report_args {
    bool shows_credentials;
    bool shows_custom_data;
    bool shows_privileges;
    bool shows_restrictions;
    struct slice filter;
};

struct report {
    struct request *request;
    const struct report_args *args;
    const struct match *filter;
};

static bool describe_user(const struct report *report, struct slice user, struct arena *arena, struct slice *out,
                          struct error *err) {
    const struct report_args *args = report->args;
    struct builder entry = builder_document(arena);
    FOR_EACH_FIELD (field, user) {
        if ((args->shows_credentials || !slice_is(field.name, "credentials")) &&
            (args->shows_custom_data || !slice_is(field.name, "customData")) &&
            !slice_is(field.name, "authenticationRestrictions")) {
            builder_add_field(&entry, field.name, field.value);
        }
    }
    builder_add(&entry, "mechanisms", user_mechanisms(arena, user));
    if (args->shows_privileges || args->shows_restrictions) {
        struct authority authority;
        if (!authority_of(report->request, user, arena, &authority, err)) {
            return false;
        }
        builder_add(&entry, "inheritedRoles", authority_describe_roles(authority, arena));
        builder_add(&entry, "inheritedPrivileges", authority_describe_privileges(authority, arena));
        builder_add(&entry, "inheritedAuthenticationRestrictions", authority_describe_restrictions(authority, arena));
    }
    if (args->shows_restrictions) {
        builder_add(&entry, "authenticationRestrictions",
                    value_array(document_get(user, "authenticationRestrictions").bytes));
    }
    *out = builder_finish(&entry);
    return true;
}

static bool add_user(void *context, struct slice user, struct error *err) {
    struct report *report = context;
    struct builder *reply = &report->request->reply;
    struct arena scratch = {0};
    struct slice entry;
    bool ok = describe_user(report, user, &scratch, &entry, err) &&
              listing_push_if_matching(report->request, report->filter, entry, reply, NULL, err);
    arena_free(&scratch);
    return ok && (builder_size(reply) <= DOCUMENT_SIZE_MAX ||
                  error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "the users do not fit in one reply; give a filter"));
}

static bool add_named_user(struct report *report, struct qualified_name name, struct error *err) {
    struct request *request = report->request;
    const char *id = account_id(request->arena, name.database, name.name);
    const char *own = request->client->login->user;
    struct slice user;
    return ((own != NULL && strcmp(own, id) == 0) ||
            access_require(request, ACTION_VIEW_USER, (struct resource){name.database, ""}, err)) &&
           accounts_find(request, &users_kind, id, &user, err) && (user.size == 0 || add_user(report, user, err));
}

static bool add_users(struct report *report, struct error *err) {
    struct request *request = report->request;
    bool is_everywhere = value_is_true(value_get(request->argument, "forAllDBs"));
    if (!is_everywhere && !value_is_number(request->argument)) {
        struct grants names;
        bool ok = qualified_names_parse(request->argument, "user", request->database, request->arena, &names, err);
        for (size_t i = 0; ok && i < names.count; i++) {
            ok = add_named_user(report, names.items[i], err);
        }
        return ok;
    }
    if (report->args->shows_privileges || report->args->shows_restrictions) {
        return error_set(err, ERROR_ILLEGAL_OPERATION,
                         "privileges and restrictions are shown only for users given by name");
    }
    return access_require(request, ACTION_VIEW_USER, (struct resource){is_everywhere ? "" : request->database, ""},
                          err) &&
           accounts_visit(request, users_kind.ns, is_everywhere ? NULL : request->database, add_user, report, err);
}

static bool users_info_run(struct request *request, const void *args, struct error *err) {
    struct report report = {request, args};
    builder_open_array(&request->reply, "users");
    bool ok =
        match_parse_stored(report.args->filter, request->arena, NULL, &report.filter, err) && add_users(&report, err);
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
    builder_add(reply, "authenticatedUserRoles", authority_describe_roles(login->authority, request->arena));
    if (*(const bool *)shows_privileges) {
        builder_add(reply, "authenticatedUserPrivileges",
                    authority_describe_privileges(login->authority, request->arena));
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
#undef AT

static const struct option_spec connection_status_options[] = {{"showPrivileges", OPTION_FLAG}, {0}};

const struct command command_users_info = {
    .name = "usersInfo", .run = users_info_run, .options = users_info_options, .args_size = sizeof(struct report_args)};
const struct command command_connection_status = {.name = "connectionStatus",
                                                  .run = connection_status_run,
                                                  .options = connection_status_options,
                                                  .args_size = sizeof(bool)};
