#include "doc/collation.h"

#include <unicode/ucol.h>
#include <unicode/ustring.h>

#include "base/memory.h"
#include "doc/builder.h"
#include "doc/number.h"

/* What mongod lists, and so what its dumps carry. The order itself is that of the ICU that Ebb is linked with. */
#define COLLATION_VERSION "57.1"

struct collation {
    UCollator *collator;
    struct slice spec;
    const char *version;
};

/* Not one of ICU's attributes: it has a getter and a setter of its own. */
enum { ATTRIBUTE_MAX_VARIABLE = -1 };
enum { STRENGTH_MAX = 5, CHOICES_MAX = 3 };

struct collation_option {
    const char *name;
    bson_type_t type;
    int attribute;
    struct {
        const char *name;
        int setting;
    } choices[CHOICES_MAX]; /* Of a string. */
};

/* In the order in which they are listed. */
static const struct collation_option options[] = {
    {"caseLevel", BSON_TYPE_BOOL, UCOL_CASE_LEVEL},
    {"caseFirst",
     BSON_TYPE_UTF8,
     UCOL_CASE_FIRST,
     {{"off", UCOL_OFF}, {"upper", UCOL_UPPER_FIRST}, {"lower", UCOL_LOWER_FIRST}}},
    {"strength", BSON_TYPE_INT32, UCOL_STRENGTH},
    {"numericOrdering", BSON_TYPE_BOOL, UCOL_NUMERIC_COLLATION},
    {"alternate",
     BSON_TYPE_UTF8,
     UCOL_ALTERNATE_HANDLING,
     {{"non-ignorable", UCOL_NON_IGNORABLE}, {"shifted", UCOL_SHIFTED}}},
    {"maxVariable",
     BSON_TYPE_UTF8,
     ATTRIBUTE_MAX_VARIABLE,
     {{"punct", UCOL_REORDER_CODE_PUNCTUATION}, {"space", UCOL_REORDER_CODE_SPACE}}},
    {"normalization", BSON_TYPE_BOOL, UCOL_NORMALIZATION_MODE},
    {"backwards", BSON_TYPE_BOOL, UCOL_FRENCH_COLLATION},
};

/* A spec that has passed the checks of types and ranges. */
struct request {
    struct value locale;
    struct value version;
    bool given[COUNT_OF(options)]; /* Otherwise the locale decides. */
    int settings[COUNT_OF(options)];
};

static bool wrong_type(const char *name, bson_type_t type, struct error *err) {
    return error_set(err, ERROR_TYPE_MISMATCH, "collation option \"%s\" must be of type %s", name,
                     value_type_name(type));
}

static bool parse_setting(const struct collation_option *option, struct value value, int *out, struct error *err) {
    if (option->type == BSON_TYPE_INT32 ? !value_is_number(value) : value.type != option->type) {
        return wrong_type(option->name, option->type, err);
    }
    if (option->type == BSON_TYPE_BOOL) {
        *out = value.boolean ? UCOL_ON : UCOL_OFF;
        return true;
    }
    if (option->type == BSON_TYPE_INT32) {
        int64_t strength = number_to_option(value);
        if (strength < 1 || strength > STRENGTH_MAX) {
            return error_set(err, ERROR_BAD_VALUE, "a collation's strength must be from 1 to %d", STRENGTH_MAX);
        }
        *out = strength == STRENGTH_MAX ? UCOL_IDENTICAL : UCOL_PRIMARY + (int)strength - 1;
        return true;
    }
    for (size_t i = 0; i < CHOICES_MAX && option->choices[i].name != NULL; i++) {
        if (slice_is(value.bytes, option->choices[i].name)) {
            *out = option->choices[i].setting;
            return true;
        }
    }
    return error_set(err, ERROR_BAD_VALUE, "collation option \"%s\" cannot be \"%.*s\"", option->name,
                     SLICE_ARGS(value.bytes));
}

static struct value listed_setting(const struct collation_option *option, int setting) {
    if (option->type == BSON_TYPE_BOOL) {
        return value_bool(setting == UCOL_ON);
    }
    if (option->type == BSON_TYPE_INT32) {
        return value_int32(setting == UCOL_IDENTICAL ? STRENGTH_MAX : setting - UCOL_PRIMARY + 1);
    }
    for (size_t i = 1; i < CHOICES_MAX && option->choices[i].name != NULL; i++) {
        if (option->choices[i].setting == setting) {
            return value_text(option->choices[i].name);
        }
    }
    return value_text(option->choices[0].name);
}

