/* query/window/bounds.c: parses a window: {documents: [lower, upper]} or {range: [lower, upper], unit}. */
#include "doc/compare.h"
#include "doc/number.h"
#include "query/window/function.h"

enum {
    ERROR_BOUNDS_REVERSED = 5339900,
    ERROR_DOCUMENTS_NEED_SORT = 5339901,
    ERROR_RANGE_NEEDS_ONE_FIELD = 5339902,
    ERROR_RANGE_OF_METADATA = 8947400,
    ERROR_RANGE_DESCENDING = 8947401,
};

bool window_read_constant(const struct parser *parser, const char *what, struct value spec, struct value *out,
                          struct error *err) {
    const struct expr *expr = NULL;
    *out = value_missing();
    return expr_parse(spec, &parser->scope.env, &expr, err) &&
           (expr_as_constant(expr, out) || parser->scope.env.checking ||
            error_set(err, ERROR_FAILED_TO_PARSE, "%s needs a constant as its %s", parser->name, what));
}

static bool parse_edge(const struct parser *parser, struct value spec, const struct window_bounds *bounds,
                       struct edge *out, struct error *err) {
    if (spec.type == BSON_TYPE_UTF8) {
        *out = (struct edge){slice_is(spec.bytes, "current") ? EDGE_ROWS : EDGE_UNBOUNDED, value_int32(0)};
        return out->kind == EDGE_ROWS || slice_is(spec.bytes, "unbounded") ||
               error_set(err, ERROR_FAILED_TO_PARSE, "a window's bound is \"unbounded\", \"current\" or a number");
    }
    if (!window_read_constant(parser, "window's bound", spec, &out->distance, err)) {
        return false;
    }
    if (value_is_missing(out->distance) && parser->scope.env.checking) {
        return true;
    }
    out->kind = bounds->is_range ? EDGE_RANGE : EDGE_ROWS;
    if (bounds->is_range && bounds->unit == NULL) {
        return value_is_number(out->distance) ||
               error_set(err, ERROR_FAILED_TO_PARSE, "the bound of a range must be a number");
    }
    int32_t whole = 0;
    bool is_whole = number_to_exact_int32(out->distance, &whole);
    out->distance = value_int32(whole);
    return is_whole || error_set(err, ERROR_FAILED_TO_PARSE, "a bound in %ss must be a whole number of 32 bits",
                                 bounds->unit != NULL ? bounds->unit->name : "document");
}

static bool check_order(const struct window_bounds *bounds, const struct sort_spec *order, struct error *err) {
    if (!bounds->is_range) {
        return order != NULL || (bounds->lower.kind == EDGE_UNBOUNDED && bounds->upper.kind == EDGE_UNBOUNDED) ||
               error_set(err, ERROR_DOCUMENTS_NEED_SORT, "a window of documents needs a sortBy");
    }
    int code = order == NULL || order->count != 1           ? ERROR_RANGE_NEEDS_ONE_FIELD
               : order->fields[0].metadata != METADATA_NONE ? ERROR_RANGE_OF_METADATA
               : order->fields[0].descending                ? ERROR_RANGE_DESCENDING
                                                            : 0;
    return code == 0 || error_set(err, code, "a range needs a sortBy of one ascending field");
}

bool window_bounds_parse(const struct parser *parser, struct value spec, const struct sort_spec *order,
                         struct window_bounds *out, struct error *err) {
    struct value documents = {0};
    struct value range = {0};
    struct value unit = {0};
    const struct stage_option options[] = {{"documents", &documents}, {"range", &range}, {"unit", &unit}, {0}};
    struct parser window = *parser;
    window.name = "a window";
    *out = (struct window_bounds){0};
    if (value_is_missing(spec) || (spec.type == BSON_TYPE_DOCUMENT && document_is_empty(spec.bytes))) {
        return true;
    }
    if (!stage_read_options(&window, spec, options, ERROR_FAILED_TO_PARSE, ERROR_FAILED_TO_PARSE, err) ||
        !window_read_unit(&window, unit, &out->unit, err)) {
        return false;
    }
    out->is_range = !value_is_missing(range);
    struct value pair = out->is_range ? range : documents;
    if ((out->is_range ? !value_is_missing(documents) : out->unit != NULL) || pair.type != BSON_TYPE_ARRAY ||
        document_count(pair.bytes) != 2) {
        return error_set(err, ERROR_FAILED_TO_PARSE,
                         "a window is {documents: [lower, upper]}, or {range: [lower, upper]} with or without a unit");
    }
    if (!parse_edge(parser, document_at(pair.bytes, 0), out, &out->lower, err) ||
        !parse_edge(parser, document_at(pair.bytes, 1), out, &out->upper, err)) {
        return false;
    }
    if (out->lower.kind != EDGE_UNBOUNDED && out->upper.kind != EDGE_UNBOUNDED &&
        value_compare(out->lower.distance, out->upper.distance, NULL) > 0) {
        return error_set(err, ERROR_BOUNDS_REVERSED, "a window's lower bound must not be above its upper bound");
    }
    return check_order(out, order, err);
}
