/* command/access/actions.h: what a role may allow and a command may need. They are bits, and but for the first two
 * they are MongoDB's privilege actions. */
#pragma once

#include "base/slice.h"

enum action {
    ACTION_ANYONE = 1ULL << 0, /* Held even before login. */
    ACTION_LOGIN = 1ULL << 1,  /* Held by every user. */

    /* On a collection or a database */
    ACTION_FIND = 1ULL << 2,
    ACTION_INSERT = 1ULL << 3,
    ACTION_UPDATE = 1ULL << 4,
    ACTION_REMOVE = 1ULL << 5,
    ACTION_BYPASS_VALIDATION = 1ULL << 6,
    ACTION_CREATE_COLLECTION = 1ULL << 7,
    ACTION_DROP_COLLECTION = 1ULL << 8,
    ACTION_RENAME_IN_DATABASE = 1ULL << 9,
    ACTION_CREATE_INDEX = 1ULL << 10,
    ACTION_DROP_INDEX = 1ULL << 11,
    ACTION_COLL_MOD = 1ULL << 12,
    ACTION_DROP_DATABASE = 1ULL << 13,
    ACTION_LIST_COLLECTIONS = 1ULL << 14,
    ACTION_LIST_INDEXES = 1ULL << 15,
    ACTION_COLL_STATS = 1ULL << 16,
    ACTION_DB_STATS = 1ULL << 17,
    ACTION_INDEX_STATS = 1ULL << 18,
    ACTION_COMPACT = 1ULL << 19,
    ACTION_VALIDATE = 1ULL << 20,
    ACTION_ENABLE_PROFILER = 1ULL << 21,
    ACTION_CREATE_USER = 1ULL << 22,
    ACTION_DROP_USER = 1ULL << 23,
    ACTION_VIEW_USER = 1ULL << 24,
    ACTION_CHANGE_PASSWORD = 1ULL << 25,
    ACTION_CHANGE_CUSTOM_DATA = 1ULL << 26,
    ACTION_GRANT_ROLE = 1ULL << 27,
    ACTION_REVOKE_ROLE = 1ULL << 28,
    ACTION_VIEW_ROLE = 1ULL << 29,
    ACTION_CREATE_ROLE = 1ULL << 30,
    ACTION_DROP_ROLE = 1ULL << 31,
    ACTION_SET_RESTRICTION = 1ULL << 32,
    ACTION_CHANGE_OWN_PASSWORD = 1ULL << 33,
    ACTION_CHANGE_OWN_CUSTOM_DATA = 1ULL << 34,
    ACTION_CHANGE_STREAM = 1ULL << 35,

    /* On the server */
    ACTION_LIST_DATABASES = 1ULL << 36,
    ACTION_SERVER_STATUS = 1ULL << 37,
    ACTION_TOP = 1ULL << 38,
    ACTION_HOST_INFO = 1ULL << 39,
    ACTION_GET_LOG = 1ULL << 40,
    ACTION_GET_CMD_LINE_OPTS = 1ULL << 41,
    ACTION_GET_PARAMETER = 1ULL << 42,
    ACTION_SET_PARAMETER = 1ULL << 43,
    ACTION_IN_PROGRESS = 1ULL << 44,
    ACTION_LIST_SESSIONS = 1ULL << 45,
    ACTION_KILL_OP = 1ULL << 46,
    ACTION_KILL_ANY_CURSOR = 1ULL << 47,
    ACTION_KILL_ANY_SESSION = 1ULL << 48,
    ACTION_FSYNC = 1ULL << 49,
    ACTION_SHUTDOWN = 1ULL << 50,
    ACTION_REPL_SET_GET_STATUS = 1ULL << 51,
    ACTION_REPL_SET_GET_CONFIG = 1ULL << 52,
    ACTION_REPL_SET_CONFIGURE = 1ULL << 53,
    ACTION_REPL_SET_STATE_CHANGE = 1ULL << 54,
    ACTION_BACKUP = 1ULL << 55,
    ACTION_UNLOCK = 1ULL << 56,
    ACTION_LOG_ROTATE = 1ULL << 57,
    ACTION_ROTATE_CERTIFICATES = 1ULL << 58,
    ACTION_GET_DEFAULT_CONCERNS = 1ULL << 59,
    ACTION_SET_DEFAULT_CONCERNS = 1ULL << 60,
    ACTION_INTERNAL = 1ULL << 61, /* Held only by a member that has proved the key file. */

    ACTIONS_ON_DATA = (2ULL * ACTION_CHANGE_STREAM) - ACTION_FIND,
    ACTIONS_ON_SERVER = (ACTION_INTERNAL << 1) - ACTION_LIST_DATABASES,
};

/* MongoDB's name for the lowest action of a set. */
const char *action_name(enum action actions);
/* The action of that name; all that a role can hold for "anyAction"; 0 for any other name. */
enum action action_find(struct slice name);
/* Whether MongoDB has an action of that name, though no command of Ebb may need it. */
bool action_exists(struct slice name);
