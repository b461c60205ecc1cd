/* log/log.h: commits a batch.
 *
 * Every change to documents, indexes and the catalog passes through here as one self-contained batch. On a single
 * server, committing is writing to the store. In a replica set (log/replica.h) a majority stores the batch first. */
#pragma once

#include "base/operation.h"
#include "store/batch.h"

struct log;
struct replica;

/* Borrows both. `replica` is NULL on a single server. */
struct log *log_open(struct store *store, struct replica *replica);
void log_close(struct log *log); /* Accepts NULL. */

/* Whether this copy of the data is the only one, so that the store may be changed without a batch. */
bool log_is_standalone(const struct log *log);

/* On success the batch is applied, and survives the end of the process. In a replica set it fails unless this member
 * has been primary since `op` began, and a batch that failed may still be applied later, as another member's is. */
MUST_USE bool log_commit(struct log *log, struct operation *op, struct store_batch *batch, struct error *err);
/* Returns once everything committed so far would survive a loss of power. */
MUST_USE bool log_sync(struct log *log, struct error *err);
