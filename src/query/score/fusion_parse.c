/* Reads $rankFusion and $scoreFusion, and opens their inputs. */
#include "base/text.h"
#include "doc/number.h"
#include "query/score/fusion.h"
#include "query/target.h"

enum {
    ERROR_WEIGHT_TYPE = 13118,
    ERROR_EMPTY_NAME = 15998,
    ERROR_NAME_HAS_DOT = 16412,
    ERROR_WEIGHT_NEGATIVE = 9460300,
    ERROR_TOO_MANY_WEIGHTS = 9460301,
    ERROR_WEIGHT_OF_NOTHING = 9967500,
    ERROR_EXPRESSION_AND_METHOD = 10017300,
    ERROR_EXPRESSION_AND_WEIGHTS = 10017301,
    ERROR_FUSION_NOT_FIRST = 10170100,
    ERROR_FUSION_OF_SERIES = 10557301,
    ERROR_SCORE_IN_RANK_FUSION = 10614800,
};

/* What an input may be refused for. */
struct input_codes {
    int empty, nested, reshaping, unordered;
};
static const struct input_codes rank_codes = {9834300, 10473002, 9191103, 9191100};
static const struct input_codes score_codes = {9402503, 10473003, 9402502, 9402500};

bool stages_start_with_fusion(struct slice stages) {
    return stages_start_with(stages, "$rankFusion") || stages_start_with(stages, "$scoreFusion");
}

static struct value wrap(struct arena *arena, const char *name, struct value value) {
    return value_document(document_with(arena, document_empty(), name, value));
}

static struct value meta(struct arena *arena, const char *name) {
    return wrap(arena, "$meta", value_text(name));
}

static bool has_field(struct value spec, const char *name) {
    return spec.type == BSON_TYPE_DOCUMENT && !value_is_missing(document_get(spec.bytes, name));
}

/* What the stages of an input do. */
struct outline {
    struct value order; /* The pattern of the last sort, or missing. */
    bool is_scored;
};

static bool outline_stage(const struct fusion *fusion, struct field stage, bool is_first, struct outline *outline,
                          struct error *err) {
    const struct input_codes *codes = fusion->by_rank ? &rank_codes : &score_codes;
    const char *name = fusion->base.name;
    if (text_lists_word(" $rankFusion $scoreFusion ", stage.name)) {
        return error_set(err, is_first ? codes->nested : ERROR_FUSION_NOT_FIRST,
                         "an input of %s cannot hold another fusion", name);
    }
    if (fusion->by_rank && slice_is(stage.name, "$score")) {
        return error_set(err, ERROR_SCORE_IN_RANK_FUSION, "an input of %s cannot hold $score; use $scoreFusion", name);
    }
    bool is_near = slice_is(stage.name, "$geoNear");
    if (is_near ? has_field(stage.value, "distanceField") || has_field(stage.value, "includeLocs")
                : !text_lists_word(" $match $sort $skip $limit $sample $score ", stage.name)) {
        return error_set(err, codes->reshaping,
                         "an input of %s may only choose and order documents, which this %.*s does not", name,
                         SLICE_ARGS(stage.name));
    }
    if (is_near || slice_is(stage.name, "$sort")) {
        outline->order =
            is_near ? wrap(fusion->base.arena, "distance", meta(fusion->base.arena, "geoNearDistance")) : stage.value;
    }
    outline->is_scored |=
        slice_is(stage.name, "$score") || (slice_is(stage.name, "$match") && has_field(stage.value, "$text"));
    return true;
}

static bool outline_input(const struct fusion *fusion, struct slice stages, struct outline *out, struct error *err) {
    const struct input_codes *codes = fusion->by_rank ? &rank_codes : &score_codes;
    bool is_first = true;
    if (document_is_empty(stages)) {
        return error_set(err, codes->empty, "an input of %s must have a stage", fusion->base.name);
    }
    if (!pipeline_check_names(stages, err)) {
        return false;
    }
    FOR_EACH_FIELD (stage, stages) {
        if (!outline_stage(fusion, value_first_field(stage.value), is_first, out, err)) {
            return false;
        }
        is_first = false;
    }
    return (fusion->by_rank ? !value_is_missing(out->order) : out->is_scored) ||
           error_set(err, codes->unordered, "each input of %s needs %s", fusion->base.name,
                     fusion->by_rank ? "a $sort or a $geoNear" : "a $score or a $text");
}

