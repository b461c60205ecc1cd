/* data/ttl/estimate.h: completes the bins of a histogram that were too large to count. */
#pragma once

#include "data/ttl/histogram.h"

/* Raises the counts of those that are marked as estimated, but for the last. It goes by the index's statistics or,
 * until it has any, by the room that its entries take in the store. */
MUST_USE bool estimate_bins(const struct index_reading *reading, struct histogram_bin *bins, size_t count,
                            struct error *err);
