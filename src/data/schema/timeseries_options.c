#include "data/schema/timeseries_options.h"

#include "base/text.h"
#include "data/schema/timeseries.h"
#include "doc/builder.h"
#include "doc/match/match.h"
#include "doc/number.h"

enum { BUCKET_MAX_S = 365 * 24 * 3600, ERROR_WILDCARD_OVER_READINGS = 7246201 };

static const struct granularity {
    const char *name;
    int32_t span_s, rounding_s;
} granularities[] = {{"seconds", 3600, 60}, {"minutes", 24 * 3600, 3600}, {"hours", 30 * 24 * 3600, 24 * 3600}};

/* Each is missing, NULL or 0 unless it is given. */
struct settings {
    struct value time_field, meta_field;
    const struct granularity *granularity;
    int32_t span_s, rounding_s;
};

static bool refuse_type(struct field field, const char *expected, struct error *err) {
    return error_set(err, ERROR_TYPE_MISMATCH, "timeseries.%.*s must be %s, but has type %s", SLICE_ARGS(field.name),
                     expected, value_type_name(field.value.type));
}

static bool read_name(struct field field, struct value *out, struct error *err) {
    struct slice name = field.value.bytes;
    *out = field.value;
    if (field.value.type != BSON_TYPE_UTF8) {
        return refuse_type(field, "a string", err);
    }
    if (slice_starts_with(name, slice_from_text("$")) || text_has_nul(name)) {
        return error_set(err, ERROR_BAD_VALUE, "timeseries.%.*s cannot start with $ or hold a NUL",
                         SLICE_ARGS(field.name));
    }
    return memchr(name.data, '.', name.size) == NULL ||
           error_set(err, ERROR_INVALID_OPTIONS, "timeseries.%.*s must be a top-level field, with no dot in its name",
                     SLICE_ARGS(field.name));
}

static bool read_granularity(struct field field, const struct granularity **out, struct error *err) {
    if (field.value.type != BSON_TYPE_UTF8) {
        return refuse_type(field, "a string", err);
    }
    for (*out = granularities; *out < granularities + COUNT_OF(granularities); ++*out) {
        if (slice_is(field.value.bytes, (*out)->name)) {
            return true;
        }
    }
    return error_set(err, ERROR_BAD_VALUE, "timeseries.granularity must be \"seconds\", \"minutes\" or \"hours\"");
}

static bool read_seconds(struct field field, int32_t *out, struct error *err) {
    if (!value_is_number(field.value)) {
        return refuse_type(field, "a number", err);
    }
    int64_t seconds = number_to_option(field.value);
    *out = (int32_t)min_int64(max_int64(seconds, 0), BUCKET_MAX_S);
    return (seconds >= 1 && seconds <= BUCKET_MAX_S) ||
           error_set(err, ERROR_BAD_VALUE, "timeseries.%.*s must be from 1 to %d", SLICE_ARGS(field.name),
                     BUCKET_MAX_S);
}

static bool read_setting(struct field field, bool takes_names, struct settings *out, struct error *err) {
    bool is_null = value_is_nullish(field.value);
    if (takes_names && (slice_is(field.name, "timeField") || slice_is(field.name, "metaField"))) {
        return is_null ||
               read_name(field, slice_is(field.name, "timeField") ? &out->time_field : &out->meta_field, err);
    }
    if (slice_is(field.name, "granularity")) {
        return is_null || read_granularity(field, &out->granularity, err);
    }
    if (slice_is(field.name, "bucketMaxSpanSeconds")) {
        return is_null || read_seconds(field, &out->span_s, err);
    }
    if (slice_is(field.name, "bucketRoundingSeconds")) {
        return is_null || read_seconds(field, &out->rounding_s, err);
    }
    return error_set(err, ERROR_IDL_UNKNOWN_FIELD, "timeseries has no option \"%.*s\" here", SLICE_ARGS(field.name));
}

static bool read_settings(struct slice given, bool takes_names, struct settings *out, struct error *err) {
    *out = (struct settings){0};
    FOR_EACH_FIELD (field, given) {
        if (!read_setting((struct field){field.name, field.value}, takes_names, out, err)) {
            return false;
        }
    }
    const struct granularity *granularity = out->granularity;
    if (granularity == NULL) {
        return out->span_s == out->rounding_s ||
               error_set(err, ERROR_INVALID_OPTIONS,
                         "bucketMaxSpanSeconds and bucketRoundingSeconds must be given together, and be equal");
    }
    bool fits = out->rounding_s == 0 && (out->span_s == 0 || out->span_s == granularity->span_s);
    out->span_s = granularity->span_s;
    out->rounding_s = granularity->rounding_s;
    return fits || error_set(err, ERROR_INVALID_OPTIONS,
                             "give either a granularity, or bucketMaxSpanSeconds and bucketRoundingSeconds");
}

static struct slice write_settings(const struct settings *settings, struct arena *arena) {
    struct builder listed = builder_document(arena);
    builder_add(&listed, "timeField", settings->time_field);
    builder_add(&listed, "metaField", settings->meta_field);
    if (settings->granularity != NULL) {
        builder_add(&listed, "granularity", value_text(settings->granularity->name));
    } else {
        builder_add(&listed, "bucketRoundingSeconds", value_int32(settings->rounding_s));
    }
    builder_add(&listed, "bucketMaxSpanSeconds", value_int32(settings->span_s));
    return builder_finish(&listed);
}

