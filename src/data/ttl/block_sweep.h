/* data/ttl/block_sweep.h: sweeps a TTL index of a time-series collection, whose entries stand for blocks of readings
 * (data/series/blocks.h). A block that is wholly expired leaves unread; one that straddles the limit is rewritten. */
#pragma once

#include "data/series/blocks.h"
#include "data/ttl/sweep.h"

/* Estimates, from the index's entries alone, the earliest deadline by which the readings have this many documents and
 * bytes. *found is the size of the blocks that it has looked at, which is zero if there are none. */
MUST_USE bool block_sweep_estimate(struct collection *collection, const struct index *index,
                                   struct collection_size wanted, int64_t *until_ms, struct collection_size *found,
                                   struct error *err);

/* One step, flushed, for sweep_locked(). */
MUST_USE bool block_sweep_step(struct commit *commit, const struct index *index, struct allowance allowed,
                               struct sweep_result *out, struct error *err);
