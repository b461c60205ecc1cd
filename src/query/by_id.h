/* query/by_id.h: the short way for a filter that names one _id. It needs no plan, no snapshot and no cursor. */
#pragma once

#include "query/find.h"

struct by_id {
    struct slice record; /* Empty if the filter does not name one document. */
    bool is_whole;       /* The filter says nothing else, so it need not even be parsed. */
};

/* The record key is in the arena. `collation` is the query's. */
struct by_id by_id_of(const struct schema *schema, struct slice filter, const struct collation *collation,
                      struct arena *arena);

/* Reads the document and applies the spec's filter, sliding and projection; nothing else of the spec. *out is in
 * op->arena, and empty if there is no match. */
MUST_USE bool by_id_find(struct operation *op, struct collection *collection, struct by_id id,
                         const struct find_spec *spec, struct slice *out, struct error *err);
