/* command/crud/reading.h: what find, count and distinct share: opening the documents of a collection or a view. */
#pragma once

#include "command/core/command.h"
#include "command/monitor/reports.h"
#include "query/find.h"
#include "query/target.h"

struct reading {
    struct find_spec find; /* Without its environment and its limits on sorting, which come from the rest. */
    struct slice collation;
    struct slice let;
    struct value allow_disk_use; /* A boolean, or missing for the server's default. */
};

/* A view is read by a pipeline, and so are the buckets of a time series and a member's own collections. */
static inline bool reading_is_pipeline(const struct request *request, const struct target *target) {
    return target_is_view(target) || request->on_buckets || report_is_member_collection(request);
}

/* Sets reading->find.env, in the arena. */
MUST_USE bool reading_prepare(struct request *request, const struct target *target, struct reading *reading,
                              struct arena *arena, struct error *err);

/* All that `reading` points to must last as long as the arena. *out may be from pipeline_open(). */
MUST_USE bool reading_open(struct request *request, const struct target *target, struct reading *reading,
                           struct arena *arena, struct source **out, struct error *err);

MUST_USE bool reading_explain(struct request *request, const struct target *target, struct reading *reading,
                              enum explain_verbosity verbosity, struct error *err);
