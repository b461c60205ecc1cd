/* query/plan/plan.h: what is asked of a collection, and a way to read the answer from its indexes.
 *
 * A plan is immutable. It lives in the query's arena and points into the query and its schema. */
#pragma once

#include "data/read/read.h"
#include "doc/match/match.h"
#include "doc/sort_key.h"
#include "query/plan/grouping.h"
#include "query/plan/intervals.h"
#include "query/source.h"

enum {
    PLAN_MERGED_SCANS_MAX = 200, /* Open at once, to give a sort without sorting. */
    PLAN_MEMORY_MAX = 256 * MIB, /* Past this the planner stops narrowing bounds. */
};

struct query {
    struct arena *arena;
    size_t arena_size_max;
    const struct schema *schema;
    const struct match *filter;
    const struct text_query *text; /* Its $text, once that has been admitted; or NULL. */
    const struct collation *collation;

    const struct sort_field *sort;
    size_t sort_count;
    int64_t wanted; /* The reader stops after this many rows; 0 if it reads all. */

    /* If `needs_known`, rows need hold only these paths. */
    bool needs_known;
    const struct path *needs;
    size_t need_count;
    bool distinct; /* One row for each value of needs[0] is enough. */
    enum row_use use;
    const struct grouping *grouping; /* Or NULL. */
    bool samples;                    /* The reader draws a few rows, or drops nearly all. */

    /* Sets of bits (doc/metadata.h): what the reader wants, and what it will add itself. */
    uint32_t metadata_wanted, metadata_given;
    bool only_checks; /* There is no collection because the query is only being checked. */

    bool has_hint;
    const struct index *hinted; /* Or NULL. */
    int natural;                /* 1 or -1 asks for natural order in that direction; 0 does not. */
    struct slice min, max;
    bool tailable;
    size_t ties_passed; /* See struct bounds_target. */
};

struct access_field {
    struct intervals keys;
    struct intervals stored; /* The same, inverted if the field is. */
};

struct key_pattern {
    size_t field;
    const struct regex *regex;
};

struct walk;

/* One walk over one index, or over the documents. */
struct access {
    const struct index *index; /* NULL for natural order. */
    const struct match *filter;
    struct access_field *fields;
    struct scan_range range;
    size_t checked_count; /* Entries in the range may be outside the bounds of these first fields. */
    bool steps_first;     /* Neighbours seldom share their first fields, so a miss tries the next before it seeks. */
    bool empty;           /* No key is within the bounds. */
    bool lookups;         /* The bounds are a list of record keys. */
    bool counted;         /* The rows are all alike and all wanted, so the collection's count gives them. */

    /* These three hold for entries that are not multikey. */
    bool exact;             /* An entry within the bounds matches the filter. */
    bool covered;           /* The entry's values can stand in for the document... */
    uint32_t covering_mask; /* ...and these are the fields it takes. */
    bool exact_for_arrays;  /* `exact` holds for the multikey ones too. */

    /* Regexes that a match must pass, each on a field of the index. Trying them on the key may spare a fetch. */
    const struct key_pattern *patterns;
    size_t pattern_count;

    size_t distinct_count; /* If not 0: after a row, skip the entries that share these first fields with it. */
    bool reversed;         /* It runs against the order, to meet the last of each group first. */

    /* See query/plan/kinds.h. Each may be NULL. */
    const struct search_type *search;
    const struct access_label *label;
    const void *detail;
    /* False if the walk's entry, which is not multikey, rules its document out. `exact` is about those that pass. */
    bool (*sieve)(const struct walk *walk);
};

struct plan {
    const struct access *accesses;
    size_t access_count;
    bool ordered;     /* Rows come in the order of the sort, if there is one. */
    bool merged;      /* For that, several accesses are walked side by side and not in turn. */
    bool overlapping; /* Several accesses, each with its own filter, may find the same document. */
};

struct plan_choice {
    struct plan winner;
    const struct plan *rejected;
    size_t rejected_count;
    struct operation_counts trial; /* The work that choosing took. */
};

/* `read` has the query's schema. */
MUST_USE bool plan_choose(const struct query *query, struct read *read, struct plan_choice *out, struct error *err);
