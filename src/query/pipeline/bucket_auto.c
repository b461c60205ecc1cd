/* query/pipeline/bucket_auto.c: $bucketAuto, which groups by ranges that it chooses to hold about as many each. */
#include <math.h>

#include "doc/key.h"
#include "doc/number.h"
#include "query/pipeline/granularity.h"
#include "query/pipeline/summary.h"

enum {
    ERROR_AUTO_GROUP_BY = 40239,
    ERROR_AUTO_ARGUMENT = 40240,
    ERROR_AUTO_BUCKETS_TYPE = 40241,
    ERROR_AUTO_BUCKETS_NOT_WHOLE = 40242,
    ERROR_AUTO_BUCKETS_RANGE = 40243,
    ERROR_AUTO_OUTPUT_TYPE = 40244,
    ERROR_AUTO_OPTION = 40245,
    ERROR_AUTO_INCOMPLETE = 40246,
    ERROR_GRANULARITY_TYPE = 40261,
};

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
    value = value_or_null(value);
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
    return summary_parse_group_by(parser, group_by, ERROR_AUTO_GROUP_BY, &stage->group_by, err) &&
           read_bucket_count(buckets, &stage->buckets, err) &&
           summary_parse(fields, &parser->scope.env, &stage->summary, err) &&
           (value_is_missing(granularity) || granularity_find(granularity.bytes, &stage->granularity, err));
}
