/* data/erasure/oldest.h: the age of what is hidden from reads, but has not been removed. */
#pragma once

#include "data/core/catalog.h"

/* The earliest deadline that the index has stored, if that is at or before now_ms; otherwise DEADLINE_NEVER. If the
 * index cannot be read, it gives one that is no later. */
int64_t oldest_deadline_ms(struct collection *collection, const struct index *index, int64_t now_ms);
/* When the oldest event in the history of changes was recorded, or no later; INT64_MAX if there is none. */
int64_t oldest_event_ms(struct engine *engine);
