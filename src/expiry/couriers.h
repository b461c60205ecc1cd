/* expiry/couriers.h: the threads that deliver the outbox (data/core/outbox.h). There is one at first, and another
 * whenever all are busy, up to a few. So a target that keeps one waiting holds up no other. */
#pragma once

#include "data/core/engine.h"

struct couriers;

/* Borrows the engine. The caller releases *out with couriers_stop(), also on failure. */
MUST_USE bool couriers_start(struct engine *engine, struct couriers **out, struct error *err);
/* Accepts NULL. The engine's operations must have been shut down. */
void couriers_stop(struct couriers *couriers);
