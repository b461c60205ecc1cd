/* doc/expr/accumulator.h: $sum, $push and the other operators that reduce a group of documents to one value.
 *
 *     accumulator_start(acc, group_key, arena, op, &state, err);       once a group
 *     accumulator_argument(acc, document, row_arena, op, &value, err); once a document
 *     accumulator_add(state, value, err);                              at once, or after the value was spilled
 *     accumulator_finish(state, row_arena, &result, err);
 *
 * Ownership: an accumulator is immutable and lives in its environment's arena. A state lives in the arena given to
 * accumulator_start() and keeps there a copy of whatever it needs, so that arena's `size` is the memory that the
 * groups take. A state that replaces values ($last, $max, $topN) reuses their memory. */
#pragma once

#include "doc/expr/expr.h"
#include "doc/sort_key.h"

/* Of the values that one $push, $addToSet, $topN and the like hold for one group. */
enum { ACCUMULATOR_SIZE_MAX = EXPR_VALUE_SIZE_MAX };

struct accumulator;
struct accumulator_state;

/* Parses one output field of $group, such as total: {$sum: "$price"}. `name` is checked too. */
MUST_USE bool accumulator_parse(struct slice name, struct value spec, const struct expr_env *env,
                                const struct accumulator **out, struct error *err);

/* The same for an output of $setWindowFields, such as {$sum: "$price"}, whose operand may also be an array. */
MUST_USE bool accumulator_parse_window(struct value spec, const struct expr_env *env, const struct accumulator **out,
                                       struct error *err);

/* Like expr_add_fields_read(). */
bool accumulator_add_fields_read(const struct accumulator *accumulator, struct buffer *names);

/* Which document of a group decides the result of $first, $last, $top, $bottom, or $min or $max of a plain path. */
struct accumulator_pick {
    struct sort_spec order; /* With no fields for the order of arrival. */
    bool last;
    bool ignores_nullish; /* Documents in which the order's one field is null or missing do not count. */
};
/* False for any other accumulator. */
bool accumulator_picks_one(const struct accumulator *accumulator, struct arena *arena, struct accumulator_pick *out);
/* Whether it only counts documents, so that adding value_integer(n) is the same as adding n of them. */
bool accumulator_counts(const struct accumulator *accumulator);
/* For documents that arrive in reverse: a $first in place of a $last. Any other is given back as it is. */
const struct accumulator *accumulator_reversed(const struct accumulator *accumulator, struct arena *arena);

/* What an accumulator does with a run of values, so that a reader of columns can give it their sum, an extreme or an
 * end instead of each one. */
enum accumulator_shortcut {
    SHORTCUT_OTHER,
    SHORTCUT_SUM,
    SHORTCUT_LEAST,
    SHORTCUT_GREATEST,
    SHORTCUT_FIRST,
    SHORTCUT_LAST
};
enum accumulator_shortcut accumulator_shortcut(const struct accumulator *accumulator);
/* The expression that gives its argument, or NULL if that takes more than one. */
const struct expr *accumulator_input(const struct accumulator *accumulator);
/* For SHORTCUT_SUM: adds `count` integers of one type by their sum. False, with nothing added, if that would round
 * differently. */
bool accumulator_add_integers(struct accumulator_state *state, bson_type_t type, __int128 sum, int64_t count);

/* What the document contributes. It may be missing, which is not the same as null, and is added all the same. */
MUST_USE bool accumulator_argument(const struct accumulator *accumulator, struct slice document, struct arena *arena,
                                   struct operation *op, struct value *out, struct error *err);

/* `group_key` is the group's _id: if it is a document, the `n` of $firstN and its like may refer to its fields. */
MUST_USE bool accumulator_start(const struct accumulator *accumulator, struct value group_key, struct arena *arena,
                                struct operation *op, struct accumulator_state **out, struct error *err);
MUST_USE bool accumulator_add(struct accumulator_state *state, struct value argument, struct error *err);
/* The state's n as a long, which is 1 if it takes none; or the fractions of $percentile. */
struct value accumulator_parameter(const struct accumulator_state *state);
/* *out is never missing. It may point into the state's arena or into `arena`. Values may be added afterwards only to a
 * sum, a mean, a deviation, $min, $max and $mergeObjects. */
MUST_USE bool accumulator_finish(struct accumulator_state *state, struct arena *arena, struct value *out,
                                 struct error *err);

/* The names of the supported accumulators, for position 0, 1, ... until NULL. */
const char *accumulator_name_at(size_t position);
