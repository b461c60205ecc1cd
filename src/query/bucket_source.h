/* query/bucket_source.h: the readings of a time series as mongod's buckets, which is how mongodump reads them. */
#pragma once

#include "query/find.h"

/* Like find_open(), and gives buckets of the readings that it finds. Their bounds and ids differ from read to read. */
MUST_USE bool bucket_source_open(struct operation *op, struct collection *collection, const struct find_spec *spec,
                                 struct arena *arena, struct source **out, struct error *err);
