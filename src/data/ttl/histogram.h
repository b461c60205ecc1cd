/* data/ttl/histogram.h: counts a TTL index's documents by deadline, expired ones too. It holds a snapshot only for
 * moments, so a document whose date moves meanwhile may be counted twice or not at all. */
#pragma once

#include "data/ttl/statistics.h"

/* The documents whose deadline is after the last bin's end, and at or before this one's. */
struct histogram_bin {
    int64_t end_ms;
    int64_t first_ms; /* The earliest of their deadlines, or DEADLINE_NEVER. */
    int64_t documents;
    int64_t bytes;
    bool estimated;
};

/* Takes bins with only their ends set, in order. The last must end at DEADLINE_NEVER, and only its first_ms is exact.
 * Once it has read entries_max entries, unless that is 0, it reads only a few of each bin and estimates the rest. */
MUST_USE bool histogram_take(const struct index_reading *reading, struct histogram_bin *bins, size_t count,
                             struct error *err);

/* The documents whose deadline is at or before until_ms. It reads nothing if the frontier tells that there are none. */
MUST_USE bool histogram_count_until(const struct index_reading *reading, int64_t until_ms, int64_t *out,
                                    struct error *err);
/* The latest deadline that an entry has, up to until_ms; or INT64_MIN. */
MUST_USE bool histogram_last_deadline(const struct index_reading *reading, int64_t until_ms, int64_t *out,
                                      struct error *err);
