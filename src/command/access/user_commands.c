/* createUser, updateUser, grantRolesToUser, revokeRolesFromUser, dropUser and dropAllUsersFromDatabase. */
#include "command/access/granting.h"
#include "command/access/login.h"
#include "command/access/users.h"
#include "command/core/namespace.h"

struct user_args {
    const char *password;
    bool digests_password; /* If not, the password is SCRAM-SHA-1's digest already. */
    struct slice mechanisms;
    struct slice roles;
    struct slice custom_data;
    struct slice restrictions;
};

/* Bit i of *out stands for mechanism i. It stays 0 if the command names none. */
static bool read_mechanisms(struct slice names, unsigned *out, struct error *err) {
    FOR_EACH_FIELD (name, names) {
        enum mechanism mechanism;
        if (name.value.type != BSON_TYPE_UTF8 || !mechanism_find(name.value.bytes, &mechanism)) {
            return error_set(err, ERROR_BAD_VALUE, "the mechanisms are SCRAM-SHA-256 and SCRAM-SHA-1");
        }
        *out |= 1U << mechanism;
    }
    return names.size == 0 || *out != 0 || error_set(err, ERROR_BAD_VALUE, "mechanisms must not be empty");
}

static bool make_credentials(struct request *request, const struct user_args *args, const char *name,
                             unsigned mechanisms, struct value *out, struct error *err) {
    const struct parameters *parameters = &request->service->parameters;
    struct builder credentials = builder_document(request->arena);
    for (enum mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        const char *prepared = NULL;
        if (mechanisms != 0 && (mechanisms & (1U << mechanism)) == 0) {
            continue;
        }
        if (!args->digests_password && mechanism != MECHANISM_SHA_1) {
            return error_set(err, ERROR_BAD_VALUE, "digestPassword: false needs mechanisms: [\"SCRAM-SHA-1\"]");
        }
        if (!password_prepare(mechanism, name, args->password, request->arena, &prepared, err)) {
            return false;
        }
        int64_t iterations =
            mechanism == MECHANISM_SHA_1 ? parameters->sha_1_iterations : parameters->sha_256_iterations;
        struct credential credential =
            credential_new(mechanism, args->digests_password ? prepared : args->password, (int32_t)iterations);
        builder_add(&credentials, mechanism_name(mechanism), credential_write(&credential, request->arena));
    }
    *out = builder_finish_value(&credentials);
    return true;
}

static bool keep_mechanisms(struct slice user, unsigned mechanisms, struct arena *arena, struct value *out,
                            struct error *err) {
    struct builder kept = builder_document(arena);
    for (enum mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        const char *name = mechanism_name(mechanism);
        struct value credential = document_get(document_get(user, "credentials").bytes, name);
        if ((mechanisms & (1U << mechanism)) == 0) {
            continue;
        }
        if (value_is_missing(credential)) {
            return error_set(err, ERROR_BAD_VALUE, "adding the mechanism %s needs the password", name);
        }
        builder_add(&kept, name, credential);
    }
    *out = builder_finish_value(&kept);
    return true;
}

static bool edit_credentials(struct request *request, const struct user_args *args, const char *name,
                             struct slice *user, struct error *err) {
    unsigned mechanisms = 0;
    struct value credentials;
    if (args->password == NULL && args->mechanisms.size == 0) {
        return true;
    }
    if (strcmp(request->database, EXTERNAL_DATABASE) == 0) {
        return error_set(err, ERROR_BAD_VALUE, "a user of " EXTERNAL_DATABASE " has a certificate, and no password");
    }
    if (!read_mechanisms(args->mechanisms, &mechanisms, err) ||
        !(args->password != NULL ? make_credentials(request, args, name, mechanisms, &credentials, err)
                                 : keep_mechanisms(*user, mechanisms, request->arena, &credentials, err))) {
        return false;
    }
    *user = document_with(request->arena, *user, "credentials", credentials);
    return true;
}

/* Checks the rights to give the roles and restrictions. */
static bool read_grants(struct request *request, const struct user_args *args, struct grants *roles,
                        struct error *err) {
    struct authority authority;
    return granting_read_roles(request, args->roles, ACTION_GRANT_ROLE, roles, err) &&
           granting_check_restrictions(request, request->database, args->restrictions, err) &&
           granting_resolve(request, *roles, &authority, err);
}

