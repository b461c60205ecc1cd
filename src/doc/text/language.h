/* doc/text/language.h: the languages of text search, and their stop words. */
#pragma once

#include "doc/value.h"

struct text_language {
    const char *name;
    const char *code;
    const char *stemmer;           /* Snowball's name for it, or NULL. */
    const char *const *stop_words; /* In lower case, sorted by their bytes. */
    size_t stop_word_count;
    bool keeps_apostrophes; /* Inside a word. */
    bool has_dotless_i;
};

/* By name or code, in any case. NULL if there is no such language. */
const struct text_language *text_language_named(struct slice name);
bool text_is_stop_word(const struct text_language *language, struct slice word);

/* Names all that terms depend on: the stemmer, the stop words and the version of Unicode. */
const char *text_libraries(void);
