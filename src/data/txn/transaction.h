/* data/txn/transaction.h: transactions, with snapshot isolation over every collection.
 *
 * An operation works in one by setting op->transaction, and finding its collections with catalog_find_for(). After a
 * write in it has failed, the transaction must be ended. data/core/workspace.h says how it sees its own writes.
 *
 * Invariants:
 *   TXN-1  All its writes, their events and the record of its commit are one batch.
 *   TXN-2  Between operations it holds no lock, so it holds up no reader and no sweep. */
#pragma once

#include "data/core/event.h"
#include "data/core/retry.h"
#include "data/core/workspace.h"

/* `snapshot` is NULL for the present. `conflict` must outlive the transaction, and is the same for each try of one
 * client: a try waits briefly for the key that failed the last, so none starves. The caller ends *out. */
MUST_USE bool transaction_begin(struct operation *op, struct engine *engine, struct snapshot *snapshot,
                                struct conflict *conflict, struct transaction **out, struct error *err);
/* One that only reads. The operation may write to collections that it finds with catalog_find(). */
struct transaction *transaction_begin_reading(struct snapshot *snapshot);
/* Forgets what is not committed. Accepts NULL. */
void transaction_end(struct transaction *transaction);

/* Call it after each operation, whose result is not to be trusted if this fails. */
MUST_USE bool transaction_check(const struct transaction *transaction, struct error *err);

/* Like catalog_ensure(), but within op->transaction if there is one. */
MUST_USE bool transaction_ensure(struct operation *op, struct engine *engine, const char *ns, struct slice options,
                                 struct collection **out, bool *created, struct error *err);
/* Like alter_build_indexes(), for an empty collection that the transaction has made. */
MUST_USE bool transaction_add_indexes(struct collection *copy, const struct slice *specs, size_t count,
                                      struct error *err);

static inline bool transaction_has_writes(const struct transaction *transaction) {
    return transaction->writes.size > 0 || transaction->new_count > 0;
}

/* Fails with WriteConflict as data/txn/validate.h says, or as log_commit() does. `origin` is for change events.
 * `retry` may be NULL. Either way the transaction must then be ended. */
MUST_USE bool transaction_commit(struct operation *op, struct transaction *transaction, struct event_transaction origin,
                                 struct retry_record *retry, struct error *err);
/* The same, but `stage` adds to the batch, which is committed even if the transaction has written nothing. */
typedef void (*transaction_stage)(void *context, struct store_batch *batch);
MUST_USE bool transaction_commit_with(struct operation *op, struct transaction *transaction,
                                      struct event_transaction origin, transaction_stage stage, void *context,
                                      struct error *err);
