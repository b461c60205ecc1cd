/* doc/array_order.h: the order of the elements of one array, for $sortArray and for $push with $sort.
 *
 * Unlike a sort of documents, it takes an array inside an element as one value, and a numeric part of a path as a
 * position in it. */
#pragma once

#include "doc/sort_key.h"

struct array_order {
    const struct sort_field *fields; /* A path with no parts stands for the element itself. */
    size_t count;
    const struct collation *collation; /* May be NULL. */
};

/* False unless `pattern` is 1, -1, or a document of 1 to SORT_FIELDS_MAX paths, each with 1 or -1. */
MUST_USE bool array_order_parse(struct value pattern, const struct collation *collation, struct arena *arena,
                                struct array_order *out);

/* Equal elements keep their order. */
void array_order_sort(const struct array_order *order, struct value *values, size_t count, struct arena *arena);
/* Returns -1, 0 or 1. */
int array_order_compare(const struct array_order *order, struct value a, struct value b);
