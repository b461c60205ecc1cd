/* doc/match/parser.h: what the files that parse and test filters share. Private to doc/match and doc/update. */
#pragma once

#include "doc/match/match.h"
#include "doc/regex.h"

struct match_parser {
    const struct expr_env *env;
    struct error *err;
    size_t arena_start; /* The arena's size before parsing, for MATCH_MEMORY_MAX. */
    size_t near_count;  /* Of $near and its like, so far. */
    size_t text_count;
    bool inside_nor;
    bool verbatim;       /* Keeps the tree as it was written, without MATCH-2 or any other simplification. */
    bool fields_only;    /* Refuses $expr and $jsonSchema. */
    bool inside_element; /* Below an $elemMatch. */
    bool in_projection;  /* Of a projection's $elemMatch. */
    bool stored;         /* For a validator or a partial index, which cannot use $text or $near. */
};

struct match_operator;

/* One operator where it stands in a filter. */
struct match_clause {
    const struct match_operator *op;
    struct path path;
    struct value argument;
    struct slice siblings; /* The document that holds the operator. */
};

struct match_operator {
    const char *name;
    /* *out arrives with the kind, path, operand and collation filled in. NULL if Ebb lacks the operator. */
    bool (*parse)(struct match_parser *parser, const struct match_clause *clause, struct match *out);
    enum match_kind kind;
    bool negated;
    bool is_modifier; /* It is checked, but adds no condition of its own. */
};

/* The bits that a $bits operator asks about, in the forms that the two kinds of value need. */
struct match_bits {
    uint64_t of_number;     /* Positions past 63 count as the sign. */
    struct slice mask;      /* If the argument was a number or binary data. */
    struct slice positions; /* If it was an array. */
};

/* parse.c */
struct match_parser match_parser_start(const struct expr_env *env, struct error *err);
MUST_USE bool match_parser_check_memory(const struct match_parser *parser);
MUST_USE bool match_parse_filter(struct match_parser *parser, struct slice filter, struct match *out);
/* Adds the clause's node, if it has one, to `nodes`, an array of struct match. */
MUST_USE bool match_parse_clause(struct match_parser *parser, const struct match_clause *clause, struct buffer *nodes);
/* The operators that stand where a field name would, such as $or. NULL for any other name. */
const struct match_operator *match_filter_operator(struct slice name);

/* conditions.c */
/* The operators that apply to a path, such as $gt. The table ends with a NULL name. */
extern const struct match_operator match_path_operators[];
const struct match_operator *match_operator_find(const struct match_operator *table, struct slice name);
/* The types that a name stands for in $type and bsonType, or 0. */
uint32_t match_types_named(struct slice name);
/* Adds the nodes of `path: condition` to `nodes`. */
MUST_USE bool match_parse_condition(struct match_parser *parser, struct path path, struct value condition,
                                    struct buffer *nodes);

/* tree.c */
/* The AND, OR or NOR of `nodes`, an array of struct match in the parser's arena. */
struct match match_combine(const struct match_parser *parser, enum match_kind kind, struct buffer nodes);
/* The AND that several conditions imply by standing side by side. */
struct match match_conjoin(const struct match_parser *parser, struct buffer nodes);
/* In a verbatim tree, these give a node its name and source: those of an operator, or of a value that stands alone. */
void match_note_clause(const struct match_parser *parser, const struct match_clause *clause, struct match *node);
void match_note_literal(const struct match_parser *parser, struct match *node);
/* Makes `child` the only child of `parent`. */
void match_adopt(const struct match_parser *parser, struct match *parent, struct match child);
struct match match_negate(const struct match_parser *parser, struct match node);
/* Completes a MATCH_IN from arrays of struct value and of MATCH_REGEX nodes. */
void match_fill_in(const struct match_parser *parser, struct match *node, struct buffer values, struct buffer regexes);
