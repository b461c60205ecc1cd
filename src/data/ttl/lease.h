/* data/ttl/lease.h: keeps the horizon's bound on disk ahead of the next deadline (data/clock/horizon.h). This only
 * spares readers a wait: if it comes late, they move the bound themselves. */
#pragma once

#include "data/core/engine.h"

/* No stored deadline lies after bound_ms and before the result. */
int64_t lease_next_deadline(struct engine *engine, int64_t bound_ms);
/* Call it whenever horizon_renewal_alarm() rings, from one thread. */
void lease_renew(struct engine *engine);
