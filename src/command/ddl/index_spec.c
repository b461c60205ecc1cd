#include "command/ddl/index_spec.h"

#include "base/text.h"
#include "command/core/options.h"
#include "command/ddl/index_pattern.h"
#include "data/schema/kind.h"
#include "doc/builder.h"
#include "doc/compare.h"
#include "doc/match/match.h"
#include "doc/number.h"

enum {
    INDEX_VERSION = 2,
    INDEX_SPEC_SIZE_MAX = 1 * MIB, /* Every spec is held in memory, and all of a collection's are stored together. */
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
    [SPEC_BACKGROUND] = {"background", options_is_flag, "a boolean"},
    [SPEC_UNIQUE] = {"unique", options_is_flag, "a boolean"},
    [SPEC_HIDDEN] = {"hidden", is_boolean, "a boolean"},
    [SPEC_FILTER] = {"partialFilterExpression", is_document, "a document"},
    [SPEC_SPARSE] = {"sparse", options_is_flag, "a boolean"},
    [SPEC_LIFETIME] = {"expireAfterSeconds"},
    [SPEC_COLLATION] = {"collation", is_document, "a document", true},
    [SPEC_PREPARE_UNIQUE] = {"prepareUnique", options_is_flag, "a boolean"},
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

struct slice index_spec_kind_options(struct arena *arena, struct slice spec) {
    struct builder options = builder_document(arena);
    FOR_EACH_FIELD (option, spec) {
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
    builder_add_all(&document, index_spec_kind_options(arena, spec->others));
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

static bool check_name(struct slice name, struct error *err) {
    if (name.size == 0 || text_has_nul(name)) {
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
    if (is_document(key) && !index_pattern_check(key.bytes, context->arena, &kind, err)) {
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
        !(index_pattern_is_on_id(key.bytes) && !context->is_series ? normalize_id_index(context, &spec, err)
                                                                   : normalize_other_index(context, &spec, err)) ||
        !normalize_for_kind(kind, context->arena, &spec, err)) {
        return false;
    }
    *out = spec_write(context->arena, &spec);
    return true;
}
