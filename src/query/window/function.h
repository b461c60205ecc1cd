/* query/window/function.h: one output field of $setWindowFields: an operator, and the window that it moves.
 *
 * Ownership: a function lives in its stage's arena. What it keeps of a partition is in an arena of its own.
 * Invariants:
 *   WINDOW-1  Both edges of a window only move forwards, so each row enters once and leaves once, the oldest first.
 *   WINDOW-2  A row that has left has no effect on the value of a result, however large it was. */
#pragma once

#include "doc/expr/accumulator.h"
#include "query/window/partition.h"
#include "query/window/window.h"

enum {
    WINDOW_FUNCTIONS_MAX = 1000,
    WINDOW_MEMORY_MAX = 256 * MIB, /* What the functions of a stage keep that cannot go to the disk. */
};

/* An edge at "current" is that of the row itself even in a range, so it is a distance of 0 rows. */
enum edge_kind { EDGE_UNBOUNDED, EDGE_ROWS, EDGE_RANGE };

struct edge {
    enum edge_kind kind;
    struct value distance; /* An int, unless it is of a range without a unit. */
};

struct window_bounds {
    struct edge lower, upper;
    bool is_range;
    const struct time_unit *unit; /* NULL for a range of numbers. */
};

/* A row in a window. */
struct item {
    int64_t index;
    struct value position; /* Its sortBy value, if that is needed. Only a number or a date has more than its type. */
    struct value value;    /* What the operator takes from it. */
};

/* The work for one row of the output. */
struct step {
    struct partitions *partitions;
    int64_t index;
    struct slice document;
    struct slice metadata;
    struct arena *scratch; /* Lasts for one call of a method. */
    size_t memory_left;    /* For the function's arena. */
    struct operation *op;
    struct error *err;
};

struct function;

/* A way to compute an operator. The items are borrowed for the call. */
struct method {
    size_t state_size;
    bool (*add)(struct function *function, const struct step *step, const struct item *item);
    /* NULL if it need not know. Called once the item is out of the window. */
    bool (*remove)(struct function *function, const struct step *step, const struct item *item);
    bool (*result)(struct function *function, const struct step *step, struct value *out);
    bool reads_row; /* The result depends on the current row, and not only on the window. */
};

/* What an item's value is. */
enum argument {
    ARGUMENT_INPUT,
    ARGUMENT_ACCUMULATED, /* From accumulator_argument(). */
    ARGUMENT_DOCUMENT,    /* The input may fail, and is needed of few rows: see function_input_of(). */
    ARGUMENT_SORT_KEY,    /* As a string. */
};

struct function {
    const char *name;
    const struct method *method;
    int variant;
    struct window_bounds bounds;
    enum argument argument;
    const struct expr *input;
    const struct accumulator *accumulator;
    const struct path *position; /* NULL unless the window or the method needs the sortBy value. */
    const struct collation *collation;
    struct value parameters[2]; /* Constants of the operator, such as n. */

    struct arena arena;
    void *state;           /* The method's; zeroed for each partition. */
    int64_t count;         /* Of the items in the window. */
    int64_t next;          /* The first row that the upper edge has not passed. */
    struct tape_head lead; /* At or before that row. */
    struct tape items;     /* Those in the window, if it slides. */
    struct tape_head oldest;
    struct value result;
    struct buffer result_bytes;
    bool has_result;
};

/* Whether rows ever leave the window. */
static inline bool function_slides(const struct function *function) {
    return function->bounds.lower.kind != EDGE_UNBOUNDED;
}

/* operators.c */

/* `spec` is such as {$sum: "$x", window: {...}}. `order` is NULL if there is no sortBy. *out is zeroed. */
MUST_USE bool function_parse(const struct parser *parser, struct value spec, const struct sort_spec *order,
                             struct function *out, struct error *err);

/* bounds.c */

/* A missing spec is the whole partition. */
MUST_USE bool window_bounds_parse(const struct parser *parser, struct value spec, const struct sort_spec *order,
                                  struct window_bounds *out, struct error *err);
/* Evaluates an expression that reads no document. While a pipeline is only checked, *out may be missing instead. */
MUST_USE bool window_read_constant(const struct parser *parser, const char *what, struct value spec, struct value *out,
                                   struct error *err);

/* function.c */

/* Starts a partition at the row where the head stands. */
void function_start(struct function *function, const struct tape_head *first);
/* Moves the window to the step's row, and sets function->result. */
MUST_USE bool function_advance(struct function *function, const struct step *step);
void function_free(struct function *function);

/* For methods. */

/* For every turn of a long loop: checks the operation and the function's memory. */
MUST_USE bool function_check(const struct function *function, const struct step *step);
/* The first item of a sliding window that is not empty. */
MUST_USE bool function_oldest(struct function *function, const struct step *step, struct item *out);
/* The item that a row would be. It lasts as long as the document and the step's scratch memory. */
MUST_USE bool function_item(const struct function *function, const struct step *step, int64_t index,
                            struct slice document, struct item *out);
/* The value of the operator's input for an item of ARGUMENT_INPUT or ARGUMENT_DOCUMENT. */
MUST_USE bool function_input_of(const struct function *function, const struct step *step, const struct item *item,
                                struct value *out);
/* A copy of the value in `room`, which is given the function's arena and loses what it held. */
struct value function_keep(struct function *function, struct buffer *room, struct value value);

/* Values of `variant`: which end $min, $max and their like take, and what a deviation subtracts from its count. */
enum { LEAST = -1, GREATEST = 1 };
enum { POPULATION = 0, SAMPLE = 1 };

/* numbers.c */
extern const struct method sum_method, average_method, deviation_method, covariance_method, integral_method;
/* values.c */
extern const struct method extreme_method, scaler_method, push_method, concat_method, first_n_method, last_n_method,
    best_n_method, sorted_n_method, best_method, set_method, union_method, percentile_method;
/* sequence.c */
extern const struct method accumulated_method, first_method, last_method, shift_method, derivative_method, rank_method,
    dense_rank_method, document_number_method, locf_method, linear_fill_method, moving_average_method;
