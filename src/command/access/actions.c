#include "command/access/actions.h"

#include "base/compiler.h"
#include "base/text.h"

static const struct {
    enum action action;
    const char *name;
} action_names[] = {
    {ACTION_FIND, "find"},
    {ACTION_INSERT, "insert"},
    {ACTION_UPDATE, "update"},
    {ACTION_REMOVE, "remove"},
    {ACTION_BYPASS_VALIDATION, "bypassDocumentValidation"},
    {ACTION_CREATE_COLLECTION, "createCollection"},
    {ACTION_DROP_COLLECTION, "dropCollection"},
    {ACTION_RENAME_IN_DATABASE, "renameCollectionSameDB"},
    {ACTION_CREATE_INDEX, "createIndex"},
    {ACTION_DROP_INDEX, "dropIndex"},
    {ACTION_COLL_MOD, "collMod"},
    {ACTION_DROP_DATABASE, "dropDatabase"},
    {ACTION_LIST_COLLECTIONS, "listCollections"},
    {ACTION_LIST_INDEXES, "listIndexes"},
    {ACTION_COLL_STATS, "collStats"},
    {ACTION_DB_STATS, "dbStats"},
    {ACTION_INDEX_STATS, "indexStats"},
    {ACTION_COMPACT, "compact"},
    {ACTION_VALIDATE, "validate"},
    {ACTION_ENABLE_PROFILER, "enableProfiler"},
    {ACTION_CREATE_USER, "createUser"},
    {ACTION_DROP_USER, "dropUser"},
    {ACTION_VIEW_USER, "viewUser"},
    {ACTION_CHANGE_PASSWORD, "changePassword"},
    {ACTION_CHANGE_CUSTOM_DATA, "changeCustomData"},
    {ACTION_GRANT_ROLE, "grantRole"},
    {ACTION_REVOKE_ROLE, "revokeRole"},
    {ACTION_VIEW_ROLE, "viewRole"},
    {ACTION_CREATE_ROLE, "createRole"},
    {ACTION_DROP_ROLE, "dropRole"},
    {ACTION_SET_RESTRICTION, "setAuthenticationRestriction"},
    {ACTION_CHANGE_OWN_PASSWORD, "changeOwnPassword"},
    {ACTION_CHANGE_OWN_CUSTOM_DATA, "changeOwnCustomData"},
    {ACTION_CHANGE_STREAM, "changeStream"},
    {ACTION_LIST_DATABASES, "listDatabases"},
    {ACTION_SERVER_STATUS, "serverStatus"},
    {ACTION_TOP, "top"},
    {ACTION_HOST_INFO, "hostInfo"},
    {ACTION_GET_LOG, "getLog"},
    {ACTION_GET_CMD_LINE_OPTS, "getCmdLineOpts"},
    {ACTION_GET_PARAMETER, "getParameter"},
    {ACTION_SET_PARAMETER, "setParameter"},
    {ACTION_IN_PROGRESS, "inprog"},
    {ACTION_LIST_SESSIONS, "listSessions"},
    {ACTION_KILL_OP, "killop"},
    {ACTION_KILL_ANY_CURSOR, "killAnyCursor"},
    {ACTION_KILL_ANY_SESSION, "killAnySession"},
    {ACTION_FSYNC, "fsync"},
    {ACTION_SHUTDOWN, "shutdown"},
    {ACTION_REPL_SET_GET_STATUS, "replSetGetStatus"},
    {ACTION_REPL_SET_GET_CONFIG, "replSetGetConfig"},
    {ACTION_REPL_SET_CONFIGURE, "replSetConfigure"},
    {ACTION_REPL_SET_STATE_CHANGE, "replSetStateChange"},
    {ACTION_BACKUP, "readBackupFile"},
    {ACTION_UNLOCK, "unlock"},
    {ACTION_LOG_ROTATE, "logRotate"},
    {ACTION_ROTATE_CERTIFICATES, "rotateCertificates"},
    {ACTION_GET_DEFAULT_CONCERNS, "getDefaultRWConcern"},
    {ACTION_SET_DEFAULT_CONCERNS, "setDefaultRWConcern"},
    {ACTION_INTERNAL, "internal"},
};

/* A role may name these, and they allow nothing. Only the key file gives "internal". */
static const char inert_names[] =
    " "
    "addShard allCollectionStats analyze analyzeShardKey appendOplogNote applicationMessage applyOps auditConfigure "
    "authSchemaUpgrade bypassDefaultMaxTimeMS bypassWriteBlockingMode checkFreeMonitoringStatus "
    "checkMetadataConsistency cleanupOrphaned cleanupStructuredEncryptionData clearJumboFlag "
    "compactStructuredEncryptionData configureQueryAnalyzer connPoolStats connPoolSync containerDelete "
    "containerInsert convertToCapped cpuProfiler createSearchIndexes dbCheck dbHash dropConnections dropSearchIndex "
    "enableSharding exportCollection flushRouterConfig forceUUID getClusterParameter getDatabaseVersion "
    "getShardMap getShardVersion getTransitionToDedicatedConfigServerStatus impersonate "
    "importCollection internal invalidateUserCache issueDirectShardOperations killCursors listCachedAndActiveUsers "
    "listClusterCatalog listExtensions listSampledQueries listSearchIndexes listShards moveChunk "
    "moveCollection netstat oidReset oidcListKeys oidcRefreshKeys performRawDataOperations planCacheIndexFilter "
    "planCacheRead planCacheWrite querySettings queryStatsRead queryStatsReadTransformed reIndex "
    "refineCollectionShardKey removeShard replSetHeartbeat replSetResizeOplog reshardCollection resync "
    "rewriteCollection setClusterParameter setFeatureCompatibilityVersion "
    "setFreeMonitoring setUserWriteBlockMode shardDrainingStatus shardedDataDistribution shardingState splitChunk "
    "splitVector storageDetails touch trafficRecord transitionFromDedicatedConfigServer "
    "transitionToDedicatedConfigServer unshardCollection updateSearchIndex useTenant useUUID ";

const char *action_name(enum action actions) {
    for (size_t i = 0; i < COUNT_OF(action_names); i++) {
        if ((actions & action_names[i].action) != 0) {
            return action_names[i].name;
        }
    }
    return "login";
}

enum action action_find(struct slice name) {
    enum action found = slice_is(name, "anyAction") ? ACTIONS_ON_DATA | ACTIONS_ON_SERVER : 0;
    for (size_t i = 0; i < COUNT_OF(action_names); i++) {
        found |= slice_is(name, action_names[i].name) ? action_names[i].action : 0;
    }
    return found & ~ACTION_INTERNAL;
}

bool action_exists(struct slice name) {
    return action_find(name) != 0 || text_lists_word(inert_names, name);
}
