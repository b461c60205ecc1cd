/* data/read/overdue.h: tells, without fetching a document, whether it has expired for a read.
 *
 * Nearly always the read's frontier shows that nothing stored has expired. Otherwise the TTL indexes name the few that
 * have, in the read's own snapshot. Listing those must not cost more than it saves, so the list grows by a few entries
 * for each document that had to be fetched, and answers only once it is whole. One that outgrows its memory is given
 * up.
 *
 * Invariant:
 *   OVERDUE-1  No document that a read can see has a deadline before its frontier_ms. */
#pragma once

#include "data/read/read.h"

enum liveness { LIVENESS_UNKNOWN, LIVENESS_LIVE, LIVENESS_EXPIRED };

/* OVERDUE-1. Call it before taking the snapshot, and hold the mutex of the lock table through both. */
int64_t overdue_frontier(const struct collection *collection);

/* For a record key that is stored in the read's snapshot. */
MUST_USE bool overdue_ask(struct read *read, struct slice record, enum liveness *out, struct error *err);
void overdue_free(struct overdue *overdue); /* Accepts NULL. */
