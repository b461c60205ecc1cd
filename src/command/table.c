/* The command table. */
#include "command/commands.h"

/* Searched in order, so the busiest come first. */
static const struct command *const command_table[] = {
    &command_find,
    &command_insert,
    &command_update,
    &command_delete,
    &command_find_and_modify,
    &command_get_more,
    &command_aggregate,
    &command_count,
    &command_distinct,
    &command_kill_cursors,
    &command_explain,
    &command_hello,
    &command_is_master,
    &command_ping,
    &command_end_sessions,
    &command_create,
    &command_coll_mod,
    &command_drop,
    &command_drop_database,
    &command_rename_collection,
    &command_list_databases,
    &command_list_collections,
    &command_create_indexes,
    &command_drop_indexes,
    &command_list_indexes,
    &command_start_session,
    &command_refresh_sessions,
    &command_kill_sessions,
    &command_kill_all_sessions,
    &command_build_info,
    &command_host_info,
    &command_whats_my_uri,
    &command_connection_status,
    &command_get_cmd_line_opts,
    &command_list_commands,
    &command_get_log,
    &command_server_status,
    &command_db_stats,
    &command_coll_stats,
    &command_data_size,
    &command_top,
    &command_current_op,
    &command_profile,
    &command_get_parameter,
    &command_set_parameter,
    &command_kill_op,
    &command_shutdown,
    &command_validate,
    &command_fsync,
    &command_compact,
};

/* MongoDB's commands that Ebb lacks. Where a standalone mongod refuses one too, tools go by its code. */
static const struct refusal {
    const char *names; /* Each between spaces. */
    int code;
    const char *reason;
} refusals[] = {
    {" commitTransaction abortTransaction prepareTransaction ", ERROR_NOT_IMPLEMENTED,
     "Ebb has no multi-document transactions"},
    {" mapReduce mapreduce ", ERROR_NOT_IMPLEMENTED, "Ebb runs no JavaScript; use aggregate"},
    {" bulkWrite ", ERROR_NOT_IMPLEMENTED, "use a collection's bulkWrite, which sends insert, update and delete"},
    {" authenticate saslStart saslContinue logout createUser updateUser dropUser dropAllUsersFromDatabase usersInfo "
     "grantRolesToUser revokeRolesFromUser createRole updateRole dropRole dropAllRolesFromDatabase rolesInfo "
     "grantRolesToRole revokeRolesFromRole grantPrivilegesToRole revokePrivilegesFromRole ",
     ERROR_NOT_IMPLEMENTED, "Ebb has no users or roles"},
    {" replSetGetStatus replSetGetConfig replSetInitiate replSetReconfig replSetStepDown replSetStepUp replSetFreeze "
     "replSetMaintenance replSetSyncFrom replSetResizeOplog appendOplogNote ",
     ERROR_NO_REPLICATION_ENABLED, "this server is not a member of a replica set"},
    {" enableSharding shardCollection reshardCollection addShard removeShard listShards moveChunk moveRange "
     "movePrimary split splitVector balancerStart balancerStop balancerStatus shardingState isdbgrid ",
     ERROR_COMMAND_NOT_FOUND, "Ebb has no sharding"},
    {" createSearchIndexes dropSearchIndex updateSearchIndex listSearchIndexes ", ERROR_NOT_IMPLEMENTED,
     "Ebb has no text or vector search"},
    {" planCacheClear planCacheClearFilters planCacheListFilters planCacheSetFilter setQuerySettings "
     "removeQuerySettings ",
     ERROR_NOT_IMPLEMENTED, "Ebb plans each query afresh; use hint to choose an index"},
    {" convertToCapped cloneCollectionAsCapped ", ERROR_NOT_IMPLEMENTED,
     "create a capped collection and fill it with $merge"},
    {" fsyncUnlock ", ERROR_ILLEGAL_OPERATION, "Ebb is never locked by fsync"},
    {" applyOps reIndex dbHash filemd5 logRotate setFeatureCompatibilityVersion setDefaultRWConcern "
     "getDefaultRWConcern killAllSessionsByPattern ",
     ERROR_NOT_IMPLEMENTED, "Ebb does not have it"},
};

static bool list_holds(const char *names, struct slice name) {
    for (const char *word = names + 1; *word != '\0'; word += strcspn(word, " ") + 1) {
        if (slice_equal(name, slice_of(word, strcspn(word, " ")))) {
            return true;
        }
    }
    return false;
}

static bool is_named(const char *spelling, struct slice name) {
    return spelling != NULL && name.size > 0 && (uint8_t)spelling[0] == name.data[0] && slice_is(name, spelling);
}

const struct command *commands_find(struct slice name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(command_table); i++) {
        if (is_named(command_table[i]->name, name) || is_named(command_table[i]->alias, name)) {
            return command_table[i];
        }
    }
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        if (list_holds(refusals[i].names, name)) {
            error_fill(err, refusals[i].code, "command \"%.*s\" is not supported: %s", SLICE_ARGS(name),
                       refusals[i].reason);
            return NULL;
        }
    }
    error_fill(err, ERROR_COMMAND_NOT_FOUND, "no such command: \"%.*s\"", SLICE_ARGS(name));
    return NULL;
}

const char *commands_name_at(size_t position) {
    return position < COUNT_OF(command_table) ? command_table[position]->name : NULL;
}

static bool list_commands_run(struct request *request, UNUSED const void *args, UNUSED struct error *err) {
    struct builder *reply = &request->reply;
    builder_open_document(reply, "commands");
    for (size_t i = 0; i < COUNT_OF(command_table); i++) {
        const struct command *command = command_table[i];
        builder_open_document(reply, command->name);
        builder_add(reply, "help", value_text(""));
        builder_add(reply, "requiresAuth", value_bool(false));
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
