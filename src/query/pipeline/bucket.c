/* query/pipeline/bucket.c: $bucket and $bucketAuto, which group by ranges of a value. */
#include <math.h>

#include "doc/key.h"
#include "doc/number.h"
#include "query/pipeline/granularity.h"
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
    ERROR_AUTO_GROUP_BY = 40239,
    ERROR_AUTO_ARGUMENT = 40240,
    ERROR_AUTO_BUCKETS_TYPE = 40241,
    ERROR_AUTO_BUCKETS_NOT_WHOLE = 40242,
    ERROR_AUTO_BUCKETS_RANGE = 40243,
    ERROR_AUTO_OUTPUT_TYPE = 40244,
    ERROR_AUTO_OPTION = 40245,
    ERROR_AUTO_INCOMPLETE = 40246,
    ERROR_GRANULARITY_TYPE = 40261,
    ERROR_NO_BUCKET = 7158303,
};

static bool parse_group_by(struct parser *parser, struct value spec, int code, const struct expr **out,
                           struct error *err) {
    if (!spec_is_computed(spec)) {
        return error_set(err, code, "%s.groupBy takes a \"$path\" or an operator", parser->name);
    }
    return expr_parse(spec, &parser->scope.env, out, err);
}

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
    if (!parse_group_by(parser, group_by, ERROR_BUCKET_GROUP_BY, &id, err) ||
        !parse_boundaries(parser, boundaries.bytes, buckets, err) || !parse_default(parser, other, buckets, err) ||
        !summary_parse(output.bytes, &parser->scope.env, &summary, err)) {
        return false;
    }
    group_add(parser, id, summary, classify, buckets);
    return sort_add(parser, "_id", 1, err);
}

/* Sorts the documents' contributions by value, then cuts them into stretches of about equal length. */
struct auto_stage {
    struct stage base;
    const struct expr *group_by;
    struct summary summary;
    const struct granularity *granularity; /* May be NULL. */
    const struct collation *collation;
    int32_t buckets;
    struct sorter_options options;

    struct sorter *sorter; /* NULL until the first row is asked for. */
    int64_t documents_per_bucket;
    struct row pending;    /* The sorter's next contribution. */
    struct value next_min; /* With a granularity, where the last bucket ended. Always a number. */
    struct buffer last;    /* The contribution added last. */
};

static bool auto_add(struct auto_stage *stage, struct slice document, struct operation *op, struct error *err) {
    struct arena *scratch = &stage->base.scratch;
    struct value value;
    if (!expr_evaluate(stage->group_by, document, scratch, op, &value, err) ||
        (stage->granularity != NULL && !granularity_check(value, err))) {
        return false;
    }
    value = value_is_missing(value) ? value_null() : value;
    struct buffer key = {.arena = scratch};
    key_add(&key, value, stage->collation);
    struct slice contribution;
    return summary_contribution(&stage->summary, value, document, scratch, op, &contribution, err) &&
           sorter_add(stage->sorter, buffer_slice(&key), row_derived(contribution), err);
}

static bool auto_advance(struct auto_stage *stage, struct operation *op, struct error *err) {
    struct slice key;
    return sorter_next(stage->sorter, op, &key, &stage->pending, err);
}

static bool auto_load(struct auto_stage *stage, struct operation *op, struct error *err) {
    stage->sorter = sorter_in_arena(stage->base.arena, stage->options);
    struct row row;
    for (int64_t count = 0; stage_pull(&stage->base, op, &row, err); count++) {
        if (row_is_end(row)) {
            stage->documents_per_bucket = max_int64(1, llround((double)count / stage->buckets));
            return auto_advance(stage, op, err);
        }
        if (!auto_add(stage, row.document, op, err)) {
            return false;
        }
    }
    return false;
}

static bool auto_take(struct auto_stage *stage, struct totals *totals, struct operation *op, struct error *err) {
    buffer_set(&stage->last, stage->pending.document);
    return totals_add_contribution(totals, stage->pending.document, err) && auto_advance(stage, op, err);
}

