/* expiry/stream_retention.h: the thread that ages the history of changes (data/history/history.h). Once a second it
 * renews and ends watches, trims the oldest events, and decides whether their disk is worth a compaction. While there
 * is no history and no watch, it sleeps. */
#pragma once

#include "data/core/engine.h"

struct stream_retention;

/* It reads these each round, so they may change. They must outlive it. */
struct stream_retention_limits {
    const _Atomic int64_t *bytes;
    const _Atomic int64_t *age_s;
};

/* Borrows the engine. The caller releases *out with stream_retention_stop(). */
MUST_USE bool stream_retention_start(struct engine *engine, struct stream_retention_limits limits,
                                     struct stream_retention **out, struct error *err);
/* Accepts NULL. It ends every operation of the engine. */
void stream_retention_stop(struct stream_retention *retention);
