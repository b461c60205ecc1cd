/* data/ttl/sweep_step.h: sweeping under a lock that the caller holds, which takes every deadline up to until_ms. */
#pragma once

#include "data/core/commit.h"
#include "data/ttl/sweep.h"

/* commit_init() and commit_begin() with such a lock. The caller must call commit_end(), whether or not it succeeds. */
MUST_USE bool sweep_begin(struct commit *commit, struct operation *op, struct collection *collection, int64_t until_ms,
                          struct error *err);
/* One step, flushed. Nothing may be staged before it. */
MUST_USE bool sweep_locked(struct commit *commit, const struct index *index, struct sweep_order order,
                           struct sweep_result *out, struct error *err);
/* Steps until it is done, in one index or, if it is NULL, in all. */
MUST_USE bool sweep_all_locked(struct commit *commit, const struct index *index, struct sweep_order order,
                               struct error *err);
