#include "command/ddl/index_spec.h"

#include "command/core/options.h"
#include "data/schema/kind.h"
#include "doc/builder.h"
#include "doc/compare.h"
#include "doc/match/match.h"
#include "doc/number.h"

enum {
    INDEX_VERSION = 2,
    INDEX_SPEC_SIZE_MAX = 1 * MIB, /* Every spec is held in memory, and all of a collection's are stored together. */
    ERROR_TOO_MANY_KEY_FIELDS = 13103,
};

/* The fields of a listed spec, in their order. */
enum spec_field {
    SPEC_VERSION,
    SPEC_KEY,
    SPEC_NAME,
    SPEC_BACKGROUND,
    SPEC_UNIQUE,
    SPEC_HIDDEN,
    SPEC_FILTER,
    SPEC_SPARSE,
    SPEC_LIFETIME,
    SPEC_COLLATION,
    SPEC_PREPARE_UNIQUE,
    SPEC_FIELD_COUNT,
};

static bool is_flag(struct value value) {
    return value.type == BSON_TYPE_BOOL || value_is_number(value);
}

static bool is_boolean(struct value value) {
    return value.type == BSON_TYPE_BOOL;
}

static bool is_string(struct value value) {
    return value.type == BSON_TYPE_UTF8;
}

static bool is_document(struct value value) {
    return value.type == BSON_TYPE_DOCUMENT;
}

static const struct {
    const char *name;
    bool (*has_right_type)(struct value value); /* NULL where a wrong type has another error. */
    const char *right_type;
    bool allowed_on_id;
} spec_fields[SPEC_FIELD_COUNT] = {
    [SPEC_VERSION] = {"v", value_is_number, "a number", true},
    [SPEC_KEY] = {"key", is_document, "a document", true},
    [SPEC_NAME] = {"name", is_string, "a string", true},
    [SPEC_BACKGROUND] = {"background", is_flag, "a boolean"},
    [SPEC_UNIQUE] = {"unique", is_flag, "a boolean"},
    [SPEC_HIDDEN] = {"hidden", is_boolean, "a boolean"},
    [SPEC_FILTER] = {"partialFilterExpression", is_document, "a document"},
    [SPEC_SPARSE] = {"sparse", is_flag, "a boolean"},
    [SPEC_LIFETIME] = {"expireAfterSeconds"},
    [SPEC_COLLATION] = {"collation", is_document, "a document", true},
    [SPEC_PREPARE_UNIQUE] = {"prepareUnique", is_flag, "a boolean"},
};

/* Options that are not listed, unless they are the kind's own. Those with no code turn up in old dumps. */
static const struct {
    const char *name;
    int code; /* The refusal, if the option's value is true. */
} unlisted_options[] = {
    {"ns"},
    {"dropDups"},
    {"storageEngine"},
    {"bits"},
    {"min"},
    {"max"},
    {"bucketSize"},
    {"2dsphereIndexVersion"},
    {"coarsestIndexedLevel"},
    {"finestIndexedLevel"},
    {"textIndexVersion"},
    {"default_language"},
    {"language_override"},
    {"weights", ERROR_CANNOT_CREATE_INDEX},
    {"clustered", ERROR_CANNOT_CREATE_INDEX},
    {"wildcardProjection", ERROR_BAD_VALUE},
};

struct spec {
    struct value fields[SPEC_FIELD_COUNT];
    struct slice others; /* A document. Those of its fields that are not among the above are the kind's own. */
};

static enum spec_field field_named(struct slice name) {
    enum spec_field field = 0;
    while (field < SPEC_FIELD_COUNT && !slice_is(name, spec_fields[field].name)) {
        field++;
    }
    return field;
}

static struct spec spec_read(struct slice document) {
    struct spec spec = {.others = document};
    for (size_t i = 0; i < SPEC_FIELD_COUNT; i++) {
        spec.fields[i] = document_get(document, spec_fields[i].name);
    }
    return spec;
}

static struct slice own_options(struct arena *arena, const struct spec *spec) {
    struct builder options = builder_document(arena);
    FOR_EACH_FIELD (option, spec->others) {
        if (field_named(option.name) == SPEC_FIELD_COUNT && !slice_is(option.name, "clustered")) {
            builder_add_field(&options, option.name, option.value);
        }
    }
    return builder_finish(&options);
}

