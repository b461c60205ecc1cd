/* expiry/stream_retention.h: the thread that ages the history of changes (data/history/history.h). Once a second it
 * renews and ends watches, trims the oldest events, and decides whether their disk is worth a compaction. It does the
 * same for the commits that are kept for backups (data/followers.h). While there is none of these, it sleeps. */
#pragma once

#include "data/core/engine.h"

struct stream_retention;

/* It reads these each round, so they may change. They must outlive it. */
struct stream_retention_limits {
    const _Atomic int64_t *bytes;
    const _Atomic int64_t *age_s;
    const _Atomic int64_t *backup_bytes;
    const _Atomic int64_t *backup_s;
};

/* Borrows the engine. The caller releases *out with stream_retention_stop(). */
MUST_USE bool stream_retention_start(struct engine *engine, struct stream_retention_limits limits,
                                     struct stream_retention **out, struct error *err);
/* To be called each second: wakes it while backups follow. */
void stream_retention_watch(struct stream_retention *retention);
/* Accepts NULL. It ends every operation of the engine. */
void stream_retention_stop(struct stream_retention *retention);
