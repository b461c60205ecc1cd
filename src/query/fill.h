/* query/fill.h: making a collection out of sight, so that it can be given its name once it is whole. */
#pragma once

#include "data/core/catalog.h"
#include "query/source.h"

/* Its name holds the purpose. If the server stops before it is renamed, the next start drops it. */
MUST_USE bool temporary_create(struct engine *engine, const char *database, const char *purpose, struct slice options,
                               struct collection **out, struct error *err);
/* Drops it too, unless it has been renamed. */
void temporary_release(struct operation *op, struct collection *temporary, bool is_renamed);

/* Inserts all that the source gives. */
MUST_USE bool fill_collection(struct operation *op, struct collection *collection, struct source *documents,
                              bool bypasses_validation, struct error *err);
