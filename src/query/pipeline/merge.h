/* query/pipeline/merge.h: a $merge stage, between merge_parse.c, which reads it, and merge.c, which runs it. */
#pragma once

#include "query/pipeline/bindings.h"
#include "query/pipeline/destination.h"

enum when_matched { MATCHED_MERGE, MATCHED_REPLACE, MATCHED_KEEP, MATCHED_FAIL, MATCHED_PIPELINE };
enum when_unmatched { UNMATCHED_INSERT, UNMATCHED_DISCARD, UNMATCHED_FAIL };

struct merge_stage {
    struct stage base;
    struct scope scope;
    struct destination destination;
    struct path on[INDEX_FIELDS_MAX];
    size_t on_count;
    bool on_id;     /* _id is one of them. */
    bool on_sparse; /* Their unique index leaves out documents that lack them. */
    enum when_matched when_matched;
    enum when_unmatched when_unmatched;
    struct slice stages; /* For MATCHED_PIPELINE, like the next. */
    struct bindings bindings;
};

bool merge_stage_next(struct source *source, struct operation *op, struct row *out, struct error *err);
