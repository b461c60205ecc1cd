/* query/plan_source.h: the source at the bottom of a find, which runs a plan and keeps its place between batches. */
#pragma once

#include "query/find.h"
#include "query/plan/plan.h"

/* Sets query->schema and query->hinted, and chooses a plan. The query lives as long as its arena. If the collection is
 * NULL or has been dropped, the source is empty. Of the spec it reads the hint, the moment and, for explain, the
 * filter. */
MUST_USE bool plan_source_open(struct operation *op, struct collection *collection, struct query *query,
                               const struct find_spec *spec, struct source **out, struct error *err);

/* The plan source or series source at the end of this chain, if its rows may reach a cursor and only stateless sources
 * lie between. Else NULL. It needs no TTL: a cascade may take its documents, and a TTL may yet be added. The second
 * function starts that source again. */
struct source *plan_source_to_reread(struct source *chain);
void plan_source_rewind(struct source *source);

/* The rest take a source from plan_source_open(). */
/* For a reader whose own writes may move a document ahead of the scan, where a later batch would meet it again. */
void plan_source_drop_repeats(struct source *source);
bool plan_source_is_ordered(const struct source *source);
bool plan_source_is_covered(const struct source *source);
