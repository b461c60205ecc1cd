/* This file also has the command _mergeAuthzCollections, with which mongorestore hands over the users and roles that it
 * has put in two collections. */
#include "command/access/restoring.h"

#include "base/key_table.h"
#include "command/access/granting.h"
#include "command/access/users.h"
#include "command/core/namespace.h"

/* The fields of a user or a role. */
struct dumped {
    const char *id;
    struct value name;
    const char *database;
    struct value uuid;
    struct slice credentials;
    struct slice custom_data;
    struct slice privileges;
    struct slice roles;
    struct slice restrictions;
};

#define AT(field) offsetof(struct dumped, field)
static const struct option_spec user_fields[] = {
    {"_id", OPTION_STRING, AT(id), .required = true},
    {"userId", OPTION_UUID, AT(uuid)},
    {"user", OPTION_VALUE, AT(name), .required = true},
    {"db", OPTION_STRING, AT(database), .required = true},
    {"credentials", OPTION_DOCUMENT, AT(credentials), .required = true},
    {"customData", OPTION_DOCUMENT, AT(custom_data), .not_null = true},
    {"roles", OPTION_ARRAY, AT(roles), .required = true},
    {"authenticationRestrictions", OPTION_ARRAY, AT(restrictions), .not_null = true},
    {0},
};
static const struct option_spec role_fields[] = {
    {"_id", OPTION_STRING, AT(id), .required = true},
    {"role", OPTION_VALUE, AT(name), .required = true},
    {"db", OPTION_STRING, AT(database), .required = true},
    {"privileges", OPTION_ARRAY, AT(privileges), .required = true},
    {"roles", OPTION_ARRAY, AT(roles), .required = true},
    {"authenticationRestrictions", OPTION_ARRAY, AT(restrictions), .not_null = true},
    {0},
};
#undef AT

static bool check_credentials(struct request *request, const struct dumped *user, struct error *err) {
    if (strcmp(user->database, EXTERNAL_DATABASE) == 0) {
        return slice_equal(user->credentials, user_external_credentials(request->arena).bytes) ||
               error_set(err, ERROR_BAD_VALUE, "a user of " EXTERNAL_DATABASE " has no password");
    }
    FOR_EACH_FIELD (stored, user->credentials) {
        enum mechanism mechanism;
        struct credential credential;
        if (!mechanism_find(stored.name, &mechanism) ||
            !credential_read(stored.value, mechanism, request->arena, &credential)) {
            return error_set(err, ERROR_BAD_VALUE, "its %.*s credential is malformed, or of a kind that Ebb lacks",
                             SLICE_ARGS(stored.name));
        }
    }
    return true;
}

/* RESTORE-1. Gives the document to store. */
static bool check_account(struct request *request, const struct account_kind *kind, struct slice document,
                          struct slice *out, struct error *err) {
    bool is_user = kind == &users_kind;
    struct dumped fields = {0};
    struct qualified_name name;
    struct grants roles;
    struct privileges privileges;
    if (!options_parse(is_user ? user_fields : role_fields, kind->noun, document, request->arena, &fields, err) ||
        !granting_read_name(request, kind, fields.name, fields.database, &name, err) ||
        !access_require(request, is_user ? ACTION_CREATE_USER : ACTION_CREATE_ROLE,
                        (struct resource){name.database, ""}, err) ||
        !granting_read_roles(request, fields.roles, ACTION_GRANT_ROLE, &roles, err) ||
        !granting_read_privileges(request, fields.privileges, ACTION_GRANT_ROLE, &privileges, err) ||
        !granting_check_restrictions(request, name.database, fields.restrictions, err)) {
        return false;
    }
    if (strcmp(fields.id, account_id(request->arena, name.database, name.name)) != 0) {
        return error_set(err, ERROR_BAD_VALUE, "its _id must be its database, a dot and its name");
    }
    *out = document_with(request->arena, document, "roles", grants_describe(roles, request->arena));
    if (is_user && value_is_nullish(fields.uuid)) {
        *out = document_with(request->arena, *out, "userId", user_new_uuid(request->arena));
    }
    return is_user ? check_credentials(request, &fields, err) && user_check_custom_data(fields.custom_data, err)
                   : granting_check_reach(name, roles, privileges, err);
}

static const char *text_of(struct request *request, struct slice account, const char *field) {
    return arena_copy_text(request->arena, document_get(account, field).bytes);
}

static bool check_removal(struct request *request, const struct account_kind *kind, struct slice account,
                          struct error *err) {
    return access_require(request, kind == &users_kind ? ACTION_DROP_USER : ACTION_DROP_ROLE,
                          (struct resource){text_of(request, account, "db"), ""}, err);
}

/* What a restore does to one account. */
struct step {
    const struct account_kind *kind;
    struct slice stored; /* Empty if it is new. */
    struct slice wanted; /* Empty if it is to go. */
};

