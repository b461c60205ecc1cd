/* doc/projection/projection.h: reshapes a document, for find's projection and for $project, $addFields and $unset.
 *
 * A projection is immutable, lives in its environment's arena and borrows its spec. A result has at most
 * EXPR_VALUE_SIZE_MAX bytes and DOCUMENT_WIRE_DEPTH_MAX levels. */
#pragma once

#include "doc/expr/expr.h"
#include "doc/match/match.h"

enum { PROJECTION_FIELDS_MAX = 10000 }; /* Counting each part of a dotted name. */

struct projection;

/* `filter` is the query's, which the positional `$` refers to; it may be NULL. *out is NULL for an empty spec. */
MUST_USE bool projection_parse_find(struct slice spec, const struct match *filter, const struct expr_env *env,
                                    const struct projection **out, struct error *err);
/* That of $project, which lacks find's $slice, $elemMatch and `$`. The spec is not empty. */
MUST_USE bool projection_parse_stage(struct slice spec, const struct expr_env *env, const struct projection **out,
                                     struct error *err);
MUST_USE bool projection_parse_additions(struct slice spec, const struct expr_env *env, const struct projection **out,
                                         struct error *err);

/* *out lives in the arena. `op` may be NULL. */
MUST_USE bool projection_apply(const struct projection *projection, struct slice document, struct arena *arena,
                               struct operation *op, struct slice *out, struct error *err);

/* Holds any other computed document to the limits of a result. */
MUST_USE bool document_check_computed(struct slice document, struct error *err);

/* For planners. */

/* Whether it does nothing but keep some paths. If so gives them, with _id unless that is excluded. */
bool projection_as_paths(const struct projection *projection, const struct path **paths, size_t *count);
/* Whether the result holds only fields that the spec names. */
bool projection_is_inclusion(const struct projection *projection);
/* Whether this top-level field comes out as it went in. */
bool projection_keeps(const struct projection *projection, struct slice name);
/* Whether a filter finds the same before and after, on the path inside this top-level field. */
bool projection_keeps_path(const struct projection *projection, struct slice name, const struct path_part *rest,
                           size_t rest_count);
/* The top-level field of which this one comes out as a copy, or an empty slice. */
struct slice projection_copied_field(const struct projection *projection, struct slice name);
/* Like expr_add_fields_read(), for the fields that it computes from or includes by name. */
bool projection_add_fields_read(const struct projection *projection, struct buffer *names);
