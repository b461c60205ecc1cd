/* query/plan/implication.h: whether a partial index holds every document that a query may match. */
#pragma once

#include "query/plan/bounds.h"

/* True only if every match of `query` is sure to match `filter`. It gives up once the arena has arena_size_max. */
bool match_implies(const struct match *query, const struct match *filter, struct arena *arena, size_t arena_size_max);
