/* data/schema/frontier.h: the earliest deadline that may still be stored, known without a read.
 *
 * Writers lower an index's frontier (data/schema/runtime.h) to the dates that they add, and sweeps raise it. */
#pragma once

#include "data/schema/schema.h"

/* Nothing stored expires earlier than this through the index, or through any of the schema's. */
int64_t frontier_of_index(const struct index *index);
int64_t frontier_of_schema(const struct schema *schema);
