/* data/ttl/trim_sweep.h: the sweep of an unset or pull rule. It walks the rule's index, and stores each due document
 * without what that rule has expired (data/schema/trim.h).
 *
 * Invariant:
 *   TRIM-3  Whoever writes a document also touches the first deadline of its fields and elements, before and after. So
 *           the lock of SWEEP-2 keeps all writers off the documents that are due here. */
#pragma once

#include "data/core/commit.h"
#include "data/ttl/sweep.h"

/* For sweep_locked(): one step, flushed. */
MUST_USE bool trim_sweep_step(struct commit *commit, const struct index *index, struct allowance allowed,
                              struct sweep_result *out, struct error *err);
