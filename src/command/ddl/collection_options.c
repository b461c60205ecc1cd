#include "command/ddl/collection_options.h"

#include <inttypes.h>

#include "command/core/namespace.h"
#include "command/ddl/index_spec.h"
#include "data/core/watched.h"
#include "data/history/history.h"
#include "data/schema/rules.h"
#include "data/schema/timeseries_options.h"
#include "doc/match/match.h"
#include "doc/number.h"
#include "query/pipeline/pipeline.h"

enum {
    CAPPED_COUNT_UNLIMITED = INT32_MAX,
    DEFINITION_SIZE_MAX = 4 * MIB, /* Of a validator or a view's pipeline, which stay in memory. */
};
static const int64_t CAPPED_BYTES_MAX = INT64_C(1) << 50;

/* In the order in which they are listed. */
#define AT(field) offsetof(struct collection_options, field)
static const struct {
    const char *name;
    size_t offset;
} listed_fields[] = {
    {"capped", AT(capped)},
    {"size", AT(size)},
    {"max", AT(max)},
    {"changeStreamPreAndPostImages", AT(change_stream_images)},
    {"validator", AT(validator)},
    {"validationLevel", AT(validation_level)},
    {"validationAction", AT(validation_action)},
    {"viewOn", AT(view_on)},
    {"pipeline", AT(pipeline)},
    {"collation", AT(collation)},
    {"clusteredIndex", AT(clustered_index)},
    {"expireAfterSeconds", AT(lifetime)},
    {"timeseries", AT(series)},
    {RULES_OPTION, AT(rules)},
};
#undef AT

struct collection_options collection_options_read(struct slice listed) {
    struct collection_options options = {0};
    for (size_t i = 0; i < COUNT_OF(listed_fields); i++) {
        *(struct value *)((char *)&options + listed_fields[i].offset) = document_get(listed, listed_fields[i].name);
    }
    return options;
}

struct slice collection_options_write(struct arena *arena, const struct collection_options *options) {
    struct builder listed = builder_document(arena);
    for (size_t i = 0; i < COUNT_OF(listed_fields); i++) {
        builder_add(&listed, listed_fields[i].name,
                    *(const struct value *)((const char *)options + listed_fields[i].offset));
    }
    return builder_finish(&listed);
}

bool lifetime_read(struct value given, int64_t *seconds, struct error *err) {
    if (!value_is_number(given)) {
        return error_set(err, ERROR_TYPE_MISMATCH, "expireAfterSeconds must be a number, but has type %s",
                         value_type_name(given.type));
    }
    /* mongod reads NaN as 0, which would empty the collection. */
    *seconds = number_is_nan(given) ? -1 : number_to_option(given);
    return *seconds >= 0 || error_set(err, ERROR_INVALID_OPTIONS, "expireAfterSeconds must not be negative or NaN");
}

static bool apply_lifetime(struct value given, struct collection_options *options, struct error *err) {
    int64_t seconds = 0;
    if (value_is_nullish(given)) {
        return true;
    }
    if (value_is_missing(options->clustered_index) && value_is_missing(options->series)) {
        return error_set(
            err, ERROR_INVALID_OPTIONS,
            "only a clustered or time-series collection has an expireAfterSeconds of its own; put it on an index");
    }
    if (given.type == BSON_TYPE_UTF8) {
        options->lifetime = value_missing();
        return slice_is(given.bytes, "off") ||
               error_set(err, ERROR_INVALID_OPTIONS, "expireAfterSeconds must be a number or \"off\"");
    }
    if (!lifetime_read(given, &seconds, err)) {
        return false;
    }
    options->lifetime = value_int64(seconds);
    return seconds <= LIFETIME_MAX_S ||
           error_set(err, ERROR_INVALID_OPTIONS, "expireAfterSeconds must be at most %d", LIFETIME_MAX_S);
}

