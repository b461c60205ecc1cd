/* command/housekeeper.h: the thread that does a service's periodic work. It times out cursors, sessions, transactions
 * and snapshots, watches the clock, and wakes the eraser and stream retention. */
#pragma once

#include "command/core/service.h"

/* Sets service->housekeeper, unless it fails. The service's other parts must have started, and must outlive it. */
MUST_USE bool housekeeper_start(struct service *service, struct error *err);
void housekeeper_stop(struct housekeeper *housekeeper); /* Accepts NULL. */
