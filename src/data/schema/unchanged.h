/* data/schema/unchanged.h: tells from two versions of a document, without making their entries, that those are alike.
 */
#pragma once

#include "data/schema/index.h"

/* Whether both have the same keys and values in the index (data/schema/entry.h). False may also mean that it cannot
 * tell. Neither document may be empty. */
bool entries_are_unchanged(const struct index *index, struct slice before, struct slice after);
