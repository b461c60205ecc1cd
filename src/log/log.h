/* log/log.h: commits a batch.
 *
 * Every change to documents, indexes and the catalog passes through here as one self-contained batch. On a single
 * server, committing is writing to the store. In a replica set (log/replica.h) a majority stores the batch first.
 *
 * A batch's events (store/events.h) are stamped with a *time*: a BSON timestamp that grows with each such commit, in
 * the order in which they are applied. So no event ever appears behind one that a reader has seen. */
#pragma once

#include "base/operation.h"
#include "store/batch.h"

struct log;
struct redo;
struct replica;

/* Borrows all three. `replica` is NULL on a single server. */
struct log *log_open(struct store *store, struct redo *redo, struct replica *replica);
/* On a single server, before the first commit: the latest time that the stored data names. */
void log_continue_after(struct log *log, uint64_t time);
void log_close(struct log *log); /* Accepts NULL. */

/* On success the batch is applied, and survives the end of the process. In a replica set it fails unless this member
 * has been primary since `op` began, and a batch that failed may still be applied later, as another member's is. On a
 * full disk it fails with OutOfDiskSpace, unless the batch only removes (store/disk.h). */
MUST_USE bool log_commit(struct log *log, struct operation *op, struct store_batch *batch, struct error *err);
/* Returns once the commits that were under way have ended, so all that follow find the redo log as it is now. One
 * thread at a time may call it. */
MUST_USE bool log_await_commits(struct log *log, struct operation *op, struct error *err);
/* Returns once everything committed so far would survive a loss of power. */
MUST_USE bool log_sync(struct log *log, struct error *err);

/* Every event up to this time can be read, and every other will have a later one. */
uint64_t log_time(const struct log *log);
/* The same, but also no earlier than any batch committed so far, whether it had events or not. */
uint64_t log_advance(struct log *log);
/* Waits until log_time() is another than `seen`. Running out of time is not a failure. */
MUST_USE bool log_await(struct log *log, struct operation *op, uint64_t seen, int64_t until_us, struct error *err);
/* Like log_sync(), for the events up to that time. It costs nothing if they have been synced before. */
MUST_USE bool log_sync_through(struct log *log, uint64_t time, struct error *err);
