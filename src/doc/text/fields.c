#include "doc/text/fields.h"

#include <strings.h>

#include "doc/number.h"

enum { ERROR_LANGUAGE_TYPE = 17261, ERROR_LANGUAGE_UNKNOWN = 17262 };

const struct text_fields *text_fields_parse(struct slice spec, struct arena *arena) {
    struct text_fields *fields = ARENA_NEW(arena, struct text_fields);
    *fields = (struct text_fields){
        .weights.arena = arena,
        .language = text_language_named(document_get(spec, "default_language").bytes),
        .language_field = arena_copy(arena, document_get(spec, "language_override").bytes),
        .version = document_get(spec, "textIndexVersion").int32,
    };
    FOR_EACH_FIELD (field, document_get(spec, "weights").bytes) {
        fields->has_all |= slice_is(field.name, "$**");
        fields->path_size_max = max_size(fields->path_size_max, field.name.size);
        for (size_t end = 1; end <= field.name.size; end++) {
            struct slice prefix = slice_of(field.name.data, end);
            if ((end == field.name.size || field.name.data[end] == '.') &&
                key_table_find(&fields->weights, prefix) == NULL) {
                key_table_add(&fields->weights, prefix, NULL);
            }
        }
        double *weight = ARENA_NEW(arena, double);
        *weight = number_to_double(field.value);
        key_table_find(&fields->weights, field.name)->value = weight;
    }
    return fields;
}

struct gathering {
    const struct text_fields *fields;
    struct buffer path;
    struct buffer *strings;
    struct error *err;
};

static bool gather_document(struct gathering *gathering, struct slice document, const struct text_language *language);

/* The document's depth bounds the recursion. `weight` is NULL if the path has none of its own. */
static bool gather_value(struct gathering *gathering, struct value value, const double *weight, bool in_array,
                         const struct text_language *language) {
    bool has_all = gathering->fields->has_all;
    if (value.type == BSON_TYPE_UTF8 && (weight != NULL || has_all)) {
        *BUFFER_PUSH(gathering->strings, struct text_string) =
            (struct text_string){value.bytes, language, weight != NULL ? *weight : 1};
    } else if (value.type == BSON_TYPE_DOCUMENT) {
        return gather_document(gathering, value.bytes, language);
    } else if (value.type == BSON_TYPE_ARRAY && (!in_array || has_all)) {
        FOR_EACH_FIELD (element, value.bytes) {
            if (!gather_value(gathering, element.value, weight, true, language)) {
                return false;
            }
        }
    }
    return true;
}

static bool read_language(const struct gathering *gathering, struct slice document,
                          const struct text_language **language) {
    struct slice name = gathering->fields->language_field;
    struct value own = document_find(document, name);
    if (value_is_missing(own)) {
        return true;
    }
    *language = own.type == BSON_TYPE_UTF8 ? text_language_named(own.bytes) : NULL;
    return *language != NULL ||
           error_set(gathering->err, own.type == BSON_TYPE_UTF8 ? ERROR_LANGUAGE_UNKNOWN : ERROR_LANGUAGE_TYPE,
                     "language override unsupported: the text index takes the field \"%.*s\" for the name of a "
                     "language; if it means something else, give the index another language_override",
                     SLICE_ARGS(name));
}

static bool leads_further(const struct text_fields *fields, struct slice path) {
    for (const struct key_entry *entry = key_table_find(&fields->weights, path); entry != NULL; entry = entry->next) {
        if (entry->key_size > path.size && entry->key[path.size] == '.' &&
            slice_starts_with(slice_of(entry->key, entry->key_size), path)) {
            return true;
        }
    }
    return false;
}

static bool gather_document(struct gathering *gathering, struct slice document, const struct text_language *language) {
    const struct text_fields *fields = gathering->fields;
    struct buffer *path = &gathering->path;
    size_t parent = path->size;
    if (parent > 0 && !fields->has_all && !leads_further(fields, buffer_slice(path))) {
        return true;
    }
    if (!read_language(gathering, document, &language)) {
        return false;
    }
    FOR_EACH_FIELD (field, document) {
        if ((field.value.type != BSON_TYPE_UTF8 && !value_is_container(field.value)) ||
            (fields->has_all && slice_equal(field.name, fields->language_field))) {
            continue;
        }
        buffer_add(path, slice_from_text(parent > 0 ? "." : ""));
        buffer_add(path, field.name);
        const struct key_entry *entry =
            path->size <= fields->path_size_max ? key_table_find(&fields->weights, buffer_slice(path)) : NULL;
        if ((entry != NULL || fields->has_all) &&
            !gather_value(gathering, field.value, entry != NULL ? entry->value : NULL, false, language)) {
            return false;
        }
        path->size = parent;
    }
    return true;
}

bool text_strings(const struct text_fields *fields, struct slice document, struct buffer *out, struct error *err) {
    struct gathering gathering = {.fields = fields, .path.arena = out->arena, .strings = out, .err = err};
    bool ok = gather_document(&gathering, document, fields->language);
    buffer_free(&gathering.path);
    return ok;
}

struct tally {
    double score; /* Must come first: users of the table read a tally as a double. */
    /* The rest are of the current string. */
    struct tally *next;
    size_t count;
    double frequency, share; /* Each repeat adds half as much as the one before. */
    bool is_whole;           /* The term is all that the string says. */
};

static bool score_string(struct words *words, const struct text_string *string, struct key_table *terms,
                         struct error *err) {
    struct tally *met = NULL;
    size_t total = 0;
    for (words_start(words, string->text, string->language); words_next(words);) {
        if (words_is_stop_word(words)) {
            continue;
        }
        struct slice term = words_term(words);
        const struct key_entry *entry = key_table_find(terms, term);
        struct tally *tally = entry != NULL ? entry->value : ARENA_NEW(terms->arena, struct tally);
        if (entry == NULL) {
            key_table_add(terms, term, tally);
        }
        if (terms->count > TEXT_TERMS_MAX) {
            return error_set(err, ERROR_CANNOT_BUILD_INDEX_KEYS,
                             "a text index takes %d different words from one document", TEXT_TERMS_MAX);
        }
        if (tally->count == 0) {
            *tally = (struct tally){.score = tally->score, .next = met, .share = 1};
            tally->is_whole = term.size > 0 && term.size == string->text.size &&
                              strncasecmp((const char *)term.data, (const char *)string->text.data, term.size) == 0;
            met = tally;
        }
        tally->count++;
        tally->frequency += tally->share;
        tally->share /= 2;
        total++;
    }
    for (; met != NULL; met = met->next) {
        double density = 0.5 * (double)met->count / (double)total + 0.5;
        met->score += string->weight * met->frequency * density * (met->is_whole ? 1.1 : 1);
        met->count = 0;
    }
    return true;
}

bool text_scores(const struct text_fields *fields, struct slice document, struct key_table *out, struct error *err) {
    struct buffer strings = {.arena = out->arena};
    struct words words = {.form = text_fields_form(fields)};
    bool ok = text_strings(fields, document, &strings, err);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&strings, struct text_string); i++) {
        ok = score_string(&words, &BUFFER_ITEMS(&strings, struct text_string)[i], out, err);
    }
    words_free(&words);
    return ok;
}