static bool plan_put(struct request *request, const struct account_kind *kind, struct slice dumped, bool replaces,
                     struct step *out, struct error *err) {
    *out = (struct step){kind};
    if (!check_account(request, kind, dumped, &out->wanted, err)) {
        return error_set(err, err->code, "cannot restore the %s %s: %s", kind->noun,
                         value_describe(request->arena, document_get(dumped, "_id")), err->message);
    }
    if (!accounts_find(request, kind, text_of(request, dumped, "_id"), &out->stored, err)) {
        return false;
    }
    if (out->stored.size == 0) {
        return true;
    }
    /* A user who is replaced stays logged in, or mongorestore could not clear up after itself. */
    out->wanted = replaces ? document_with(request->arena, out->wanted, "userId", document_get(out->stored, "userId"))
                           : out->stored;
    return !replaces || check_removal(request, kind, out->stored, err);
}

static bool take_step(struct request *request, struct step step, struct error *err) {
    if (step.wanted.size == 0) {
        return accounts_remove(request, step.kind, step.stored, err);
    }
    if (step.stored.size == 0) {
        return accounts_insert(request, step.kind, step.wanted, err);
    }
    return slice_equal(step.stored, step.wanted) || accounts_replace(request, step.kind, step.wanted, err);
}

bool restoring_put(struct request *request, const struct account_kind *kind, struct slice dumped, struct error *err) {
    struct step step;
    return plan_put(request, kind, dumped, true, &step, err) && take_step(request, step, err);
}

bool restoring_remove(struct request *request, const struct account_kind *kind, struct slice stored,
                      struct error *err) {
    return check_removal(request, kind, stored, err) && accounts_remove(request, kind, stored, err);
}

struct merge_args {
    const char *users_ns;
    const char *roles_ns;
    const char *database; /* "" for all. */
    bool drops;           /* Accounts that exist are replaced, or removed if the dump lacks them. */
};

/* The role `restore` can fill mongorestore's own two collections, but cannot read any. */
static bool check_source(struct request *request, const char *ns, struct error *err) {
    bool is_usual = strcmp(ns, "admin.tempusers") == 0 || strcmp(ns, "admin.temproles") == 0;
    return namespace_check(request->arena, slice_from_text(ns), err) &&
           access_require(request, is_usual ? ACTION_INSERT : ACTION_FIND, resource_of(request->arena, ns), err);
}

static bool plan_merge(struct request *request, const struct merge_args *args, const struct account_kind *kind,
                       const char *ns, struct buffer *steps, struct error *err) {
    const char *database = args->database[0] != '\0' ? args->database : NULL;
    struct key_table restored = {.arena = request->arena};
    struct documents dumped;
    struct documents stored = {0};
    if (ns == NULL || ns[0] == '\0') {
        return true;
    }
    bool ok = check_source(request, ns, err) && accounts_list(request, ns, database, &dumped, err) &&
              (!args->drops || accounts_list(request, kind->ns, database, &stored, err));
    for (size_t i = 0; ok && i < dumped.count; i++) {
        ok = plan_put(request, kind, dumped.items[i], args->drops, BUFFER_PUSH(steps, struct step), err);
        if (ok) {
            key_table_add(&restored, document_get(dumped.items[i], "_id").bytes, NULL);
        }
    }
    for (size_t i = 0; ok && i < stored.count; i++) {
        if (key_table_find(&restored, document_get(stored.items[i], "_id").bytes) == NULL) {
            *BUFFER_PUSH(steps, struct step) = (struct step){kind, stored.items[i]};
            ok = check_removal(request, kind, stored.items[i], err);
        }
    }
    return ok;
}

/* Nothing changes unless all is allowed. */
static bool merge_run(struct request *request, const void *data, struct error *err) {
    const struct merge_args *args = data;
    struct buffer steps = {.arena = request->arena};
    bool ok = plan_merge(request, args, &roles_kind, args->roles_ns, &steps, err) &&
              plan_merge(request, args, &users_kind, args->users_ns, &steps, err);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&steps, struct step); i++) {
        ok = take_step(request, BUFFER_ITEMS(&steps, struct step)[i], err);
    }
    return ok;
}

static const struct option_spec merge_options[] = {
    {"tempUsersCollection", OPTION_STRING, offsetof(struct merge_args, users_ns)},
    {"tempRolesCollection", OPTION_STRING, offsetof(struct merge_args, roles_ns)},
    {"db", OPTION_STRING, offsetof(struct merge_args, database), .required = true},
    {"drop", OPTION_FLAG, offsetof(struct merge_args, drops)},
    {0},
};

const struct command command_merge_accounts = {.name = "_mergeAuthzCollections",
                                               .run = merge_run,
                                               .options = merge_options,
                                               .args_size = sizeof(struct merge_args),
                                               .flags = COMMAND_ADMIN_ONLY | COMMAND_WRITES | COMMAND_ON_ACCOUNTS};
