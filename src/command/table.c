/* The command table. */
#include "base/text.h"
#include "command/access/guards.h"
#include "command/commands.h"
#include "command/monitor/usage.h"

/* Searched in order, so the busiest come first. Where a command needs only a login and has no guard, its handler
 * asks for more as it learns which collection, or whose cursor, session, operation, user or role is meant. */
static const struct {
    const struct command *command;
    struct access_rule rule;
} command_table[] = {
    {&command_find, {ACTION_FIND}},
    {&command_insert, {ACTION_INSERT, guard_validation}},
    {&command_update, {ACTION_UPDATE, guard_update}},
    {&command_delete, {ACTION_REMOVE}},
    {&command_find_and_modify, {ACTION_FIND, guard_find_and_modify}},
    {&command_bulk_write, {ACTION_LOGIN}},
    {&command_commit_transaction, {ACTION_LOGIN}},
    {&command_abort_transaction, {ACTION_LOGIN}},
    {&command_get_more, {ACTION_LOGIN}},
    {&command_aggregate, {ACTION_LOGIN, guard_aggregate}},
    {&command_count, {ACTION_FIND}},
    {&command_distinct, {ACTION_FIND}},
    {&command_kill_cursors, {ACTION_LOGIN}},
    {&command_explain, {ACTION_LOGIN}},
    {&command_hello, {ACTION_ANYONE}},
    {&command_is_master, {ACTION_ANYONE}},
    {&command_ping, {ACTION_ANYONE}},
    {&command_end_sessions, {ACTION_LOGIN}},
    {&command_create, {ACTION_CREATE_COLLECTION, guard_definition}},
    {&command_coll_mod, {ACTION_COLL_MOD, guard_definition}},
    {&command_drop, {ACTION_DROP_COLLECTION}},
    {&command_drop_database, {ACTION_DROP_DATABASE}},
    {&command_rename_collection, {ACTION_LOGIN, guard_rename}},
    {&command_convert_to_capped, {ACTION_FIND | ACTION_DROP_COLLECTION | ACTION_CREATE_COLLECTION}},
    {&command_clone_as_capped, {ACTION_FIND}},
    {&command_list_databases, {ACTION_LOGIN, guard_list_databases}},
    {&command_list_collections, {ACTION_LOGIN, guard_list_collections}},
    {&command_create_indexes, {ACTION_CREATE_INDEX}},
    {&command_drop_indexes, {ACTION_DROP_INDEX}},
    {&command_list_indexes, {ACTION_LIST_INDEXES}},
    {&command_expiry_report, {ACTION_COLL_STATS}},
    {&command_expiry_purge, {ACTION_COLL_MOD}},
    {&command_expiry_erase, {ACTION_SET_PARAMETER}},
    {&command_expiry_accept_clock, {ACTION_SET_PARAMETER}},
    {&command_start_session, {ACTION_LOGIN}},
    {&command_refresh_sessions, {ACTION_LOGIN}},
    {&command_kill_sessions, {ACTION_LOGIN}},
    {&command_kill_all_sessions, {ACTION_KILL_ANY_SESSION}},
    {&command_sasl_start, {ACTION_ANYONE}},
    {&command_sasl_continue, {ACTION_ANYONE}},
    {&command_authenticate, {ACTION_ANYONE}},
    {&command_logout, {ACTION_LOGIN}},
    {&command_create_user, {ACTION_CREATE_USER}},
    {&command_update_user, {ACTION_LOGIN}},
    {&command_drop_user, {ACTION_DROP_USER}},
    {&command_drop_all_users, {ACTION_DROP_USER}},
    {&command_grant_roles_to_user, {ACTION_LOGIN}},
    {&command_revoke_roles_from_user, {ACTION_LOGIN}},
    {&command_users_info, {ACTION_LOGIN}},
    {&command_create_role, {ACTION_CREATE_ROLE}},
    {&command_update_role, {ACTION_LOGIN}},
    {&command_drop_role, {ACTION_DROP_ROLE}},
    {&command_drop_all_roles, {ACTION_DROP_ROLE}},
    {&command_grant_roles_to_role, {ACTION_LOGIN}},
    {&command_revoke_roles_from_role, {ACTION_LOGIN}},
    {&command_grant_privileges, {ACTION_LOGIN}},
    {&command_revoke_privileges, {ACTION_LOGIN}},
    {&command_roles_info, {ACTION_LOGIN}},
    {&command_merge_accounts, {ACTION_LOGIN}},
    {&command_build_info, {ACTION_ANYONE}},
    {&command_host_info, {ACTION_HOST_INFO}},
    {&command_whats_my_uri, {ACTION_LOGIN}},
    {&command_connection_status, {ACTION_ANYONE}},
    {&command_get_cmd_line_opts, {ACTION_GET_CMD_LINE_OPTS}},
    {&command_list_commands, {ACTION_ANYONE}},
    {&command_get_log, {ACTION_GET_LOG}},
    {&command_server_status, {ACTION_SERVER_STATUS}},
    {&command_db_stats, {ACTION_DB_STATS}},
    {&command_coll_stats, {ACTION_COLL_STATS}},
    {&command_data_size, {ACTION_LOGIN, guard_data_size}},
    {&command_top, {ACTION_TOP}},
    {&command_current_op, {ACTION_LOGIN, guard_current_op}},
    {&command_profile, {ACTION_LOGIN, guard_profile}},
    {&command_get_parameter, {ACTION_GET_PARAMETER}},
    {&command_set_parameter, {ACTION_SET_PARAMETER}},
    {&command_set_compatibility, {ACTION_REPL_SET_CONFIGURE}},
    {&command_kill_op, {ACTION_LOGIN}},
    {&command_shutdown, {ACTION_SHUTDOWN}},
    {&command_validate, {ACTION_VALIDATE}},
    {&command_validate_metadata, {ACTION_LOGIN}},
    {&command_file_md5, {ACTION_LOGIN}},
    {&command_fsync, {ACTION_FSYNC}},
    {&command_fsync_unlock, {ACTION_UNLOCK}},
    {&command_log_rotate, {ACTION_LOG_ROTATE}},
    {&command_rotate_certificates, {ACTION_ROTATE_CERTIFICATES}},
    {&command_get_default_concerns, {ACTION_GET_DEFAULT_CONCERNS}},
    {&command_set_default_concerns, {ACTION_SET_DEFAULT_CONCERNS}},
    {&command_backup, {ACTION_BACKUP}},
    {&command_backup_log, {ACTION_BACKUP}},
    {&command_apply_ops, {ACTION_LOGIN}},
    {&command_compact, {ACTION_COMPACT}},
    {&command_auto_compact, {ACTION_SET_PARAMETER}},
    {&command_db_hash, {ACTION_FIND}},
    {&command_repl_set_initiate, {ACTION_REPL_SET_CONFIGURE}},
    {&command_repl_set_reconfig, {ACTION_REPL_SET_CONFIGURE}},
    {&command_repl_set_get_config, {ACTION_REPL_SET_GET_CONFIG}},
    {&command_repl_set_get_status, {ACTION_REPL_SET_GET_STATUS}},
    {&command_repl_set_step_down, {ACTION_REPL_SET_STATE_CHANGE}},
};