static bool read_cap(struct value given, const char *what, int64_t min, int64_t max, int64_t *out, struct error *err) {
    if (!value_is_number(given)) {
        return error_set(err, ERROR_TYPE_MISMATCH, "the %s of a capped collection must be a number", what);
    }
    *out = number_to_option(given);
    return (*out >= min && *out <= max) ||
           error_set(err, ERROR_BAD_VALUE, "the %s of a capped collection must be from 1 to %" PRId64, what, max);
}

static bool apply_caps(const struct collection_settings *settings, struct collection_options *options,
                       struct error *err) {
    int64_t number = 0;
    if (!value_is_nullish(settings->size)) {
        if (!read_cap(settings->size, "size", 1, CAPPED_BYTES_MAX, &number, err)) {
            return false;
        }
        options->size = value_integer(number);
    }
    if (!value_is_nullish(settings->max)) {
        if (!read_cap(settings->max, "number of documents", INT64_MIN, CAPPED_COUNT_UNLIMITED, &number, err)) {
            return false;
        }
        options->max = value_integer(number > 0 ? number : CAPPED_COUNT_UNLIMITED);
    }
    if (value_is_missing(options->capped)) {
        return (value_is_missing(options->size) && value_is_missing(options->max)) ||
               error_set(err, ERROR_INVALID_OPTIONS, "only a capped collection has a size or a number of documents");
    }
    return !value_is_missing(options->size) ||
           error_set(err, ERROR_INVALID_OPTIONS, "a capped collection needs a size");
}

static bool apply_choice(const char *name, const char *given, const char *const choices[3], struct value *out,
                         struct error *err) {
    if (given == NULL) {
        return true;
    }
    *out = value_text(given);
    return strcmp(given, choices[0]) == 0 || strcmp(given, choices[1]) == 0 || strcmp(given, choices[2]) == 0 ||
           error_set(err, ERROR_BAD_VALUE, "%s must be \"%s\", \"%s\" or \"%s\"", name, choices[0], choices[1],
                     choices[2]);
}

static bool check_definition_size(const char *what, struct slice definition, struct error *err) {
    if (definition.size > DEFINITION_SIZE_MAX || document_is_deeper_than(definition, DOCUMENT_DEPTH_MAX)) {
        return error_set(err, ERROR_BAD_VALUE, "%s may have %d bytes and %d levels", what, DEFINITION_SIZE_MAX,
                         DOCUMENT_DEPTH_MAX);
    }
    return true;
}

static bool apply_validation(struct request *request, const struct collection_settings *settings,
                             struct collection_options *options, struct error *err) {
    static const char *const levels[] = {"strict", "moderate", "off"};
    static const char *const actions[] = {"error", "warn", "errorAndLog"};
    struct slice validator = settings->validator;
    if (validator.size > 0) {
        bool is_internal = namespace_is_internal(request->database) || strcmp(request->database, "admin") == 0;
        if (is_internal && !document_is_empty(validator)) {
            return error_set(err, ERROR_INVALID_OPTIONS, "a collection of \"%s\" takes no validator",
                             request->database);
        }
        if (!check_definition_size("a validator", validator, err) ||
            !match_check_validator(validator, request->arena, err)) {
            return false;
        }
        options->validator = document_is_empty(validator) ? value_missing() : value_document(validator);
    }
    return apply_choice("validationLevel", settings->validation_level, levels, &options->validation_level, err) &&
           apply_choice("validationAction", settings->validation_action, actions, &options->validation_action, err);
}

static bool apply_images(struct request *request, struct slice given, struct collection_options *options,
                         struct error *err) {
    static const struct option_spec fields[] = {{"enabled", OPTION_BOOL, 0, .required = true}, {0}};
    bool enabled = false;
    if (given.size == 0) {
        return true;
    }
    if (!options_parse(fields, "changeStreamPreAndPostImages", given, request->arena, &enabled, err)) {
        return false;
    }
    if (enabled && history_hides(request->ns)) {
        return error_set(err, ERROR_INVALID_OPTIONS, "\"%s\" is the server's own, and can have no pre-images",
                         request->ns);
    }
    options->change_stream_images = enabled ? value_document(given) : value_missing();
    return !enabled || history_watch(request->op, request->service->engine, request->ns, err);
}

