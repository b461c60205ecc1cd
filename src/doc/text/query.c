#include "doc/text/query.h"

#include "base/sort.h"

enum { ERROR_TEXT_NO_SEARCH = 4 };

static const struct {
    const char *name;
    bson_type_t type;
} options[] = {
    {"$search", BSON_TYPE_UTF8},
    {"$language", BSON_TYPE_UTF8},
    {"$caseSensitive", BSON_TYPE_BOOL},
    {"$diacriticSensitive", BSON_TYPE_BOOL},
};

static bool check_options(struct slice argument, struct error *err) {
    size_t known = 0;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct value value = document_get(argument, options[i].name);
        if (value_is_missing(value) && i == 0) {
            return error_set(err, ERROR_TEXT_NO_SEARCH, "$text needs $search");
        }
        if (!value_is_missing(value) && value.type != options[i].type) {
            return error_set(err, ERROR_TYPE_MISMATCH, "%s in $text must be a %s, not a value of type %s",
                             options[i].name, value_type_name(options[i].type), value_type_name(value.type));
        }
        known += !value_is_missing(value);
    }
    return known == document_count(argument) ||
           error_set(err, ERROR_BAD_VALUE,
                     "$text takes only $search, $language, $caseSensitive and $diacriticSensitive");
}

bool text_query_parse(struct value argument, struct arena *arena, struct text_query **out, struct error *err) {
    if (argument.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_BAD_VALUE, "$text takes a document, such as {$search: \"words\"}");
    }
    if (!check_options(argument.bytes, err)) {
        return false;
    }
    struct slice language = document_get(argument.bytes, "$language").bytes;
    struct text_query *query = *out = ARENA_NEW(arena, struct text_query);
    query->arena = arena;
    query->search = document_get(argument.bytes, "$search").bytes;
    query->own_language = text_language_named(language);
    query->form.has_case = value_is_true(document_get(argument.bytes, "$caseSensitive"));
    query->form.has_diacritics = value_is_true(document_get(argument.bytes, "$diacriticSensitive"));
    if (language.size > 0 && query->own_language == NULL) {
        return error_set(err, ERROR_BAD_VALUE, "$text does not know the language \"%.*s\"", SLICE_ARGS(language));
    }
    return query->search.size <= TEXT_SEARCH_SIZE_MAX ||
           error_set(err, ERROR_BAD_VALUE, "$search may have %d bytes", TEXT_SEARCH_SIZE_MAX);
}

