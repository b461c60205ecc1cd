/* data/ttl/lease.h: keeps the horizon's bound on disk ahead of the next deadline (data/clock/horizon.h). This only
 * spares readers a wait: if it comes late, they move the bound themselves. */
#pragma once

#include "data/core/engine.h"

/* Call it whenever horizon_renewal_alarm() rings, from one thread. */
void lease_renew(struct engine *engine);