/* Fills a bucket with its share, and then with whatever does not reach its upper bound. */
static bool auto_fill(struct auto_stage *stage, struct totals *totals, struct operation *op, struct value *max,
                      struct error *err) {
    bool takes_all = stage->base.source.returned + 1 == stage->buckets;
    for (int64_t i = 0; !row_is_end(stage->pending) && (takes_all || i < stage->documents_per_bucket); i++) {
        if (!auto_take(stage, totals, op, err)) {
            return false;
        }
    }
    struct value last = value_copy(&stage->base.scratch, contribution_id(buffer_slice(&stage->last)));
    *max = stage->granularity != NULL ? granularity_round(stage->granularity, last, true) : last;
    while (!row_is_end(stage->pending)) {
        struct value next = contribution_id(stage->pending.document);
        if (!value_equal(next, last, stage->collation) && value_compare(next, *max, stage->collation) >= 0) {
            if (stage->granularity == NULL) {
                *max = next;
            } else if (number_sign(*max) == 0) {
                *max = granularity_round(stage->granularity, next, false);
            }
            break;
        }
        if (!auto_take(stage, totals, op, err)) {
            return false;
        }
    }
    return true;
}

static bool auto_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct auto_stage *stage = (struct auto_stage *)source;
    struct arena *scratch = &stage->base.scratch;
    *out = (struct row){0};
    if (stage->sorter == NULL && !auto_load(stage, op, err)) {
        return false;
    }
    if (row_is_end(stage->pending)) {
        return true;
    }
    arena_reset(scratch);
    struct value min = value_copy(scratch, contribution_id(stage->pending.document));
    if (stage->granularity != NULL) {
        min = source->returned > 0 ? stage->next_min : granularity_round(stage->granularity, min, false);
    }
    struct totals *totals = NULL;
    struct value max;
    if (!totals_start(&stage->summary, value_document(document_empty()), scratch, op, &totals, err) ||
        !auto_fill(stage, totals, op, &max, err)) {
        return false;
    }
    stage->next_min = max;
    struct builder id = builder_document(scratch);
    builder_add(&id, "min", min);
    builder_add(&id, "max", max);
    totals->id = builder_finish_value(&id);
    return totals_finish(&stage->summary, totals, scratch, out, err);
}

static void auto_close(struct source *source) {
    buffer_free(&((struct auto_stage *)source)->last);
}

static enum needs auto_add_needs(const struct stage *stage, struct buffer *names) {
    const struct auto_stage *buckets = (const struct auto_stage *)stage;
    return summary_add_needs(&buckets->summary, buckets->group_by, names);
}

static bool read_bucket_count(struct value spec, int32_t *out, struct error *err) {
    int code = !value_is_number(spec)              ? ERROR_AUTO_BUCKETS_TYPE
               : !number_to_exact_int32(spec, out) ? ERROR_AUTO_BUCKETS_NOT_WHOLE
               : *out < 1                          ? ERROR_AUTO_BUCKETS_RANGE
                                                   : 0;
    return code == 0 || error_set(err, code, "$bucketAuto.buckets takes a whole number from 1 to %d", INT32_MAX);
}

bool bucket_auto_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {.source = {.next = auto_next, .close = auto_close, .explain = stage_explain},
                                           .add_needs = auto_add_needs};
    struct value group_by = {0};
    struct value buckets = {0};
    struct value output = {0};
    struct value granularity = {0};
    const struct stage_option options[] = {
        {"groupBy", &group_by},
        {"buckets", &buckets},
        {"output", &output, BSON_TYPE_DOCUMENT, ERROR_AUTO_OUTPUT_TYPE},
        {"granularity", &granularity, BSON_TYPE_UTF8, ERROR_GRANULARITY_TYPE},
        {0},
    };
    if (!stage_read_options(parser, spec, options, ERROR_AUTO_ARGUMENT, ERROR_AUTO_OPTION, err)) {
        return false;
    }
    if (value_is_missing(group_by) || value_is_missing(buckets)) {
        return error_set(err, ERROR_AUTO_INCOMPLETE, "$bucketAuto needs groupBy and buckets");
    }
    struct auto_stage *stage = STAGE_ADD(parser, &type, struct auto_stage);
    stage->collation = parser->scope.env.collation;
    stage->options = scope_sorter_options(&parser->scope);
    struct slice fields = document_is_empty(output.bytes) ? (struct slice){0} : output.bytes;
    return parse_group_by(parser, group_by, ERROR_AUTO_GROUP_BY, &stage->group_by, err) &&
           read_bucket_count(buckets, &stage->buckets, err) &&
           summary_parse(fields, &parser->scope.env, &stage->summary, err) &&
           (value_is_missing(granularity) || granularity_find(granularity.bytes, &stage->granularity, err));
}