static bool apply_rules(struct request *request, struct slice given, struct collection_options *options,
                        struct error *err) {
    struct expiry_rules *rules = NULL;
    if (given.size == 0) {
        return true;
    }
    if (!rules_parse(given, NULL, request->arena, &rules, err) ||
        (rules != NULL && !namespace_check_writable(request->ns, err))) {
        return false;
    }
    FOR_EACH_RULE (rule, rules) {
        const char *ns = NULL;
        if (rule->target != NULL &&
            (!namespace_join(request->arena, request->database, slice_from_text(rule->target), &ns, err) ||
             !namespace_check_writable(ns, err))) {
            return error_set(err, err->code, "the target of expiry rule \"%s\": %s", rule->name, err->message);
        }
    }
    options->rules = rules != NULL ? value_array(given) : value_missing();
    return true;
}

static bool apply_series(struct request *request, const struct collection_settings *settings,
                         struct collection_options *options, struct error *err) {
    if (value_is_missing(options->series)) {
        return settings->series_changes.size == 0 ||
               error_set(err, ERROR_INVALID_OPTIONS, "only a time-series collection has the option timeseries");
    }
    if (!value_is_missing(options->capped) || settings->validator.size > 0 || settings->validation_level != NULL ||
        settings->validation_action != NULL || settings->change_stream_images.size > 0) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a time-series collection cannot be capped, or have a validator or pre-images");
    }
    return timeseries_edit_settings(options->series.bytes, settings->series_changes, request->arena,
                                    &options->series.bytes, err);
}

static bool apply_view(struct request *request, const struct collection_settings *settings,
                       struct collection_options *options, struct error *err) {
    if (!value_is_missing(options->capped) || !value_is_missing(options->clustered_index) ||
        !value_is_nullish(settings->size) || !value_is_nullish(settings->max) ||
        !value_is_nullish(settings->lifetime) || settings->validator.size > 0 || settings->validation_level != NULL ||
        settings->validation_action != NULL || settings->change_stream_images.size > 0 || settings->rules.size > 0 ||
        !value_is_missing(options->series) || settings->series_changes.size > 0) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a view has only the options viewOn, pipeline and collation");
    }
    if (settings->view_on != NULL) {
        options->view_on = value_text(settings->view_on);
    }
    if (settings->pipeline.size > 0 || value_is_missing(options->pipeline)) {
        options->pipeline = value_array(settings->pipeline);
    }
    if (options->view_on.bytes.size == 0) {
        return error_set(err, ERROR_BAD_VALUE, "viewOn must not be empty");
    }
    if (memchr(options->view_on.bytes.data, '$', options->view_on.bytes.size) != NULL) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "viewOn must not hold a $");
    }
    const char *source = NULL;
    struct slice collation = value_is_missing(options->collation) ? (struct slice){0} : options->collation.bytes;
    return namespace_join(request->arena, request->database, options->view_on.bytes, &source, err) &&
           check_definition_size("a view's pipeline", options->pipeline.bytes, err) &&
           pipeline_check_view(request->op, request->service->engine, request->database, request->collection,
                               namespace_collection(source), options->pipeline.bytes, collation, err);
}

bool collection_options_apply(struct request *request, const struct collection_settings *settings,
                              struct collection_options *options, struct error *err) {
    if (!value_is_missing(options->view_on)) {
        return apply_view(request, settings, options, err);
    }
    if (settings->view_on != NULL || settings->pipeline.size > 0) {
        return error_set(err, ERROR_INVALID_OPTIONS, "only a view has the options viewOn and pipeline");
    }
    return apply_series(request, settings, options, err) && apply_caps(settings, options, err) &&
           apply_lifetime(settings->lifetime, options, err) && apply_validation(request, settings, options, err) &&
           apply_rules(request, settings->rules, options, err) &&
           apply_images(request, settings->change_stream_images, options, err);
}
