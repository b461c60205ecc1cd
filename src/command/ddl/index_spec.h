/* command/ddl/index_spec.h: checks what a user asks of an index, and puts it in the form that listIndexes shows and the
 * catalog stores. */
#pragma once

#include "base/error.h"
#include "data/schema/schema.h"

enum { LIFETIME_MAX_S = INT32_MAX };

struct index_context {
    struct arena *arena;
    const struct collation *collation; /* The collection's, which an index inherits. */
    bool clustered;
    bool is_series; /* Then _id is a field like any other. */
    bool ignores_unknown_options;
};

MUST_USE bool index_spec_normalize(const struct index_context *context, struct slice given, struct slice *out,
                                   struct error *err);

/* The rest take specs in their listed form. */

/* A copy with one option set or, if the value is missing, removed. */
struct slice index_spec_with(struct arena *arena, struct slice spec, const char *name, struct value value);
/* A document of the options that belong to the index's kind, such as a text index's weights. */
struct slice index_spec_kind_options(struct arena *arena, struct slice spec);
