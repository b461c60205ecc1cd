/* data/ttl/held.h: makes sure that expired documents which steering keeps on disk (data/schema/steering.h) never
 * reappear.
 *
 * Whatever would revive an expired document first removes it. Where steering forbids that, a change of rules is
 * refused. A clock that steps back cannot be refused, and the documents would reappear. So the collection remembers
 * their latest deadline, its *hiding limit* (hidden_until_ms), and keeps hiding up to that. So does a collection whose
 * documents cannot be removed because of a fault.
 *
 * Invariant:
 *   HELD-1  No document is given a deadline after the clock and at or before the hiding limit, for it would be hidden
 *           while it is still live. */
#pragma once

#include "data/core/catalog.h"

struct commit;

/* If the horizon is pinned, removes what may be removed up to it, and lets it fall. */
MUST_USE bool held_release_horizon(struct operation *op, struct engine *engine, struct error *err);
/* If the hiding limit is past the horizon: removes what steering allows, and lowers the limit to what is left. */
MUST_USE bool held_lower_limit(struct operation *op, struct collection *collection, struct error *err);
/* HELD-1, before a write of this deadline, and before a new or shorter lifetime. They let a pinned horizon fall, and
 * fail if the hiding limit still stands in the way. The caller holds no lock. */
MUST_USE bool held_admit_deadline(struct operation *op, struct collection *collection, int64_t deadline_ms,
                                  struct error *err);
MUST_USE bool held_admit_lifetime(struct operation *op, struct collection *collection, struct error *err);

/* Under the schema lock: fails if `next` would revive a document that the index has expired by horizon_ms. */
MUST_USE bool held_check_change(struct commit *locked, const struct index *index, const struct schema *next,
                                int64_t horizon_ms, struct error *err);
/* Fails if any collection holds an expired document back. */
MUST_USE bool held_check_none(struct operation *op, struct engine *engine, struct error *err);
/* Always false: refuses a step that would do `harm`, such as "revive", to the collection's held-back documents. */
bool held_refuse(const struct schema *schema, const char *harm, const char *purge_option, struct error *err);

/* Hiding limits depend on this member's clock. So each change is written straight to the store, and is not
 * replicated. */
MUST_USE bool held_restore_limits(struct engine *engine, struct error *err);
void held_forget_limits(struct engine *engine);
