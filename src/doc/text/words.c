#include "doc/text/words.h"

#include <libstemmer.h>
#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/utf8.h>

#include "base/memory.h"

enum {
    ASCII_END = 0x80,
    BYTE_ORDER_MARK = 0xfeff,
    DECOMPOSITION_MAX = 8, /* In UTF-16 units. */
};

/* Takes a character off the text. It is negative for invalid bytes. */
static inline UChar32 take_character(struct slice *text) {
    UChar32 character = text->data[0];
    int32_t size = 1;
    if (character >= ASCII_END) {
        size = 0;
        U8_NEXT(text->data, size, (int32_t)min_size(text->size, U8_MAX_LENGTH), character);
    }
    *text = slice_after(*text, (size_t)size);
    return character;
}

static inline void add_character(struct buffer *out, UChar32 character) {
    if (character >= ASCII_END) {
        uint8_t bytes[U8_MAX_LENGTH];
        size_t size = 0;
        U8_APPEND_UNSAFE(bytes, size, character);
        buffer_add(out, slice_of(bytes, size));
    } else if (character >= 0) {
        buffer_add_byte(out, (uint8_t)character);
    }
}

static inline bool is_separator(const struct words *words, UChar32 character) {
    static const UProperty properties[] = {UCHAR_PATTERN_SYNTAX, UCHAR_WHITE_SPACE,    UCHAR_DASH,
                                           UCHAR_HYPHEN,         UCHAR_QUOTATION_MARK, UCHAR_TERMINAL_PUNCTUATION};
    if ((character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
        (character >= '0' && character <= '9') || character == '_') {
        return false;
    }
    if (character == ' ' || character <= 0) {
        return true;
    }
    if ((character == '\'' && words->language->keeps_apostrophes) || (character >= ASCII_END && words->form.is_ascii)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        if (u_hasBinaryProperty(character, properties[i])) {
            return true;
        }
    }
    return false;
}

static void use_language(struct words *words, const struct text_language *language) {
    if (language != words->language) {
        sb_stemmer_delete(words->stemmer);
        words->stemmer = NULL;
        words->language = language;
    }
}

void words_start(struct words *words, struct slice text, const struct text_language *language) {
    use_language(words, language);
    words->rest = text;
}

bool words_next(struct words *words) {
    words->word.size = 0;
    while (words->rest.size > 0) {
        const uint8_t *start = words->word.size > 0 ? words->word.data : words->rest.data;
        if (!is_separator(words, take_character(&words->rest))) {
            words->word = slice_of(start, (size_t)(words->rest.data - start));
        } else if (words->word.size > 0) {
            break;
        }
    }
    return words->word.size > 0;
}

void words_free(struct words *words) {
    use_language(words, NULL);
    buffer_free(&words->folded);
    buffer_free(&words->stripped);
}

static struct slice fold_case(struct words *words, struct slice text) {
    bool dotless = words->language->has_dotless_i && !words->form.is_ascii;
    words->folded.size = 0;
    while (text.size > 0) {
        UChar32 character = take_character(&text);
        if (character >= ASCII_END ? !words->form.is_ascii : character >= 'A' && character <= 'Z') {
            character = u_foldCase(character, dotless ? U_FOLD_CASE_EXCLUDE_SPECIAL_I : U_FOLD_CASE_DEFAULT);
        }
        add_character(&words->folded, character);
    }
    return buffer_slice(&words->folded);
}

/* Negative if the character is itself a diacritic. */
static UChar32 without_diacritics(UChar32 character) {
    if (character < 0 || character == BYTE_ORDER_MARK || u_hasBinaryProperty(character, UCHAR_DIACRITIC)) {
        return -1;
    }
    UErrorCode status = U_ZERO_ERROR;
    UChar parts[DECOMPOSITION_MAX];
    int32_t size =
        unorm2_getDecomposition(unorm2_getNFDInstance(&status), character, parts, DECOMPOSITION_MAX, &status);
    int32_t kept = 0;
    for (int32_t i = 0; U_SUCCESS(status) && i < size; i++) {
        if (!u_hasBinaryProperty(parts[i], UCHAR_DIACRITIC)) {
            parts[kept++] = parts[i];
        }
    }
    UChar composed[DECOMPOSITION_MAX];
    bool is_one = kept > 0 && unorm2_normalize(unorm2_getNFCInstance(&status), parts, kept, composed, DECOMPOSITION_MAX,
                                               &status) == 1;
    return is_one ? composed[0] : character;
}

static struct slice strip_diacritics(struct words *words, struct slice text) {
    if (words->form.has_diacritics || words->form.is_ascii) {
        return text;
    }
    words->stripped.size = 0;
    while (text.size > 0) {
        UChar32 character = take_character(&text);
        bool is_plain = character < ASCII_END && character != '^' && character != '`';
        add_character(&words->stripped, is_plain ? character : without_diacritics(character));
    }
    return buffer_slice(&words->stripped);
}

static struct slice stem(struct words *words, struct slice word) {
    if (words->language->stemmer == NULL) {
        return word;
    }
    if (words->stemmer == NULL) {
        words->stemmer = sb_stemmer_new(words->language->stemmer, "UTF_8");
    }
    const sb_symbol *stemmed =
        words->stemmer != NULL ? sb_stemmer_stem(words->stemmer, word.data, (int)word.size) : NULL;
    if (stemmed == NULL) {
        memory_exhausted();
    }
    return slice_of(stemmed, (size_t)sb_stemmer_length(words->stemmer));
}

bool words_is_stop_word(struct words *words) {
    return text_is_stop_word(words->language, fold_case(words, words->word));
}

/* The stemmer needs the diacritics, so they go last. */
struct slice words_term(struct words *words) {
    return strip_diacritics(words, stem(words, words->form.has_case ? words->word : fold_case(words, words->word)));
}

struct slice words_normalize(struct words *words, struct slice text, const struct text_language *language) {
    use_language(words, language);
    return strip_diacritics(words, words->form.has_case ? text : fold_case(words, text));
}
