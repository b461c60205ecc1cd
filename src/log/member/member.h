/* log/member/member.h: a member's options, its state, and how far it has got. Part of log/replica.h. */
#pragma once

#include "base/operation.h"
#include "log/link/config.h"
#include "store/batch.h"
#include "store/directory.h"

struct replica;

/* How the layers above are reached. */
struct replica_hooks {
    void *context;
    /* Writes a batch that no operation of this process is waiting for, and brings memory into line with it. */
    bool (*apply)(void *context, struct store_batch *batch, struct error *err);
    /* This member is making an entry, and the hook may add to it. It must not wait for a commit. */
    void (*make_entry)(void *context, struct store_batch *batch);
    /* The entry of that time is about to be written, whoever has proposed it. */
    void (*begin_entry)(void *context, uint64_t time);
    /* This member has applied all that came before its term, and is about to be able to commit. */
    void (*open_term)(void *context);
    /* This member is about to serve as primary. It can commit already. */
    bool (*promote)(void *context, struct error *err);
    bool (*has_data)(void *context);
    int64_t (*erased_through_ms)(void *context);
    /* A member has called replica_ask_to_watch(), or without a scope replica_ask_to_advance(). This one may or may not
     * be primary still. */
    bool (*commit_for)(void *context, const char *scope, struct error *err);
    /* For log/gossip/gossip.h. The first is the time by this member's clock alone, and the second as far as the
     * majority bears it out. */
    int64_t (*own_clock_ms)(void *context);
    int64_t (*clock_ms)(void *context);
    /* The majority's time is now this far ahead of this machine's boot clock; INT64_MAX if no other member votes. */
    void (*majority_line)(void *context, int64_t line_ms);
    /* The set's brake begins or ceases to act here. It acts on the member that leads. */
    void (*brake)(void *context, bool acts);
    /* A copy of the data is waiting to take the store's place: asks for everything to be closed and opened again. */
    void (*reopen)(void);
};

struct replica_options {
    const char *name;
    const struct directory *directory;
    struct store *store;
    struct redo *redo;
    struct operations *operations;
    struct replica_hooks hooks;
    const struct consensus_backend *backend;
    const struct link_guard *guard; /* May be NULL. */
    /* The latest time in the stored data, which may be from before the server joined a set. */
    uint64_t latest_time;
};

/* For a time a batch is in Raft's log, in the write-ahead log and in a table file. */
enum { REPLICA_DISK_COPIES = 3 };
/* On a primary, fails if the other members' disks leave no majority for that use. */
MUST_USE bool replica_check_space(const struct replica *replica, enum disk_purpose use, struct error *err);

/* The time of the latest entry that a read may have seen. */
uint64_t replica_time(const struct replica *replica);
/* The time of the latest entry that every read sees. */
uint64_t replica_applied_time(const struct replica *replica);
/* Waits until that is another than `seen`. Running out of time is not a failure. */
MUST_USE bool replica_await_entry(struct replica *replica, struct operation *op, uint64_t seen, int64_t until_us,
                                  struct error *err);
/* Waits until reads see every entry up to that time. */
MUST_USE bool replica_await_time(struct replica *replica, struct operation *op, uint64_t time, struct error *err);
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