/* MongoDB's commands that Ebb lacks. Where a standalone mongod refuses one too, tools go by its code. */
static const struct refusal {
    const char *names; /* Each between spaces. */
    int code;
    const char *reason;
} refusals[] = {
    {" prepareTransaction coordinateCommitTransaction ", ERROR_NOT_IMPLEMENTED,
     "a transaction in Ebb stays within one replica set"},
    {" mapReduce mapreduce ", ERROR_NOT_IMPLEMENTED, "Ebb runs no JavaScript; use aggregate"},
    {" replSetStepUp replSetFreeze replSetMaintenance replSetSyncFrom replSetResizeOplog appendOplogNote ",
     ERROR_NO_REPLICATION_ENABLED, "an Ebb replica set has no oplog, and its members are all alike"},
    {" enableSharding shardCollection reshardCollection addShard removeShard listShards moveChunk moveRange "
     "movePrimary split splitVector balancerStart balancerStop balancerStatus shardingState isdbgrid ",
     ERROR_COMMAND_NOT_FOUND, "Ebb has no sharding"},
    {" createSearchIndexes dropSearchIndex updateSearchIndex listSearchIndexes ", ERROR_NOT_IMPLEMENTED,
     "Ebb has no Atlas search; use a text index"},
    {" planCacheClear planCacheClearFilters planCacheListFilters planCacheSetFilter setQuerySettings "
     "removeQuerySettings ",
     ERROR_NOT_IMPLEMENTED, "Ebb plans each query afresh; use hint to choose an index"},
    {" getClusterParameter setClusterParameter ", ERROR_COMMAND_NOT_FOUND,
     "Ebb has only server parameters; changeStreamHistorySeconds bounds the age of pre-images"},
    {" reIndex killAllSessionsByPattern ", ERROR_NOT_IMPLEMENTED, "Ebb does not have it"},
};