static struct slice spec_write(struct arena *arena, const struct spec *spec) {
    struct builder document = builder_document(arena);
    for (size_t i = 0; i < SPEC_FIELD_COUNT; i++) {
        builder_add(&document, spec_fields[i].name, spec->fields[i]);
    }
    builder_add_all(&document, own_options(arena, spec));
    return builder_finish(&document);
}

struct slice index_spec_with(struct arena *arena, struct slice spec, const char *name, struct value value) {
    struct spec changed = spec_read(spec);
    enum spec_field field = field_named(slice_from_text(name));
    ASSERT(field < SPEC_FIELD_COUNT);
    changed.fields[field] = value;
    return spec_write(arena, &changed);
}

static bool check_option(const struct index_context *context, const struct index_kind *kind, struct slice name,
                         struct value value, struct error *err) {
    enum spec_field field = field_named(name);
    if (field < SPEC_FIELD_COUNT) {
        return spec_fields[field].has_right_type == NULL || spec_fields[field].has_right_type(value) ||
               options_refuse_type("an index", spec_fields[field].name, spec_fields[field].right_type, value, err);
    }
    for (const char *const *own = kind->options; own != NULL && *own != NULL; own++) {
        if (slice_is(name, *own)) {
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(unlisted_options); i++) {
        if (slice_is(name, unlisted_options[i].name)) {
            return unlisted_options[i].code == 0 || !value_is_true(value) ||
                   error_unsupported(err, unlisted_options[i].code,
                                     "Ebb does not support the option \"%.*s\" for this kind of index",
                                     SLICE_ARGS(name));
        }
    }
    return context->ignores_unknown_options || error_unsupported(err, ERROR_INVALID_INDEX_SPECIFICATION_OPTION,
                                                                 "an index has no option \"%.*s\"", SLICE_ARGS(name));
}

static bool check_key_path(struct slice text, struct value direction, struct arena *arena, struct error *err) {
    bool is_text = value_identical(direction, value_text("text"));
    struct path path;
    if (!path_parse(text, arena, &path, err)) {
        return false;
    }
    for (size_t i = 0; i < path.count; i++) {
        struct slice part = path.parts[i].name;
        bool is_reference = i > 0 && (slice_is(part, "$id") || slice_is(part, "$ref") || slice_is(part, "$db"));
        bool is_wildcard =
            slice_is(part, "$**") && (is_text ? path.count == 1 : value_is_number(direction) && i + 1 == path.count);
        if (part.size == 0 || (part.data[0] == '$' && !is_reference && !is_wildcard) ||
            (slice_is(text, "_fts") && !is_text)) {
            return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                             "cannot index \"%.*s\": a part of that path is empty, reserved or starts with $",
                             SLICE_ARGS(text));
        }
    }
    return true;
}

/* Sets *kind, if the field asks for a special one. */
static bool check_key_direction(struct slice path, struct value direction, const struct index_kind **kind,
                                struct error *err) {
    static const char *const known[] = {"2d", "2dsphere", "2dsphere_bucket", "geoHaystack"};
    const struct index_kind *own = index_kind_of_field(path, direction);
    for (size_t i = 0; own == NULL && i < COUNT_OF(known); i++) {
        if (value_identical(direction, value_text(known[i]))) {
            return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support %s indexes", known[i]);
        }
    }
    if (own == NULL ||
        (direction.type != BSON_TYPE_UTF8 && !(value_is_number(direction) && number_sign(direction) != 0))) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "\"%.*s\" in the key of an index must have 1, -1 or the name of a kind of index",
                         SLICE_ARGS(path));
    }
    if (own != &index_ordinary && *kind != &index_ordinary && own != *kind) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "an index cannot be both %s and %s", (*kind)->name, own->name);
    }
    *kind = own != &index_ordinary ? own : *kind;
    return true;
}

