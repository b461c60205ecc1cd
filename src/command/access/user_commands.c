/* createUser, updateUser, grantRolesToUser, revokeRolesFromUser, dropUser and dropAllUsersFromDatabase. */
#include "base/logger.h"
#include "base/uuid.h"
#include "command/access/access.h"
#include "command/access/login.h"
#include "command/access/users.h"
#include "command/core/client.h"

enum { CUSTOM_DATA_DEPTH_MAX = 100 };

struct user_args {
    const char *password;
    bool digests_password; /* If not, the password is SCRAM-SHA-1's digest already. */
    struct slice mechanisms;
    struct slice roles;
    struct slice custom_data;
    struct slice restrictions;
};

/* A change to one user. What is missing stays as it is. */
struct edit {
    const char *name;
    const char *id;
    struct value credentials;
    unsigned mechanisms; /* Bit i: mechanism i. 0 if the command names none. */
    struct value custom_data;
    struct value roles;
    struct grants granted;
    struct grants revoked;
};

static bool read_name(struct request *request, struct edit *edit, struct error *err) {
    const char *command = request->command->name;
    struct qualified_name name;
    if (request->argument.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_TYPE_MISMATCH, "%s takes the user's name, as a string", command);
    }
    if (request->argument.bytes.size == 0 || request->argument.bytes.size > USER_NAME_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "a user's name must have from 1 to %d bytes", USER_NAME_MAX);
    }
    if (!qualified_name_parse(request->argument, "user", request->database, request->arena, &name, err)) {
        return false;
    }
    *edit = (struct edit){.name = name.name, .id = user_id(request->arena, name.database, name.name)};
    return true;
}

/* A role is given or taken by the administrators of its own database, wherever the user is. */
static bool read_roles(struct request *request, struct slice roles, enum action needs, struct grants *out,
                       struct error *err) {
    bool ok = grants_parse(roles, request->database, request->arena, out, err);
    for (size_t i = 0; ok && i < out->count; i++) {
        ok = access_require(request, needs, (struct resource){out->items[i].database, ""}, err);
    }
    return ok;
}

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

static bool make_credentials(struct request *request, const struct user_args *args, struct edit *edit,
                             struct error *err) {
    const struct parameters *parameters = &request->service->parameters;
    struct builder credentials = builder_document(request->arena);
    for (enum mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        const char *prepared = NULL;
        if (edit->mechanisms != 0 && (edit->mechanisms & (1U << mechanism)) == 0) {
            continue;
        }
        if (!args->digests_password && mechanism != MECHANISM_SHA_1) {
            return error_set(err, ERROR_BAD_VALUE, "digestPassword: false needs mechanisms: [\"SCRAM-SHA-1\"]");
        }
        if (!password_prepare(mechanism, edit->name, args->password, request->arena, &prepared, err)) {
            return false;
        }
        int64_t iterations =
            mechanism == MECHANISM_SHA_1 ? parameters->sha_1_iterations : parameters->sha_256_iterations;
        struct credential credential =
            credential_new(mechanism, args->digests_password ? prepared : args->password, (int32_t)iterations);
        builder_add(&credentials, mechanism_name(mechanism), credential_write(&credential, request->arena));
    }
    edit->credentials = builder_finish_value(&credentials);
    return true;
}

static bool read_edit(struct request *request, const struct user_args *args, struct edit *edit, struct error *err) {
    struct grants roles;
    if (!read_name(request, edit, err) || !read_roles(request, args->roles, ACTION_GRANT_ROLE, &roles, err) ||
        !read_mechanisms(args->mechanisms, &edit->mechanisms, err)) {
        return false;
    }
    if (!document_is_empty(args->restrictions)) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support authenticationRestrictions");
    }
    if (args->custom_data.size > CUSTOM_DATA_SIZE_MAX ||
        document_is_deeper_than(args->custom_data, CUSTOM_DATA_DEPTH_MAX)) {
        return error_set(err, ERROR_BAD_VALUE, "customData may have %d bytes and %d levels", CUSTOM_DATA_SIZE_MAX,
                         CUSTOM_DATA_DEPTH_MAX);
    }
    edit->custom_data = args->custom_data.size > 0 ? value_document(args->custom_data) : value_missing();
    edit->roles = args->roles.size > 0 ? grants_describe(roles, request->arena) : value_missing();
    return args->password == NULL || make_credentials(request, args, edit, err);
}

