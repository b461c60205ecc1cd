/* data/txn/pins.h: snapshots that clients can come back to by their cluster time.
 *
 * The store keeps no old versions, so a time can be read only if it is the present or was pinned when it was. Any
 * thread may use the pins. */
#pragma once

#include "data/core/snapshot.h"

enum { PINS_MAX = 10000 }; /* Beyond this the oldest goes early. */

struct pins *pins_new(struct engine *engine);
void pins_free(struct pins *pins); /* Accepts NULL. */

/* The snapshot of *time, or SnapshotTooOld. If *time is 0, pins the present and sets it. The caller releases *out. */
MUST_USE bool pins_get(struct pins *pins, struct operation *op, uint64_t *time, struct snapshot **out,
                       struct error *err);
/* Ends those that were pinned at or before that time on the steady clock. */
void pins_end_before(struct pins *pins, int64_t before_us);
