/* query/plan/intervals.h: sets of keys (doc/key.h), as sorted intervals that do not overlap.
 *
 * A *cut* lies between keys: just before, or just after, all those that begin with some bytes. That one form gives
 * inclusive and exclusive ends, the edges of a type and, by swapping sides, the same set in an inverted index.
 *
 * Sets are immutable. They live in an arena, and share their bytes with the sets they were made from. */
#pragma once

#include "doc/key.h"

struct cut {
    struct slice prefix;
    const struct value *value; /* If the prefix is a whole key, its value; else NULL. */
    bool after;
};

struct interval {
    struct cut lower, upper;
};

struct intervals {
    const struct interval *items;
    size_t count;
};

/* These two lie before and after every key. */
#define CUT_FIRST ((struct cut){0})
#define CUT_LAST ((struct cut){.after = true})

/* Borrows the value. */
struct cut cut_at_value(struct arena *arena, const struct value *value, const struct collation *collation, bool after);
struct cut cut_at_class(struct arena *arena, enum value_class class, bool after);
bool cut_precedes(struct cut cut, struct slice key);

/* The interval that holds the value alone, which it borrows. */
struct interval interval_of_value(struct arena *arena, const struct value *value, const struct collation *collation);
bool interval_is_point(const struct interval *interval);
const char *interval_describe(struct arena *arena, const struct interval *interval, bool descending);

struct intervals intervals_all(void);
/* Empty unless lower precedes upper. */
struct intervals intervals_between(struct arena *arena, struct cut lower, struct cut upper);
/* The union of an array of struct interval in any order, made in place. */
struct intervals intervals_union(struct buffer *list);
struct intervals intervals_intersect(struct arena *arena, struct intervals a, struct intervals b);
struct intervals intervals_complement(struct arena *arena, struct intervals set);
/* The same values, as inverted keys. */
struct intervals intervals_invert(struct arena *arena, struct intervals set);

bool intervals_are_all(struct intervals set);
bool intervals_are_points(struct intervals set);
/* The number of intervals that lie wholly before the key. */
size_t intervals_before(struct intervals set, struct slice key);
/* Whether the set, which is not inverted, holds any key of the classes from `first` to `last`. */
bool intervals_reach(struct intervals set, enum value_class first, enum value_class last);