static bool open_input(const struct parser *parser, const struct fusion *fusion, struct fusion_input *input,
                       struct error *err) {
    struct arena *arena = parser->scope.env.arena;
    struct outline outline = {0};
    if (!outline_input(fusion, input->stages, &outline, err) ||
        !scope_open_nested(&parser->scope, PLACE_UNION, parser->scope.collection, (struct slice){0}, input->stages,
                           &input->source, err)) {
        return false;
    }
    source_pause(input->source);
    return !fusion->by_rank ||
           sort_spec_parse(outline.order.bytes, parser->scope.env.collation, arena, &input->order, err);
}

static int compare_names(const void *a, const void *b) {
    return slice_compare(((const struct fusion_input *)a)->name, ((const struct fusion_input *)b)->name);
}

static bool check_name(struct slice name, struct arena *arena, struct error *err) {
    struct path path;
    if (name.size == 0 || memchr(name.data, '.', name.size) != NULL) {
        return error_set(err, name.size == 0 ? ERROR_EMPTY_NAME : ERROR_NAME_HAS_DOT,
                         "the name of an input pipeline must not be empty or hold a dot");
    }
    return expr_parse_path(name, arena, &path, err);
}

static bool read_inputs(const struct parser *parser, struct fusion *fusion, struct slice pipelines, struct scale scale,
                        struct error *err) {
    struct arena *arena = parser->scope.env.arena;
    size_t count = document_count(pipelines);
    if (count == 0 || count > FUSION_INPUTS_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "%s takes from 1 to %d pipelines", parser->name, FUSION_INPUTS_MAX);
    }
    fusion->inputs = ARENA_ARRAY(arena, struct fusion_input, count);
    FOR_EACH_FIELD (input, pipelines) {
        if (!stage_require_type(parser, "input.pipelines", input.value, BSON_TYPE_ARRAY, ERROR_TYPE_MISMATCH, err) ||
            !check_name(input.name, arena, err)) {
            return false;
        }
        fusion->inputs[fusion->input_count++] = (struct fusion_input){input.name, input.value.bytes, 1, .scale = scale};
    }
    qsort(fusion->inputs, count, sizeof *fusion->inputs, compare_names);
    for (size_t i = 1; i < count; i++) {
        if (compare_names(&fusion->inputs[i - 1], &fusion->inputs[i]) == 0) {
            return error_set(err, ERROR_IDL_DUPLICATE_FIELD, "two inputs of %s have the same name", parser->name);
        }
    }
    return true;
}

static bool read_weights(struct fusion *fusion, struct slice weights, struct error *err) {
    const char *name = fusion->base.name;
    if (document_count(weights) > fusion->input_count) {
        return error_set(err, ERROR_TOO_MANY_WEIGHTS, "%s has more weights than inputs", name);
    }
    FOR_EACH_FIELD (weight, weights) {
        struct fusion_input *input = bsearch(&(struct fusion_input){weight.name}, fusion->inputs, fusion->input_count,
                                             sizeof *fusion->inputs, compare_names);
        if (input == NULL) {
            return error_set(err, ERROR_WEIGHT_OF_NOTHING, "%s has no input \"%.*s\" to weigh", name,
                             SLICE_ARGS(weight.name));
        }
        if (!value_is_number(weight.value)) {
            return error_set(err, ERROR_WEIGHT_TYPE, "a weight of %s must be a number", name);
        }
        input->weight = number_to_double(weight.value);
        if (!(input->weight >= 0)) {
            return error_set(err, ERROR_WEIGHT_NEGATIVE, "a weight of %s must not be negative or NaN", name);
        }
    }
    return true;
}

/* Gives the expression a variable for each input. */
static bool parse_combination(const struct parser *parser, struct fusion *fusion, struct value expression,
                              struct error *err) {
    struct expr_env env = parser->scope.env;
    struct builder let = builder_document(env.arena);
    builder_open_document(&let, "vars");
    for (size_t i = 0; i < fusion->input_count; i++) {
        builder_open_field(&let, fusion->inputs[i].name, BSON_TYPE_DOCUMENT);
        builder_open_array(&let, "$arrayElemAt");
        builder_push(&let, meta(env.arena, "scoreDetails"));
        builder_push(&let, value_int64((int64_t)i));
        builder_close(&let);
        builder_close(&let);
    }
    builder_close(&let);
    builder_add(&let, "in", expression);
    env.metadata_wanted = ARENA_NEW(env.arena, uint32_t);
    fusion->shown_combination = value_describe(env.arena, expression);
    return expr_parse(wrap(env.arena, "$let", builder_finish_value(&let)), &env, &fusion->combination, err);
}

