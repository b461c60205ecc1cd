/* data/duplicate.h: keys that a unique index would hold twice. */
#pragma once

#include "data/catalog.h"

/* `fields` are the keys of the index's fields in one of the document's entries. The details go in the arena. */
void duplicate_fill_error(const struct schema *schema, const struct index *index, struct slice document,
                          struct slice fields, struct arena *arena, struct error *err);

/* Fails if two documents share a key of the index. What has expired by horizon_ms must have been swept first, for it
 * holds no key. A document that is held back cannot stay beside another with its key: the brake would show both. */
MUST_USE bool duplicate_search(struct operation *op, struct collection *collection, const struct schema *schema,
                               const struct index *index, int64_t horizon_ms, struct error *err);
