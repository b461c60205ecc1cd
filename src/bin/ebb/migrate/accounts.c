/* Users and roles. No stream tells of them, so each survey compares them whole. The target's own, which it had before
 * the migration, stay as they are: the tool itself is logged in as one of them. */
#include "bin/ebb/console.h"
#include "bin/ebb/migrate/migration.h"

struct account_kind {
    const char *noun;
    const char *field; /* In own_accounts. */
    const char *collection;
    const char *staged;
};

static const struct account_kind kinds[] = {
    {"user", "users", "system.users", STAGED_USERS},
    {"role", "roles", "system.roles", STAGED_ROLES},
};

/* `test` is "$in" for those with the ids of the target's own, and "$nin" for the others. */
static bool list(struct migration *migration, const struct side *side, const struct account_kind *kind,
                 const char *test, struct slice *accounts, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct value own = value_array(reply_part(migration->own_accounts, kind->field));
    struct value options = DOCUMENT(arena, {"filter", DOCUMENT(arena, {"_id", DOCUMENT(arena, {test, own})})},
                                    {"sort", DOCUMENT(arena, {"_id", value_int32(1)})});
    return scan_all(scan_find(side, "admin", kind->collection, options, arena), arena, accounts, err) ||
           (err->code == ERROR_UNAUTHORIZED &&
            error_set(err, err->code, "cannot read the %s's %s; give its user the role backup, or add --noUsers",
                      side->role, kind->field));
}

bool accounts_list_own(struct migration *migration, struct error *err) {
    struct builder own = builder_document(&migration->arena);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct slice accounts;
        if (!list(migration, &migration->target, &kinds[i], "$nin", &accounts, err)) {
            return false;
        }
        builder_open_array(&own, kinds[i].field);
        FOR_EACH_FIELD (account, accounts) {
            builder_push(&own, document_get(account.value.bytes, "_id"));
        }
        builder_close(&own);
    }
    migration->own_accounts = builder_finish(&own);
    return true;
}

/* The name of a certificate's user is its subject. */
static bool check_external_users(struct migration *migration, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct slice users;
    if (!list(migration, &migration->source, &kinds[0], "$nin", &users, err)) {
        return false;
    }
    FOR_EACH_FIELD (user, users) {
        const char *name = reply_text(arena, user.value.bytes, "user");
        if (strcmp(reply_text(arena, user.value.bytes, "db"), "$external") == 0 && strchr(name, '=') == NULL) {
            console_say(stdout,
                        "Note: the user %s of $external will not be able to log in; Ebb has only X.509 for that", name);
        }
    }
    return true;
}

bool accounts_check(struct migration *migration, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct slice accounts;
        if (!list(migration, &migration->source, &kinds[i], "$in", &accounts, err)) {
            return false;
        }
        FOR_EACH_FIELD (account, accounts) {
            console_say(stdout, "Note: the target has its own %s %s, which stays as it is", kinds[i].noun,
                        reply_text(&migration->scratch, account.value.bytes, "_id"));
        }
    }
    return !migration->target.is_ebb || check_external_users(migration, err);
}

/* A user who is replaced keeps the id that the target has given. */
static struct slice comparable(struct arena *arena, struct slice accounts) {
    struct builder all = builder_array(arena);
    FOR_EACH_FIELD (account, accounts) {
        builder_push(&all,
                     value_document(document_sorted(arena, document_without(arena, account.value.bytes, " userId "))));
    }
    return builder_finish(&all);
}

static bool compare(struct migration *migration, const struct slice *wanted, bool *are_equal, struct error *err) {
    *are_equal = true;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        struct slice found;
        if (!list(migration, &migration->target, &kinds[i], "$nin", &found, err)) {
            return false;
        }
        *are_equal &=
            document_equal(comparable(&migration->scratch, wanted[i]), comparable(&migration->scratch, found));
    }
    return true;
}

static bool stage(struct migration *migration, const struct account_kind *kind, struct slice wanted,
                  struct error *err) {
    struct arena *arena = &migration->scratch;
    const struct side *target = &migration->target;
    struct slice own;
    return list(migration, target, kind, "$in", &own, err) && side_drop(target, "admin", kind->staged, arena, err) &&
           side_insert(target, "admin", kind->staged, own, arena, NULL, err) &&
           side_insert(target, "admin", kind->staged, wanted, arena, NULL, err);
}

bool accounts_unstage(struct migration *migration, struct error *err) {
    return side_drop(&migration->target, "admin", STAGED_USERS, &migration->scratch, err) &&
           side_drop(&migration->target, "admin", STAGED_ROLES, &migration->scratch, err);
}

/* Uses mongorestore's command, since no other takes a password's stored keys. */
static bool replace_all(struct migration *migration, const struct slice *wanted, struct error *err) {
    struct arena *arena = &migration->scratch;
    const struct side *target = &migration->target;
    struct value merge = DOCUMENT(
        arena, {"_mergeAuthzCollections", value_int32(1)}, {"tempUsersCollection", value_text("admin." STAGED_USERS)},
        {"tempRolesCollection", value_text("admin." STAGED_ROLES)}, {"db", value_text("")}, {"drop", value_bool(true)});
    return stage(migration, &kinds[0], wanted[0], err) && stage(migration, &kinds[1], wanted[1], err) &&
           side_write(target, "admin", merge, arena, NULL, err) && accounts_unstage(migration, err);
}

bool accounts_align(struct migration *migration, struct error *err) {
    struct slice wanted[COUNT_OF(kinds)];
    bool are_equal = false;
    if (!list(migration, &migration->source, &kinds[0], "$nin", &wanted[0], err) ||
        !list(migration, &migration->source, &kinds[1], "$nin", &wanted[1], err) ||
        !compare(migration, wanted, &are_equal, err) ||
        (!are_equal && !(replace_all(migration, wanted, err) && compare(migration, wanted, &are_equal, err)))) {
        return false;
    }
    if (!are_equal) {
        progress_add_difference(migration, "the users or roles are not the same");
    }
    return true;
}
