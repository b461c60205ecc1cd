/* query/plan/hint.h: the options by which a client steers the planner: hint, min, max and a sort on $natural. */
#pragma once

#include "query/plan/plan.h"

/* Fails unless the hint is missing, a string or a document. */
MUST_USE bool hint_check_type(struct value hint, struct error *err);

bool hint_is_given(struct value hint);

/* Reads $natural from the hint and the sort: 1, -1, or 0 if neither has it. A sort on it becomes an empty one. */
MUST_USE bool hint_read_natural(struct value hint, struct slice *sort, int *natural, struct error *err);

/* Sets query->hinted, and checks min and max against it. The schema, natural, min and max are set already. */
MUST_USE bool hint_resolve(struct query *query, struct value hint, struct error *err);
