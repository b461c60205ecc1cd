/* doc/match/value_set.h: a list of values, sorted so that it can be searched. */
#pragma once

#include "doc/compare.h"

/* Sorts in place and keeps the first of each run of equal values. Returns how many are left. */
size_t value_set_sort(struct value *values, size_t count, const struct collation *collation);

/* The member that equals `value`, or NULL. */
const struct value *value_set_find(const struct value *values, size_t count, struct value value,
                                   const struct collation *collation);

/* The elements of a BSON array, in their order. They borrow its bytes. */
struct value *array_elements(struct slice array, struct arena *arena, size_t *count);