static bool check_key(struct slice pattern, struct arena *arena, const struct index_kind **kind, struct error *err) {
    size_t count = document_count(pattern);
    if (count == 0 || count > INDEX_FIELDS_MAX) {
        return error_set(err, count == 0 ? ERROR_CANNOT_CREATE_INDEX : ERROR_TOO_MANY_KEY_FIELDS,
                         "the key of an index must have from 1 to %d fields", INDEX_FIELDS_MAX);
    }
    FOR_EACH_FIELD (field, pattern) {
        if (!check_key_direction(field.name, field.value, kind, err)) {
            return false;
        }
    }
    struct slice seen[INDEX_FIELDS_MAX];
    size_t seen_count = 0;
    FOR_EACH_FIELD (field, pattern) {
        for (size_t i = 0; i < seen_count; i++) {
            if (slice_equal(seen[i], field.name)) {
                return error_set(err, ERROR_BAD_VALUE, "the key of an index has \"%.*s\" twice",
                                 SLICE_ARGS(field.name));
            }
        }
        seen[seen_count++] = field.name;
        if (!check_key_path(field.name, field.value, arena, err)) {
            return false;
        }
    }
    return true;
}

static bool is_on_id_alone(struct slice pattern) {
    return document_count(pattern) == 1 && value_is_number(document_get(pattern, "_id"));
}

bool index_pattern_is_id(struct slice pattern) {
    return is_on_id_alone(pattern) && value_equal(document_get(pattern, "_id"), value_int32(1), NULL);
}

static bool check_name(struct slice name, struct error *err) {
    if (name.size == 0 || memchr(name.data, '\0', name.size) != NULL) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "the name of an index must not be empty or hold a NUL");
    }
    return (!slice_is(name, "*") && !slice_is(name, INDEX_ID_NAME)) ||
           error_set(err, ERROR_BAD_VALUE, "the index name \"%.*s\" is reserved", SLICE_ARGS(name));
}

static bool normalize_version(struct value *version, struct error *err) {
    int32_t number = INDEX_VERSION;
    if (!value_is_missing(*version) &&
        (!number_to_exact_int32(*version, &number) || number < 1 || number > INDEX_VERSION)) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "the version of an index must be 1 or %d", INDEX_VERSION);
    }
    *version = value_int32(number);
    return true;
}

static bool normalize_lifetime(struct spec *spec, struct error *err) {
    struct value *lifetime = &spec->fields[SPEC_LIFETIME];
    int64_t seconds = -1;
    if (value_is_missing(*lifetime)) {
        return true;
    }
    bool is_finite = lifetime->type == BSON_TYPE_DECIMAL128
                         ? decimal_to_int64(lifetime->decimal, DECIMAL_NEAREST_EVEN, &seconds)
                         : value_is_number(*lifetime) && number_truncate_to_int64(*lifetime, &seconds);
    if (!is_finite || seconds < 0 || seconds > LIFETIME_MAX_S) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "expireAfterSeconds must be a number from 0 to %d",
                         LIFETIME_MAX_S);
    }
    *lifetime = value_int32((int32_t)seconds);
    return document_count(spec->fields[SPEC_KEY].bytes) == 1 ||
           error_set(err, ERROR_CANNOT_CREATE_INDEX,
                     "a compound index cannot have expireAfterSeconds; make a second index on the date alone");
}

static bool normalize_collation(const struct index_context *context, struct value *field, struct error *err) {
    const struct collation *collation = context->collation;
    if (!value_is_missing(*field) && document_is_empty(field->bytes)) {
        return error_set(err, ERROR_BAD_VALUE, "the collation of an index must not be empty");
    }
    if (!value_is_missing(*field) && !collation_parse(field->bytes, context->arena, &collation, err)) {
        return false;
    }
    *field = collation != NULL ? value_document(collation_spec(collation)) : value_missing();
    return true;
}

static bool check_filter(const struct spec *spec, struct arena *arena, struct error *err) {
    if (value_is_missing(spec->fields[SPEC_FILTER])) {
        return true;
    }
    if (value_is_true(spec->fields[SPEC_SPARSE])) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "an index may be sparse or partial, but not both");
    }
    return match_check_partial_filter(spec->fields[SPEC_FILTER].bytes, arena, err);
}

/* Mongoose rebuilds an index whose listed options differ from its own, so what is listed is what mongod lists. */
static void normalize_flag(struct value *flag, bool lists_false) {
    if (!value_is_missing(*flag)) {
        *flag = value_is_true(*flag) || lists_false ? value_bool(value_is_true(*flag)) : value_missing();
    }
}

