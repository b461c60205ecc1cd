/* ebb migrate */
#include "bin/ebb/console.h"
#include "bin/ebb/migrate/migration.h"
#include "bin/ebb/subcommand.h"

struct migrate_settings {
    char *target;
    bool only_checks;
    bool skips_accounts;
};

static bool refuse_same(struct error *err) {
    return error_set(err, ERROR_USAGE, "the source and the target are the same");
}

static bool greet_both(struct migration *migration, struct error *err) {
    if (!side_greet(&migration->source, &migration->arena, err) ||
        !side_greet(&migration->target, &migration->arena, err)) {
        return false;
    }
    if (side_has_host_of(&migration->source, migration->target.hosts)) {
        return refuse_same(err);
    }
    return side_has_streams(&migration->source) ||
           error_set(err, ERROR_NOT_A_REPLICA_SET,
                     "the source is a single mongod, whose changes cannot be followed; restart it with --replSet and "
                     "run rs.initiate()");
}

/* One server may go by two names. It would lose every document that was mended, since that begins with a delete. */
static bool take_target(struct migration *migration, bool is_resuming, struct error *err) {
    bool is_same = false;
    if (!marker_write(migration, err) || !marker_is_on(migration, &migration->source, &is_same, err)) {
        return false;
    }
    return !is_same || ((is_resuming || marker_remove(migration, err)) && refuse_same(err));
}

static bool migrate(struct migration *migration, bool only_checks, struct error *err) {
    bool is_resuming = false;
    size_t obstacles = 0;
    if (!greet_both(migration, err) || !marker_read(migration, &is_resuming, err) ||
        (migration->has_accounts && migration->own_accounts.size == 0 && !accounts_list_own(migration, err)) ||
        !check_obstacles(migration, &obstacles, err) || (only_checks && !check_lifetimes(migration, err))) {
        return false;
    }
    if (obstacles > 0) {
        return error_set(err, ERROR_NOT_IMPLEMENTED,
                         "not everything would carry over; change that on the source first");
    }
    if (only_checks) {
        console_say(stdout, "Everything would carry over.");
        return true;
    }
    if (!take_target(migration, is_resuming, err)) {
        return false;
    }
    console_say(stdout, "%s from %s to %s.", is_resuming ? "Resuming the migration" : "Migrating",
                remote_name(migration->source.remote), remote_name(migration->target.remote));
    if (!rounds_run(migration, err)) {
        return false;
    }
    console_say(stdout, "Done: both sides are equal, and the target's expiry is on. Point the application at it.");
    return true;
}

static bool migrate_run(struct remote *remote, const void *given, struct error *err) {
    const struct migrate_settings *settings = given;
    struct migration migration = {.source = {.remote = remote, .role = "source"},
                                  .target = {.role = "target"},
                                  .has_accounts = !settings->skips_accounts};
    migration.collections.arena = &migration.arena;
    bool ok = remote_open_other(settings->target, "EBB_TARGET_PASSWORD", "Password on the target: ", 0,
                                &migration.target.remote, err) &&
              migrate(&migration, settings->only_checks, err);
    compare_end(&migration);
    follow_close(&migration.source_stream);
    follow_close(&migration.target_stream);
    FOR_EACH_ENTRY (entry, &migration.collections) {
        collection_free(entry->value);
    }
    remote_close(migration.target.remote);
    buffer_free(&migration.differences);
    arena_free(&migration.scratch);
    arena_free(&migration.arena);
    return ok;
}

#define AT(field) offsetof(struct migrate_settings, field)
static const struct setting target_operand = {"target", SETTING_ADDRESS, AT(target), "TARGET",
                                              "an empty server or set; $EBB_TARGET_PASSWORD may hold its password"};
static const struct setting migrate_settings[] = {
    {"check", SETTING_SWITCH, AT(only_checks), NULL, "only list what would not carry over, or will never expire"},
    {"noUsers", SETTING_SWITCH, AT(skips_accounts), NULL, "leave users and roles behind"},
    {0},
};
#undef AT

const struct subcommand subcommand_migrate = {
    .name = "migrate",
    .summary = "Copy a running mongod set or Ebb, follow it until Ctrl-C, and check that the copy is equal.",
    .settings = migrate_settings,
    .operand = &target_operand,
    .defaults = &(const struct migrate_settings){0},
    .size = sizeof(struct migrate_settings),
    .run = migrate_run,
};
