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

/* Whether the key pattern is {_id: 1}. */
bool index_pattern_is_id(struct slice pattern);

/* The rest take specs in their listed form. */

/* Sets *same if `wanted` asks for the index `existing` again. Fails if the two differ and cannot both exist. */
MUST_USE bool index_spec_compare(struct arena *arena, struct slice existing, struct slice wanted, bool *same,
                                 struct error *err);

/* A copy with one option set or, if the value is missing, removed. */
struct slice index_spec_with(struct arena *arena, struct slice spec, const char *name, struct value value);

/* Finds an index, in any state, by its key pattern. *out is NULL if there is none. Fails if there are several. */
MUST_USE bool index_find_by_pattern(const struct schema *schema, struct slice pattern, const struct index **out,
                                    struct error *err);
/* Always false. */
bool index_fail_not_found(const struct schema *schema, struct error *err);
