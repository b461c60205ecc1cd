#include "doc/text/language.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unicode/uchar.h>

#include "stop_words.h" /* Made by scripts/stop-words.pl. It also defines TEXT_LIBRARIES. */

#define STOP_WORDS(list) list, COUNT_OF(list)

static const struct text_language languages[] = {
    {"english", "en", "english", STOP_WORDS(stop_words_en), .keeps_apostrophes = true},
    {"none", "none"},
    {"danish", "da", "danish", STOP_WORDS(stop_words_da)},
    {"dutch", "nl", "dutch", STOP_WORDS(stop_words_nl)},
    {"finnish", "fi", "finnish", STOP_WORDS(stop_words_fi)},
    {"french", "fr", "french", STOP_WORDS(stop_words_fr)},
    {"german", "de", "german", STOP_WORDS(stop_words_de)},
    {"hungarian", "hu", "hungarian", STOP_WORDS(stop_words_hu)},
    {"italian", "it", "italian", STOP_WORDS(stop_words_it)},
    {"norwegian", "nb", "norwegian", STOP_WORDS(stop_words_no)},
    {"portuguese", "pt", "portuguese", STOP_WORDS(stop_words_pt)},
    {"romanian", "ro", "romanian", STOP_WORDS(stop_words_ro)},
    {"russian", "ru", "russian", STOP_WORDS(stop_words_ru)},
    {"spanish", "es", "spanish", STOP_WORDS(stop_words_es)},
    {"swedish", "sv", "swedish", STOP_WORDS(stop_words_sv)},
    {"turkish", "tr", "turkish", STOP_WORDS(stop_words_tr), .has_dotless_i = true},
};

static bool is_spelled(struct slice given, const char *name) {
    return given.size == strlen(name) && strncasecmp((const char *)given.data, name, given.size) == 0;
}

const struct text_language *text_language_named(struct slice name) {
    for (size_t i = 0; i < COUNT_OF(languages); i++) {
        if (is_spelled(name, languages[i].name) || is_spelled(name, languages[i].code)) {
            return &languages[i];
        }
    }
    return NULL;
}

static int compare_with_listed(const void *key, const void *item) {
    const struct slice *word = key;
    const char *listed = *(const char *const *)item;
    int order = word->data[0] - (uint8_t)listed[0];
    return order != 0 ? order : slice_compare(*word, slice_from_text(listed));
}

bool text_is_stop_word(const struct text_language *language, struct slice word) {
    return language->stop_word_count > 0 && word.size > 0 &&
           bsearch(&word, language->stop_words, language->stop_word_count, sizeof(char *), compare_with_listed) != NULL;
}

static char libraries[sizeof TEXT_LIBRARIES + sizeof ", Unicode 255.255"];

static void name_libraries(void) {
    UVersionInfo unicode;
    u_getUnicodeVersion(unicode);
    snprintf(libraries, sizeof libraries, TEXT_LIBRARIES ", Unicode %d.%d", unicode[0], unicode[1]);
}

const char *text_libraries(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, name_libraries);
    return libraries;
}