/* Always true. */
static bool log_change(const struct request *request, const char *id) {
    const char *author = request->client->login->user;
    logger_write(LOGGER_INFO, "ACCESS", "%s, logged in as \"%s\", ran %s on \"%s\"", request->client->name,
                 author != NULL ? author : "", request->command->name, id);
    return true;
}

static struct slice make_user(const struct request *request, const struct edit *edit) {
    uint8_t uuid[UUID_SIZE];
    uuid_draw(uuid);
    struct builder user = builder_document(request->arena);
    builder_add(&user, "_id", value_text(edit->id));
    builder_add(&user, "userId", value_binary(request->arena, BSON_SUBTYPE_UUID, slice_of(uuid, sizeof uuid)));
    builder_add(&user, "user", value_text(edit->name));
    builder_add(&user, "db", value_text(request->database));
    builder_add(&user, "credentials", edit->credentials);
    builder_add(&user, "customData", edit->custom_data);
    builder_add(&user, "roles", edit->roles);
    return builder_finish(&user);
}

static bool create_user_run(struct request *request, const void *data, struct error *err) {
    const struct user_args *args = data;
    atomic_bool *has_had_users = &request->service->access.has_had_users;
    struct edit edit;
    if (strcmp(request->database, MEMBER_DATABASE) == 0 || request->database[0] == '$') {
        return error_set(err, ERROR_BAD_VALUE, "database \"%s\" cannot have users", request->database);
    }
    if (args->roles.size == 0) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "createUser needs the field \"roles\", which may be empty");
    }
    if (args->password == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "createUser needs the field \"pwd\"");
    }
    if (!read_edit(request, args, &edit, err)) {
        return false;
    }
    /* If several clients race under the localhost exception, only one creates a user. */
    bool had_users = atomic_exchange(has_had_users, true);
    if (had_users && request->is_first_visit) {
        return error_set(err, ERROR_UNAUTHORIZED, "command createUser requires authentication");
    }
    if (!users_insert(request, make_user(request, &edit), err)) {
        if (!had_users) {
            *has_had_users = false;
        }
        return false;
    }
    return log_change(request, edit.id);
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

static bool change_roles(struct slice user, const struct edit *edit, struct arena *arena, struct value *out,
                         struct error *err) {
    struct grants held;
    if (!grants_parse(document_get(user, "roles").bytes, "", arena, &held, err)) {
        return false;
    }
    struct grant *items = ARENA_ARRAY(arena, struct grant, held.count + edit->granted.count);
    struct grants changed = {items, 0};
    for (size_t i = 0; i < held.count + edit->granted.count; i++) {
        struct grant grant = i < held.count ? held.items[i] : edit->granted.items[i - held.count];
        if (!grants_hold(changed, grant) && !grants_hold(edit->revoked, grant)) {
            items[changed.count++] = grant;
        }
    }
    *out = grants_describe(changed, arena);
    return changed.count <= GRANTS_MAX ||
           error_set(err, ERROR_BAD_VALUE, "a user may have %d roles, not %zu", GRANTS_MAX, changed.count);
}

static struct slice with_field(struct arena *arena, struct slice user, const char *name, struct value value) {
    return value_is_missing(value) ? user : document_with(arena, user, name, value);
}

static bool apply_edit(void *context, struct slice user, struct arena *arena, struct write_decision *out,
                       struct error *err) {
    const struct edit *edit = context;
    struct value credentials = edit->credentials;
    struct value roles = edit->roles;
    if ((value_is_missing(credentials) && edit->mechanisms != 0 &&
         !keep_mechanisms(user, edit->mechanisms, arena, &credentials, err)) ||
        (edit->granted.count + edit->revoked.count > 0 && !change_roles(user, edit, arena, &roles, err))) {
        return false;
    }
    user = with_field(arena, user, "credentials", credentials);
    user = with_field(arena, user, "customData", edit->custom_data);
    *out = (struct write_decision){WRITE_REPLACE, with_field(arena, user, "roles", roles)};
    return true;
}

