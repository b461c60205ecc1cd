/* query/pipeline/summary.h: the accumulated fields of $group, $bucket and $bucketAuto, and one group's totals. */
#pragma once

#include "doc/expr/accumulator.h"
#include "doc/path_set.h"
#include "query/pipeline/stage.h"
#include "query/plan/grouping.h"

struct summary_field {
    struct slice name;
    const struct accumulator *accumulator;
    const struct path *path; /* NULL unless the accumulator's argument is a plain "$a.b". */
    size_t slot;             /* Of that path, in the summary's set. */
};

struct summary {
    const struct summary_field *fields;
    size_t count;
    const struct path_set *paths; /* NULL if they are few enough to look for one by one. */
};

struct totals {
    struct value id;
    struct accumulator_state *states[]; /* One for each field. */
};

/* Parses the fields of `spec`, of which none may be _id. An empty slice stands for {count: {$sum: 1}}. */
MUST_USE bool summary_parse(struct slice spec, const struct expr_env *env, struct summary *out, struct error *err);
/* Parses the groupBy of $bucket or $bucketAuto. Fails with `code` if it is a literal. */
MUST_USE bool summary_parse_group_by(struct parser *parser, struct value spec, int code, const struct expr **out,
                                     struct error *err);
/* What a stage needs that groups by `id`. */
enum needs summary_add_needs(const struct summary *summary, const struct expr *id, struct buffer *names);

/* A *contribution* is a document that holds a group's id and all that one input document adds to it, to be put aside
 * and added later. */
MUST_USE bool summary_contribution(const struct summary *summary, struct value id, struct slice document,
                                   struct arena *arena, struct operation *op, struct slice *out, struct error *err);
struct value contribution_id(struct slice contribution);

/* *out lives in the arena, with a copy of the id. */
MUST_USE bool totals_start(const struct summary *summary, struct value id, struct arena *arena, struct operation *op,
                           struct totals **out, struct error *err);
MUST_USE bool totals_add_document(const struct summary *summary, struct totals *totals, struct slice document,
                                  struct arena *scratch, struct operation *op, struct error *err);
MUST_USE bool totals_add_contribution(struct totals *totals, struct slice contribution, struct error *err);
/* The group's row: its _id and each field. */
MUST_USE bool totals_finish(const struct summary *summary, struct totals *totals, struct arena *arena, struct row *out,
                            struct error *err);

/* grouping.c */

/* NULL unless one document of each group decides all its fields. `id` is the spec of the group's _id. */
const struct grouping *summary_grouping(const struct summary *summary, struct value id, struct arena *arena);
/* Makes a summary that has such a grouping give the same for documents that arrive in reverse. */
void summary_reverse(struct summary *summary, struct arena *arena);
/* A stage's `admits`, for a $group with this spec of its _id. */
bool grouping_admits(struct value id, struct field_condition *condition);

/* group.c */

/* NULL unless the stage is a $group that has one. */
const struct grouping *group_grouping(const struct stage *stage);
void group_reverse(struct stage *stage); /* For such a stage: summary_reverse(). */

/* Changes a document's id before it is grouped. */
typedef bool group_classify(const void *context, struct value *id, struct error *err);
/* Adds a stage that groups. `classify` may be NULL. */
void group_add(struct parser *parser, const struct expr *id, struct summary summary, group_classify *classify,
               const void *context);