/* Replaces the parts that the command has. */
static bool edit_user(struct request *request, const struct user_args *args, const char *name, struct grants roles,
                      struct slice *user, struct error *err) {
    if (!user_check_custom_data(args->custom_data, err) || !edit_credentials(request, args, name, user, err)) {
        return false;
    }
    if (args->custom_data.size > 0) {
        *user = document_with(request->arena, *user, "customData", value_document(args->custom_data));
    }
    if (args->roles.size > 0) {
        *user = document_with(request->arena, *user, "roles", grants_describe(roles, request->arena));
    }
    *user = granting_set_restrictions(request->arena, *user, args->restrictions);
    return true;
}

static struct slice begin_user(struct arena *arena, struct qualified_name name, bool is_external) {
    struct builder user = builder_document(arena);
    builder_add(&user, "_id", value_text(account_id(arena, name.database, name.name)));
    builder_add(&user, "userId", user_new_uuid(arena));
    builder_add(&user, "user", value_text(name.name));
    builder_add(&user, "db", value_text(name.database));
    builder_add(&user, "credentials", is_external ? user_external_credentials(arena) : value_missing());
    return builder_finish(&user);
}

static bool create_user_run(struct request *request, const void *data, struct error *err) {
    const struct user_args *args = data;
    atomic_bool *has_had_users = &request->service->access.has_had_users;
    bool is_external = strcmp(request->database, EXTERNAL_DATABASE) == 0;
    struct qualified_name name;
    struct grants roles;
    if (!granting_read_name(request, &users_kind, request->argument, request->database, &name, err)) {
        return false;
    }
    if (args->roles.size == 0) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "createUser needs the field \"roles\", which may be empty");
    }
    if (args->password == NULL && !is_external) {
        return error_set(err, ERROR_BAD_VALUE, "createUser needs the field \"pwd\"");
    }
    /* If several clients race under the localhost exception, only one creates a user. */
    if (*has_had_users && request->has_localhost_exception) {
        return error_set(err, ERROR_UNAUTHORIZED, "command createUser requires authentication");
    }
    struct slice user = begin_user(request->arena, name, is_external);
    if (!read_grants(request, args, &roles, err) || !edit_user(request, args, name.name, roles, &user, err) ||
        !accounts_insert(request, &users_kind, user, err)) {
        return false;
    }
    *has_had_users = true;
    return true;
}

/* What the client may change of the command's user without being an administrator. */
static enum action own_actions(const struct request *request) {
    const char *own = request->client->login->user;
    bool is_own = own != NULL && slice_is(namespace_database(own), request->database) &&
                  value_identical(request->argument, value_text(namespace_collection(own)));
    enum action held = is_own ? access_actions(request, (struct resource){request->database, ""}) : 0;
    return ((held & ACTION_CHANGE_OWN_PASSWORD) != 0 ? ACTION_CHANGE_PASSWORD : 0) |
           ((held & ACTION_CHANGE_OWN_CUSTOM_DATA) != 0 ? ACTION_CHANGE_CUSTOM_DATA : 0);
}

/* Replacing the roles may revoke roles of any database, so it needs the right to revoke in all of them. */
static bool update_user_run(struct request *request, const void *data, struct error *err) {
    const struct user_args *args = data;
    enum action needs = (args->password != NULL || args->mechanisms.size > 0 ? ACTION_CHANGE_PASSWORD : 0) |
                        (args->custom_data.size > 0 ? ACTION_CHANGE_CUSTOM_DATA : 0);
    struct qualified_name name;
    struct grants roles;
    struct slice user;
    if (needs == 0 && args->roles.size == 0 && args->restrictions.size == 0) {
        return error_set(err, ERROR_BAD_VALUE,
                         "updateUser needs pwd, mechanisms, customData, roles or authenticationRestrictions");
    }
    return access_require(request, needs & ~own_actions(request), (struct resource){request->database, ""}, err) &&
           (args->roles.size == 0 || access_require(request, ACTION_REVOKE_ROLE, (struct resource){"", ""}, err)) &&
           read_grants(request, args, &roles, err) && granting_find_account(request, &users_kind, &name, &user, err) &&
           edit_user(request, args, name.name, roles, &user, err) && accounts_replace(request, &users_kind, user, err);
}

