/* doc/expr/node.h: the inside of an expression tree, and what the operators' files share. Private to this folder.
 *
 * An operator is a row of its family's table. Most only give `apply`, which gets the values of the operands. */
#pragma once

#include "base/text.h"
#include "doc/builder.h"
#include "doc/compare.h"
#include "doc/expr/expr.h"
#include "doc/number.h"

struct call;
struct parser;

/* One field of an operator written as {$op: {name: operand, ...}}. */
struct named_operand {
    const char *name;
    int missing_code; /* 0 if it is optional. */
};

enum { NAMED_OPERANDS_MAX = 11 };

/* The node's operands come in the order of `operands`, with NULL for one that was left out. */
struct named_form {
    int not_document_code;
    int unknown_code;
    struct named_operand operands[NAMED_OPERANDS_MAX + 1];
};

enum operator_flag {
    /* How it is evaluated. Of two operands that are null or fail, the one that MongoDB meets first must decide. */
    OPERATOR_LAZY = 1 << 0,        /* `apply` gets no values, and evaluates the operands that it needs. */
    OPERATOR_NULL_IF_ANY = 1 << 1, /* The result is null, with no call, if an operand is null or missing. */
    OPERATOR_LAST_FIRST = 1 << 2,  /* The operands are evaluated from right to left. */
    OPERATOR_VOLATILE = 1 << 3,    /* Its result may differ each time. */

    /* How MongoDB folds it: see fold.c. */
    OPERATOR_UNFOLDED = 1 << 4,         /* It stays a call, even if all its operands are constants. */
    OPERATOR_OPAQUE = 1 << 5,           /* The same, and its operands are not folded either. */
    OPERATOR_LEFT_ASSOCIATIVE = 1 << 6, /* Leading constants are joined. */
    OPERATOR_ASSOCIATIVE = 1 << 7,      /* Neighbouring constants are joined, and nested calls dissolved. */
    OPERATOR_COMMUTATIVE = 1 << 8,      /* If also associative: all constants are joined, at the end. */
    OPERATOR_COMMUTATIVE_UNLESS_COLLATED = 1 << 9,
    OPERATOR_SUMMARY = 1 << 10, /* Associative only with several operands: a lone one is an array to reduce. */
    OPERATOR_NESTS = 1 << 11,   /* Never made a constant, since an enclosing call reads its operands. */
};

struct expr_operator {
    const char *name;
    bool (*apply)(const struct call *call);
    size_t operands_min, operands_max; /* Of a list of operands. A maximum of 0 means any number. */
    unsigned flags;
    int variant; /* For a function that serves several operators. */
    const struct named_form *named;
    /* Fills the operands, for an operator with a syntax of its own. */
    bool (*parse)(struct parser *parser, struct value spec, struct expr *node);
    /* Refuses operands that are wrong as they are written. */
    bool (*check)(struct parser *parser, const struct expr *node);
    /* Folds the node and its operands, for an operator that does not simply fold each in turn. */
    bool (*fold)(struct parser *parser, struct expr *node);
    /* For a node that folding has left a call. It may check constant operands, simplify the node, or set
     * node->prepared so that work is not done for every document. `apply` must also work if this has failed or
     * never ran, so on failure it leaves node->prepared NULL. */
    bool (*prepare)(struct parser *parser, struct expr *node);
    const void *detail; /* Like `variant`, where a number is not enough. */
};

/* Each ends with a zeroed row. */
extern const struct expr_operator expr_arithmetic_operators[], expr_array_operators[], expr_convert_operators[],
    expr_date_arithmetic_operators[], expr_date_part_operators[], expr_date_text_operators[], expr_logic_operators[],
    expr_math_operators[], expr_object_operators[], expr_regex_operators[], expr_scope_operators[],
    expr_hash_operators[], expr_binary_operators[], expr_vector_operators[], expr_extended_json_operators[],
    expr_fresh_operators[], expr_set_operators[], expr_sort_operators[], expr_string_operators[], expr_meta_operators[],
    expr_replace_operators[], expr_summary_operators[];

/* EXPR_PLACEHOLDER is a variable that has no value yet: see `checking` in struct expr_env. */
enum expr_kind { EXPR_CONSTANT, EXPR_PLACEHOLDER, EXPR_ROOT, EXPR_CURRENT, EXPR_LOCAL, EXPR_NOW, EXPR_OPERATOR };

struct expr {
    enum expr_kind kind;
    struct value constant;
    bool is_variable; /* It was written as one, even if it is a constant. */
    struct path path; /* What to read inside a variable; no parts for the variable itself. */
    size_t slot;      /* Of the local variable that the node reads, or of the first that it binds. */
    const struct expr_operator *row;
    struct expr **operands;
    size_t count;
    const struct collation *collation;
    const void *prepared;
};

