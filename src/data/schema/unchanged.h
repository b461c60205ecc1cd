/* data/schema/unchanged.h: whether an update has left a document's index entries alone, without making them. */
#pragma once

#include "data/schema/index.h"

/* Whether both have the same keys and values in the index (data/schema/entry.h). False may also mean that it cannot
 * tell. Neither document may be empty. */
bool entries_are_unchanged(const struct index *index, struct slice before, struct slice after);
