/* data/ttl/statistics.h: what a TTL index holds, for the counts that are too large to take at every request.
 *
 * A *pass* reads the index's dates, or its other entries, and leaves a summary in memory. No thread makes passes:
 * whoever wants an estimate takes the one that is due a step further, so writers pay nothing but a counter. Any thread
 * may ask.
 *
 * Invariants:
 *   STATS-1  A new pass is due once the collection's changes reach a fiftieth of the entries that the last one read,
 *            or of the readings of a time series if those are fewer.
 *   STATS-2  All of an engine's passes together read at most STATISTICS_ENTRIES_A_SECOND, after a first burst. */
#pragma once

#include "data/core/catalog.h"
#include "store/view.h"

enum { STATISTICS_ENTRIES_A_SECOND = 100 * 1000, STATISTICS_STEP_MAX = 500 * 1000 };

/* One index, as one request reads it. */
struct index_reading {
    struct operation *op;
    struct collection *collection;
    const struct schema *schema;
    const struct index *index;
    int64_t entries_max; /* About how many it reads for each count before it estimates; 0 for exact counts. */
    int64_t *allowance;  /* How many more the request will read for passes. May be NULL, for none. */
};

/* Documents with neighbouring dates. */
struct date_bucket {
    int64_t first_ms, last_ms;
    int64_t documents;
    int64_t bytes;
};

struct date_summary {
    const struct date_bucket *buckets;
    size_t count;      /* 0 until a first pass has ended. */
    int64_t documents; /* How many the index is likely to hold now. */
};

/* *out lives in the arena. */
MUST_USE bool statistics_of_dates(const struct index_reading *reading, struct arena *arena, struct date_summary *out,
                                  struct error *err);

struct undated_count {
    int64_t documents;
    bool estimated;
};

/* The documents in the index to which neither it nor another gives a deadline. */
MUST_USE bool statistics_of_undated(const struct index_reading *reading, struct undated_count *out, struct error *err);

/* Whether a dated entry stands for its document: one with several dates counts at the earliest. Adds what it cost to
 * find out, in entries, to *cost. */
MUST_USE bool statistics_counts_entry(const struct index_reading *reading, struct store_view *view,
                                      struct store_item entry, struct arena *scratch, int64_t *cost, bool *counts,
                                      struct error *err);
