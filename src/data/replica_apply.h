/* data/replica_apply.h: keeps an engine's memory in step with writes that another member made.
 *
 * Such a write is applied under a lock on all of each collection that it changes. So it waits for any writer that
 * is left from this member's time as primary, and what that writer has read cannot go stale under its lock. */
#pragma once

#include "data/core/engine.h"
#include "log/replica.h"

struct replica_apply;

struct replica_apply *replica_apply_new(struct engine *engine);
void replica_apply_free(struct replica_apply *apply); /* Accepts NULL. */
/* They borrow `apply`. */
struct replica_hooks replica_apply_hooks(struct replica_apply *apply, void (*reopen)(void));

/* Unless this member is the only voter, drops the horizon and the hiding limits that it remembers. Another primary may
 * have written live documents behind them. */
void replica_apply_forget_horizon(struct engine *engine);
