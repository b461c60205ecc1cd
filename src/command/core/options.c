#include "command/core/options.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/uuid.h"
#include "command/core/command.h"
#include "doc/number.h"

bool options_refuse_unknown(const char *where, struct slice name, struct error *err) {
    return error_unsupported(err, ERROR_IDL_UNKNOWN_FIELD, "%s has no field \"%.*s\"", where, SLICE_ARGS(name));
}

bool options_refuse_type(const char *where, const char *name, const char *expected, struct value value,
                         struct error *err) {
    bool lacks_argument = value_is_nullish(value) && strcmp(where, name) == 0;
    return error_set(err, lacks_argument ? ERROR_IDL_FAILED_TO_PARSE : ERROR_TYPE_MISMATCH,
                     "field \"%s\" of %s must be %s, but has type %s", name, where, expected,
                     value_type_name(value.type));
}

const struct option_spec *options_find(const struct option_spec *specs, struct slice name) {
    for (const struct option_spec *spec = specs; spec != NULL && spec->name != NULL && name.size > 0; spec++) {
        if ((uint8_t)spec->name[0] == name.data[0] && slice_is(name, spec->name)) {
            return spec;
        }
    }
    return NULL;
}

static void *target_of(const struct option_reader *reader, const struct option_spec *spec) {
    return (char *)reader->args + spec->offset;
}

static uint64_t bit_of(const struct option_reader *reader, const struct option_spec *spec) {
    ASSERT(spec - reader->specs < OPTIONS_MAX);
    return UINT64_C(1) << (spec - reader->specs);
}

/* A null counts too. Access checks look a field up by its name, and must find the value that the handler will get. */
static bool check_once(struct option_reader *reader, const struct option_spec *spec, struct error *err) {
    if ((reader->named & bit_of(reader, spec)) != 0) {
        return error_set(err, ERROR_IDL_DUPLICATE_FIELD, "%s has the field \"%s\" twice", reader->where, spec->name);
    }
    reader->named |= bit_of(reader, spec);
    return true;
}

bool options_is_flag(struct value value) {
    return value.type == BSON_TYPE_BOOL || value_is_number(value);
}

bool options_check_uuid(const char *name, struct value binary, struct error *err) {
    return (value_binary_subtype(binary) == BSON_SUBTYPE_UUID && value_binary_bytes(binary).size == UUID_SIZE) ||
           error_set(err, ERROR_INVALID_UUID, "field \"%s\" must be a UUID: %d bytes of subtype 4", name, UUID_SIZE);
}

/* NULL if the value fits, else what would. */
static const char *expected_instead(enum option_type type, struct value value) {
    switch (type) {
    case OPTION_BOOL:
        return value.type == BSON_TYPE_BOOL ? NULL : "a boolean";
    case OPTION_FLAG:
        return options_is_flag(value) ? NULL : "a boolean or a number";
    case OPTION_INTEGER:
    case OPTION_REAL:
        return value_is_number(value) ? NULL : "a number";
    case OPTION_UUID:
        return value.type == BSON_TYPE_BINARY && value_binary_subtype(value) == BSON_SUBTYPE_UUID ? NULL : "a UUID";
    case OPTION_STRING:
        return value.type == BSON_TYPE_UTF8 ? NULL : "a string";
    case OPTION_DOCUMENT:
        return value.type == BSON_TYPE_DOCUMENT ? NULL : "a document";
    case OPTION_ARRAY:
    case OPTION_DOCUMENTS:
        return value.type == BSON_TYPE_ARRAY ? NULL : "an array";
    default:
        return NULL;
    }
}

static bool store_integer(const struct option_reader *reader, const struct option_spec *spec, struct value value,
                          struct error *err) {
    int64_t number = number_to_option(value);
    if ((spec->min != 0 || spec->max != 0) && (number < spec->min || number > spec->max)) {
        bool is_low = number < spec->min;
        return error_set(err, spec->range_code != 0 ? spec->range_code : ERROR_BAD_VALUE,
                         "field \"%s\" of %s must be at %s %" PRId64 ", but is %" PRId64, spec->name, reader->where,
                         is_low ? "least" : "most", is_low ? spec->min : spec->max, number);
    }
    *(int64_t *)target_of(reader, spec) = number;
    return true;
}

static bool store_string(const struct option_reader *reader, const struct option_spec *spec, struct slice text,
                         struct error *err) {
    if (text_has_nul(text)) {
        return error_set(err, ERROR_BAD_VALUE, "field \"%s\" of %s must not hold a NUL", spec->name, reader->where);
    }
    *(const char **)target_of(reader, spec) = arena_copy_text(reader->arena, text);
    return true;
}

