/* doc/text/query.h: the argument of $text. Its words mean nothing until it is *bound* to the fields and the language of
 * a text index. It lives in the arena that it was parsed into, and borrows the argument. */
#pragma once

#include "base/operation.h"
#include "doc/text/fields.h"

enum { TEXT_SEARCH_SIZE_MAX = 1 * MIB, TEXT_PHRASES_MAX = 1000 };

struct text_query {
    struct arena *arena;
    struct slice search;
    const struct text_language *own_language; /* Or NULL. */
    struct text_form form;

    /* The rest are set by binding. */
    struct slice spec;
    const struct text_fields *fields;
    const struct text_language *language;
    struct buffer terms;                    /* Slices, as the index has them: sorted, no two alike. */
    struct key_table wanted, negated;       /* Terms in the query's form. */
    struct buffer phrases, negated_phrases; /* Slices, as they are written. */
    const struct text_phrase *normalized, *negated_normalized; /* The same, in the query's form. */
    bool initials[UINT8_MAX + 1]; /* The bytes that a word can start with if its term is wanted or negated. */
};

MUST_USE bool text_query_parse(struct value argument, struct arena *arena, struct text_query **out, struct error *err);
/* `spec` is that of a text index, and is copied. */
MUST_USE bool text_query_bind(struct text_query *query, struct slice spec, struct error *err);

/* Whether every document that has one of the terms matches. */
bool text_query_is_plain(const struct text_query *query);
/* Fails if the query is not bound, or if `op`, which may be NULL, has to stop. */
MUST_USE bool text_query_test(const struct text_query *query, struct slice document, struct operation *op,
                              bool *matched, struct error *err);
/* The sum of the document's scores for the terms; 0 if it has none. */
double text_query_score(const struct text_query *query, struct slice document);
/* Fills err and returns false. */
bool text_fail_no_index(struct error *err);
