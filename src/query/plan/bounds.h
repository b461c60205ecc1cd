/* query/plan/bounds.h: what a filter says about the keys of one index field.
 *
 * Invariant:
 *   BOUNDS-1  Every document that matches the filter has, for that field, a key inside the bounds. */
#pragma once

#include "doc/match/match.h"
#include "query/plan/intervals.h"

struct bounds_target {
    struct arena *arena;
    size_t arena_size_max; /* Past this, bounds are left wider than they might be. */
    const struct path *path;
    const struct collation *collation; /* The index's. */
    bool multikey;
    size_t ties_passed; /* Of conditions on an array that seem as narrow, so many yield to the next, if there is one. */
    size_t depth;       /* Inside $elemMatch on documents: how many parts of the path lead to the element. */
    bool on_element;    /* Inside $elemMatch on values. */
};

struct bounds {
    struct intervals keys;
    /* A document with no array on the path matches if and only if its key is inside. */
    bool exact;
    /* Every match has the field, so a sparse index holds it. */
    bool present;
    /* If the bounds come from one array element: the condition on it, and its depth on the path. */
    const struct match *element;
    size_t element_depth;
};

struct bounds bounds_of(const struct match *match, const struct bounds_target *target);

/* The bounds of several conditions that must all hold. Unless `answered` is NULL, sets answered[i] for each condition
 * that a key inside them proves, for a document with no array on the path. */
struct bounds bounds_of_all(const struct match *conditions, size_t count, const struct bounds_target *target,
                            bool *answered);

/* Over arrays, the 0 in "a.0" may be a position or a name, and filters and indexes do not decide that alike. */
bool bounds_path_is_ambiguous(const struct path *path);
