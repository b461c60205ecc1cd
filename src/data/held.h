/* data/held.h: keeps "never back" true of expired documents that steering holds on disk (data/steering.h).
 *
 * Whatever would revive an expired document first removes it. Where steering forbids that, a change of rules is
 * refused. The horizon cannot refuse to fall, so it leaves the collection a *floor*: the latest deadline among the
 * documents held back. The collection's own horizon stays at or above its floor.
 *
 * Invariant:
 *   B1  No document is given a deadline after the clock and at or before the floor, where it would be hidden early. */
#pragma once

#include "data/commit.h"

/* The horizon for this collection's documents. */
static inline int64_t collection_horizon(struct collection *collection) {
    struct horizon *horizon = collection->engine->horizon;
    int64_t now_ms = horizon_now(horizon);
    int64_t floor_ms = collection->floor_ms; /* Second, because it is raised before the horizon falls. */
    return floor_ms > now_ms && horizon_mode(horizon) != HORIZON_BRAKE ? floor_ms : now_ms;
}

/* Removes what steering allows up to the collection's horizon, and sets the floor by what is left. The caller holds no
 * claim. */
MUST_USE bool held_settle(struct operation *op, struct collection *collection, struct error *err);
/* The same, but only if the collection has a floor that still hides anything. */
MUST_USE bool held_lower_floor(struct operation *op, struct collection *collection, struct error *err);
/* B1, before a write of this deadline, and before a new or shorter lifetime. They let a held horizon fall, and fail if
 * the floor still stands in the way. The caller holds no claim. */
MUST_USE bool held_admit_deadline(struct operation *op, struct collection *collection, int64_t deadline_ms,
                                  struct error *err);
MUST_USE bool held_admit_lifetime(struct operation *op, struct collection *collection, struct error *err);

/* Behind the gate: fails if `next` would revive a document that the index has expired by horizon_ms. */
MUST_USE bool held_check_change(struct commit *gate, const struct index *index, const struct schema *next,
                                int64_t horizon_ms, struct error *err);
/* Fails if any collection holds an expired document back. */
MUST_USE bool held_check_none(struct operation *op, struct engine *engine, struct error *err);
/* Always false: refuses a step that would do `harm`, such as "revive", to the collection's held-back documents. */
bool held_refuse(const struct schema *schema, const char *harm, const char *purge_option, struct error *err);

/* Floors belong to this copy's clock. They are saved at a clean stop, and used once. */
MUST_USE bool held_save_floors(struct engine *engine, struct error *err);
MUST_USE bool held_restore_floors(struct engine *engine, struct error *err);
void held_forget_floors(struct engine *engine);