/* Has the option as it is in English, whatever the locale. */
static void set_plain(struct request *request, size_t position) {
    const struct collation_option *option = &options[position];
    request->given[position] = true;
    request->settings[position] = option->type == BSON_TYPE_UTF8    ? option->choices[0].setting
                                  : option->type == BSON_TYPE_INT32 ? UCOL_TERTIARY
                                                                    : UCOL_OFF;
}

static bool read_field(struct request *request, const char *name, struct value value, struct error *err) {
    bool is_locale = strcmp(name, "locale") == 0;
    if (is_locale || strcmp(name, "version") == 0) {
        *(is_locale ? &request->locale : &request->version) = value;
        return value.type == BSON_TYPE_UTF8 || value_is_nullish(value) || wrong_type(name, BSON_TYPE_UTF8, err);
    }
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (strcmp(name, options[i].name) == 0) {
            set_plain(request, i);
            return (value_is_nullish(value) && options[i].attribute != UCOL_FRENCH_COLLATION) ||
                   parse_setting(&options[i], value, &request->settings[i], err);
        }
    }
    return error_set(err, ERROR_IDL_UNKNOWN_FIELD, "a collation has no option \"%s\"", name);
}

static void close_collator(void *collator) {
    ucol_close(collator);
}

static bool open_collator(struct slice locale, struct arena *arena, UCollator **out, struct error *err) {
    if (locale.size > 0 && locale.size < ULOC_FULLNAME_CAPACITY && !slice_is(locale, "root")) {
        UErrorCode status = U_ZERO_ERROR;
        *out = ucol_open(arena_copy_text(arena, locale), &status);
        arena_defer(arena, close_collator, *out);
        /* ICU falls back to a related locale without a word; only one that it has under this very name will do. */
        const char *found = ucol_getLocaleByType(*out, ULOC_VALID_LOCALE, &status);
        if (U_SUCCESS(status) && found != NULL && slice_is(locale, found)) {
            return true;
        }
    }
    return error_set(err, ERROR_BAD_VALUE,
                     "there is no collation for locale \"%.*s\"; use a name such as \"en\" or \"fr_CA\"",
                     SLICE_ARGS(locale));
}

static int get_setting(const UCollator *collator, int attribute) {
    UErrorCode status = U_ZERO_ERROR;
    return attribute == ATTRIBUTE_MAX_VARIABLE ? (int)ucol_getMaxVariable(collator)
                                               : (int)ucol_getAttribute(collator, attribute, &status);
}

static bool ignores_case(const UCollator *collator) {
    return get_setting(collator, UCOL_STRENGTH) <= UCOL_SECONDARY && get_setting(collator, UCOL_CASE_LEVEL) == UCOL_OFF;
}

static bool configure(UCollator *collator, const struct request *request, struct error *err) {
    UErrorCode status = U_ZERO_ERROR;
    bool gives_case_first = false;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (!request->given[i]) {
            continue;
        }
        gives_case_first |= options[i].attribute == UCOL_CASE_FIRST;
        if (options[i].attribute == ATTRIBUTE_MAX_VARIABLE) {
            ucol_setMaxVariable(collator, request->settings[i], &status);
        } else {
            ucol_setAttribute(collator, options[i].attribute, request->settings[i], &status);
        }
    }
    if (!gives_case_first && ignores_case(collator)) {
        ucol_setAttribute(collator, UCOL_CASE_FIRST, UCOL_OFF, &status); /* The locale's choice means nothing here. */
    }
    if (U_FAILURE(status)) {
        return error_set(err, ERROR_OPERATION_FAILED, "ICU refused the collation: %s", u_errorName(status));
    }
    if (get_setting(collator, UCOL_STRENGTH) == UCOL_PRIMARY &&
        get_setting(collator, UCOL_FRENCH_COLLATION) == UCOL_ON) {
        return error_set(err, ERROR_BAD_VALUE, "collation option \"backwards\" needs a strength of at least 2");
    }
    if (ignores_case(collator) && get_setting(collator, UCOL_CASE_FIRST) != UCOL_OFF) {
        return error_set(err, ERROR_BAD_VALUE,
                         "collation option \"caseFirst\" needs caseLevel or a strength of at least 3");
    }
    return true;
}

