/* data/core/serial.h: gives out a collection's serial numbers (data/schema/record.h).
 *
 * The store holds a limit for each collection. A commit whose numbers pass it raises it by a few thousand, in its own
 * batch, so most commits write nothing for it. It is raised by an addition, so batches may land in any order.
 *
 * Invariant:
 *   SERIAL-1  No stored document's number is above the stored limit. Numbering goes on from there after a restart or
 *             an election, and no clock is involved. */
#pragma once

#include "data/core/commit.h"

/* Before the first serial_take(), and again once another member has written to the collection. */
MUST_USE bool serial_load(const struct commit *commit, struct error *err);
/* The number of a new document that the commit is about to stage. */
uint64_t serial_take(struct commit *commit);
/* The record number of a new document in a capped collection, whose writers take turns. `highest` is the highest that
 * is stored, which in data of format 1 is above the limit. */
int64_t serial_take_above(struct commit *commit, int64_t highest);
/* For commit_flush(): returns what it adds to the limit, which the caller adds in memory once the batch is applied. */
int64_t serial_stage_limit(const struct commit *commit);
