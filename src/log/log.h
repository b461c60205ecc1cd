/* log/log.h: commits a batch.
 *
 * Every change to documents, indexes and the catalog passes through here as one self-contained batch, so this is
 * where replication belongs. On a single server, committing is writing to the store. */
#pragma once

#include "store/store.h"

struct log;

/* Borrows the store. */
struct log *log_open(struct store *store);
void log_close(struct log *log); /* Accepts NULL. */

/* On success the batch is applied, and survives the end of the process. */
MUST_USE bool log_commit(struct log *log, struct store_batch *batch, struct error *err);
/* Returns once everything committed so far would survive a loss of power. */
MUST_USE bool log_sync(struct log *log, struct error *err);
