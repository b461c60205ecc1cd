/* data/follow.h: keeps an engine's memory in step with writes that another member made.
 *
 * Such a write is applied under a claim on all of each collection that it changes. So it waits for any writer that
 * is left from this member's time as primary, and what that writer has read cannot go stale under its latch. */
#pragma once

#include "data/engine.h"
#include "log/replica.h"

struct follower;

struct follower *follower_new(struct engine *engine);
void follower_free(struct follower *follower); /* Accepts NULL. */
/* They borrow the follower. */
struct replica_hooks follower_hooks(struct follower *follower, void (*reopen)(void));
