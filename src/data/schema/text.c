/* Text indexes: see data/schema/kinds.h. */
#include "base/text.h"
#include "base/sort.h"
#include "data/schema/kinds.h"
#include "doc/compare.h"
#include "doc/number.h"
#include "doc/text/fields.h"

enum { TEXT_VERSION = 3, WEIGHT_MAX = 99999, ERROR_TEXT_ARRAY = 201 };

/* In a listed key, these two stand for all the fields of text. */
static const char term_field[] = "_fts";
static const char score_field[] = "_ftsx";

struct weight {
    struct slice path; /* First, for base/sort.h. */
    int32_t weight;
};

static bool refuse(struct error *err, const char *reason) {
    return error_set(err, ERROR_CANNOT_CREATE_INDEX, "cannot make this text index: %s", reason);
}

static bool is_weighable(struct slice path) {
    uint8_t before = '.';
    for (size_t i = 0; i < path.size; before = path.data[i++]) {
        if (before == '.' && (path.data[i] == '.' || path.data[i] == '$')) {
            return slice_is(path, "$**");
        }
    }
    return before != '.';
}

static bool read_weights(struct value given, struct buffer *weights, struct error *err) {
    if (value_identical(given, value_text("$**"))) {
        *BUFFER_PUSH(weights, struct weight) = (struct weight){given.bytes, 1};
        return true;
    }
    if (given.type != BSON_TYPE_DOCUMENT) {
        return value_is_missing(given) ||
               error_set(err,
                         given.type == BSON_TYPE_UTF8 || given.type == BSON_TYPE_ARRAY ? ERROR_CANNOT_CREATE_INDEX
                                                                                       : ERROR_TYPE_MISMATCH,
                         "the weights of a text index must be a document");
    }
    FOR_EACH_FIELD (field, given.bytes) {
        int64_t weight = value_is_number(field.value) ? number_to_saturated_int64(field.value) : 0;
        if (weight < 1 || weight > WEIGHT_MAX || !is_weighable(field.name)) {
            return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                             "\"%.*s\" among the weights must be a path, with a number from 1 to %d",
                             SLICE_ARGS(field.name), WEIGHT_MAX);
        }
        *BUFFER_PUSH(weights, struct weight) = (struct weight){field.name, (int32_t)weight};
    }
    return true;
}

/* Takes the key as a user writes it or as it is listed. Its fields of text join the weights. */
static bool normalize_key(struct kind_request *request, struct buffer *weights, struct error *err) {
    enum { BEFORE, IN_TEXT, AT_TERM, AFTER } place = BEFORE;
    struct builder key = builder_document(request->arena);
    FOR_EACH_FIELD (field, request->key) {
        bool is_term = slice_is(field.name, term_field);
        if (slice_is(field.name, score_field) != (place == AT_TERM) || (is_term && place != BEFORE) ||
            (place == AT_TERM && !value_equal(field.value, value_int32(1), NULL))) {
            return refuse(err, "_fts and _ftsx are reserved");
        }
        if (field.value.type != BSON_TYPE_UTF8) {
            if (!value_equal(field.value, value_int32(number_sign(field.value)), NULL)) {
                return refuse(err, "its other fields must have 1 or -1");
            }
            if (place != AT_TERM) {
                builder_add_field(&key, field.name, field.value);
            }
            place = place == BEFORE ? BEFORE : AFTER;
            continue;
        }
        if (place == AFTER) {
            return refuse(err, "its fields of text must stand together");
        }
        if (place == BEFORE) {
            builder_add(&key, term_field, field.value);
            builder_add(&key, score_field, value_int32(1));
        }
        if (!is_term) {
            *BUFFER_PUSH(weights, struct weight) = (struct weight){field.name, 1};
        }
        place = is_term ? AT_TERM : IN_TEXT;
    }
    request->key = builder_finish(&key);
    if (place == AT_TERM || weights->size == 0) {
        return refuse(err, "it names no field of text");
    }
    return document_count(request->key) <= INDEX_FIELDS_MAX || refuse(err, "it has too many fields");
}

