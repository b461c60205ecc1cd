/* query/slide.h: which finds slide the documents that they return (data/write/slide.h), other than those of
 * query/by_id.h.
 *
 * They are those whose filter gives each field of a unique index a value, or a list of values. The plan plays no part,
 * so that a new index cannot change what stays alive. */
#pragma once

#include "query/plan/plan.h"

/* The unique index by whose keys the filter looks documents up, or NULL. */
const struct index *slide_key_of(const struct schema *schema, const struct match *filter);

/* Slides each row of `input`, which gives whole documents. All that it is given must last as long as the arena. */
struct source *source_slide(struct arena *arena, struct source *input, struct collection *collection,
                            const struct query *query, const struct index *key);
