/* doc/expr/reducer.h: the inside of an accumulator. Private to this folder.
 *
 * A reducer is a row of a table. Most serve both $group and, over an array, the expression of the same name. */
#pragma once

#include "doc/expr/accumulator.h"
#include "doc/expr/node.h"
#include "doc/sort_key.h"

/* How the operand is written. */
enum reducer_syntax {
    SYNTAX_EXPRESSION,
    SYNTAX_EMPTY,      /* {} */
    SYNTAX_INPUT_N,    /* {input, n} */
    SYNTAX_SORTED,     /* {output, sortBy}. The reducer is given [sort key, output]. */
    SYNTAX_SORTED_N,   /* {output, sortBy, n}, likewise. */
    SYNTAX_MEDIAN,     /* {input, method} */
    SYNTAX_PERCENTILE, /* {input, method, p} */
};

struct reducer {
    const char *name;
    size_t state_size; /* Of a struct that starts with a struct accumulator_state, and is zeroed. */
    bool (*add)(struct accumulator_state *state, struct value value, struct error *err);
    struct value (*finish)(struct accumulator_state *state, struct arena *arena);
    enum reducer_syntax syntax;
    int variant;
    bool needs_order; /* The order of the values can change the result. */
};

struct accumulator_state {
    const struct reducer *reducer;
    const struct collation *collation;
    struct arena *arena;
    /* What configures the reducer: n, as a long, or the fractions of $percentile. */
    struct value parameter;
    bool of_expression; /* It reduces an array, not a group. */
    bool of_scalar;     /* The expression's one operand is no array. */
};

static inline bool reducer_sorts(const struct reducer *reducer) {
    return reducer->syntax == SYNTAX_SORTED || reducer->syntax == SYNTAX_SORTED_N;
}

/* Each ends with a zeroed row. */
extern const struct reducer numeric_reducers[], collecting_reducers[];

/* Fails if a group would hold more than ACCUMULATOR_SIZE_MAX. */
MUST_USE bool reducer_check_size(const struct accumulator_state *state, size_t size, struct error *err);

/* The named operands. PARAMETER is n or p. SETTING is sortBy or method, which is not an expression. */
enum { INPUT, PARAMETER, SETTING };

struct accumulator {
    const struct reducer *reducer;
    const struct collation *collation;
    struct expr *operands[SETTING]; /* The parameter may be NULL. */
    struct sort_spec sort;
};

/* NULL if there is none. */
const struct reducer *reducer_find(struct slice name);
/* `parameter` is the value of n or p, if the reducer has one. */
MUST_USE bool reducer_start(const struct reducer *reducer, const struct collation *collation, struct value parameter,
                            struct arena *arena, struct accumulator_state **out, struct error *err);

enum { ERROR_PERCENTILE_NOT_DOCUMENT = 7429703, ERROR_MEDIAN_NOT_DOCUMENT = 7436100 };
/* For a syntax of named operands. `out` has its reducer and collation. */
MUST_USE bool accumulator_parse_named(struct parser *parser, struct value spec, struct accumulator *out);
