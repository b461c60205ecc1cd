/* expiry/reaper.h: decides which expired documents go next, and how fast. Under exact expiry reads already hide
 * them, so a slow reaper costs disk space and never a wrong answer.
 *
 * Ownership: borrows the engine. One thread at a time may run a pass; any thread may read the counts.
 * Invariants:
 *   REAPER-1  Indexes take turns of bounded length, so one backlog starves no other.
 *   REAPER-2  Steering aside, it pauses only for live traffic, and the older its backlog the less, so it cannot fall
 *             behind for good.
 *   REAPER-3  A collection that fails rests for a while, and the others go on at full speed. */
#pragma once

#include "expiry/expiry.h"

enum { REAPER_RETRY_US = 1000000 };

struct reaper {
    struct engine *engine;
    expiry_observer observer;
    void *observer_context;
    int64_t until_ms;      /* How far the last pass was to remove, */
    bool left_backlog;     /* and whether steering kept it from some of that. */
    struct buffer resting; /* The ids of the collections that have failed. Its owner frees it. */
    int64_t rest_ends_us;

    _Atomic int64_t passes;
    _Atomic int64_t turns;
    _Atomic int64_t examined_documents;
    _Atomic int64_t examined_keys;
    _Atomic int64_t duration_us;
};

/* Removes expired documents until it has caught up, as an operation of its own on `op`, which must be idle.
 * *next_ms is when the next pass will have something to do, also after a failure. */
MUST_USE bool reaper_pass(struct reaper *reaper, struct operation *op, int64_t *next_ms, struct error *err);
/* Between the passes of periodic mode, which would otherwise defeat a cap and could miss the hours: removes what
 * steering kept the last pass from removing, and now allows. */
MUST_USE bool reaper_resume(struct reaper *reaper, struct operation *op, struct error *err);
