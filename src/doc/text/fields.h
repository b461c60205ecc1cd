/* doc/text/fields.h: the strings of a document that a text index holds, and the scores of their terms. */
#pragma once

#include "base/error.h"
#include "base/key_table.h"
#include "doc/text/words.h"

enum { TEXT_TERMS_MAX = 1000000 }; /* Different ones, in one document. */

/* Immutable. It lives in its arena and borrows nothing. */
struct text_fields {
    struct key_table weights; /* From a path to a double, or to NULL if it only leads to other paths. */
    size_t path_size_max;     /* Of those in `weights`. */
    bool has_all;             /* Any other string counts too, with a weight of 1. */
    const struct text_language *language;
    struct slice language_field;
    int32_t version;
};

/* From the listed spec of a text index. */
const struct text_fields *text_fields_parse(struct slice spec, struct arena *arena);

static inline struct text_form text_fields_form(const struct text_fields *fields) {
    return (struct text_form){.is_ascii = fields->version == 2};
}

struct text_string {
    struct slice text;
    const struct text_language *language;
    double weight;
};

/* Adds each struct text_string to `out`. Fails if the document names a language that there is not. */
MUST_USE bool text_strings(const struct text_fields *fields, struct slice document, struct buffer *out,
                           struct error *err);

/* Fills an empty table, from each term to its score, a double. */
MUST_USE bool text_scores(const struct text_fields *fields, struct slice document, struct key_table *out,
                          struct error *err);
