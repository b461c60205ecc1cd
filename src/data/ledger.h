/* data/ledger.h: keeps each TTL index's totals (struct index_activity), and warns of values that will never expire.
 * A commit notes them as it stages, and they count once it is flushed. */
#pragma once

#include "data/commit.h"

/* For a document that has been staged, in a collection that expires or is about to. */
void ledger_note_rewrite(struct commit *commit, const struct rewrite *rewrite);
/* All that is staged is a sweep through this index. */
void ledger_note_sweep(struct commit *commit, const struct index *index, bool displaces);
void ledger_publish(const struct commit *commit);
