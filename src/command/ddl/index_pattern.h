/* command/ddl/index_pattern.h: the key pattern of an index, such as {a: 1, b: -1}. */
#pragma once

#include "data/schema/kind.h"
#include "data/schema/schema.h"

/* Checks its paths and directions, and gives the kind of index that they ask for. */
MUST_USE bool index_pattern_check(struct slice pattern, struct arena *arena, const struct index_kind **kind,
                                  struct error *err);

/* Whether it has _id alone, in either direction; and whether it is {_id: 1}. */
bool index_pattern_is_on_id(struct slice pattern);
bool index_pattern_is_id(struct slice pattern);

/* Finds an index, in any state, by its key pattern. *out is NULL if there is none. Fails if there are several. */
MUST_USE bool index_find_by_pattern(const struct schema *schema, struct slice pattern, const struct index **out,
                                    struct error *err);
/* Always false. */
bool index_fail_not_found(const struct schema *schema, struct error *err);