/* Every collection has its _id index, so a request for one can only be a request for that. */
static bool normalize_id_index(const struct index_context *context, struct spec *spec, struct error *err) {
    for (size_t i = 0; i < SPEC_FIELD_COUNT; i++) {
        if (!spec_fields[i].allowed_on_id && !value_is_missing(spec->fields[i])) {
            return error_set(err, ERROR_INVALID_INDEX_SPECIFICATION_OPTION, "the index on _id takes no option \"%s\"",
                             spec_fields[i].name);
        }
    }
    if (!index_pattern_is_id(spec->fields[SPEC_KEY].bytes)) {
        return error_set(err, ERROR_BAD_VALUE, "the only index on _id alone is {_id: 1}, which serves both directions");
    }
    struct value own =
        context->collation != NULL ? value_document(collation_spec(context->collation)) : value_missing();
    spec->fields[SPEC_NAME] = value_text(INDEX_ID_NAME);
    return normalize_collation(context, &spec->fields[SPEC_COLLATION], err) &&
           (value_equal(spec->fields[SPEC_COLLATION], own, NULL) ||
            error_set(err, ERROR_BAD_VALUE, "the index on _id must have the collation of its collection"));
}

static bool normalize_other_index(const struct index_context *context, struct spec *spec, struct error *err) {
    normalize_flag(&spec->fields[SPEC_BACKGROUND], true);
    normalize_flag(&spec->fields[SPEC_SPARSE], true);
    normalize_flag(&spec->fields[SPEC_UNIQUE], false);
    normalize_flag(&spec->fields[SPEC_HIDDEN], false);
    normalize_flag(&spec->fields[SPEC_PREPARE_UNIQUE], false);
    if (value_is_true(spec->fields[SPEC_UNIQUE]) && value_is_true(spec->fields[SPEC_PREPARE_UNIQUE])) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "an index cannot have both unique and prepareUnique");
    }
    return check_name(spec->fields[SPEC_NAME].bytes, err) && normalize_lifetime(spec, err) &&
           normalize_collation(context, &spec->fields[SPEC_COLLATION], err) &&
           check_filter(spec, context->arena, err) &&
           (value_is_missing(spec->fields[SPEC_COLLATION]) || spec->fields[SPEC_VERSION].int32 == INDEX_VERSION ||
            error_set(err, ERROR_CANNOT_CREATE_INDEX, "an index with a collation needs v: %d", INDEX_VERSION));
}

static bool normalize_for_kind(const struct index_kind *kind, struct arena *arena, struct spec *spec,
                               struct error *err) {
    struct kind_request request = {.arena = arena,
                                   .given = spec->others,
                                   .key = spec->fields[SPEC_KEY].bytes,
                                   .options = builder_document(arena),
                                   .is_collated = !value_is_missing(spec->fields[SPEC_COLLATION])};
    if (kind->check != NULL && !kind->check(&request, err)) {
        return false;
    }
    spec->fields[SPEC_KEY] = value_document(request.key);
    spec->others = builder_finish(&request.options);
    return true;
}

bool index_spec_normalize(const struct index_context *context, struct slice given, struct slice *out,
                          struct error *err) {
    if (given.size > INDEX_SPEC_SIZE_MAX) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "an index's spec may have %d bytes", INDEX_SPEC_SIZE_MAX);
    }
    struct value key = document_get(given, "key");
    if (context->clustered && is_document(key) && index_pattern_is_id(key.bytes)) {
        /* A clustered collection lists these on its own index, and tools send back what they were shown. */
        given = document_with(context->arena, given, "clustered", value_missing());
        given = document_with(context->arena, given, "unique", value_missing());
    }
    struct spec spec = spec_read(given);
    const struct index_kind *kind = &index_ordinary;
    if (is_document(key) && !check_key(key.bytes, context->arena, &kind, err)) {
        return false;
    }
    FOR_EACH_FIELD (option, given) {
        if (!check_option(context, kind, option.name, option.value, err)) {
            return false;
        }
    }
    if (value_is_missing(key) || value_is_missing(spec.fields[SPEC_NAME])) {
        return error_set(err, ERROR_FAILED_TO_PARSE, "an index needs the fields \"key\" and \"name\"");
    }
    if (!normalize_version(&spec.fields[SPEC_VERSION], err) ||
        !(is_on_id_alone(key.bytes) && !context->is_series ? normalize_id_index(context, &spec, err)
                                                           : normalize_other_index(context, &spec, err)) ||
        !normalize_for_kind(kind, context->arena, &spec, err)) {
        return false;
    }
    *out = spec_write(context->arena, &spec);
    return true;
}

