/* data/schema/runtime.h: what an index keeps in memory only. Every version of the index shares it. */
#pragma once

#include <stdatomic.h>

#include "data/schema/extent.h"
#include "data/schema/schema.h"

/* Where the sweeps of a TTL index have got to, so that they never walk over their own tombstones.
 * No stored entry is dated before the lesser of the two dates. */
struct frontier {
    _Atomic int64_t written_ms; /* The earliest date written since the last sweep began. */
    _Atomic int64_t resume_ms;
    /* For the sweep that holds the lock: */
    struct buffer resume; /* The key, dated resume_ms, to go on from; or empty for the first of that date. */
    struct buffer ranged; /* The end of the last range delete. */
    size_t step_keys;     /* The entries of the last large step, */
    size_t step_writes;   /* and the writes that removing them took. */
};

/* What a cap on the rate of removal still allows; see steering.c. */
struct rate_credit {
    int64_t amount;
    _Atomic int64_t counted_ms;
};

/* The next three are for data/ttl/statistics.h. */
enum statistics_kind { STATISTICS_DATES, STATISTICS_UNDATED, STATISTICS_KIND_COUNT };

struct statistics_pass {
    int64_t changes; /* The collection's when it began, as is the next. */
    uint64_t schema_change;
    struct buffer position; /* The key to go on from. */
    bool has_ended;
    int64_t cost;
    int64_t documents;
    struct buffer buckets;
    double gap_ms; /* The widest between two dates of the last bucket. */
};

/* The engine's statistics.mutex guards it, except that `next` belongs to the one thread that has set is_reading. */
struct statistics {
    struct statistics_pass last, next;
    bool is_reading;
    int64_t found;    /* The documents of the latest pass, ended or not. */
    int64_t stored;   /* The collection's documents when the last ended, */
    int64_t ended_us; /* and when that was. */
};

static inline void statistics_pass_free(struct statistics_pass *pass) {
    buffer_free(&pass->position);
    buffer_free(&pass->buckets);
    *pass = (struct statistics_pass){0};
}

struct index_runtime {
    struct index_activity activity; /* First, so that index->activity leads here. */
    atomic_int references;
    struct frontier frontier;
    struct extent removed;
    struct rate_credit credit;
    struct statistics statistics[STATISTICS_KIND_COUNT];
    _Atomic int64_t wrong_type_quiet_until_us; /* For ttl_stats.c, as is the next. */
    _Atomic int64_t displaced_quiet_until_us;
};

static inline struct index_runtime *index_runtime(const struct index *index) {
    return (struct index_runtime *)index->activity;
}
