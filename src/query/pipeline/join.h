/* query/pipeline/join.h: how $lookup and $graphLookup ask another collection for the documents with given values. */
#pragma once

#include "doc/builder.h"
#include "doc/path.h"

/* Adds to an array of struct value all that the path reaches, through arrays; an array at its end gives its
 * elements. */
void join_add_values(const struct path *path, struct slice document, struct buffer *values);

/* The filter for documents whose field equals one of the values. There is at least one. */
struct slice join_filter(const struct path *field, const struct value *values, size_t count, struct arena *arena);