/* A variable. One of the environment has a value; a local one has a slot, which is its depth in the scope. */
struct expr_variable {
    struct slice name;
    struct value value;
    size_t slot;
    const struct expr_variable *outer;
};

struct parser {
    const struct expr_env *env;
    const struct expr_variable *locals;
    struct error *err;
};

MUST_USE bool parser_check_memory(const struct parser *parser);
/* Does not fold constants: pass the root of a finished tree to parser_finish() for that. */
MUST_USE bool parser_parse(struct parser *parser, struct value spec, struct expr **out);
/* Parses an array of operands, or a single one. */
MUST_USE bool parser_parse_list(struct parser *parser, struct value spec, struct expr *node);
/* Parses a single operand, also if it is an array. */
MUST_USE bool parser_parse_one(struct parser *parser, struct value spec, struct expr *node);
MUST_USE bool parser_parse_named(struct parser *parser, const struct named_form *form, struct value spec,
                                 struct expr *node);
/* Finds the operands of a named form without parsing them. `specs` has room for all of the form's. */
MUST_USE bool named_form_read(const struct named_form *form, const char *operator_name, struct value spec,
                              struct value *specs, struct error *err);
void parser_set_operand_count(struct parser *parser, struct expr *node, size_t count);
struct expr *parser_constant(struct parser *parser, struct value value);
/* Parses "$a.b" or "$$variable.a.b". */
MUST_USE bool parser_parse_reference(struct parser *parser, struct slice text, struct expr *node);
/* Brings a local variable into the parser's scope. */
MUST_USE bool parser_declare(struct parser *parser, struct slice name);
/* The same for one whose name is not the user's choice. */
MUST_USE bool parser_declare_system(struct parser *parser, const char *name);
size_t parser_next_slot(const struct parser *parser);
MUST_USE bool expr_check_field_name(struct slice name, struct error *err);

/* These two accept NULL. */
MUST_USE bool parser_finish(struct parser *parser, struct expr *root);
MUST_USE bool parser_fold(struct parser *parser, struct expr *node);
void expr_become_constant(struct expr *node, struct value value);
/* If the operand is a constant that is null or missing, makes the node a null and is true. */
bool expr_absorb_null(struct expr *node, size_t position);

/* Whether the operand was given and is a constant. */
static inline bool expr_has_constant(const struct expr *node, size_t position, struct value *out) {
    return node->operands[position] != NULL && expr_as_constant(node->operands[position], out);
}

struct evaluation {
    struct slice root;
    struct slice current;
    const struct expr_variable *locals;
    struct arena *arena;
    size_t arena_size_max; /* EXPR-3 */
    struct operation *op;
    int64_t *now_ms; /* 0 until the clock is first read, so that one evaluation sees one time. */
    struct error *err;
};

MUST_USE bool evaluation_run(const struct evaluation *evaluation, const struct expr *node, struct value *out);
/* Fails unless this much more memory may be taken (EXPR-3). */
MUST_USE bool evaluation_check_memory(const struct evaluation *evaluation, size_t size);

/* One application of an operator. The value of an operand that was left out is missing. */
struct call {
    const struct evaluation *evaluation;
    const struct expr *node;
    const struct value *args; /* One for each operand; NULL for a lazy operator. */
    struct arena *arena;
    struct error *err;
    struct value *out;
    bool *met_null; /* See call_stop_at_null(). */
};

/* Lets `prepare` check a constant with the functions that `apply` uses. This call cannot evaluate operands. */
static inline struct call parser_call(const struct parser *parser, const struct expr *node) {
    return (struct call){.node = node, .arena = parser->env->arena, .err = parser->err};
}

static inline bool call_return(const struct call *call, struct value value) {
    *call->out = value;
    return true;
}

static inline bool call_has(const struct call *call, size_t position) {
    return position < call->node->count && call->node->operands[position] != NULL;
}

static inline int call_variant(const struct call *call) {
    return call->node->row->variant;
}

static inline const void *call_detail(const struct call *call) {
    return call->node->row->detail;
}

static inline const char *expr_name(const struct expr *node) {
    return node->row->name;
}

/* An operand that was left out is missing. */
MUST_USE static inline bool call_evaluate(const struct call *call, size_t position, struct value *out) {
    if (!call_has(call, position)) {
        *out = value_missing();
        return true;
    }
    return evaluation_run(call->evaluation, call->node->operands[position], out);
}

/* Returns false, without an error, if the operand was given and its value is null or missing. A lazy `apply` then
 * returns false as it would after a failure, and the evaluator makes the call's result null. */
MUST_USE static inline bool call_stop_at_null(const struct call *call, size_t position, struct value value) {
    *call->met_null = call_has(call, position) && value_is_nullish(value);
    return !*call->met_null;
}

