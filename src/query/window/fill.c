/* query/window/fill.c: $fill, which is a $setWindowFields for its methods and then an $addFields for its values. */
#include "query/window/partition.h"
#include "query/window/window.h"

enum {
    ERROR_FILL_OUTPUT_TYPE = 6050200,
    ERROR_FILL_METHOD_AND_VALUE = 6050201,
    ERROR_FILL_METHOD = 6050202,
    ERROR_FILL_NOTHING = 6050203,
    ERROR_FILL_TWO_PARTITIONS = 6050204,
};

struct fillings {
    struct builder methods;
    struct builder values;
};

static bool add_filling(const struct parser *parser, struct slice name, struct value spec, struct fillings *out,
                        struct error *err) {
    struct value method = {0};
    struct value value = {0};
    const struct stage_option options[] = {{"method", &method, BSON_TYPE_UTF8}, {"value", &value}, {0}};
    if (!window_read_options(parser, spec, options, 0, ERROR_FILL_OUTPUT_TYPE, err)) {
        return false;
    }
    struct value reference = value_text(arena_format(parser->scope.env.arena, "$%.*s", SLICE_ARGS(name)));
    if (!value_is_missing(value)) {
        builder_open_field(&out->values, name, BSON_TYPE_DOCUMENT);
        builder_open_array(&out->values, "$ifNull");
        builder_push(&out->values, reference);
        builder_push(&out->values, value);
        builder_close(&out->values);
        builder_close(&out->values);
    }
    if (value_is_missing(method)) {
        return true;
    }
    bool is_linear = slice_is(method.bytes, "linear");
    if (!value_is_missing(value) || (!is_linear && !slice_is(method.bytes, "locf"))) {
        return error_set(err, value_is_missing(value) ? ERROR_FILL_METHOD : ERROR_FILL_METHOD_AND_VALUE,
                         "$fill needs for \"%.*s\" either a value or a method, which is \"locf\" or \"linear\"",
                         SLICE_ARGS(name));
    }
    builder_open_field(&out->methods, name, BSON_TYPE_DOCUMENT);
    builder_add(&out->methods, is_linear ? "$linearFill" : "$locf", reference);
    builder_close(&out->methods);
    return true;
}

static bool read_partition(const struct parser *parser, struct value fields, struct value *by, struct error *err) {
    if (!value_is_missing(*by) && by->type != BSON_TYPE_UTF8 && by->type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_TYPE_MISMATCH, "$fill.partitionBy must be a string or a document");
    }
    if (value_is_missing(fields)) {
        return true;
    }
    return value_is_missing(*by) ? partition_spec_of_fields(parser, fields.bytes, by, err)
                                 : error_set(err, ERROR_FILL_TWO_PARTITIONS,
                                             "$fill takes partitionBy or partitionByFields, but not both");
}

/* Values alone need no order, but a mistake in it is one all the same. */
static bool check_unused(const struct parser *parser, struct value by, struct value sort_by, struct error *err) {
    const struct expr_env *env = &parser->scope.env;
    const struct expr *expr = NULL;
    struct sort_spec order;
    return (value_is_missing(by) || expr_parse(by, env, &expr, err)) &&
           (value_is_missing(sort_by) || sort_spec_parse(sort_by.bytes, env->collation, env->arena, &order, err));
}

/* A method reads other documents than the one that it fills, which an update or a change stream does not have. */
static bool add_window(struct parser *parser, struct slice spec, struct error *err) {
    if (parser->scope.place == PLACE_UPDATE) {
        return error_set(err, ERROR_INVALID_OPTIONS, "in an update, $fill takes values but no method");
    }
    return change_stream_admit(parser, false, err) &&
           stage_add_implied(parser, "$setWindowFields", set_window_fields_parse, spec, err);
}

bool fill_parse(struct parser *parser, struct value spec, struct error *err) {
    struct arena *arena = parser->scope.env.arena;
    struct value output = {0};
    struct value by = {0};
    struct value fields = {0};
    struct value sort_by = {0};
    const struct stage_option options[] = {{"output", &output, BSON_TYPE_DOCUMENT},
                                           {"partitionBy", &by},
                                           {"partitionByFields", &fields, BSON_TYPE_ARRAY},
                                           {"sortBy", &sort_by, BSON_TYPE_DOCUMENT},
                                           {0}};
    if (!window_read_options(parser, spec, options, 1, ERROR_FAILED_TO_PARSE, err) ||
        !read_partition(parser, fields, &by, err)) {
        return false;
    }
    if (document_is_empty(output.bytes)) {
        return error_set(err, ERROR_FILL_NOTHING, "$fill needs at least one field in its output");
    }
    struct fillings fillings = {builder_document(arena), builder_document(arena)};
    FOR_EACH_FIELD (field, output.bytes) {
        if (!add_filling(parser, field.name, field.value, &fillings, err)) {
            return false;
        }
    }
    struct slice methods = builder_finish(&fillings.methods);
    struct slice values = builder_finish(&fillings.values);
    struct builder window = builder_document(arena);
    builder_add(&window, "partitionBy", by);
    builder_add(&window, "sortBy", sort_by);
    builder_add(&window, "output", value_document(methods));
    bool ok = document_is_empty(methods) ? check_unused(parser, by, sort_by, err)
                                         : add_window(parser, builder_finish(&window), err);
    return ok && (document_is_empty(values) || stage_add_implied(parser, "$addFields", add_fields_parse, values, err));
}
