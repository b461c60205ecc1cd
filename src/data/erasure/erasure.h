/* data/erasure/erasure.h: a round of erasure, and how far erasure has got (docs/erasure.md). When to run a round is
 * decided in expiry/eraser.h. Each member of a replica set erases its own files. */
#pragma once

#include "data/core/catalog.h"

/* Erases all that is owed (data/erasure/marks.h), but for copies younger than recent_ms (data/erasure/copies.h). One
 * thread at a time may call it. It adds to *rewritten_bytes as it goes. */
MUST_USE bool erasure_run_round(struct operation *op, struct engine *engine, int64_t recent_ms,
                                _Atomic int64_t *rewritten_bytes, struct error *err);

/* With readers that erasure or disk space waits for: see store_set_patience(). */
void erasure_set_patience(struct engine *engine, int64_t wanted_after_ms, int64_t grace_ms);

/* Something that a user has asked for, and that keeps what was removed or has expired since some time. */
struct erasure_hold {
    const char *reason;
    int64_t since_ms;
};

struct erasure_state {
    int64_t through_ms;  /* All that was removed or had expired before then is erased. */
    struct buffer holds; /* Of struct erasure_hold, one for each reason. */
};

/* It writes nothing. Any thread may call it. */
struct erasure_state erasure_state(struct engine *engine, struct arena *arena);
