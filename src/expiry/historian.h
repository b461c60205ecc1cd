/* expiry/historian.h: the thread that ages the history of changes (data/history/history.h). Once a second it renews
 * and ends watches, trims records, and decides whether their disk is worth a compaction. While there is no history and
 * no watch, it sleeps. */
#pragma once

#include "data/engine.h"

struct historian;

/* It reads these each round, so they may change. They must outlive it. */
struct historian_limits {
    const _Atomic int64_t *bytes;
    const _Atomic int64_t *age_s;
};

/* Borrows the engine. The caller releases *out with historian_stop(). */
MUST_USE bool historian_start(struct engine *engine, struct historian_limits limits, struct historian **out,
                              struct error *err);
/* Accepts NULL. It ends every operation of the engine. */
void historian_stop(struct historian *historian);
