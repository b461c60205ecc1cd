/* doc/match/removal.h: how a filter's verdict on a document can change when a field, or some elements of an array, are
 * taken out of it. It is worked out from the filter alone, and errs towards "it can". */
#pragma once

#include "doc/match/match.h"

/* The path is followed through arrays, and has no positions. */
struct removal_site {
    const struct path *path;
    bool of_elements; /* Any of the array's elements go. Otherwise the field does. */
};

/* Where the path of a filter or an index lies. */
enum removal_reach {
    REACH_APART,
    REACH_AROUND, /* It holds the site. */
    REACH_AT,
    REACH_INSIDE,
    REACH_BY_POSITION, /* At the site or inside it, by way of a position in an array. */
};

enum removal_reach removal_reach(struct removal_site site, const struct path *path);

enum {
    VERDICT_MAY_FAIL = 1, /* For a document that passed. */
    VERDICT_MAY_PASS = 2, /* For one that failed. */
    /* Once the field is gone or the array is empty, whatever else the document holds: */
    VERDICT_THEN_FAILS = 4,
    VERDICT_THEN_PASSES = 8,
};

/* A sum of those flags; 0 if the removal makes no difference. */
unsigned removal_verdict(struct removal_site site, const struct match *filter);

/* Whether the filter compares what is at the site, so that its verdict may change if one date there replaces another.
 */
bool removal_weighs_date(struct removal_site site, const struct match *filter);
