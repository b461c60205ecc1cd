/* data/schema/timeseries_options.h: checks what users ask of a time-series collection, and gives the listed form. */
#pragma once

#include "data/schema/schema.h"

/* The option `timeseries` of create and $out. */
MUST_USE bool timeseries_read_settings(struct slice given, struct arena *arena, struct slice *out, struct error *err);
/* That of collMod, which may only make the buckets wider. */
MUST_USE bool timeseries_edit_settings(struct slice listed, struct slice changes, struct arena *arena,
                                       struct slice *out, struct error *err);

/* The index on the meta field and the time that a new collection gets, or an empty slice if it gets none. */
struct slice timeseries_default_index_spec(struct slice options, struct arena *arena);
/* Fails unless the collection may have an index with this listed spec. */
MUST_USE bool timeseries_check_index(const struct schema *schema, struct slice spec, struct arena *arena,
                                     struct error *err);
