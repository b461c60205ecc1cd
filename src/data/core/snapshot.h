/* data/core/snapshot.h: the whole engine at one moment, for transactions and for reads at a cluster time.
 *
 * A snapshot is counted and immutable, and any thread may use it. It keeps deleted bytes on disk while it lasts.
 * Invariant:
 *   SNAPSHOT-1  Its horizon agrees with its data in every collection: nothing that it takes for live has been swept,
 *               and nothing that it takes for expired is about to be rescued (LOCK-4). */
#pragma once

#include "base/operation.h"
#include "store/hold.h"

struct engine;

#define SNAPSHOT_READ_HOLD "snapshotRead"

struct snapshot {
    struct engine *engine;
    atomic_int references;
    struct store_view *view;
    struct store_hold hold;
    int64_t horizon_ms;
    uint64_t schema_changes; /* It has at least this many of the engine's. */
};

/* `reason` is for store_hold_begin() (store/hold.h). The caller releases *out. */
MUST_USE bool snapshot_take(struct operation *op, struct engine *engine, const char *reason, struct snapshot **out,
                            struct error *err);
/* For a caller that cannot wait, and sees to SNAPSHOT-1 itself. The snapshot can be revoked until snapshot_hold(),
 * which must come before it is shared, and does nothing the second time. */
struct snapshot *snapshot_new(struct engine *engine, int64_t horizon_ms);
void snapshot_hold(struct snapshot *snapshot, const char *reason);
/* The horizon of now, held back before any deadline that is being rescued, but not behind an earlier result. */
int64_t snapshot_safe_horizon(struct engine *engine, int64_t earlier_ms);
struct snapshot *snapshot_retain(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot); /* Accepts NULL. */

/* A write in flight that may be putting off a deadline. */
struct rescue {
    bool is_announced;
    int64_t deadline_ms;
    struct rescue *prev, *next;
};

struct rescues {
    pthread_mutex_t mutex;
    pthread_cond_t ended;
    struct rescue *list;
};

void rescue_announce(struct rescues *rescues, struct rescue *rescue, int64_t deadline_ms);
void rescue_end(struct rescues *rescues, struct rescue *rescue); /* Accepts one that is not announced. */
