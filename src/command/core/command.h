/* command/core/command.h: what a command is, and what its handler is given.
 *
 * Before a handler runs, the dispatcher has checked the names and the client's privileges, dealt with the fields common
 * to all commands, and read the rest into the handler's arguments. After it, the dispatcher waits for the write
 * concern, adds `ok`, and tells the profiler. If the handler fails, what it put in the reply is thrown away.
 *
 * Ownership: everything in a request lasts until its reply is sent. Copy what must last longer. */
#pragma once

#include "command/core/options.h"
#include "command/core/service.h"
#include "doc/builder.h"

enum {
    COMMAND_BATCH_MAX = 100000,                      /* Statements in one write command. */
    COMMAND_BODY_MAX = DOCUMENT_SIZE_MAX + 16 * KIB, /* A command, or one document of a sequence. */
    COMMAND_MESSAGE_MAX = 48 * 1000 * 1000,          /* A command with its sequences. */
    SESSION_ID_SIZE = 16,
};

enum command_flag {
    /* The first field names a collection, which gives request.collection and request.ns. */
    COMMAND_ON_COLLECTION = 1 << 0,
    /* With the above: the first field may be something other than a string, as in {aggregate: 1}. Then
     * request.collection is NULL, and the handler judges request.argument. */
    COMMAND_OR_DATABASE = 1 << 1,
    COMMAND_ADMIN_ONLY = 1 << 2,
    COMMAND_WRITES = 1 << 3,     /* Takes a writeConcern, waits for fsyncUnlock, and in a set needs the primary. */
    COMMAND_READS = 1 << 4,      /* Takes a readConcern beyond "local". */
    COMMAND_STABLE_API = 1 << 5, /* Allowed under apiStrict. */
    COMMAND_ANY_FIELDS = 1 << 6, /* Unlisted fields are left for the handler to find in request.body. */
    COMMAND_UNPROFILED = 1 << 7, /* Never in system.profile or the log of slow operations. */
    COMMAND_ENDS_TRANSACTION = 1 << 8,
    COMMAND_CHANGES_FILES = 1 << 9, /* It waits for fsyncUnlock as a write does, though it takes no writeConcern. */
    COMMAND_IGNORES_WRITE_CONCERN = 1 << 10, /* It takes one, though it stores nothing. */
    COMMAND_KNOWS_BUCKETS = 1 << 11,         /* It heeds request.on_buckets. */
    COMMAND_ON_ACCOUNTS = 1 << 12,           /* It changes users or roles, so it runs under accounts_change(). */
    COMMAND_TAKES_UUID = 1 << 13,            /* With collectionUUID, it fails unless its collection has that one. */
    COMMAND_SECRET = 1 << 14,                /* Its fields may hold a password or a proof, so no report shows them. */
};

/* Decides "op" in currentOp and the profiler, and the counter in serverStatus().opcounters. */
enum command_kind { KIND_COMMAND, KIND_QUERY, KIND_GETMORE, KIND_INSERT, KIND_UPDATE, KIND_REMOVE, KIND_COUNT };

enum explain_verbosity { EXPLAIN_QUERY_PLANNER, EXPLAIN_EXECUTION_STATS, EXPLAIN_ALL_PLANS };

struct request;

struct command {
    const char *name;
    const char *alias; /* A second spelling, or NULL. */
    /* Adds its fields to request->reply. `args` points to args_size bytes, filled from `options`. */
    bool (*run)(struct request *request, const void *args, struct error *err);
    /* NULL, or the same for the explain command. */
    bool (*explain)(struct request *request, const void *args, enum explain_verbosity verbosity, struct error *err);
    const struct option_spec *options; /* Every field after the first that is not a common one. May be NULL. */
    size_t args_size;
    unsigned flags; /* Of enum command_flag. */
    enum command_kind kind;
    const char *kind_name; /* NULL, or an "op" other than that of its kind. */
};

/* What a handler tells the profiler, beyond op->counts. Zeroes are left out where they mean nothing. */
struct request_report {
    const char *plan_summary; /* "IXSCAN { a: 1 }", or NULL. */
    int64_t returned;
    int64_t inserted;
    int64_t matched;
    int64_t modified;
    int64_t upserted;
    int64_t deleted;
    int64_t cursor_id;
    struct value cursor_command; /* For getMore: the command that opened its cursor. */
    bool cursor_exhausted;
    bool has_sort_stage;
    bool used_disk;
    int64_t statements;     /* Of a write command, for opcounters; 0 counts as 1. */
    struct slice statement; /* If not empty, shown as "command" in place of the body: an update's {q, u}. */
    int64_t waited_us;      /* Spent waiting for data on purpose, which does not make an operation slow. */
};

/* What a client asks of a replica set. A zeroed one asks nothing. */
struct request_demands {
    bool accepts_secondary;
    bool is_linearizable;
    uint64_t after_time; /* afterClusterTime */
    bool gives_w;        /* Otherwise the set's default write concern applies. */
    int64_t members;     /* A numeric w. */
    int64_t members_timeout_ms;
    bool all_voters; /* Are to be among those members. */
    bool is_retryable;
    int64_t write_number; /* txnNumber */
    bool in_transaction;
    bool starts_transaction;
    bool is_snapshot; /* The read concern is "snapshot". */
    uint64_t at_time; /* atClusterTime, as given or, once the snapshot is taken, as chosen. */
};

struct request {
    struct service *service;
    struct client *client;
    struct operation *op; /* Begun, with maxTimeMS as its deadline. A handler may move the deadline. */
    struct arena *arena;  /* The operation's. */
    const struct command *command;
    const struct access_rule *rule; /* The command's row of the table. */

    struct slice body;
    struct value argument; /* The value of the first field. */
    const char *database;
    const char *collection; /* NULL unless COMMAND_ON_COLLECTION, or until request_set_collection(). */
    const char *ns;         /* "database.collection", else "database.$cmd". */
    bool has_raw_data;      /* This and the next: see command/core/raw_data.h. */
    bool on_buckets;

    const uint8_t *session_id;  /* SESSION_ID_SIZE bytes, or NULL outside a session. */
    int64_t max_time_ms;        /* 0 for none. */
    bool wants_sync;            /* The write concern asks for the disk itself. */
    bool has_concern_error;     /* The reply has its writeConcernError. */
    struct value comment;       /* May be missing. */
    struct value expected_uuid; /* Likewise. */
    struct request_demands demands;
    struct retry_record *retry; /* NULL unless this is a retryable write. */

    bool has_localhost_exception; /* Nobody is logged in, and the client may create the first user. */
    struct buffer permits;        /* What access control has allowed so far. */

    struct builder reply; /* In the client's arena, which outlasts the operation: add to it, never replace it. */
    struct request_report report;
};
