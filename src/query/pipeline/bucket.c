/* query/pipeline/bucket.c: $bucket, which groups by given ranges of a value. */
#include "doc/compare.h"
#include "query/pipeline/summary.h"

enum {
    ERROR_BOUNDARY_NOT_CONSTANT = 40191,
    ERROR_BOUNDARIES_TOO_FEW = 40192,
    ERROR_BOUNDARY_TYPES = 40193,
    ERROR_BOUNDARY_ORDER = 40194,
    ERROR_DEFAULT_NOT_CONSTANT = 40195,
    ERROR_BUCKET_OUTPUT_TYPE = 40196,
    ERROR_BUCKET_OPTION = 40197,
    ERROR_BUCKET_INCOMPLETE = 40198,
    ERROR_DEFAULT_IN_RANGE = 40199,
    ERROR_BOUNDARIES_TYPE = 40200,
    ERROR_BUCKET_ARGUMENT = 40201,
    ERROR_BUCKET_GROUP_BY = 40202,
    ERROR_NO_BUCKET = 7158303,
};

struct buckets {
    struct value *boundaries;
    size_t count;
    struct value other; /* The default, or missing. */
    const struct collation *collation;
};

static bool classify(const void *context, struct value *id, struct error *err) {
    const struct buckets *buckets = context;
    size_t low = 0; /* Ends as the number of boundaries that do not exceed the id. */
    for (size_t high = buckets->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (value_compare(buckets->boundaries[middle], *id, buckets->collation) <= 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *id = low > 0 && low < buckets->count ? buckets->boundaries[low - 1] : buckets->other;
    return !value_is_missing(*id) ||
           error_set(err, ERROR_NO_BUCKET, "$bucket met a value outside its boundaries; give it a default");
}

static bool parse_constant(struct parser *parser, struct value spec, int code, struct value *out, struct error *err) {
    const struct expr *expr = NULL;
    return expr_parse(spec, &parser->scope.env, &expr, err) &&
           (expr_as_constant(expr, out) || error_set(err, code, "$bucket's boundaries and default must be constants"));
}

static bool parse_boundaries(struct parser *parser, struct slice specs, struct buckets *out, struct error *err) {
    out->boundaries = ARENA_ARRAY(parser->scope.env.arena, struct value, document_count(specs));
    FOR_EACH_FIELD (spec, specs) {
        if (!parse_constant(parser, spec.value, ERROR_BOUNDARY_NOT_CONSTANT, &out->boundaries[out->count++], err)) {
            return false;
        }
    }
    for (size_t i = 1; i < out->count; i++) {
        struct value lower = out->boundaries[i - 1];
        struct value upper = out->boundaries[i];
        if (value_class_of(lower.type) != value_class_of(upper.type)) {
            return error_set(err, ERROR_BOUNDARY_TYPES, "$bucket's boundaries must be of one type, not %s and %s",
                             value_type_name(lower.type), value_type_name(upper.type));
        }
        if (value_compare(lower, upper, out->collation) >= 0) {
            return error_set(err, ERROR_BOUNDARY_ORDER, "$bucket's boundaries must ascend; number %zu does not", i + 1);
        }
    }
    return out->count >= 2 || error_set(err, ERROR_BOUNDARIES_TOO_FEW, "$bucket needs at least two boundaries");
}

static bool parse_default(struct parser *parser, struct value spec, struct buckets *out, struct error *err) {
    if (value_is_missing(spec)) {
        return true;
    }
    if (!parse_constant(parser, spec, ERROR_DEFAULT_NOT_CONSTANT, &out->other, err)) {
        return false;
    }
    return value_compare(out->other, out->boundaries[0], out->collation) < 0 ||
           value_compare(out->other, out->boundaries[out->count - 1], out->collation) >= 0 ||
           error_set(err, ERROR_DEFAULT_IN_RANGE, "$bucket's default must lie outside its boundaries");
}

bool bucket_parse(struct parser *parser, struct value spec, struct error *err) {
    struct value group_by = {0};
    struct value boundaries = {0};
    struct value other = {0};
    struct value output = {0};
    const struct stage_option options[] = {
        {"groupBy", &group_by},
        {"boundaries", &boundaries, BSON_TYPE_ARRAY, ERROR_BOUNDARIES_TYPE},
        {"default", &other},
        {"output", &output, BSON_TYPE_DOCUMENT, ERROR_BUCKET_OUTPUT_TYPE},
        {0},
    };
    if (!stage_read_options(parser, spec, options, ERROR_BUCKET_ARGUMENT, ERROR_BUCKET_OPTION, err)) {
        return false;
    }
    if (value_is_missing(group_by) || value_is_missing(boundaries)) {
        return error_set(err, ERROR_BUCKET_INCOMPLETE, "$bucket needs groupBy and boundaries");
    }
    struct buckets *buckets = ARENA_NEW(parser->scope.env.arena, struct buckets);
    buckets->collation = parser->scope.env.collation;
    const struct expr *id = NULL;
    struct summary summary;
    if (!summary_parse_group_by(parser, group_by, ERROR_BUCKET_GROUP_BY, &id, err) ||
        !parse_boundaries(parser, boundaries.bytes, buckets, err) || !parse_default(parser, other, buckets, err) ||
        !summary_parse(output.bytes, &parser->scope.env, &summary, err)) {
        return false;
    }
    group_add(parser, id, summary, classify, buckets);
    return sort_add(parser, "_id", 1, err);
}
