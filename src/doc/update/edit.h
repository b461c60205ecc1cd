/* doc/update/edit.h: an update as a sorted list of edits, each one operator on one path. Private to this folder.
 *
 * Invariants:
 *   EDIT-1  Edits are sorted by path, part by part, so those that share a prefix stand together. That is also the order
 *           in which they run, and so the order of new fields.
 *   EDIT-2  No edit's path lies inside another's. Where `$` or `$[id]` stands for a position, this is checked again for
 *           each document. */
#pragma once

#include "doc/update/update.h"

enum {
    UPDATE_MEMORY_MAX = 512 * MIB, /* Of what one update takes from the arena for one document. */
    ARRAY_PADDING_MAX = 1500000,   /* The nulls that one edit may add before its element. */
};

enum step_kind {
    STEP_NAME,
    STEP_MATCHED, /* $ */
    STEP_EACH,    /* $[] and $[id] */
};

struct edit {
    const struct update_operator *op;
    struct path path;
    struct value operand;
    const void *prepared; /* Whatever the operator's parse function left. */
};

struct edits {
    const struct edit **items;
    size_t count;
};

struct array_filter {
    struct slice name;
    struct match match;
    bool used;
};

/* Sorted by name. */
struct array_filters {
    struct array_filter *items;
    size_t count;
};

struct update {
    struct slice replacement; /* Empty for operators. */
    struct edits edits;
    struct array_filters filters;
    const struct collation *collation;
    bool is_positional;
    bool touches_id;
};

struct update_parser {
    const struct expr_env *env;
    struct error *err;
};

/* One update at work on one document. */
struct update_run {
    const struct update *update;
    struct slice document; /* As it was before. */
    struct update_options options;
    bool is_insert;
    bool touched;        /* See struct update_result. */
    struct delta *delta; /* Of the whole document, or NULL. */
    bool has_appended;   /* The edit just applied is reported as elements added to the end of an array. */
    struct arena *arena;
    size_t arena_start;
    struct error *err;
};

struct update_operator {
    const char *name;
    /* Checks the operand. NULL if any will do. */
    bool (*parse)(const struct update_parser *parser, struct edit *edit);
    /* Changes *value, which is missing if the path leads nowhere, and may be left or made so. */
    bool (*apply)(struct update_run *run, const struct edit *edit, struct value *value);
    bool only_shrinks; /* It removes elements. Unlike for $unset, a path that runs into a scalar is an error. */
    bool only_on_insert;
    /* For $rename, which becomes two edits. This is the operator of the second, on the path that the operand names.
     * The `prepared` of each edit is the other's struct path. */
    const struct update_operator *at_operand;
};

/* The tables end with a NULL name. */
extern const struct update_operator update_field_operators[];
extern const struct update_operator update_array_operators[];

/* edit.c */
enum step_kind step_kind_of(struct slice name);
/* Digits only, with no leading zero. */
bool step_is_number(struct slice name);
/* The order of the names at one level: `$[id]` first, numbers by value, the rest bytewise. */
int step_compare(struct slice a, struct slice b);
/* Checks that the text can name a field to change. */
MUST_USE bool edit_parse_path(const struct update_parser *parser, struct slice text, struct path *out);
/* Establishes EDIT-1 and checks EDIT-2 for edits whose first `depth` parts lead to the same place. */
MUST_USE bool edits_arrange(struct edits edits, size_t depth, struct error *err);
/* Fails with "<operator> on "<path>" needs <what>, not <value>". */
bool edit_needs(const struct edit *edit, int code, const char *what, struct value value, struct arena *arena,
                struct error *err);
MUST_USE bool edit_check_array(const struct update_run *run, const struct edit *edit, struct value value, int code);

/* array_filters.c */
MUST_USE bool array_filters_parse(const struct update_parser *parser, struct slice array, struct array_filters *out);
/* The filter that a step such as `$[id]` names, or NULL. */
struct array_filter *array_filters_find(struct array_filters filters, struct slice step);

/* push.c */
MUST_USE bool push_parse(const struct update_parser *parser, struct edit *edit);
MUST_USE bool push_apply(struct update_run *run, const struct edit *edit, struct value *value);

/* walk.c: runs the edits. *out is the document itself if nothing changed. */
MUST_USE bool edits_run(struct update_run *run, struct slice *out);

/* storable.c */
/* Unique and rising within this process. */
struct value timestamp_next(void);
/* Fails if a top-level name starts with "$", unless it belongs to a well-formed DBRef. */
MUST_USE bool check_dollar_names(struct slice document, struct error *err);
/* These two fill err and return false. */
bool refuse_dollar_name(struct slice name, struct error *err);
bool refuse_new_id(struct error *err);

/* seed.c: like update_seed(), with the _id alone. */
MUST_USE bool seed_id(const struct match *filter, struct arena *arena, struct slice *out, struct error *err);