/* A role that does not exist can be revoked from a user who has its name, as after a partial restore. */
static bool change_roles_run(struct request *request, const void *given, struct error *err) {
    bool grants = strcmp(request->command->name, "grantRolesToUser") == 0;
    struct grants none = {0};
    struct grants roles;
    struct authority authority;
    struct qualified_name name;
    struct slice user;
    struct slice changed;
    if (document_is_empty(*(const struct slice *)given)) {
        return error_set(err, ERROR_BAD_VALUE, "%s needs at least one role", request->command->name);
    }
    return granting_read_roles(request, *(const struct slice *)given, grants ? ACTION_GRANT_ROLE : ACTION_REVOKE_ROLE,
                               &roles, err) &&
           granting_find_account(request, &users_kind, &name, &user, err) &&
           granting_change_roles(request, user, grants ? roles : none, grants ? none : roles, &changed, err) &&
           (changed.size < user.size || granting_resolve(request, roles, &authority, err)) &&
           accounts_replace(request, &users_kind, changed, err);
}

static bool drop_user_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct qualified_name name;
    struct slice user;
    return granting_find_account(request, &users_kind, &name, &user, err) &&
           accounts_remove(request, &users_kind, user, err);
}

static bool drop_all_users_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct documents users;
    bool ok = accounts_list(request, users_kind.ns, request->database, &users, err);
    for (size_t i = 0; ok && i < users.count; i++) {
        ok = accounts_remove(request, &users_kind, users.items[i], err);
    }
    builder_add(&request->reply, "n", value_integer((int64_t)users.count));
    return ok;
}

#define AT(field) offsetof(struct user_args, field)
static const struct option_spec user_options[] = {
    {"pwd", OPTION_STRING, AT(password)},
    {"digestPassword", OPTION_FLAG, AT(digests_password), .initial = true},
    {"mechanisms", OPTION_ARRAY, AT(mechanisms)},
    {"roles", OPTION_ARRAY, AT(roles)},
    {"customData", OPTION_DOCUMENT, AT(custom_data)},
    {"authenticationRestrictions", OPTION_ARRAY, AT(restrictions)},
    {0},
};
#undef AT

static const struct option_spec roles_options[] = {{"roles", OPTION_ARRAY, .required = true}, {0}};

const struct command command_create_user = {.name = "createUser",
                                            .run = create_user_run,
                                            .options = user_options,
                                            .args_size = sizeof(struct user_args),
                                            .flags = COMMAND_WRITES | COMMAND_ON_ACCOUNTS | COMMAND_SECRET};
const struct command command_update_user = {.name = "updateUser",
                                            .run = update_user_run,
                                            .options = user_options,
                                            .args_size = sizeof(struct user_args),
                                            .flags = COMMAND_WRITES | COMMAND_ON_ACCOUNTS | COMMAND_SECRET};
const struct command command_grant_roles_to_user = {.name = "grantRolesToUser",
                                                    .run = change_roles_run,
                                                    .options = roles_options,
                                                    .args_size = sizeof(struct slice),
                                                    .flags = COMMAND_WRITES | COMMAND_ON_ACCOUNTS};
const struct command command_revoke_roles_from_user = {.name = "revokeRolesFromUser",
                                                       .run = change_roles_run,
                                                       .options = roles_options,
                                                       .args_size = sizeof(struct slice),
                                                       .flags = COMMAND_WRITES | COMMAND_ON_ACCOUNTS};
const struct command command_drop_user = {
    .name = "dropUser", .run = drop_user_run, .flags = COMMAND_WRITES | COMMAND_ON_ACCOUNTS};
const struct command command_drop_all_users = {
    .name = "dropAllUsersFromDatabase", .run = drop_all_users_run, .flags = COMMAND_WRITES | COMMAND_ON_ACCOUNTS};