static bool store_documents(const struct option_reader *reader, const struct option_spec *spec, struct slice array,
                            struct error *err) {
    struct buffer items = {.arena = reader->arena};
    FOR_EACH_FIELD (element, array) {
        if (element.value.type != BSON_TYPE_DOCUMENT) {
            return error_set(err, ERROR_TYPE_MISMATCH, "field \"%s\" of %s must hold documents, but holds type %s",
                             spec->name, reader->where, value_type_name(element.value.type));
        }
        if (BUFFER_COUNT(&items, struct slice) == COMMAND_BATCH_MAX) {
            return error_set(err, ERROR_INVALID_LENGTH, "field \"%s\" of %s has more than %d documents", spec->name,
                             reader->where, COMMAND_BATCH_MAX);
        }
        *BUFFER_PUSH(&items, struct slice) = element.value.bytes;
    }
    *(struct documents *)target_of(reader, spec) =
        (struct documents){BUFFER_ITEMS(&items, struct slice), BUFFER_COUNT(&items, struct slice)};
    return true;
}

static bool store(const struct option_reader *reader, const struct option_spec *spec, struct value value,
                  struct error *err) {
    switch (spec->type) {
    case OPTION_BOOL:
    case OPTION_FLAG:
        *(bool *)target_of(reader, spec) = value_is_true(value);
        return true;
    case OPTION_INTEGER:
        return store_integer(reader, spec, value, err);
    case OPTION_REAL:
        *(double *)target_of(reader, spec) = number_to_double(value);
        return true;
    case OPTION_STRING:
        return store_string(reader, spec, value.bytes, err);
    case OPTION_DOCUMENT:
    case OPTION_ARRAY:
        *(struct slice *)target_of(reader, spec) = value.bytes;
        return true;
    case OPTION_DOCUMENTS:
        return store_documents(reader, spec, value.bytes, err);
    case OPTION_UUID:
    case OPTION_VALUE:
        *(struct value *)target_of(reader, spec) = value;
        return spec->type == OPTION_VALUE || options_check_uuid(spec->name, value, err);
    case OPTION_IGNORED:
        return true;
    default:
        return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support the option \"%s\" of %s", spec->name,
                         reader->where);
    }
}

bool options_take(struct option_reader *reader, const struct option_spec *spec, struct value value, struct error *err) {
    int64_t whole = 0;
    if (!check_once(reader, spec, err)) {
        return false;
    }
    if (spec->is_whole && !number_to_exact_int64(value, &whole)) {
        return error_set(err, value_is_number(value) ? spec->range_code : ERROR_BAD_VALUE,
                         "field \"%s\" of %s must be a whole number", spec->name, reader->where);
    }
    if (spec->type != OPTION_VALUE && !spec->not_null && value_is_nullish(value)) {
        return true;
    }
    const char *expected = expected_instead(spec->type, value);
    if (expected != NULL) {
        return options_refuse_type(reader->where, spec->name, expected, value, err);
    }
    reader->given |= bit_of(reader, spec);
    return spec->discarded || store(reader, spec, value, err);
}

bool options_take_documents(struct option_reader *reader, const struct option_spec *spec, struct documents documents,
                            struct error *err) {
    if (spec->type != OPTION_DOCUMENTS) {
        return error_set(err, ERROR_IDL_UNKNOWN_FIELD, "field \"%s\" of %s cannot be sent as a document sequence",
                         spec->name, reader->where);
    }
    *(struct documents *)target_of(reader, spec) = documents;
    reader->given |= bit_of(reader, spec);
    return check_once(reader, spec, err);
}

static void store_absent(const struct option_reader *reader, const struct option_spec *spec) {
    switch (spec->discarded ? OPTION_IGNORED : spec->type) {
    case OPTION_BOOL:
    case OPTION_FLAG:
        *(bool *)target_of(reader, spec) = spec->initial != 0;
        break;
    case OPTION_INTEGER:
        *(int64_t *)target_of(reader, spec) = spec->initial;
        break;
    case OPTION_REAL:
        *(double *)target_of(reader, spec) = (double)spec->initial;
        break;
    case OPTION_STRING:
        *(const char **)target_of(reader, spec) = NULL;
        break;
    case OPTION_DOCUMENT:
    case OPTION_ARRAY:
        *(struct slice *)target_of(reader, spec) = (struct slice){0};
        break;
    case OPTION_DOCUMENTS:
        *(struct documents *)target_of(reader, spec) = (struct documents){0};
        break;
    case OPTION_UUID:
    case OPTION_VALUE:
        *(struct value *)target_of(reader, spec) = value_missing();
        break;
    default:
        break;
    }
}

bool options_finish(struct option_reader *reader, struct error *err) {
    for (const struct option_spec *spec = reader->specs; spec != NULL && spec->name != NULL; spec++) {
        if ((reader->given & bit_of(reader, spec)) != 0) {
            continue;
        }
        if (spec->required) {
            return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "%s needs the field \"%s\"", reader->where, spec->name);
        }
        store_absent(reader, spec);
    }
    return true;
}

bool options_parse(const struct option_spec *specs, const char *where, struct slice document, struct arena *arena,
                   void *args, struct error *err) {
    struct option_reader reader = {.specs = specs, .where = where, .arena = arena, .args = args};
    FOR_EACH_FIELD (field, document) {
        const struct option_spec *spec = options_find(specs, field.name);
        if (spec == NULL) {
            return options_refuse_unknown(where, field.name, err);
        }
        if (!options_take(&reader, spec, field.value, err)) {
            return false;
        }
    }
    return options_finish(&reader, err);
}