/* call_evaluate(), then call_stop_at_null(). */
MUST_USE static inline bool call_require(const struct call *call, size_t position, struct value *out) {
    return call_evaluate(call, position, out) && call_stop_at_null(call, position, *out);
}

/* After a failure: returns the operand `onError` at that position instead, if it was given and the failure is a
 * ConversionFailure. */
MUST_USE static inline bool call_fall_back(const struct call *call, size_t position) {
    return call->err->code == ERROR_CONVERSION_FAILURE && call_has(call, position) &&
           call_evaluate(call, position, call->out);
}

/* Fails with a message that starts with the operator's name. */
#define call_fail(call, code, ...) (error_fill((call)->err, code, __VA_ARGS__), call_name_error(call), error_failed())
void call_name_error(const struct call *call);

/* Fails with "$op needs <wanted>, not <value>". */
#define call_refuse(call, code, wanted, value)                                                                         \
    call_fail(call, code, "needs %s, not %s", wanted, call_describe(call, value))
const char *call_describe(const struct call *call, struct value value);

/* Refuses a value of another type. `role` is what the operator takes it for, such as "input". */
MUST_USE bool call_expect(const struct call *call, struct value value, bson_type_t type, const char *role, int code);

enum { ERROR_OPERAND_NOT_NUMBER = 28765, ERROR_NOT_A_LONG = 31109, ERROR_EMPTY_PATH = 40352 };

MUST_USE static inline bool call_expect_number(const struct call *call, struct value value, int code) {
    return value_is_number(value) || call_refuse(call, code, "a number", value);
}

/* Fails if the operation has been stopped. Call it in every turn of a long loop. */
MUST_USE bool call_check(const struct call *call);
/* Checks that a result may have this size (EXPR-2), and that this much more memory may be taken (EXPR-3). */
MUST_USE bool call_check_size(const struct call *call, size_t size);
MUST_USE bool call_check_memory(const struct call *call, size_t size);

/* The builder's functions, within the limits. A missing value is pushed as null, but left out of a document. */
MUST_USE bool call_push(const struct call *call, struct builder *array, struct value value);
MUST_USE bool call_push_all(const struct call *call, struct builder *array, struct slice elements);
MUST_USE bool call_add_field(const struct call *call, struct builder *document, struct slice name, struct value value);
MUST_USE bool call_return_built(const struct call *call, struct builder *builder);
MUST_USE bool call_append(const struct call *call, struct buffer *text, struct slice more);

MUST_USE bool call_read_int32(const struct call *call, struct value value, int type_code, int range_code, int32_t *out);
MUST_USE bool call_coerce_to_int64(const struct call *call, struct value number, int64_t *out);
/* Evaluates the optional third and fourth operands of $indexOfArray and its like. */
MUST_USE bool call_read_search_bounds(const struct call *call, int type_code, int negative_code, int32_t *first,
                                      int32_t *end);

/* An array's elements, for random access and sorting. */
struct element {
    struct value value;
    size_t position;
};

struct elements {
    struct element *items;
    size_t count;
};

MUST_USE bool call_read_elements(const struct call *call, struct slice array, struct elements *out);
MUST_USE bool call_return_elements(const struct call *call, struct elements elements);

/* Values as a set that can be searched: see doc/match/value_set.h. */
struct members {
    struct value *values;
    size_t count;
};

/* A `prepare`: if the last operand is a long constant array, node->prepared becomes its struct members. */
MUST_USE bool expr_prepare_members(struct parser *parser, struct expr *node);
bool call_has_member(const struct call *call, struct members members, struct value value);

struct regex;
/* *out is NULL if the pattern is null. It holds memory that no arena counts, so give it an arena that is freed soon. */
MUST_USE bool call_compile_regex(const struct call *call, struct value regex, struct value options, struct arena *arena,
                                 const struct regex **out);

/* A date as 2020-01-31T12:00:00.000Z. */
MUST_USE bool call_format_iso_date(const struct call *call, int64_t ms, struct slice *out);
/* These write as $toString does. The text of a number is followed by a NUL. */
MUST_USE bool call_value_to_text(const struct call *call, struct value value, struct slice *out);
struct slice number_to_text(struct value number, struct arena *arena);

/* What a field takes beyond its name and payload: its type, position and terminators, and a length or a decimal. */
enum { FIELD_OVERHEAD_MAX = 26 };

/* Checks the depth (EXPR-2) of a container that was just built. */
MUST_USE bool expr_check_depth(struct value value, struct error *err);

/* Reads the path from part `first` on. Through an array it gives the array of what the elements hold. */
struct value expr_follow_path(const struct path *path, size_t first, struct value value, struct arena *arena);
