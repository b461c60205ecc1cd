/* data/open.h: opening and closing an engine. */
#pragma once

#include "data/core/engine.h"

struct engine_options {
    const char *path;        /* Created if it is missing. */
    size_t cache_bytes;      /* The bound on the store's memory; 0 picks one from the memory at hand. */
    const char *replica_set; /* The set's name, or NULL for a single server. */
    void (*reopen)(void);    /* A member calls this, from any thread, to be closed and opened again with a new copy. */
    const struct consensus_backend *consensus; /* For a member: log/raft/consensus.h. */
    const struct link_guard *link_guard;       /* For a member; borrowed, and may be NULL. */
    int64_t collections_max;                   /* With views; 0 for no limit. */
};

/* Opens with the brake on (see data/clock/horizon.h), so that nothing expires before the caller has set the mode.
 * The caller releases *out with engine_close(). On failure *out is NULL. */
MUST_USE bool engine_open(const struct engine_options *options, struct engine **out, struct error *err);
/* The first step of a stop, before the engine's users are stopped: from now on no write waits for disk space or
 * for a thaw. Accepts NULL. */
void engine_begin_stop(struct engine *engine);
/* Accepts NULL. Every operation must be detached and every collection released. */
void engine_close(struct engine *engine);