/* ICU's own version counts too, because a collator's need not change when only the bytes of its keys do. */
static const char *describe_version(const UCollator *collator, struct arena *arena) {
    UVersionInfo version;
    char library[U_MAX_VERSION_STRING_LENGTH];
    char rules[U_MAX_VERSION_STRING_LENGTH];
    u_getVersion(version);
    u_versionToString(version, library);
    ucol_getVersion(collator, version);
    u_versionToString(version, rules);
    return arena_format(arena, "ICU %s, collator %s", library, rules);
}

/* `request` has the settings that hold unless the spec gives others. */
static bool parse(struct slice spec, struct request request, struct arena *arena, const struct collation **out,
                  struct error *err) {
    *out = NULL;
    if (document_is_empty(spec)) {
        return true;
    }
    FOR_EACH_FIELD (field, spec) {
        if (!read_field(&request, (const char *)field.name.data, field.value, err)) {
            return false;
        }
    }
    if (request.locale.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "a collation needs a \"locale\"");
    }
    if (slice_is(request.locale.bytes, "simple")) {
        return true;
    }
    struct collation *collation = ARENA_NEW(arena, struct collation);
    if (!open_collator(request.locale.bytes, arena, &collation->collator, err) ||
        !configure(collation->collator, &request, err)) {
        return false;
    }
    if (request.version.type == BSON_TYPE_UTF8 && !slice_is(request.version.bytes, COLLATION_VERSION)) {
        return error_set(err, ERROR_INCOMPATIBLE_COLLATION_VERSION, "the only collation version is " COLLATION_VERSION);
    }
    struct builder listed = builder_document(arena);
    builder_add(&listed, "locale", request.locale);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        int setting = get_setting(collation->collator, options[i].attribute);
        builder_add(&listed, options[i].name, listed_setting(&options[i], setting));
    }
    builder_add(&listed, "version", value_text(COLLATION_VERSION));
    collation->spec = builder_finish(&listed);
    collation->version = describe_version(collation->collator, arena);
    *out = collation;
    return true;
}

bool collation_parse(struct slice spec, struct arena *arena, const struct collation **out, struct error *err) {
    return parse(spec, (struct request){0}, arena, out, err);
}

bool collation_parse_default(struct slice spec, struct arena *arena, const struct collation **out, struct error *err) {
    struct request request = {0};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (options[i].attribute != UCOL_FRENCH_COLLATION) {
            set_plain(&request, i);
        }
    }
    return parse(spec, request, arena, out, err);
}

struct slice collation_spec(const struct collation *collation) {
    return collation->spec;
}

bool collation_equal(const struct collation *a, const struct collation *b) {
    return a == NULL || b == NULL ? a == b : slice_equal(a->spec, b->spec);
}

const char *collation_version(const struct collation *collation) {
    return collation->version;
}

int collation_compare(const struct collation *collation, struct slice a, struct slice b) {
    UErrorCode status = U_ZERO_ERROR;
    int order = ucol_strcollUTF8(collation->collator, (const char *)a.data, (int32_t)a.size, (const char *)b.data,
                                 (int32_t)b.size, &status);
    ASSERT(U_SUCCESS(status));
    return order;
}

void collation_add_key(const struct collation *collation, struct slice text, struct buffer *out) {
    enum { REPLACEMENT_CHARACTER = 0xfffd, KEY_OVERHEAD = 16 };
    /* UTF-16 never takes more units than UTF-8 takes bytes. */
    UChar local[256];
    UChar *wide = text.size < COUNT_OF(local) ? local : memory_resize(NULL, (text.size + 1) * sizeof *wide);
    int32_t length = 0;
    UErrorCode status = U_ZERO_ERROR;
    u_strFromUTF8WithSub(wide, (int32_t)text.size + 1, &length, (const char *)text.data, (int32_t)text.size,
                         REPLACEMENT_CHARACTER, NULL, &status);
    ASSERT(U_SUCCESS(status));

    /* A guess first; if it is short, ICU says what it needs. */
    size_t room = 0;
    size_t needed = 2 * text.size + KEY_OVERHEAD;
    while (needed > room) {
        room = needed;
        buffer_reserve(out, room);
        needed = (size_t)ucol_getSortKey(collation->collator, wide, length, out->data + out->size, (int32_t)room);
    }
    ASSERT(needed > 0);
    out->size += needed - 1; /* Without ICU's final NUL. */
    if (wide != local) {
        free(wide);
    }
}
