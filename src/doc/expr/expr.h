/* doc/expr/expr.h: aggregation expressions, such as {$add: ["$price", 1]}.
 *
 * Ownership: a tree lives in its environment's arena and borrows the bytes of its spec, the collation and the values
 * of the variables. A result may point into the tree, into the document or into the evaluation's arena.
 * Invariants:
 *   EXPR-1  A tree is immutable, so any number of threads may evaluate it at once.
 *   EXPR-2  A result nests at most DOCUMENT_WIRE_DEPTH_MAX levels and has at most EXPR_VALUE_SIZE_MAX bytes.
 *   EXPR-3  An evaluation that has taken EXPR_MEMORY_MAX bytes of its arena fails. */
#pragma once

#include "base/buffer.h"
#include "base/operation.h"
#include "doc/collation.h"
#include "doc/path.h"

enum { EXPR_VALUE_SIZE_MAX = 64 * MIB, EXPR_MEMORY_MAX = 256 * MIB };

/* What parsing needs. Copy it to change the arena or to add variables for an inner scope.
 * `(struct expr_env){.arena = arena}` is a valid one, for a tree that is stored, such as a validator. */
struct expr_env {
    struct arena *arena;
    const struct collation *collation;     /* May be NULL. */
    const struct expr_variable *variables; /* Constants, innermost first. */
    struct operation *op;                  /* May be NULL. Stops the folding of constants; trees do not keep it. */
    uint32_t *metadata_wanted;             /* See doc/metadata.h. NULL where documents have none. */
    int64_t now_ms;                        /* $$NOW, if has_now. */
    uint64_t cluster_time;                 /* $$CLUSTER_TIME, or 0 where there is none. */
    struct slice user_roles;               /* $$USER_ROLES, if has_now. */
    bool has_now;                          /* If not, $$NOW is the time of each evaluation. */
    bool defers_failures;                  /* A constant that fails does so only when a document reaches it. */
    bool checking; /* The variables have names but no values yet: the tree is only parsed to find mistakes. */
};

/* The environment of one command. `let` is its document of variables, which are evaluated here; it may be empty.
 * `collation` and `op` may be NULL. */
MUST_USE bool expr_env_init(struct expr_env *env, struct arena *arena, const struct collation *collation,
                            struct slice let, int64_t now_ms, struct operation *op, struct error *err);
/* Adds a variable, which hides any of the same name. Borrows the name and the value, and checks neither. */
void expr_env_define(struct expr_env *env, struct slice name, struct value value);
/* Whether a user may give a variable this name. */
MUST_USE bool expr_check_variable_name(struct slice name, struct error *err);

/* Parses the name of a field, without the leading "$", by the aggregation language's rules: no part is empty or
 * starts with "$". */
MUST_USE bool expr_parse_path(struct slice text, struct arena *arena, struct path *out, struct error *err);

struct expr;

MUST_USE bool expr_parse(struct value spec, const struct expr_env *env, const struct expr **out, struct error *err);

/* *out may be missing. `op` may be NULL. */
MUST_USE bool expr_evaluate(const struct expr *expr, struct slice root, struct arena *arena, struct operation *op,
                            struct value *out, struct error *err);
/* The same, with $$CURRENT (and so every "$field") standing for another document than $$ROOT, as in $redact. */
MUST_USE bool expr_evaluate_at(const struct expr *expr, struct slice root, struct slice current, struct arena *arena,
                               struct operation *op, struct value *out, struct error *err);

/* For planners. */

/* Whether the tree was folded to one value, which may be missing ($$REMOVE). */
bool expr_as_constant(const struct expr *expr, struct value *out);
/* The path of a plain "$a.b", or NULL. */
const struct path *expr_as_path(const struct expr *expr);
/* The operator at the top of the tree ("$eq", "$and", ...), or NULL. */
const char *expr_operator_name(const struct expr *expr);
/* The operands of an operator. One that was left out is a constant that is missing. */
size_t expr_operand_count(const struct expr *expr);
const struct expr *expr_operand(const struct expr *expr, size_t position);
/* Whether two evaluations on one document may differ: it uses $rand, or a $$NOW that is not fixed. */
bool expr_is_volatile(const struct expr *expr);
/* Adds the top-level fields that the tree reads to `names`, an array of struct slice, unless they are there
 * already. False if it needs the whole document. */
bool expr_add_fields_read(const struct expr *expr, struct buffer *names);

/* Adds one name to such a list. */
void field_names_add(struct buffer *names, struct slice name);

/* The names of the supported operators, for position 0, 1, ... until NULL. */
const char *expr_operator_name_at(size_t position);
