/* log/replica.h: this server as a member of a replica set. Any thread may call these functions.
 *
 * Raft (libraft) orders the *entries*; each holds the batches that were waiting when it was made. A *time* names an
 * entry to clients: a BSON timestamp that grows with every entry, whatever the members' clocks do.
 *
 * Invariants:
 *   REPLICA-1  A batch reaches a store only once a majority has it on disk, so nothing that can be read is rolled back.
 *   REPLICA-2  An entry is written to the store together with its index, and no index is applied twice.
 *   REPLICA-3  A primary takes writes only when it has applied every earlier entry, and only from operations that began
 *              after that. So no batch is made from a stale read.
 *   REPLICA-4  The store is synced up to an index before the log is cut there, and a member accepts a cut log from the
 *              primary only when its own store reaches that far. */
#pragma once

#include "base/operation.h"
#include "log/config.h"
#include "store/batch.h"
#include "store/directory.h"

struct replica;

/* How the layers above are reached. */
struct replica_hooks {
    void *context;
    /* Writes a batch that no operation of this process is waiting for, and brings memory into line with it. */
    bool (*apply)(void *context, struct slice packed, struct store_batch *batch, struct error *err);
    /* This member has applied all that came before its term, and is about to be able to commit. */
    void (*open_term)(void *context);
    /* This member is about to serve as primary. It can commit already. */
    bool (*promote)(void *context, struct error *err);
    bool (*has_data)(void *context);
    /* A member has called replica_ask_to_watch(). This one may or may not be primary still. */
    bool (*watch)(void *context, const char *scope, struct error *err);
    /* A copy of the data is waiting to take the store's place: asks for everything to be closed and opened again. */
    void (*reopen)(void);
};

struct replica_options {
    const char *name;
    const struct directory *directory;
    struct store *store;
    struct operations *operations;
    struct replica_hooks hooks;
    const struct link_guard *guard; /* May be NULL. */
    uint64_t latest_time;           /* That the data names, perhaps from its days as a single server. */
};

/* Before the store opens: puts a finished copy in its place. Without a set's name, refuses a member's directory. */
MUST_USE bool replica_prepare_directory(const struct directory *directory, const char *name, struct error *err);
/* Borrows what the options point to. No hook is called before replica_start(). The caller releases *out with
 * replica_close(), also after a failure. */
MUST_USE bool replica_open(const struct replica_options *options, struct replica **out, struct error *err);
MUST_USE bool replica_start(struct replica *replica, struct error *err);
void replica_close(struct replica *replica); /* Accepts NULL. Every other call must have returned. */

/* For a time a batch is in Raft's log, in the write-ahead log and in a table file. */
enum { REPLICA_DISK_COPIES = 3 };
/* On a primary, fails if the other members' disks leave no majority for that use. */
MUST_USE bool replica_check_room(const struct replica *replica, enum disk_purpose use, struct error *err);

/* See log_commit(). A NULL batch proves that this member is still primary. */
MUST_USE bool replica_commit(struct replica *replica, struct operation *op, struct store_batch *batch,
                             struct error *err);

/* The time of the latest entry that a read may have seen. */
uint64_t replica_time(const struct replica *replica);
/* The time of the latest entry that every read sees. */
uint64_t replica_applied_time(const struct replica *replica);
/* Waits until that is another than `seen`. Running out of time is not a failure. */
MUST_USE bool replica_await_entry(struct replica *replica, struct operation *op, uint64_t seen, int64_t until_us,
                                  struct error *err);
/* Waits until reads see every entry up to that time. */
MUST_USE bool replica_await_time(struct replica *replica, struct operation *op, uint64_t time, struct error *err);
/* On the primary: waits until that many members have what it has applied. A timeout of 0 is none. */
MUST_USE bool replica_await_members(struct replica *replica, struct operation *op, int64_t count, int64_t timeout_ms,
                                    struct error *err);

/* Has the primary run its hook `watch`, and waits for what that commits. If there is no primary, or it does not
 * answer, this fails with NotPrimaryOrSecondary. */
MUST_USE bool replica_ask_to_watch(struct replica *replica, struct operation *op, const char *scope, struct error *err);

/* With MongoDB's numbers. */
enum member_state {
    MEMBER_STARTUP = 0, /* In no set yet. */
    MEMBER_PRIMARY = 1,
    MEMBER_SECONDARY = 2,
    MEMBER_COPYING = 5,
    MEMBER_DOWN = 8,
    MEMBER_REMOVED = 10,
};

enum member_state replica_state(struct replica *replica);
const char *replica_name(const struct replica *replica);
bool replica_fail_not_primary(struct error *err); /* Always false. */

struct replica_view {
    enum member_state state;
    struct set_config config;
    uint64_t term;
    char host[HOST_SIZE];    /* This member's, as the configuration has it. */
    char primary[HOST_SIZE]; /* Empty if none is known. */
};

void replica_view(struct replica *replica, struct replica_view *out);

/* Names one state of what hello tells. `opening` differs each time the data is opened, and `counter` then grows. */
struct topology {
    uint64_t opening;
    int64_t counter;
};

struct topology replica_topology(struct replica *replica);
/* Waits until the topology is another than `seen`. Running out of time is not a failure. */
MUST_USE bool replica_await_topology(struct replica *replica, struct operation *op, struct topology seen,
                                     int64_t timeout_ms, struct error *err);

/* What a server says of itself. */
struct member_report {
    uint64_t id;     /* Of its data directory. */
    uint64_t set_id; /* 0 if it has joined no set. */
    enum member_state state;
    bool has_data;
    bool is_self;
    bool votes; /* As the member that asked knows it. */
    uint64_t term;
    uint64_t time;
    uint64_t uptime_s;
    uint64_t copied_bytes, copy_bytes; /* Of a copy that is under way. */
    struct error failure;              /* Why it is MEMBER_DOWN. */
};

/* Asks all the members of `config` at once; out[i] is for config->members[i]. */
void replica_survey(struct replica *replica, const struct set_config *config, struct member_report *out);

/* These two wait a few seconds for new members to become voters; a longer copy goes on afterwards. */
MUST_USE bool replica_initiate(struct replica *replica, struct operation *op, const struct set_config *config,
                               struct error *err);
MUST_USE bool replica_reconfigure(struct replica *replica, struct operation *op, const struct set_config *config,
                                  struct error *err);
/* Hands over to a secondary, trying for patience_ms, and stands in no election for aside_ms. */
MUST_USE bool replica_step_down(struct replica *replica, struct operation *op, int64_t aside_ms, int64_t patience_ms,
                                struct error *err);

/* Serves a connection that began with LINK_MAGIC, until it ends or passes to Raft. The caller closes the socket.
 * `replica` is NULL on a single server, which says so to the other end. */
void replica_serve_link(struct replica *replica, int socket);
