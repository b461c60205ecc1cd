/* data/txn/past.h: a member's recent states, one for each entry of the log, for reads at a cluster time.
 *
 * A state is kept from the moment that the next entry replaces it, so an idle member keeps none. Until it is read it
 * has no hold, and gives way to erasure and to a full disk as a long read does (store/view.h). Any thread may use it.
 *
 * Invariant:
 *   PAST-1  Each entry stores the horizon of the primary that made it, so every read of that time, on any member,
 *           judges deadlines alike. */
#pragma once

#include "data/core/snapshot.h"
#include "store/batch.h"

enum { PAST_STATES_MAX = 100000 }; /* Beyond this the oldest goes early. */

struct past *past_new(struct engine *engine);
void past_free(struct past *past); /* Accepts NULL. */

/* Sets how long states are kept, which is 0 at first, and ends those that are too old or are wanted back. */
void past_trim(struct past *past, int64_t window_s);
/* PAST-1, for the one thread that makes entries. */
void past_stage_horizon(struct past *past, struct store_batch *batch);
/* For the applier, before it writes the entry of that time. */
void past_note_entry(struct past *past, uint64_t time);

/* The snapshot of a time that this member has reached, or NULL if that is not kept. The caller releases *out. */
MUST_USE bool past_get(struct past *past, uint64_t time, struct snapshot **out, struct error *err);
/* The same for the present, which hides all that has expired by now. If the last entry's time does not, this has the
 * primary commit another. */
MUST_USE bool past_get_present(struct past *past, struct operation *op, uint64_t *time, struct snapshot **out,
                               struct error *err);