bool timeseries_read_settings(struct slice given, struct arena *arena, struct slice *out, struct error *err) {
    struct settings settings;
    if (!read_settings(given, true, &settings, err)) {
        return false;
    }
    if (value_is_missing(settings.time_field)) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "timeseries needs a timeField");
    }
    if (value_identical(settings.meta_field, settings.time_field) ||
        value_identical(settings.meta_field, value_text("_id"))) {
        return error_set(err, ERROR_INVALID_OPTIONS, "the metaField can be neither the timeField nor _id");
    }
    if (settings.span_s == 0) {
        settings.granularity = granularities;
        settings.span_s = granularities->span_s;
    }
    *out = write_settings(&settings, arena);
    return true;
}

bool timeseries_edit_settings(struct slice listed, struct slice changes, struct arena *arena, struct slice *out,
                              struct error *err) {
    struct settings old;
    struct settings next;
    if (!read_settings(listed, true, &old, err) || !read_settings(changes, false, &next, err)) {
        return false;
    }
    next.time_field = old.time_field;
    next.meta_field = old.meta_field;
    *out = next.span_s == 0 ? listed : write_settings(&next, arena);
    return next.span_s == 0 || (next.span_s >= old.span_s && next.rounding_s >= old.rounding_s) ||
           error_set(err, ERROR_INVALID_OPTIONS, "the granularity and the bucket's seconds can only be raised");
}

struct slice timeseries_default_index_spec(struct slice options, struct arena *arena) {
    struct slice settings = document_get(options, "timeseries").bytes;
    struct value meta = document_get(settings, "metaField");
    struct slice time = document_get(settings, "timeField").bytes;
    if (value_is_missing(meta)) {
        return (struct slice){0};
    }
    struct builder spec = builder_document(arena);
    builder_add(&spec, "v", value_int32(2));
    builder_open_document(&spec, "key");
    builder_add_field(&spec, meta.bytes, value_int32(1));
    builder_add_field(&spec, time, value_int32(1));
    builder_close(&spec);
    builder_add(&spec, "name",
                value_text(arena_format(arena, "%.*s_1_%.*s_1", SLICE_ARGS(meta.bytes), SLICE_ARGS(time))));
    builder_add(&spec, "collation", document_get(options, "collation"));
    return builder_finish(&spec);
}

static bool check_key_field(const struct timeseries *series, struct field field, bool is_sparse, struct error *err) {
    const uint8_t *dot = memchr(field.name.data, '.', field.name.size);
    struct slice first = dot != NULL ? slice_of(field.name.data, (size_t)(dot - field.name.data)) : field.name;
    bool is_time = slice_equal(field.name, series->time_field);
    if (value_identical(field.value, value_text("text"))) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a time-series collection cannot have a text index");
    }
    if (timeseries_is_meta(series, first)) {
        return true;
    }
    if (strstr((const char *)field.name.data, "$**") != NULL) {
        return error_set(err, ERROR_WILDCARD_OVER_READINGS, "a wildcard index must lie inside the meta field");
    }
    if (!value_is_number(field.value) && (is_time || !value_identical(field.value, value_text("2dsphere")))) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "only the meta field can have an index of the kind %.*s",
                         SLICE_ARGS(field.value.bytes));
    }
    return is_time || !is_sparse ||
           error_set(err, ERROR_INVALID_OPTIONS, "only the time field and the meta field can have a sparse index");
}

static bool check_lifetime(const struct timeseries *series, struct slice spec, struct arena *arena, struct error *err) {
    struct value given = document_get(spec, "partialFilterExpression");
    const struct match *filter = NULL;
    if (!value_is_missing(given) && !match_parse_stored(given.bytes, arena, NULL, &filter, err)) {
        return false;
    }
    if (filter == NULL || series->meta_field.data == NULL || !timeseries_matches_labels(series, filter)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a TTL index of a time-series collection needs a partialFilterExpression on the meta field "
                         "alone; for all readings, give the collection an expireAfterSeconds");
    }
    return slice_equal(value_first_field(document_get(spec, "key")).name, series->time_field) ||
           error_set(err, ERROR_INVALID_OPTIONS, "a TTL index of a time-series collection must be on the time field");
}

bool timeseries_check_index(const struct schema *schema, struct slice spec, struct arena *arena, struct error *err) {
    if (value_is_true(document_get(spec, "unique"))) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a time-series collection cannot have a unique index");
    }
    if (slice_is(document_get(spec, "name").bytes, INDEX_TIME_NAME)) {
        return error_set(err, ERROR_BAD_VALUE, "\"" INDEX_TIME_NAME "\" names a time-series collection's own index");
    }
    FOR_EACH_FIELD (field, document_get(spec, "key").bytes) {
        if (!check_key_field(schema->series, (struct field){field.name, field.value},
                             value_is_true(document_get(spec, "sparse")), err)) {
            return false;
        }
    }
    return value_is_missing(document_get(spec, "expireAfterSeconds")) ||
           check_lifetime(schema->series, spec, arena, err);
}
