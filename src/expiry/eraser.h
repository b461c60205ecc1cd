/* expiry/eraser.h: runs rounds of erasure (data/erasure/erasure.h) in time for eraseWithinSeconds.
 *
 * A round begins when the oldest removal is half that old, so what is removed just after one begins is still in time if
 * a round takes less than the other half. Any thread may call these functions. */
#pragma once

#include "data/core/catalog.h"

enum { ERASE_WITHIN_DEFAULT_S = 3600, ERASE_WITHIN_MIN_S = 10 };

struct eraser;

/* Borrows the engine. The caller releases *out with eraser_stop(), which ends every operation of the engine. */
MUST_USE bool eraser_start(struct engine *engine, int64_t within_s, struct eraser **out, struct error *err);
void eraser_stop(struct eraser *eraser); /* Accepts NULL. */

void eraser_set_deadline(struct eraser *eraser, int64_t within_s);
/* To be called by one thread, each second: starts a round that is due, and logs one that is late. */
void eraser_watch(struct eraser *eraser);
/* Erases all that has been removed so far, in the caller's thread. */
MUST_USE bool eraser_run_now(struct eraser *eraser, struct operation *op, struct error *err);

struct eraser_stats {
    int64_t within_ms;
    int64_t overdue_ms; /* How far the oldest removal that is not erased is past that. */
    int64_t rounds;     /* Since the start, like the next. */
    int64_t rewritten_bytes;
};
struct eraser_stats eraser_stats(struct eraser *eraser);
