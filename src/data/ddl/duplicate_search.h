/* data/ddl/duplicate_search.h: the last step of building a unique index, or of making an index unique. */
#pragma once

#include "data/core/catalog.h"

/* Fails if two documents share a key of the index. What has expired by horizon_ms must have been swept first, for it
 * holds no key. A document that is held back cannot stay beside another with its key: the brake would show both. */
MUST_USE bool duplicate_search(struct operation *op, struct collection *collection, const struct schema *schema,
                               const struct index *index, int64_t horizon_ms, struct error *err);

/* For an index that has prepareUnique. Sweeps, then fails if documents share keys, with their ids as the details. */
MUST_USE bool duplicate_search_all(struct operation *op, struct collection *collection, const struct schema *schema,
                                   const struct index *index, struct error *err);