/* Replacing the roles may revoke roles of any database, so it needs the right to revoke in all of them. */
static bool update_user_run(struct request *request, const void *data, struct error *err) {
    const struct user_args *args = data;
    enum action needs = (args->password != NULL || args->mechanisms.size > 0 ? ACTION_CHANGE_PASSWORD : 0) |
                        (args->custom_data.size > 0 ? ACTION_CHANGE_CUSTOM_DATA : 0);
    struct edit edit;
    if (needs == 0 && args->roles.size == 0) {
        return error_set(err, ERROR_BAD_VALUE, "updateUser needs pwd, mechanisms, customData or roles");
    }
    return access_require(request, needs, (struct resource){request->database, ""}, err) &&
           (args->roles.size == 0 || access_require(request, ACTION_REVOKE_ROLE, (struct resource){"", ""}, err)) &&
           read_edit(request, args, &edit, err) && users_modify(request, edit.id, apply_edit, &edit, err) &&
           log_change(request, edit.id);
}

static bool change_roles_run(struct request *request, const void *roles, struct error *err) {
    bool grants = strcmp(request->command->name, "grantRolesToUser") == 0;
    struct edit edit;
    if (document_is_empty(*(const struct slice *)roles)) {
        return error_set(err, ERROR_BAD_VALUE, "%s needs at least one role", request->command->name);
    }
    return read_name(request, &edit, err) &&
           read_roles(request, *(const struct slice *)roles, grants ? ACTION_GRANT_ROLE : ACTION_REVOKE_ROLE,
                      grants ? &edit.granted : &edit.revoked, err) &&
           users_modify(request, edit.id, apply_edit, &edit, err) && log_change(request, edit.id);
}

static bool decide_to_drop(void *context, UNUSED struct slice user, UNUSED struct arena *arena,
                           struct write_decision *out, UNUSED struct error *err) {
    struct access_settings *access = context;
    access->has_had_users = true; /* Dropping the last user must not bring the localhost exception back. */
    out->action = WRITE_DELETE;
    return true;
}

static bool drop_user(struct request *request, const char *id, struct error *err) {
    return users_modify(request, id, decide_to_drop, &request->service->access, err) && log_change(request, id);
}

static bool drop_user_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct edit edit;
    return read_name(request, &edit, err) && drop_user(request, edit.id, err);
}

static bool note_id(void *ids, struct slice user, UNUSED struct error *err) {
    builder_push(ids, document_get(user, "_id"));
    return true;
}

static bool drop_all_users_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct builder ids = builder_array(request->arena);
    int64_t dropped = 0;
    if (!users_visit(request, request->database, note_id, &ids, err)) {
        return false;
    }
    FOR_EACH_FIELD (id, builder_finish(&ids)) {
        if (drop_user(request, arena_copy_text(request->arena, id.value.bytes), err)) {
            dropped++;
        } else if (err->code != ERROR_USER_NOT_FOUND) {
            return false;
        }
    }
    builder_add(&request->reply, "n", value_integer(dropped));
    return true;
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
                                            .flags = COMMAND_WRITES | COMMAND_SECRET};
const struct command command_update_user = {.name = "updateUser",
                                            .run = update_user_run,
                                            .options = user_options,
                                            .args_size = sizeof(struct user_args),
                                            .flags = COMMAND_WRITES | COMMAND_SECRET};
const struct command command_grant_roles_to_user = {.name = "grantRolesToUser",
                                                    .run = change_roles_run,
                                                    .options = roles_options,
                                                    .args_size = sizeof(struct slice),
                                                    .flags = COMMAND_WRITES};
const struct command command_revoke_roles_from_user = {.name = "revokeRolesFromUser",
                                                       .run = change_roles_run,
                                                       .options = roles_options,
                                                       .args_size = sizeof(struct slice),
                                                       .flags = COMMAND_WRITES};
const struct command command_drop_user = {.name = "dropUser", .run = drop_user_run, .flags = COMMAND_WRITES};
const struct command command_drop_all_users = {
    .name = "dropAllUsersFromDatabase", .run = drop_all_users_run, .flags = COMMAND_WRITES};
