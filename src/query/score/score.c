/* $score, and what the fusion stages share with it. */
#include "query/score/score.h"

#include <math.h>

#include "doc/number.h"

static const char *const normalization_names[] = {
    [NORMALIZATION_NONE] = "none", [NORMALIZATION_SIGMOID] = "sigmoid", [NORMALIZATION_MIN_MAX] = "minMaxScaler", NULL};

bool scale_parse(struct value name, struct scale *out, struct error *err) {
    int kind = NORMALIZATION_NONE;
    bool ok = stage_read_mode("normalization", name, normalization_names, &kind, err);
    *out = (struct scale){(enum normalization)kind};
    return ok;
}

const char *scale_name(const struct scale *scale) {
    return normalization_names[scale->kind];
}

void scale_see(struct scale *scale, double score) {
    scale->least = scale->has_seen ? fmin(scale->least, score) : score;
    scale->greatest = scale->has_seen ? fmax(scale->greatest, score) : score;
    scale->has_seen = true;
}

double scale_apply(const struct scale *scale, double score) {
    if (scale->kind == NORMALIZATION_MIN_MAX) {
        return scale->greatest == scale->least ? 0 : (score - scale->least) / (scale->greatest - scale->least);
    }
    return scale->kind == NORMALIZATION_SIGMOID ? 1 / (1 + exp(-score)) : score;
}

bool score_evaluate(const struct expr *expr, struct slice document, struct arena *arena, struct operation *op,
                    double *out, struct error *err) {
    struct value score;
    if (!expr_evaluate(expr, document, arena, op, &score, err)) {
        return false;
    }
    if (!value_is_number(score)) {
        return error_set(err, ERROR_TYPE_MISMATCH, "a score must be a number, not %s", value_type_name(score.type));
    }
    *out = number_to_double(score);
    return true;
}

struct score_stage {
    struct stage base;
    const struct expr *score;
    const char *shown; /* The expression, for the details; NULL if they are not wanted. */
    struct scale scale;
    double weight;
    struct sorter *waiting; /* NULL unless the scale must see all rows first. */
    bool has_read_all;
};

/* Gives the next row of the input, with its raw score. */
static bool pull_scored(struct score_stage *stage, struct operation *op, struct row *out, struct error *err) {
    double raw = 0;
    if (!stage_pull(&stage->base, op, out, err) ||
        (!row_is_end(*out) && !score_evaluate(stage->score, out->document, &stage->base.scratch, op, &raw, err))) {
        return false;
    }
    if (!row_is_end(*out)) {
        scale_see(&stage->scale, raw);
        out->metadata = metadata_with(&stage->base.scratch, out->metadata, METADATA_SCORE, value_double(raw));
    }
    return true;
}

static bool pull_waiting(struct score_stage *stage, struct operation *op, struct row *out, struct error *err) {
    struct slice key = {0};
    while (!stage->has_read_all) {
        if (!pull_scored(stage, op, out, err) || (!row_is_end(*out) && !sorter_add(stage->waiting, key, *out, err))) {
            return false;
        }
        stage->has_read_all = row_is_end(*out);
    }
    arena_reset(&stage->base.scratch);
    return sorter_next(stage->waiting, op, &key, out, err);
}

static struct value describe_score(const struct score_stage *stage, double raw, double score, struct arena *arena) {
    struct builder details = builder_document(arena);
    builder_add(&details, "value", value_double(score));
    builder_add(&details, "description", value_text("the normalized score times its weight"));
    builder_add(&details, "rawScore", value_double(raw));
    builder_add(&details, "normalization", value_text(scale_name(&stage->scale)));
    builder_add(&details, "weight", value_double(stage->weight));
    builder_add(&details, "expression", value_text(stage->shown));
    builder_add(&details, "details", value_array(document_empty()));
    return builder_finish_value(&details);
}

static bool score_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct score_stage *stage = (struct score_stage *)source;
    struct arena *arena = &stage->base.scratch;
    if (!(stage->waiting != NULL ? pull_waiting(stage, op, out, err) : pull_scored(stage, op, out, err))) {
        return false;
    }
    if (row_is_end(*out)) {
        return true;
    }
    double raw = metadata_get(out->metadata, METADATA_SCORE).real;
    double score = scale_apply(&stage->scale, raw) * stage->weight;
    out->metadata = metadata_with(arena, out->metadata, METADATA_SCORE, value_double(score));
    if (stage->shown != NULL) {
        out->metadata =
            metadata_with(arena, out->metadata, METADATA_SCORE_DETAILS, describe_score(stage, raw, score, arena));
    }
    return true;
}

bool score_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {.source = {.next = score_next, .explain = stage_explain}};
    const struct expr_env *env = &parser->scope.env;
    struct value score = {0};
    struct value normalization = {0};
    struct value weight = {0};
    struct value details = {0};
    const struct stage_option options[] = {{"score", &score},
                                           {"normalization", &normalization, BSON_TYPE_UTF8},
                                           {"weight", &weight},
                                           {"scoreDetails", &details, BSON_TYPE_BOOL},
                                           {0}};
    struct score_stage *stage = STAGE_ADD(parser, &type, struct score_stage);
    if (!stage_read_options(parser, spec, options, ERROR_FAILED_TO_PARSE, ERROR_IDL_UNKNOWN_FIELD, err) ||
        !stage_require_option(parser, "score", score, err) || !scale_parse(normalization, &stage->scale, err) ||
        !expr_parse(score, env, &stage->score, err)) {
        return false;
    }
    stage->weight = value_is_number(weight) ? number_to_double(weight) : value_is_nullish(weight) ? 1 : NAN;
    if (!(stage->weight >= 0 && stage->weight <= 1)) {
        return error_set(err, value_is_number(weight) ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                         "$score.weight takes a number from 0 to 1");
    }
    stage->shown = value_is_true(details) ? value_describe(env->arena, score) : NULL;
    if (stage->scale.kind == NORMALIZATION_MIN_MAX) {
        stage->waiting = sorter_in_arena(env->arena, scope_sorter_options(&parser->scope));
    }
    metadata_note_scoring(env->metadata_wanted, value_is_true(details));
    return true;
}
