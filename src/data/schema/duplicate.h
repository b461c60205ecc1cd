/* data/schema/duplicate.h: keys that a unique index would hold twice. */
#pragma once

#include "data/schema/schema.h"

/* `fields` are the keys of the index's fields in one of the document's entries. The details go in the arena. */
void duplicate_fill_error(const struct schema *schema, const struct index *index, struct slice document,
                          struct slice fields, struct arena *arena, struct error *err);
