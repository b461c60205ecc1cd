/* command/core/options.h: reads the fields of a command, or of a document inside one, into a struct, led by a table.
 *
 *     static const struct option_spec count_options[] = {
 *         {"query", OPTION_DOCUMENT, offsetof(struct count_args, query)},
 *         {"skip", OPTION_INTEGER, offsetof(struct count_args, skip), .min = 0, .max = INT64_MAX},
 *         {0},
 *     };
 *
 * A field that the table lacks, or that comes twice, is refused by name. Null counts as absent, except for
 * OPTION_VALUE and not_null. What is stored borrows the document's bytes. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

enum { OPTIONS_MAX = 64 }; /* Rows in one table. */

/* Each comment gives the C type at `offset`, and what it holds when the field is absent. */
enum option_type {
    OPTION_BOOL,        /* bool; `initial`. Takes only a boolean. */
    OPTION_FLAG,        /* bool; `initial`. Takes a boolean or a number. */
    OPTION_INTEGER,     /* int64_t; `initial`. Takes any number; see number_to_option(). */
    OPTION_REAL,        /* double; `initial`. Takes any number. */
    OPTION_STRING,      /* const char *; NULL. Refuses text that holds a NUL. */
    OPTION_DOCUMENT,    /* struct slice; size 0. */
    OPTION_ARRAY,       /* struct slice; size 0. */
    OPTION_DOCUMENTS,   /* struct documents; none. An array of documents, or a command's document sequence. */
    OPTION_UUID,        /* struct value; missing. */
    OPTION_VALUE,       /* struct value; missing. Takes anything. */
    OPTION_IGNORED,     /* Nothing is stored. Only for what cannot change a result. */
    OPTION_UNSUPPORTED, /* Refused by name. */
};

struct documents {
    const struct slice *items;
    size_t count;
};

struct option_spec {
    const char *name; /* NULL ends the table. */
    enum option_type type;
    size_t offset;
    int64_t initial;
    int64_t min, max;  /* For OPTION_INTEGER, unless both are 0. */
    int range_code;    /* The error for a value out of range, if it is not BadValue. */
    bool is_whole : 1; /* For OPTION_INTEGER: a fraction fails with range_code, and another type with BadValue. */
    bool required : 1;
    bool not_null : 1;  /* Null is a wrong type, and not the same as absent. */
    bool discarded : 1; /* Like OPTION_IGNORED, once the type has been checked. */
    bool unstable : 1;  /* It is not in the Stable API, so apiStrict refuses it. */
};

/* Fills the listed fields of *args. `where` names the document in messages, as in "update.updates". */
MUST_USE bool options_parse(const struct option_spec *specs, const char *where, struct slice document,
                            struct arena *arena, void *args, struct error *err);

/* The same in steps, for fields that come from several places or belong to several tables. */
struct option_reader {
    const struct option_spec *specs;
    const char *where;
    struct arena *arena;
    void *args;
    uint64_t named; /* Bit i: the field of row i has come. */
    uint64_t given; /* The same, but for nulls that count as absent. */
};

/* NULL if the table has no such row. */
const struct option_spec *options_find(const struct option_spec *specs, struct slice name);
MUST_USE bool options_take(struct option_reader *reader, const struct option_spec *spec, struct value value,
                           struct error *err);
MUST_USE bool options_take_documents(struct option_reader *reader, const struct option_spec *spec,
                                     struct documents documents, struct error *err);
/* Checks that what is required was given, and fills in what was not. */
MUST_USE bool options_finish(struct option_reader *reader, struct error *err);

/* Whether OPTION_FLAG takes it. */
bool options_is_flag(struct value value);

MUST_USE bool options_check_uuid(const char *name, struct value binary, struct error *err);

/* These two are always false. */
bool options_refuse_unknown(const char *where, struct slice name, struct error *err);
bool options_refuse_type(const char *where, const char *name, const char *expected, struct value value,
                         struct error *err);
