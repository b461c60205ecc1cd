/* data/sweep_step.h: sweeping under a claim that the caller holds, which takes every deadline up to until_ms. */
#pragma once

#include "data/commit.h"
#include "data/sweep.h"

/* One step, flushed. Nothing may be staged before it. */
MUST_USE bool sweep_latched(struct commit *commit, const struct index *index, int64_t until_ms,
                            struct sweep_result *out, struct error *err);
/* Steps until nothing is left, in one index or, if it is NULL, in all. */
MUST_USE bool sweep_all_latched(struct commit *commit, const struct index *index, int64_t until_ms, struct error *err);
