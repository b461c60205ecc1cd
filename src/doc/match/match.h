/* doc/match/match.h: filters, parsed once and tested against documents.
 *
 * A struct match is an immutable tree that lives in the arena it was parsed into and borrows the filter's BSON,
 * the collation and the variables. Threads may share it. It is public so that the planner can derive bounds from it.
 *
 * Invariants:
 *   MATCH-1  Negation is always a MATCH_NOT node with no path: {a: {$ne: 1}} is NOT(a EQ 1), $nin is NOT(IN), and
 *            {$exists: false} is NOT(EXISTS). $all is an AND of EQ, REGEX or $elemMatch nodes.
 *   MATCH-2  An AND has no AND as a child, nor an OR an OR, and each has at least two children: {a: 1} is one EQ node
 *            and the empty filter is MATCH_TRUE. Likewise a MATCH_IN has at least two members.
 *   MATCH-3  Below MATCH_ELEMENT_DOCUMENT, paths start at the element. Below MATCH_ELEMENT_VALUE, nodes have no path
 *            (path.count is 0) and test the element itself. */
#pragma once

#include "doc/expr/expr.h"

enum { MATCH_MEMORY_MAX = 256 * MIB }; /* Of a parsed filter. */

enum match_kind {
    /* No path. */
    MATCH_TRUE,
    MATCH_FALSE,
    MATCH_AND,
    MATCH_OR,
    MATCH_NOR,
    MATCH_NOT, /* One child. */
    MATCH_EXPR,
    MATCH_SAMPLE,
    MATCH_SCHEMA,
    MATCH_TEXT,

    /* Some value at the path, or some element of an array there, must pass. */
    MATCH_EQ,
    MATCH_LT,
    MATCH_LTE,
    MATCH_GT,
    MATCH_GTE,
    MATCH_IN,
    MATCH_REGEX,
    MATCH_EXISTS,
    MATCH_TYPE,
    MATCH_MOD,
    MATCH_GEO_WITHIN,
    MATCH_GEO_INTERSECTS,
    MATCH_NEAR,
    MATCH_BITS_ALL_SET,
    MATCH_BITS_ALL_CLEAR,
    MATCH_BITS_ANY_SET,
    MATCH_BITS_ANY_CLEAR,

    /* Some array at the path must pass as a whole. */
    MATCH_SIZE,
    MATCH_ELEMENT_DOCUMENT, /* {$elemMatch: {b: 1}}. One child. */
    MATCH_ELEMENT_VALUE,    /* {$elemMatch: {$gt: 1}}. One child. */
};

struct match {
    enum match_kind kind;
    struct path path; /* count is 0 if there is none. */
    /* EQ to GTE: what to compare with. REGEX: a BSON regex. SIZE: an int64. */
    struct value operand;
    const struct collation *collation;
    /* Of the logical and $elemMatch kinds. For MATCH_IN, one MATCH_REGEX for each regex in the list. */
    const struct match *children;
    size_t child_count;
    union {
        struct { /* MATCH_IN: without the regexes, sorted under the collation, no two equal. */
            const struct value *values;
            size_t value_count;
        };
        struct { /* MATCH_MOD */
            int64_t divisor;
            int64_t remainder;
        };
        uint32_t types; /* MATCH_TYPE: a match_type_bit() for each. */
        const struct regex *regex;
        const struct expr *expr;
        const struct match_bits *bits;
        const struct json_schema *schema;
        struct text_query *text; /* The planner binds it to an index, before any test. */
        const struct geo_region *region;
        const struct geo_near *near;
    };
    /* The filter as it was written: for the root, and in a verbatim tree for each node that has a `name`. */
    struct slice source;
    const char *name; /* In a verbatim tree, the operator that the node stands for. */
};

static inline uint32_t match_type_bit(bson_type_t type) {
    enum { MAX_KEY_BIT = 30, MIN_KEY_BIT = 31 };
    return 1U << (type == BSON_TYPE_MINKEY ? MIN_KEY_BIT : type == BSON_TYPE_MAXKEY ? MAX_KEY_BIT : (unsigned)type);
}

struct match_list {
    const struct match *items;
    size_t count;
};

/* The conditions that must all hold: the children of an AND, or else the filter itself. */
static inline struct match_list match_conditions(const struct match *filter) {
    return filter->kind == MATCH_AND ? (struct match_list){filter->children, filter->child_count}
                                     : (struct match_list){filter, 1};
}

/* An empty slice counts as the empty filter. */
MUST_USE bool match_parse(struct slice filter, const struct expr_env *env, const struct match **out, struct error *err);
/* For a filter kept in the catalog, which has no variables. Copies the filter. The collation may be NULL. */
MUST_USE bool match_parse_stored(struct slice filter, struct arena *arena, const struct collation *collation,
                                 const struct match **out, struct error *err);
/* Parses the argument of an $elemMatch on `path`, for a projection. Test it with match_test_position(). */
MUST_USE bool match_parse_element(struct slice path, struct value argument, const struct expr_env *env,
                                  const struct match **out, struct error *err);

/* The first node of that kind in the tree, or NULL. */
const struct match *match_find_kind(const struct match *match, enum match_kind kind);

enum { MATCH_FIELDS_READ_MAX = 1024 };
/* Like expr_add_fields_read(). Also false if the filter is random, or reads over MATCH_FIELDS_READ_MAX fields. */
bool match_add_fields_read(const struct match *match, struct buffer *names);

/* Whether two partial filters are the same but for spelling and the order of their conditions. */
bool match_same(const struct match *a, const struct match *b);

/* These parse the filter and fail, as mongod does, unless it may serve in that role. */
MUST_USE bool match_check_partial_filter(struct slice filter, struct arena *arena, struct error *err);
MUST_USE bool match_check_validator(struct slice filter, struct arena *arena, struct error *err);

/* `scratch` takes the temporary values of $expr and $jsonSchema; nothing in it is needed once the call returns. `op`
 * may be NULL; through it a very long test can be killed. */
MUST_USE bool match_test(const struct match *match, struct slice document, struct arena *scratch, struct operation *op,
                         bool *matched, struct error *err);

enum { MATCH_NO_POSITION = -1 };

/* The same, and gives what the positional `$` stands for: the position that matched in the first array on the path
 * of the last condition that crossed one, or MATCH_NO_POSITION. */
MUST_USE bool match_test_position(const struct match *match, struct slice document, struct arena *scratch,
                                  struct operation *op, bool *matched, int32_t *position, struct error *err);

/* Tests the document that has one field, `name`, holding `value`, without building it. The filter must be free
 * of $expr and $jsonSchema. */
MUST_USE bool match_test_field(const struct match *match, struct slice name, struct value value, struct arena *scratch,
                               struct operation *op, bool *matched, struct error *err);

/* Like match_test(), but a document on which an $expr fails is merely invalid. Fails only if `op` is stopped. */
MUST_USE bool match_validate(const struct match *validator, struct slice document, struct arena *scratch,
                             struct operation *op, bool *valid, struct error *err);

enum { MATCH_DETAILS_SIZE_MAX = MIB }; /* Larger details give way to {truncated: true}. */

/* The details of a DocumentValidationFailure, {errInfo: {...}}, for a document that fails `validator`. */
struct slice match_validation_details(const struct match *validator, struct slice document, struct arena *arena,
                                      struct operation *op);

/* The names of the supported operators, from 0 up; NULL after the last. */
const char *match_operator_name(size_t index);
