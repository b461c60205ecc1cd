/* expiry/expiry.h: runs expiry for an engine: the reaper's thread, the thread that gives disk back, the one that
 * renews the horizon's lease, the couriers, and their settings. Any thread may call these functions. */
#pragma once

#include "expiry/reclaimer.h"

struct expiry;

struct expiry_settings {
    bool enabled;    /* ttlMonitorEnabled. False is the emergency brake: nothing is hidden or removed. */
    int64_t sleep_s; /* ttlMonitorSleepSecs. 0 is exact mode; more is a pass that often, and no hiding. */
};

/* What the reaper removed through one index in one turn. The strings are borrowed for the call. */
struct expiry_removal {
    const char *ns;
    const char *index_name;
    bool trims;           /* The documents have lost fields or elements, and stay. */
    struct slice command; /* The equivalent delete statement, {q, limit}, as currentOp shows it. */
    int64_t documents;
    struct operation_counts counts;
    int64_t duration_us;
};

/* Runs on the reaper's thread with no lock held, so it may write through `op`. */
typedef void (*expiry_observer)(void *context, struct operation *op, const struct expiry_removal *removal);

struct expiry_options {
    struct expiry_settings settings;
    expiry_observer observer; /* May be NULL. */
    void *observer_context;
    bool manual; /* For tests: start no threads. */
};

/* Borrows the engine. The caller releases *out with expiry_stop(), before closing the engine. */
MUST_USE bool expiry_start(struct engine *engine, const struct expiry_options *options, struct expiry **out,
                           struct error *err);
/* Accepts NULL. It ends every operation of the engine, which is then fit only to be closed. */
void expiry_stop(struct expiry *expiry);
/* One pass of the reaper, in the caller's thread. Only for a manual expiry. */
MUST_USE bool expiry_run_pass(struct expiry *expiry, struct error *err);

struct engine *expiry_engine(const struct expiry *expiry);
/* Those in force: `enabled` is also false while a replica set's brake acts on this member. */
struct expiry_settings expiry_settings(struct expiry *expiry);
/* Whether it is in periodic mode, and asleep until a pass that is not yet late. */
bool expiry_awaits_period(struct expiry *expiry);
/* Leaving exact mode for periodic mode first removes what has expired; that wait can be killed. It is refused
 * while steering holds expired documents back. */
MUST_USE bool expiry_configure(struct expiry *expiry, struct operation *op, struct expiry_settings settings,
                               struct error *err);
/* On a primary: pulls or releases the brake that acts on whichever member is primary (log/gossip/gossip.h). */
MUST_USE bool expiry_set_shared_brake(struct expiry *expiry, struct operation *op, bool is_on, struct error *err);

/* Removes what one index has expired or must evict, whatever its steering says, and adds the number to *removed. Then
 * it brings the targets of the collection's rules up to date. */
MUST_USE bool expiry_purge(struct expiry *expiry, struct operation *op, struct collection *collection,
                           uint32_t index_id, int64_t *removed, struct error *err);
/* The operator's word for data/clock/clock_guard.h. Returns the leap that it accepts. */
int64_t expiry_accept_clock(struct expiry *expiry);

/* Gives back the disk that the collection's removed documents hold, now rather than in due course. */
MUST_USE bool expiry_compact(struct expiry *expiry, struct operation *op, struct collection *collection,
                             struct error *err);

void expiry_steer_reclaimer(struct expiry *expiry, struct reclaiming order);

/* Since start-up, for serverStatus().metrics.ttl. The deletions include those made by writers and index builds. */
struct expiry_metrics {
    int64_t deleted_documents;
    int64_t deleted_keys;
    int64_t examined_documents;
    int64_t examined_keys;
    int64_t duration_us;
    int64_t passes;
    int64_t sub_passes;
    int64_t range_deletes;
    int64_t compactions;
};
struct expiry_metrics expiry_metrics(struct expiry *expiry);
