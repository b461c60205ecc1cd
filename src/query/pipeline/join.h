/* query/pipeline/join.h: how $lookup and $graphLookup ask another collection for the documents with given values. */
#pragma once

#include "base/key_table.h"
#include "doc/builder.h"
#include "doc/path.h"

/* Adds to an array of struct value all that the path reaches, through arrays; an array at its end gives its
 * elements. */
void join_add_values(const struct path *path, struct slice document, struct buffer *values);

/* The filter for documents whose field equals one of the values. There is at least one. */
struct slice join_filter(const struct path *field, const struct value *values, size_t count, struct arena *arena);

enum { JOIN_MEMORY_MAX = 8 * MIB };

/* Results by filter. Its owner forgets them at a pause, after which they may have expired. Zero it to start. */
struct join_memory {
    struct arena arena;
    struct key_table results; /* Of struct slice. */
};

/* `result` is a BSON array. This may forget all others, or keep nothing. */
void join_remember(struct join_memory *memory, struct slice filter, struct slice result);
/* An empty slice if the result is not known. */
struct slice join_recall(const struct join_memory *memory, struct slice filter);
void join_forget(struct join_memory *memory);
