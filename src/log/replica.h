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

#include "log/gossip/brake.h"
#include "log/set/set.h"

/* Before the store opens: puts a finished copy in its place. Without a set's name, refuses a member's directory. */
MUST_USE bool replica_prepare_directory(const struct directory *directory, const char *name, struct error *err);
/* Borrows what the options point to. No hook is called before replica_start(). The caller releases *out with
 * replica_close(), also after a failure. */
MUST_USE bool replica_open(const struct replica_options *options, struct replica **out, struct error *err);
MUST_USE bool replica_start(struct replica *replica, struct error *err);
void replica_close(struct replica *replica); /* Accepts NULL. Every other call must have returned. */

/* See log_commit(). A NULL batch proves that this member is still primary. */
MUST_USE bool replica_commit(struct replica *replica, struct operation *op, struct store_batch *batch,
                             struct error *err);

/* erasure.c */

MUST_USE bool replica_load_erased(struct replica *replica, struct error *err); /* For replica_open(). */
/* Takes every entry that has been applied so far out of the log's files. It waits while a member is copying. */
MUST_USE bool replica_erase_log(struct replica *replica, struct operation *op, struct error *err);
/* This member's files may hold what the set has removed since then, though its store knows of no such removal. */
int64_t replica_erasure_limit_ms(struct replica *replica, int64_t now_ms);
/* On a primary, tries to bring replica_erasure_limit_ms() up to the present. It waits for a majority. */
void replica_refresh_erasure_limit(struct replica *replica, struct operation *op);
/* Has another member run its hook `erased_through_ms`. */
MUST_USE bool replica_ask_erased_through(struct replica *replica, const char *host, int64_t *out, struct error *err);