static bool is_space(uint8_t byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Sorts the search's words into those that are wanted and those that are negated, and notes its phrases. A hyphen
 * negates only after a space, and then all up to the next one, or to the end of the phrase that it stands before. */
static void split_search(struct text_query *query, struct buffer *wanted, struct buffer *negated) {
    const uint8_t *phrase = NULL;
    bool negates = false;
    bool after_space = true;
    for (const uint8_t *at = query->search.data; at < query->search.data + query->search.size; at++) {
        if (phrase == NULL && (is_space(*at) || (*at == '-' && after_space))) {
            negates = *at == '-';
        } else if (*at == '"' && phrase == NULL) {
            phrase = at + 1;
        } else if (*at == '"') {
            *BUFFER_PUSH(negates ? &query->negated_phrases : &query->phrases, struct slice) =
                slice_of(phrase, (size_t)(at - phrase));
            phrase = NULL;
        }
        buffer_add_byte(wanted, negates ? ' ' : *at);
        buffer_add_byte(negated, negates && phrase == NULL ? *at : ' ');
        after_space = is_space(*at);
    }
}

static void add_terms(const struct text_query *query, struct slice text, struct text_form form, struct key_table *out) {
    struct words words = {.form = form};
    for (words_start(&words, text, query->language); words_next(&words);) {
        if (!words_is_stop_word(&words)) {
            struct slice term = words_term(&words);
            if (key_table_find(out, term) == NULL) {
                key_table_add(out, term, NULL);
            }
        }
    }
    words_free(&words);
}

/* A stem starts with the first letter of its word, so most words can be ruled out without stemming them. That is not
 * sure for an empty stem, for one that starts outside ASCII, or where case is kept, since stemmers use capitals as
 * marks. */
static void note_initials(struct text_query *query, const struct key_table *terms) {
    enum { CASE_BIT = 'a' - 'A' };
    for (const struct key_entry *term = terms->first; term != NULL; term = term->next) {
        if (query->form.has_case || term->key_size == 0 || term->key[0] > 'z') {
            memset(query->initials, true, sizeof query->initials);
        } else {
            query->initials[term->key[0]] = query->initials[term->key[0] ^ CASE_BIT] = true;
        }
    }
}

static void bind_terms(struct text_query *query) {
    struct arena *arena = query->arena;
    struct buffer wanted = {.arena = arena};
    struct buffer negated = {.arena = arena};
    struct key_table indexed = {.arena = arena};
    query->terms = query->phrases = query->negated_phrases = (struct buffer){.arena = arena};
    query->wanted = query->negated = (struct key_table){.arena = arena};
    split_search(query, &wanted, &negated);
    add_terms(query, buffer_slice(&wanted), query->form, &query->wanted);
    add_terms(query, buffer_slice(&negated), query->form, &query->negated);
    add_terms(query, buffer_slice(&wanted), text_fields_form(query->fields), &indexed);
    for (const struct key_entry *term = indexed.first; term != NULL; term = term->next) {
        *BUFFER_PUSH(&query->terms, struct slice) = slice_of(term->key, term->key_size);
    }
    sort_by_key(query->terms.data, indexed.count, sizeof(struct slice));
    for (size_t byte = 0; byte < COUNT_OF(query->initials); byte++) {
        query->initials[byte] = !((byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z'));
    }
    note_initials(query, &query->wanted);
    note_initials(query, &query->negated);
}

/* A phrase is normalized as the string that it is sought in, and only a dotless i makes languages differ in that. */
struct text_phrase {
    struct slice usual, dotless;
};

static const struct text_phrase *normalize_phrases(const struct text_query *query, const struct buffer *phrases) {
    const struct text_language *usual = text_language_named(slice_from_text("none"));
    const struct text_language *dotless = text_language_named(slice_from_text("turkish"));
    struct text_phrase *normalized = ARENA_ARRAY(query->arena, struct text_phrase, BUFFER_COUNT(phrases, struct slice));
    struct words words = {.form = query->form};
    for (size_t i = 0; i < BUFFER_COUNT(phrases, struct slice); i++) {
        struct slice phrase = BUFFER_ITEMS(phrases, struct slice)[i];
        normalized[i].usual = arena_copy(query->arena, words_normalize(&words, phrase, usual));
        normalized[i].dotless = arena_copy(query->arena, words_normalize(&words, phrase, dotless));
    }
    words_free(&words);
    return normalized;
}

bool text_query_bind(struct text_query *query, struct slice spec, struct error *err) {
    if (!slice_equal(query->spec, spec)) {
        query->spec = arena_copy(query->arena, spec);
        query->fields = text_fields_parse(spec, query->arena);
        query->language = query->own_language != NULL ? query->own_language : query->fields->language;
        query->form.is_ascii = text_fields_form(query->fields).is_ascii;
        bind_terms(query);
        query->normalized = normalize_phrases(query, &query->phrases);
        query->negated_normalized = normalize_phrases(query, &query->negated_phrases);
    }
    return (query->phrases.size + query->negated_phrases.size) / sizeof(struct slice) <= TEXT_PHRASES_MAX ||
           error_set(err, ERROR_BAD_VALUE, "$search may have %d phrases", TEXT_PHRASES_MAX);
}

bool text_query_is_plain(const struct text_query *query) {
    return !query->form.has_case && !query->form.has_diacritics && query->negated.count == 0 &&
           query->phrases.size == 0 && query->negated_phrases.size == 0;
}

/* A stop word has no entry in the index, so it is no match by itself, even if its stem is wanted. But once another word
 * has found the document, it can be the one that has the right case or diacritics. It may also be negated. */
static bool passes_terms(const struct text_query *query, struct slice document, const struct buffer *strings,
                         struct words *words) {
    bool has_stop_word = false;
    bool found = false;
    for (size_t i = 0; i < BUFFER_COUNT(strings, struct text_string); i++) {
        const struct text_string *string = &BUFFER_ITEMS(strings, struct text_string)[i];
        for (words_start(words, string->text, string->language); words_next(words);) {
            if (!query->initials[words->word.data[0]]) {
                continue;
            }
            struct slice term = words_term(words);
            if (key_table_find(&query->negated, term) != NULL) {
                return false;
            }
            if (!found && key_table_find(&query->wanted, term) != NULL) {
                has_stop_word = words_is_stop_word(words);
                found = !has_stop_word;
            }
            if (found && query->negated.count == 0) {
                return true;
            }
        }
    }
    return found || (has_stop_word && text_query_score(query, document) > 0);
}

/* How many of the phrases stand in some string. */
static bool count_phrases(const struct text_phrase *phrases, size_t count, const struct buffer *strings,
                          struct words *words, struct operation *op, size_t *out, struct error *err) {
    bool found[TEXT_PHRASES_MAX];
    size_t found_count = 0;
    memset(found, false, count);
    for (size_t i = 0; found_count < count && i < BUFFER_COUNT(strings, struct text_string); i++) {
        const struct text_string *string = &BUFFER_ITEMS(strings, struct text_string)[i];
        struct slice text = words_normalize(words, string->text, string->language);
        for (size_t j = 0; j < count; j++) {
            if (op != NULL && !operation_check(op, err)) {
                return false;
            }
            struct slice phrase = string->language->has_dotless_i ? phrases[j].dotless : phrases[j].usual;
            if (!found[j] && (phrase.size == 0 ||
                              (text.size > 0 && memmem(text.data, text.size, phrase.data, phrase.size) != NULL))) {
                found[j] = true;
                found_count++;
            }
        }
    }
    *out = found_count;
    return true;
}

bool text_query_test(const struct text_query *query, struct slice document, struct operation *op, bool *matched,
                     struct error *err) {
    if (query->fields == NULL) {
        return text_fail_no_index(err);
    }
    struct buffer strings = {0};
    struct words words = {.form = query->form};
    struct error unindexed; /* A document that the index cannot hold lies outside its partial filter. */
    size_t wanted = BUFFER_COUNT(&query->phrases, struct slice);
    size_t negated = BUFFER_COUNT(&query->negated_phrases, struct slice);
    size_t found = 0;
    *matched = text_strings(query->fields, document, &strings, &unindexed);
    bool ok = !*matched || count_phrases(query->normalized, wanted, &strings, &words, op, &found, err);
    *matched = ok && *matched && found == wanted;
    ok = ok && (!*matched || count_phrases(query->negated_normalized, negated, &strings, &words, op, &found, err));
    *matched = ok && *matched && found == 0 && passes_terms(query, document, &strings, &words);
    words_free(&words);
    buffer_free(&strings);
    return ok;
}

double text_query_score(const struct text_query *query, struct slice document) {
    struct arena arena = {0};
    struct key_table scores = {.arena = &arena};
    struct error unindexed;
    double sum = 0;
    bool ok = text_scores(query->fields, document, &scores, &unindexed);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&query->terms, struct slice); i++) {
        const struct key_entry *entry = key_table_find(&scores, BUFFER_ITEMS(&query->terms, struct slice)[i]);
        sum += entry != NULL ? *(const double *)entry->value : 0;
    }
    arena_free(&arena);
    return sum;
}

bool text_fail_no_index(struct error *err) {
    return error_set(err, ERROR_INDEX_NOT_FOUND, "text index required for $text query");
}