static bool agree(const struct spec *a, const struct spec *b, enum spec_field field) {
    return value_equal(a->fields[field], b->fields[field], NULL);
}

static bool agree_on_flag(const struct spec *a, const struct spec *b, enum spec_field field) {
    return value_is_true(a->fields[field]) == value_is_true(b->fields[field]);
}

/* {a: 1, b: 1} and {b: {$eq: 1}, a: 1} are one filter. */
static bool agree_on_filter(const struct spec *a, const struct spec *b, struct arena *arena) {
    struct value first = a->fields[SPEC_FILTER];
    struct value second = b->fields[SPEC_FILTER];
    if (agree(a, b, SPEC_FILTER)) {
        return true;
    }
    const struct match *one = NULL;
    const struct match *other = NULL;
    struct error unused; /* Both have been checked. */
    return is_document(first) && is_document(second) && match_parse_stored(first.bytes, arena, NULL, &one, &unused) &&
           match_parse_stored(second.bytes, arena, NULL, &other, &unused) && match_same(one, other);
}

bool index_spec_compare(struct arena *arena, struct slice existing, struct slice wanted, bool *same,
                        struct error *err) {
    struct spec old = spec_read(existing);
    struct spec new = spec_read(wanted);
    struct slice name = old.fields[SPEC_NAME].bytes;
    bool same_name = agree(&old, &new, SPEC_NAME);
    const struct index_kind *kind = index_kind_of(old.fields[SPEC_KEY].bytes);
    bool same_entries = agree(&old, &new, SPEC_KEY) &&
                        (kind->has_same_entries == NULL || kind->has_same_entries(existing, wanted, arena)) &&
                        agree(&old, &new, SPEC_COLLATION) && agree_on_filter(&old, &new, arena) &&
                        agree_on_flag(&old, &new, SPEC_UNIQUE) && agree_on_flag(&old, &new, SPEC_SPARSE);
    bool same_settings =
        agree(&old, &new, SPEC_LIFETIME) && agree_on_flag(&old, &new, SPEC_HIDDEN) &&
        (kind->has_same_entries != NULL ||
         value_equal(value_document(own_options(arena, &old)), value_document(own_options(arena, &new)), NULL));
    *same = same_name && same_entries && same_settings;
    if (*same) {
        return true;
    }
    if (!same_name && !same_entries) {
        return !kind->is_single || kind != index_kind_of(new.fields[SPEC_KEY].bytes) ||
               error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "only one %s index per collection is allowed, and \"%.*s\" is one", kind->name,
                         SLICE_ARGS(name));
    }
    const char *shown = value_describe(arena, value_document(existing));
    if (!same_entries) {
        return error_set(err, ERROR_INDEX_KEY_SPECS_CONFLICT,
                         "a different index is already named \"%.*s\"; drop it or choose another name: %s",
                         SLICE_ARGS(name), shown);
    }
    if (same_settings) {
        return error_set(err, ERROR_INDEX_OPTIONS_CONFLICT, "Index already exists with a different name: %.*s",
                         SLICE_ARGS(name));
    }
    return error_set(
        err, ERROR_INDEX_OPTIONS_CONFLICT,
        "index \"%.*s\" already exists with different options; collMod changes expireAfterSeconds and hidden: %s",
        SLICE_ARGS(name), shown);
}

bool index_find_by_pattern(const struct schema *schema, struct slice pattern, const struct index **out,
                           struct error *err) {
    *out = NULL;
    for (size_t i = schema->series != NULL; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        if (index->rule != NULL || !value_equal(value_document(index->pattern), value_document(pattern), NULL)) {
            continue;
        }
        if (*out != NULL) {
            return error_set(err, ERROR_AMBIGUOUS_INDEX_KEY_PATTERN,
                             "indexes \"%s\" and \"%s\" both have that key; choose one by its name", (*out)->name,
                             index->name);
        }
        *out = index;
    }
    return true;
}

bool index_fail_not_found(const struct schema *schema, struct error *err) {
    return error_set(err, ERROR_INDEX_NOT_FOUND, "cannot find index in \"%s\"; listIndexes shows those it has",
                     schema->ns);
}
