/* doc/text/words.h: splits text into words, and makes a *term* of each: its stem, by default without case or
 * diacritics. Terms are stored, so this is part of the data format. Any bytes are safe; invalid ones separate words. */
#pragma once

#include "base/buffer.h"
#include "doc/text/language.h"

/* What a term or a phrase keeps. */
struct text_form {
    bool has_case;
    bool has_diacritics;
    bool is_ascii; /* For an index of version 2, to which any other character is a letter with no case. */
};

/* Set `form` and zero the rest. One serves for many texts. End it with words_free(). */
struct words {
    struct text_form form;
    struct slice word; /* The current one, as it is written. */

    struct slice rest;
    const struct text_language *language;
    struct sb_stemmer *stemmer; /* Of that language, once it is needed. */
    struct buffer folded, stripped;
};

void words_start(struct words *words, struct slice text, const struct text_language *language);
bool words_next(struct words *words);
void words_free(struct words *words);

/* What these give lasts until the next call of any. */
bool words_is_stop_word(struct words *words);
struct slice words_term(struct words *words);
/* A whole text in the form, for finding phrases. */
struct slice words_normalize(struct words *words, struct slice text, const struct text_language *language);