static bool read_combination(const struct parser *parser, struct fusion *fusion, struct value spec, struct error *err) {
    struct value weights = {0};
    struct value method = {0};
    struct value expression = {0};
    const struct stage_option options[] = {{"weights", &weights, BSON_TYPE_DOCUMENT},
                                           {fusion->by_rank ? NULL : "method", &method, BSON_TYPE_UTF8},
                                           {"expression", &expression},
                                           {0}};
    if (!stage_read_options(parser, spec, options, 0, ERROR_IDL_UNKNOWN_FIELD, err) ||
        (fusion->by_rank && !stage_require_option(parser, "combination.weights", weights, err))) {
        return false;
    }
    bool is_expression = slice_is(method.bytes, "expression");
    if (!value_is_missing(method) && !is_expression && !slice_is(method.bytes, "avg")) {
        return error_set(err, ERROR_BAD_VALUE, "combination.method is avg or expression");
    }
    if (is_expression == value_is_missing(expression)) {
        return error_set(err, ERROR_EXPRESSION_AND_METHOD,
                         "combination.expression goes with the method \"expression\"");
    }
    if (is_expression && !value_is_missing(weights)) {
        return error_set(err, ERROR_EXPRESSION_AND_WEIGHTS, "combination takes weights or an expression, not both");
    }
    return is_expression ? parse_combination(parser, fusion, expression, err)
                         : read_weights(fusion, weights.bytes, err);
}

static bool read_input_spec(const struct parser *parser, struct fusion *fusion, struct value spec, struct error *err) {
    struct value pipelines = {0};
    struct value normalization = {0};
    struct scale scale;
    const struct stage_option options[] = {{"pipelines", &pipelines, BSON_TYPE_DOCUMENT},
                                           {fusion->by_rank ? NULL : "normalization", &normalization, BSON_TYPE_UTF8},
                                           {0}};
    return stage_require_option(parser, "input", spec, err) &&
           stage_read_options(parser, spec, options, 0, ERROR_IDL_UNKNOWN_FIELD, err) &&
           stage_require_option(parser, "input.pipelines", pipelines, err) &&
           (fusion->by_rank || stage_require_option(parser, "input.normalization", normalization, err)) &&
           scale_parse(normalization, &scale, err) && read_inputs(parser, fusion, pipelines.bytes, scale, err);
}

static bool check_place(const struct parser *parser, struct error *err) {
    const struct scope *scope = &parser->scope;
    if (parser->stages.size > 0) {
        return error_set(err, ERROR_FUSION_NOT_FIRST, "%s must be the first stage of its pipeline", parser->name);
    }
    const char *ns = arena_format(scope->env.arena, "%s.%s", scope->spec->database, scope->collection);
    struct target target = target_open(scope->env.op, scope->spec->engine, ns);
    bool is_series = collection_is_series(target.collection);
    target_close(&target);
    return !is_series || error_set(err, ERROR_FUSION_OF_SERIES, "%s cannot read a time series", parser->name);
}

static bool parse(struct parser *parser, struct value spec, bool by_rank, struct error *err) {
    const struct expr_env *env = &parser->scope.env;
    struct value input = {0};
    struct value combination = {0};
    struct value details = {0};
    const struct stage_option options[] = {{"input", &input, BSON_TYPE_DOCUMENT},
                                           {"combination", &combination, BSON_TYPE_DOCUMENT},
                                           {"scoreDetails", &details, BSON_TYPE_BOOL},
                                           {0}};
    if (!check_place(parser, err) ||
        !stage_read_options(parser, spec, options, ERROR_FAILED_TO_PARSE, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    struct fusion *fusion = STAGE_ADD(parser, &fusion_type, struct fusion);
    fusion->by_rank = by_rank;
    fusion->gives_details = value_is_true(details);
    fusion->found = sorter_in_arena(env->arena, scope_sorter_options(&parser->scope));
    fusion->scored = sorter_in_arena(env->arena, scope_sorter_options(&parser->scope));
    metadata_note_scoring(env->metadata_wanted, fusion->gives_details);
    struct slice order =
        document_with(env->arena, wrap(env->arena, "score", meta(env->arena, "score")).bytes, "_id", value_int32(1));
    bool ok = sort_spec_parse(order, env->collation, env->arena, &fusion->order, err) &&
              read_input_spec(parser, fusion, input, err) &&
              (value_is_missing(combination) || read_combination(parser, fusion, combination, err));
    for (size_t i = 0; ok && i < fusion->input_count; i++) {
        ok = open_input(parser, fusion, &fusion->inputs[i], err);
    }
    arena_defer(env->arena, fusion_close, fusion);
    return ok;
}

bool rank_fusion_parse(struct parser *parser, struct value spec, struct error *err) {
    return parse(parser, spec, true, err);
}

bool score_fusion_parse(struct parser *parser, struct value spec, struct error *err) {
    return parse(parser, spec, false, err);
}
