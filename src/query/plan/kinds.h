/* query/plan/kinds.h: how each kind of index (data/schema/kind.h) answers queries.
 *
 * A kind's *derived* fields hold something worked out from the document. They give no order, cover nothing and cannot
 * be skipped over. Its other fields do all that as in an ordinary index. A kind may bound its derived fields and leave
 * the rest to access.c, make its offers itself, or carry out an access with a *search* of its own. */
#pragma once

#include "data/schema/kind.h"
#include "query/plan/access.h"
#include "query/plan/bounds.h"
#include "query/plan/walk.h"

enum { KIND_OFFERS_MAX = 4 }; /* Of one index for one filter. */

/* Any of the functions may be NULL. */
struct kind_planner {
    const struct index_kind *kind;

    /* For every query, whether or not there is such an index. query->schema is NULL if there is no collection. Refuses
     * what cannot be answered, and adds to *given the bits of the metadata that the rows will have. */
    bool (*admit)(struct query *query, uint32_t *given, struct error *err);
    /* For every query. Fills *out, which is zeroed, if the filter has an operator that leaves only one plan. */
    bool (*choose)(const struct query *query, struct read *read, struct plan *out, struct error *err);

    /* The keys of a derived field that the filter allows (BOUNDS-1). Without it, all. */
    struct bounds (*bounds)(const struct query *query, const struct match *filter, const struct index *index,
                            size_t field);
    /* Gives the access a sieve, if its entries can answer more conditions than their bounds do, and marks those. */
    void (*sieve)(const struct query *query, struct access *access, bool *answered);
    /* In place of access_offer(). Writes up to KIND_OFFERS_MAX offers, and returns their number. */
    size_t (*offer)(const struct query *query, const struct match *filter, const struct index *index, struct read *read,
                    struct offer *out);

    /* For every row of a query that wants metadata: adds what this kind gives and the row still lacks. */
    void (*annotate)(const struct query *query, struct arena *arena, struct row *row);
};

/* An access with one of these is the whole of its plan, which comes from `choose`. */
struct search_type {
    /* `walk` is at the start of the access, and stays where it is. The search may use it, and counts its keys there. */
    void *(*start)(const struct query *query, struct walk *walk);
    /* As run_step(). It gives each document once. A row lasts until the arena is reset. */
    bool (*step)(void *search, struct read *read, struct arena *arena, struct row *out, bool *ended, struct error *err);
    void (*pause)(void *search);
    void (*close)(void *search);
};

/* For a plan that is one access: these name its stage in an explanation, above the scan of the index. */
struct access_label {
    const char *stage;
    struct slice fields; /* A document, or empty. */
};

extern const struct kind_planner planner_hashed, planner_text, planner_wildcard;

/* Never NULL. */
const struct kind_planner *kind_planner_of(const struct index *index);

/* These ask every kind in turn. The first also checks that the rows will have the metadata that is wanted. */
MUST_USE bool kinds_admit(struct query *query, struct error *err);
MUST_USE bool kinds_choose(const struct query *query, struct read *read, struct plan *out, struct error *err);
/* `walk` has just found the row. */
void kinds_annotate(const struct query *query, const struct walk *walk, struct arena *arena, struct row *row);
