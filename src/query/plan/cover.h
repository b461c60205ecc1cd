/* query/plan/cover.h: answering from an index's entries, without fetching documents. */
#pragma once

#include "query/plan/plan.h"

/* Sets covered, covering_mask and patterns. Unless `ordered`, rows must also hold what the sort reads.
 */
void cover_decide(const struct query *query, struct access *access, bool ordered);

/* The part of a document that the values of an entry show. Empty if one of them is null: an index does not tell null
 * from missing. */
struct slice cover_document(const struct access *access, const struct value *values, struct arena *arena);