static bool list_weights(struct kind_request *request, struct error *err) {
    struct buffer list = {.arena = request->arena};
    if (!read_weights(document_get(request->given, "weights"), &list, err) || !normalize_key(request, &list, err)) {
        return false;
    }
    struct weight *weights = BUFFER_ITEMS(&list, struct weight);
    size_t count = sort_distinct_by_key(weights, BUFFER_COUNT(&list, struct weight), sizeof *weights);
    builder_open_document(&request->options, "weights");
    for (size_t i = 0; i < count; i++) {
        builder_add_field(&request->options, weights[i].path, value_int32(weights[i].weight));
    }
    builder_close(&request->options);
    return true;
}

static bool list_option(struct kind_request *request, const char *name, struct value absent, struct value *out,
                        struct error *err) {
    struct value given = document_get(request->given, name);
    *out = value_is_missing(given) ? absent : given;
    if (value_is_number(absent) && value_is_number(*out)) {
        *out = value_integer(number_to_saturated_int64(*out));
    } else if (out->type != absent.type) {
        return error_set(err, ERROR_TYPE_MISMATCH, "%s must be a %s", name,
                         value_is_number(absent) ? "number" : "string");
    }
    builder_add(&request->options, name, *out);
    return true;
}

static bool check(struct kind_request *request, struct error *err) {
    struct value language, field, version;
    if (!list_weights(request, err) ||
        !list_option(request, "default_language", value_text("english"), &language, err) ||
        !list_option(request, "language_override", value_text("language"), &field, err) ||
        !list_option(request, "textIndexVersion", value_int32(TEXT_VERSION), &version, err)) {
        return false;
    }
    if (text_language_named(language.bytes) == NULL) {
        return refuse(err, "its default_language is unknown; \"none\" suits any");
    }
    if (field.bytes.size == 0 || field.bytes.data[0] == '$' || text_has_nul(field.bytes) ||
        memchr(field.bytes.data, '.', field.bytes.size) != NULL) {
        return refuse(err, "its language_override must be the name of one field");
    }
    if (value_as_int64(version) < 2 || value_as_int64(version) > TEXT_VERSION) {
        return error_unsupported(err, ERROR_CANNOT_CREATE_INDEX, "Ebb supports only textIndexVersion 2 and 3");
    }
    return (!request->is_collated || refuse(err, "it takes no collation; give it {locale: \"simple\"}")) &&
           kind_refuse_lifetime(request, &index_text, err);
}

static bool parse(struct index *index, struct arena *arena, UNUSED struct error *err) {
    struct index_field *fields = ARENA_ARRAY(arena, struct index_field, index->field_count);
    memcpy(fields, index->fields, index->field_count * sizeof *fields);
    struct index_field *score = &fields[index_first_derived(index) + 1];
    score->derived = score->descending = true;
    index->fields = fields;
    index->sparse = false; /* A document without terms has no entries anyway. */
    index->detail = text_fields_parse(index->spec, arena);
    return true;
}

/* A score is stored as the date that has its bits. Positive doubles sort as their bits do, and no other key of 64 bits
 * gives its value back, so the entry would have to hold all its values a second time. */
static struct value stored_score(const double *score) {
    int64_t bits = 0;
    memcpy(&bits, score, sizeof bits);
    return value_date(bits);
}

double text_entry_score(struct value stored) {
    double score = 0;
    memcpy(&score, &stored.int64, sizeof score);
    return score;
}

static bool walk_text(struct index_walk *walk, struct slice document, struct error *err) {
    size_t own = index_first_derived(walk->index);
    struct value values[INDEX_FIELDS_MAX];
    struct arena arena = {0};
    struct key_table scores = {.arena = &arena};
    bool ok = index_plain_values(walk->index, own, document, ERROR_TEXT_ARRAY, values, err) &&
              text_scores(walk->index->detail, document, &scores, err);
    for (const struct key_entry *term = scores.first; ok && term != NULL; term = term->next) {
        values[own] = value_string(slice_of(term->key, term->key_size));
        values[own + 1] = stored_score(term->value);
        ok = walk->visit(walk, values, err);
    }
    arena_free(&arena);
    return ok;
}

const struct index_kind index_text = {
    .name = "text",
    .options = (const char *const[]){"weights", "default_language", "language_override", "textIndexVersion", NULL},
    .is_single = true,
    .check = check,
    .parse = parse,
    .walk = walk_text,
    .library = text_libraries,
};
