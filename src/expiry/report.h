/* expiry/report.h: the state of a collection's TTL indexes, and what is coming. It changes nothing, and holds a
 * snapshot only for moments. Any thread may ask, with an operation of its own.
 *
 * Each index is counted by itself, so a document under two of them is in the figures of both. */
#pragma once

#include "data/schema/steering.h"
#include "expiry/expiry.h"

enum { REPORT_STEPS_MAX = 1000 };

enum report_span { REPORT_MINUTE, REPORT_HOUR, REPORT_DAY, REPORT_WEEK, REPORT_SPAN_COUNT };

struct report_options {
    /* About how many entries of each index may be read; counts that need more are estimated. 0 for exact counts. */
    int64_t entries_max;
    int64_t *allowance; /* What the whole request may still read for statistics (data/ttl/statistics.h). May be NULL. */
    /* The forecast: this many steps from now, each this long. May be 0. */
    size_t steps;
    int64_t step_ms;
};

struct index_report {
    const struct index *index; /* Its name, pattern, lifetime_s and steering. */
    int64_t next_deadline_ms;  /* The first that has not passed, or DEADLINE_NEVER. */
    int64_t backlog;           /* Expired documents that are still stored. */
    int64_t backlog_bytes;
    int64_t lag_ms; /* Since the deadline of the oldest of them. */
    enum hold hold;
    int64_t overdue_ms; /* The part of the lag that no hold explains. It grows if removal has stalled. */

    int64_t due[REPORT_SPAN_COUNT]; /* From now, so each includes the one before, and none the backlog. */
    const int64_t *forecast;        /* What falls due within each step. */
    bool estimated;                 /* Whether the backlog, `due` and the forecast are. */

    int64_t never_expire; /* Documents in the index to which no index gives a deadline. */
    bool never_expire_estimated;

    /* Counted by this member, since index->activity->since_ms. */
    int64_t removed_documents;
    int64_t removed_bytes;
    int64_t displaced; /* Of those, held-back documents whose key or room a write took. */
    int64_t wrong_type_writes;
};

struct report {
    const struct schema *schema;
    int64_t now_ms; /* By the clock that expiry follows. */
    const struct index_report *indexes;
    size_t index_count; /* 0 for a view, or if nothing expires: then nothing is read. */
};

/* *out, and what it points to, lives until the arena is reset. */
MUST_USE bool report_collection(struct expiry *expiry, struct operation *op, struct collection *collection,
                                struct report_options options, struct arena *arena, struct report *out,
                                struct error *err);

/* How far the wall clock is ahead of the time line that expiry keeps to; 0 unless the clock guard has tripped. */
int64_t report_clock_leap_ms(struct expiry *expiry);