static bool is_named(const char *spelling, struct slice name) {
    return spelling != NULL && name.size > 0 && (uint8_t)spelling[0] == name.data[0] && slice_is(name, spelling);
}

static bool refuse_command(struct slice name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (text_lists_word(refusals[i].names, name)) {
            return error_unsupported(err, refusals[i].code, "command \"%.*s\" is not supported: %s", SLICE_ARGS(name),
                                     refusals[i].reason);
        }
    }
    error_fill(err, ERROR_COMMAND_NOT_FOUND, "no such command: \"%.*s\"", SLICE_ARGS(name));
    err->is_unsupported =
        !slice_is(name, "atlasVersion"); /* mongosh asks that of every server, and mongod lacks it too. */
    return false;
}

const struct command *commands_find(struct slice name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(command_table); i++) {
        if (is_named(command_table[i].command->name, name) || is_named(command_table[i].command->alias, name)) {
            return command_table[i].command;
        }
    }
    refuse_command(name, err);
    return NULL;
}

const struct access_rule *commands_rule(const struct command *command) {
    for (size_t i = 0; i < COUNT_OF(command_table); i++) {
        if (command_table[i].command == command) {
            return &command_table[i].rule;
        }
    }
    static const struct access_rule nobody = {0};
    return &nobody;
}

size_t commands_position(const struct access_rule *rule) {
    _Static_assert(COUNT_OF(command_table) <= USAGE_COMMANDS_MAX, "each command needs its counters");
    return (size_t)((const char *)rule - (const char *)command_table) / sizeof command_table[0];
}

const char *commands_name_at(size_t position) {
    return position < COUNT_OF(command_table) ? command_table[position].command->name : NULL;
}

static bool list_commands_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    struct builder *reply = &request->reply;
    builder_open_document(reply, "commands");
    for (size_t i = 0; i < COUNT_OF(command_table); i++) {
        const struct command *command = command_table[i].command;
        builder_open_document(reply, command->name);
        builder_add(reply, "help", value_text(""));
        builder_add(reply, "requiresAuth", value_bool(command_table[i].rule.needs != ACTION_ANYONE));
        builder_add(reply, "adminOnly", value_bool((command->flags & COMMAND_ADMIN_ONLY) != 0));
        builder_open_array(reply, "apiVersions");
        if ((command->flags & COMMAND_STABLE_API) != 0) {
            builder_push(reply, value_text("1"));
        }
        builder_close(reply);
        builder_close(reply);
    }
    builder_close(reply);
    return true;
}

const struct command command_list_commands = {
    .name = "listCommands", .run = list_commands_run, .flags = COMMAND_ANY_FIELDS};
