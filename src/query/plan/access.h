/* query/plan/access.h: the plan that one index offers for a filter, and how promising it is. */
#pragma once

#include "query/plan/plan.h"

struct offer {
    struct plan plan;
    bool complete; /* The index holds every document that may match. */
    bool narrows;  /* It can leave entries out without looking at them. */
    bool ideal;    /* No other plan can examine much less. */
    int rank;      /* A guess at its worth, from its shape alone. More is better. */
};

struct offer access_offer(const struct query *query, const struct match *filter, const struct index *index);

struct plan access_natural(const struct query *query);

/* The number of the index field that gives a field of the sort. field_count stands for the record key. */
size_t access_field_for(const struct index *index, const struct path *path);

/* Appends the position at which a walk enters an interval of a field, from below or above, to the keys of the fields
 * before it. `out` is left empty if that is beyond either end of the index. */
void access_add_edge(const struct access *access, size_t field, size_t interval, bool upper, struct buffer *out);

/* Makes `keys` the least position after all that begin with it; empty if there is none. */
void position_advance(struct buffer *keys);

/* Whether each of these fields, a set of bits, has one key throughout the access. */
bool access_fixes_fields(const struct access *access, uint32_t fields);
