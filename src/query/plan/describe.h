/* query/plan/describe.h: plans in the words of explain and the profiler. */
#pragma once

#include "query/plan/run.h"

/* Adds the plan's top stage to an open document, with the rest inside it. `run` and its count of documents give the
 * statistics; it is NULL for none. */
void plan_describe(const struct plan *plan, const struct run *run, int64_t docs_examined, struct builder *out);

const char *plan_summary(const struct plan *plan, struct arena *arena);

/* Whether no access of the plan needs documents, but for entries that are multikey or null. */
bool plan_is_covered(const struct plan *plan);

int64_t run_keys_examined(const struct run *run);
