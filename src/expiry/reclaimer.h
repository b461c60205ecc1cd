/* expiry/reclaimer.h: decides when the bytes of removed documents are compacted off the disk.
 *
 * Compacting rewrites whole files, however little of them has died. So garbage that is dense goes within seconds,
 * garbage that is thinly spread waits for an hour or for erasure (expiry/eraser.h), and each kind has a budget of time.
 * On a full disk all garbage counts as dense. */
#pragma once

#include "data/core/catalog.h"

/* Even a few bytes cost the rewriting of a file, so by default less than this in all waits as sparse garbage does. */
enum { RECLAIM_LEAST_MEGABYTES = 1 };

struct reclaimer {
    struct engine *engine;
    int64_t dense_rest_until_us;
    int64_t sparse_rest_until_us;
    _Atomic int64_t compactions;
    atomic_bool is_off; /* It then works only on a full disk. */
    _Atomic int64_t least_bytes;
    _Atomic int64_t once_bytes; /* If not 0, the next round takes each collection with this much garbage. */
};

/* An operator's order. One that is given for once changes no setting. */
struct reclaiming {
    bool is_on, is_once;
    int64_t least_megabytes;
};
/* For any thread. */
void reclaimer_steer(struct reclaimer *reclaimer, struct reclaiming order);

/* How long to let garbage gather before the next round. */
int64_t reclaimer_period_us(const struct reclaimer *reclaimer);

/* Compacts what is due, as an operation of its own on `op`, which must be idle. *waiting tells whether any garbage
 * is left for a later round. */
MUST_USE bool reclaimer_round(struct reclaimer *reclaimer, struct operation *op, bool *waiting, struct error *err);
