/* data/core/ttl_stats.h: keeps each TTL index's totals (struct index_activity), and warns of values that will never
 * expire. A commit notes them as it stages, and they count once it is flushed. */
#pragma once

#include "data/core/commit.h"

/* For a document that has been staged, in a collection that expires or is about to. */
void ttl_stats_note_rewrite(struct commit *commit, const struct rewrite *rewrite);
/* All that is staged is a sweep through this index. */
void ttl_stats_note_sweep(struct commit *commit, const struct index *index, bool displaces);
void ttl_stats_publish(const struct commit *commit);
