/* doc/update/delta.h: what an update has changed in one document or array, for a change event's updateDescription.
 *
 * A delta lives in its arena, and borrows the names and values that it is given. */
#pragma once

#include "doc/builder.h"

struct delta {
    struct buffer changes; /* Of struct delta_change. */
    bool in_array;
    bool is_cut; /* An array has lost all elements from `length` on. */
    size_t length;
};

struct delta_change {
    struct slice name;
    struct value value;        /* The new one, or missing. */
    bool is_new;               /* There was no such field, or it has moved to the end. */
    const struct delta *inner; /* If not NULL, only these parts of the value have changed. */
};

struct delta *delta_new(struct arena *arena);
void delta_add(struct delta *delta, struct delta_change change);
void delta_add_element(struct delta *delta, size_t position, struct value value, const struct delta *inner);

static inline size_t delta_count(const struct delta *delta) {
    return BUFFER_COUNT(&delta->changes, struct delta_change);
}

/* {updatedFields, removedFields, truncatedArrays, disambiguatedPaths}. It is an empty slice if `delta` is NULL, or if
 * it would be larger than a document may be. */
struct slice delta_describe(const struct delta *delta, struct arena *arena);

/* diff.c: for an update that gives only its result. */

/* As MongoDB reports a pipeline: a value is given whole where that is shorter. NULL if the whole document
 * is shorter than its delta. */
const struct delta *delta_between(struct slice before, struct slice after, struct arena *arena);
/* Gives each changed top-level field whole. */
const struct delta *delta_between_fields(struct slice before, struct slice after, struct arena *arena);
/* delta_describe() of delta_between() or, if that is NULL, of delta_between_fields(). */
struct slice delta_describe_between(struct slice before, struct slice after, struct arena *arena);
