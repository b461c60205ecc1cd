/* query/plan/skip.h: seeking over the entries that a distinct or a grouping (query/plan/grouping.h) has no use for.
 *
 * Invariant:
 *   SKIP-1  Entries are passed over only after a live document that matches has been given in their place. */
#pragma once

#include "query/plan/plan.h"

/* The access's distinct_count, if its rows come in the order that the query needs: 0 if skipping would miss something
 * or save nothing. For a distinct, `covered` must be set already. */
size_t skip_field_count(const struct query *query, const struct access *access);

bool skip_is_group_key(const struct query *query, const struct path *path);

/* Whether this row stands for all that share its first distinct_count keys and come after it. */
bool skip_may_follow(const struct query *query, struct slice document);
