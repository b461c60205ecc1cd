/* data/history/history.h: the recent changes to whatever is watched, in one order. Change streams read them.
 *
 * A *scope* is "" for the server, a database's name, or a collection's namespace. A *watch* is the stored fact that a
 * scope has been recorded since some time of the log (log/log.h). Any thread may call these functions.
 *
 * Invariants:
 *   HISTORY-1  An event is in the batch of its change. So every member has it at the same place, and a crash takes both
 *              or neither.
 *   HISTORY-2  Every change in a watch's scope that is later than its time is recorded. Nothing else is.
 *   HISTORY-3  A scan gives every event after its place, or fails with ChangeStreamHistoryLost. It never skips one. */
#pragma once

#include "data/core/catalog.h"
#include "data/core/event.h"

/* Where an event stands in the order. */
struct history_place {
    uint64_t time;
    uint32_t record; /* Among those of its time. */
    uint32_t event;  /* Within its record. */
};

/* After every event of that time, and before any later one. */
static inline struct history_place history_place_after(uint64_t time) {
    return (struct history_place){time, UINT32_MAX, UINT32_MAX};
}

/* watch.c */

enum { HISTORY_WATCHES_MAX = 100000 };

/* Has the scope recorded from now on, if it is not yet. A secondary asks the primary, and waits for it. */
MUST_USE bool history_watch(struct operation *op, struct engine *engine, const char *scope, struct error *err);

/* Before a rename: if the old name has a watch of its own, watches the new, so that its streams can go on there. */
MUST_USE bool history_follow_rename(struct operation *op, struct engine *engine, const char *from, const char *to,
                                    struct error *err);

/* scan.c */

/* The time of the latest change that a scan can see. */
uint64_t history_time(struct engine *engine);
/* Waits until that time is another than `seen`. Running out of time is not a failure. Any commit wakes every waiter, so
 * the more there are, the longer each rests after *woke_us, which is 0 at first and is set for its next call. */
MUST_USE bool history_await(struct operation *op, struct engine *engine, uint64_t seen, int64_t until_us,
                            int64_t *woke_us, struct error *err);
/* Returns once no loss of power can take back the history up to that time. Call it before a client is told of it. */
MUST_USE bool history_sync_through(struct engine *engine, uint64_t time, struct error *err);

/* Borrowed until the scan moves or closes. */
struct history_item {
    struct history_place place; /* At the end: after all that the scan has looked at. */
    bool is_end;
    struct event_origin origin;
    struct event event;
};

struct history_scan;

/* The scope's events from `first`, that one included, up to history_time(). A rename is in the scope of both its names.
 * The scope is borrowed, and counts as being in use. The scan holds a snapshot until it is closed. */
MUST_USE bool history_scan_open(struct engine *engine, const char *scope, struct history_place first,
                                struct history_scan **out, struct error *err);
MUST_USE bool history_scan_next(struct history_scan *scan, struct operation *op, struct history_item *out,
                                struct error *err);
void history_scan_close(struct history_scan *scan); /* Accepts NULL. */

/* tend.c and trim.c, for expiry/stream_retention.h. */

struct history_limits {
    int64_t bytes;
    int64_t age_ms;
};

struct history_size {
    int64_t kept_bytes;    /* Uncompressed, like the next. */
    int64_t trimmed_bytes; /* In all the data's life. */
    int64_t watches;
};

MUST_USE bool history_size(struct engine *engine, struct history_size *out, struct error *err);
/* Renews the watches that this member's streams use. The primary also ends those that nobody has used for that long. */
MUST_USE bool history_tend_watches(struct operation *op, struct engine *engine, int64_t age_ms, struct error *err);
/* Removes the oldest records until the limits hold. It does nothing on a secondary. */
MUST_USE bool history_trim(struct operation *op, struct engine *engine, struct history_limits limits,
                           struct error *err);
/* Gives back the disk of what has been trimmed. */
MUST_USE bool history_compact(struct operation *op, struct engine *engine, struct error *err);
/* Set when a watch begins. */
struct alarm *history_alarm(struct engine *engine);
