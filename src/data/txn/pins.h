/* data/txn/pins.h: snapshots that clients can come back to by their cluster time.
 *
 * A time is *pinned* when it is first read. In a set it may be any recent one (data/txn/past.h); a single server gives
 * clients no times but those of its pins. Any thread may use the pins. */
#pragma once

#include "data/core/snapshot.h"

enum { PINS_MAX = 10000 }; /* Beyond this the oldest goes early. */

struct pins *pins_new(struct engine *engine);
void pins_free(struct pins *pins); /* Accepts NULL. */

/* The snapshot of *time, or SnapshotTooOld. If *time is 0, pins the present and sets it. The caller releases *out. */
MUST_USE bool pins_get(struct pins *pins, struct operation *op, uint64_t *time, struct snapshot **out,
                       struct error *err);
/* Ends pins that are older than both limits, and trims the member's past to the window. Call it regularly. */
void pins_trim(struct pins *pins, int64_t window_s, int64_t lifetime_s);
