/* query/window/operators.c: every window operator by name, and how each is written. */
#include "query/window/operators.h"

#include "doc/compare.h"
#include "doc/number.h"
#include "query/window/function.h"

enum {
    ERROR_LINEAR_FILL_SORT = 605001,
    ERROR_RANK_WITH_OPTIONS = 5371601,
    ERROR_RANK_SORT = 5371602,
    ERROR_RANK_OPERAND = 5371603,
    ERROR_CANNOT_SLIDE = 5461500,
    ERROR_UNIT_TOO_LONG = 5490710,
};

/* An output field as it is written. */
struct call {
    const struct parser *parser; /* Named after the operator. */
    struct value operand;
    struct value window;
    const struct sort_spec *order;
    struct error *err;
};

enum operator_flag {
    WINDOW_NONE = 1 << 0, /* It takes no window: the rows up to the current one are added. */
    WINDOW_REQUIRED = 1 << 1,
    WINDOW_ACCUMULATES = 1 << 2, /* The accumulator of $group serves a window that only grows. */
    SORT_ANY = 1 << 3,
    SORT_ONE = 1 << 4,
    INPUT_OF_FEW = 1 << 5, /* The input of most rows is never needed, and must not fail the stage. */
};

struct window_operator {
    const char *name;
    bool (*parse)(const struct call *call, struct function *out);
    const struct method *method;
    int variant;
    unsigned flags;
    int sort_code;    /* For a sortBy that does not fit the flags, if not FailedToParse. */
    int unknown_code; /* Likewise, for a field beside the operator. */
};

#define refuse(call, format, ...)                                                                                      \
    error_set((call)->err, ERROR_FAILED_TO_PARSE, "%s " format, (call)->parser->name, ##__VA_ARGS__)

static bool parse_expression(const struct call *call, struct value spec, struct function *out) {
    return value_is_missing(spec) ? refuse(call, "needs an input")
                                  : expr_parse(spec, &call->parser->scope.env, &out->input, call->err);
}

static bool parse_input(const struct call *call, struct function *out) {
    return parse_expression(call, call->operand, out);
}

static bool read_options(const struct call *call, const struct stage_option *options) {
    return stage_read_options(call->parser, call->operand, options, ERROR_FAILED_TO_PARSE, ERROR_FAILED_TO_PARSE,
                              call->err);
}

static bool is_empty_document(struct value value) {
    return value.type == BSON_TYPE_DOCUMENT && document_is_empty(value.bytes);
}

static bool parse_accumulator(const struct call *call, struct function *out) {
    const struct expr_env *env = &call->parser->scope.env;
    struct value spec = value_document(document_with(env->arena, document_empty(), out->name, call->operand));
    struct accumulator_state *state = NULL;
    out->argument = ARGUMENT_ACCUMULATED;
    if (!accumulator_parse_window(spec, env, &out->accumulator, call->err) ||
        (!env->checking &&
         !accumulator_start(out->accumulator, value_missing(), env->arena, env->op, &state, call->err))) {
        return false;
    }
    out->parameters[0] = state != NULL ? accumulator_parameter(state) : value_missing();
    return true;
}

static bool parse_count(const struct call *call, struct function *out) {
    return is_empty_document(call->operand) ? parse_accumulator(call, out) : refuse(call, "takes no operand: write {}");
}

static bool parse_rank(const struct call *call, struct function *out) {
    out->argument = ARGUMENT_SORT_KEY;
    return is_empty_document(call->operand) ||
           error_set(call->err, ERROR_RANK_OPERAND, "%s takes no operand: write {}", out->name);
}

static bool parse_shift(const struct call *call, struct function *out) {
    struct value output = {0};
    struct value by = {0};
    struct value otherwise = value_null();
    int32_t distance = 0;
    if (!read_options(call, (struct stage_option[]){{"output", &output}, {"by", &by}, {"default", &otherwise}, {0}})) {
        return false;
    }
    if (value_is_missing(output) || !number_to_exact_int32(by, &distance)) {
        return refuse(call, "needs an output, and a whole number of 32 bits as \"by\"");
    }
    out->bounds.lower = out->bounds.upper = (struct edge){EDGE_ROWS, value_int32(distance)};
    return parse_expression(call, output, out) &&
           window_read_constant(call->parser, "default", otherwise, &out->parameters[0], call->err);
}

/* The parameters are the weights of the new value and of the average so far. */
static bool parse_moving_average(const struct call *call, struct function *out) {
    struct value input = {0};
    struct value span = {0};
    struct value alpha = {0};
    int64_t count = 0;
    bson_decimal128_t one = decimal_from_int64(1);
    if (!read_options(call, (struct stage_option[]){{"input", &input}, {"N", &span}, {"alpha", &alpha}, {0}})) {
        return false;
    }
    if (value_is_missing(alpha) && number_to_exact_int64(span, &count) && count > 0) {
        alpha = value_decimal(decimal_divide(decimal_from_int64(2), decimal_add(decimal_from_int64(count), one)));
    } else if (!value_is_missing(span) || !value_is_number(alpha) || number_sign(alpha) <= 0 ||
               value_compare(alpha, value_int32(1), NULL) >= 0) {
        return refuse(call, "needs either N, a positive whole number, or alpha, a number between 0 and 1");
    }
    out->parameters[0] = value_decimal(number_to_decimal(alpha));
    out->parameters[1] = value_decimal(decimal_subtract(one, out->parameters[0].decimal));
    return parse_expression(call, input, out);
}

/* The parameter is the unit's milliseconds, or missing. */
static bool parse_rate(const struct call *call, struct function *out) {
    struct value input = {0};
    struct value name = {0};
    const struct time_unit *unit = NULL;
    if (!read_options(call, (struct stage_option[]){{"input", &input}, {"unit", &name}, {0}}) ||
        !window_read_unit(call->parser, name, &unit, call->err)) {
        return false;
    }
    if (unit != NULL && unit->months > 0) {
        return error_set(call->err, ERROR_UNIT_TOO_LONG, "%s needs a unit of a fixed length: a week or less",
                         out->name);
    }
    out->parameters[0] = unit != NULL ? value_int64(time_unit_ms(unit)) : value_missing();
    return parse_expression(call, input, out);
}

static bool excludes_current(const struct edge *edge, int side) {
    return edge->kind != EDGE_UNBOUNDED && number_sign(edge->distance) == side;
}

/* The parameters are the ends of the scale. */
static bool parse_scaler(const struct call *call, struct function *out) {
    struct value input = {0};
    struct value ends[2] = {0};
    const struct stage_option options[] = {{"input", &input}, {"min", &ends[0]}, {"max", &ends[1]}, {0}};
    if (!window_read_options(call->parser, call->operand, options, 1, ERROR_TYPE_MISMATCH, call->err)) {
        return false;
    }
    if (value_is_missing(ends[0]) != value_is_missing(ends[1])) {
        return refuse(call, "needs both min and max, or neither");
    }
    for (int i = 0; i < 2; i++) {
        if (!window_read_constant(call->parser, options[1 + i].name,
                                  value_is_missing(ends[i]) ? value_int32(i) : ends[i], &out->parameters[i],
                                  call->err)) {
            return false;
        }
    }
    const struct value *scale = out->parameters;
    if (!call->parser->scope.env.checking &&
        (!value_is_number(scale[0]) || !value_is_number(scale[1]) || value_compare(scale[0], scale[1], NULL) >= 0)) {
        return refuse(call, "needs numbers as min and max, and min to be the smaller");
    }
    if (excludes_current(&out->bounds.lower, 1) || excludes_current(&out->bounds.upper, -1)) {
        return refuse(call, "needs a window that holds the current document");
    }
    return parse_expression(call, input, out);
}

static const struct window_operator operators[] = {
    {"$sum", parse_accumulator, &sum_method, 0, WINDOW_ACCUMULATES},
    {"$count", parse_count, &sum_method, 0, WINDOW_ACCUMULATES},
    {"$avg", parse_accumulator, &average_method, 0, WINDOW_ACCUMULATES},
    {"$stdDevPop", parse_accumulator, &deviation_method, POPULATION, WINDOW_ACCUMULATES},
    {"$stdDevSamp", parse_accumulator, &deviation_method, SAMPLE, WINDOW_ACCUMULATES},
    {"$covariancePop", parse_input, &covariance_method, POPULATION},
    {"$covarianceSamp", parse_input, &covariance_method, SAMPLE},
    {"$median", parse_accumulator, &percentile_method},
    {"$percentile", parse_accumulator, &percentile_method},
    {"$min", parse_accumulator, &extreme_method, LEAST, WINDOW_ACCUMULATES},
    {"$max", parse_accumulator, &extreme_method, GREATEST, WINDOW_ACCUMULATES},
    {"$minN", parse_accumulator, &best_n_method, LEAST},
    {"$maxN", parse_accumulator, &best_n_method, GREATEST},
    {"$top", parse_accumulator, &best_method, LEAST},
    {"$bottom", parse_accumulator, &best_method, GREATEST},
    {"$topN", parse_accumulator, &sorted_n_method, LEAST},
    {"$bottomN", parse_accumulator, &sorted_n_method, GREATEST},
    {"$first", parse_input, &first_method, 0, INPUT_OF_FEW},
    {"$last", parse_input, &last_method, 0, INPUT_OF_FEW},
    {"$firstN", parse_accumulator, &first_n_method},
    {"$lastN", parse_accumulator, &last_n_method},
    {"$push", parse_accumulator, &push_method},
    {"$concatArrays", parse_accumulator, &concat_method},
    {"$addToSet", parse_accumulator, &set_method},
    {"$setUnion", parse_accumulator, &union_method},
    {"$mergeObjects", parse_accumulator, NULL, 0, WINDOW_ACCUMULATES},
    {"$minMaxScaler", parse_scaler, &scaler_method, .unknown_code = ERROR_IDL_UNKNOWN_FIELD},
    {"$derivative", parse_rate, &derivative_method, 0, SORT_ONE | WINDOW_REQUIRED | INPUT_OF_FEW},
    {"$integral", parse_rate, &integral_method, 0, SORT_ONE},
    {"$expMovingAvg", parse_moving_average, &moving_average_method, 0, WINDOW_NONE | SORT_ANY},
    {"$shift", parse_shift, &shift_method, 0, WINDOW_NONE | SORT_ANY | INPUT_OF_FEW},
    {"$locf", parse_input, &locf_method, 0, WINDOW_NONE},
    {"$linearFill", parse_input, &linear_fill_method, 0, WINDOW_NONE | SORT_ONE, ERROR_LINEAR_FILL_SORT},
    {"$rank", parse_rank, &rank_method, 0, WINDOW_NONE | SORT_ONE, ERROR_RANK_SORT, ERROR_RANK_WITH_OPTIONS},
    {"$denseRank", parse_rank, &dense_rank_method, 0, WINDOW_NONE | SORT_ONE, ERROR_RANK_SORT, ERROR_RANK_WITH_OPTIONS},
    {"$documentNumber", parse_rank, &document_number_method, 0, WINDOW_NONE | SORT_ONE, ERROR_RANK_SORT,
     ERROR_RANK_WITH_OPTIONS},
};

const char *window_operator_name_at(size_t position) {
    return position < COUNT_OF(operators) ? operators[position].name : NULL;
}

static bool find_operator(struct value spec, const struct window_operator **out, struct error *err) {
    FOR_EACH_FIELD (field, spec.type == BSON_TYPE_DOCUMENT ? spec.bytes : document_empty()) {
        for (size_t i = 0; i < COUNT_OF(operators); i++) {
            if (slice_is(field.name, operators[i].name)) {
                *out = &operators[i];
                return true;
            }
        }
        if (slice_starts_with(field.name, slice_from_text("$"))) {
            return error_unsupported(err, ERROR_FAILED_TO_PARSE, "\"%.*s\" is not a window operator that Ebb knows",
                                     SLICE_ARGS(field.name));
        }
    }
    return error_set(err, ERROR_FAILED_TO_PARSE,
                     "each output of $setWindowFields needs an operator, such as {$sum: 1}");
}

static int code_or_default(int code) {
    return code != 0 ? code : ERROR_FAILED_TO_PARSE;
}

static bool parse_window(const struct window_operator *row, struct call *call, struct value spec,
                         struct function *out) {
    bool takes_none = row->flags & WINDOW_NONE;
    int type_code = row->unknown_code == ERROR_IDL_UNKNOWN_FIELD ? ERROR_TYPE_MISMATCH : ERROR_FAILED_TO_PARSE;
    const struct stage_option options[] = {
        {row->name, &call->operand}, {takes_none ? NULL : "window", &call->window, BSON_TYPE_DOCUMENT, type_code}, {0}};
    if (!stage_read_options(call->parser, spec, options, 0, code_or_default(row->unknown_code), call->err) ||
        !window_bounds_parse(call->parser, call->window, call->order, &out->bounds, call->err)) {
        return false;
    }
    if (takes_none) {
        out->bounds.upper = (struct edge){EDGE_ROWS, value_int32(0)};
    }
    return !(row->flags & WINDOW_REQUIRED) || !value_is_missing(call->window) || refuse(call, "needs a window");
}

static bool check_sort(const struct window_operator *row, const struct sort_spec *order, struct error *err) {
    bool needs_one = row->flags & SORT_ONE;
    return (order != NULL ? !needs_one || order->count == 1 : !(row->flags & (SORT_ANY | SORT_ONE))) ||
           error_set(err, code_or_default(row->sort_code), "%s needs a sortBy%s", row->name,
                     needs_one ? " of exactly one field" : "");
}

bool function_parse(const struct parser *parser, struct value spec, const struct sort_spec *order, struct function *out,
                    struct error *err) {
    const struct window_operator *row = NULL;
    if (!find_operator(spec, &row, err)) {
        return false;
    }
    struct parser named = *parser;
    struct call call = {.parser = &named, .order = order, .err = err};
    named.name = out->name = row->name;
    out->variant = row->variant;
    out->collation = parser->scope.env.collation;
    if (!parse_window(row, &call, spec, out) || !row->parse(&call, out) || !check_sort(row, order, err)) {
        return false;
    }
    if (order != NULL && (out->bounds.is_range || (row->flags & SORT_ONE)) && out->argument != ARGUMENT_SORT_KEY) {
        if (order->fields[0].metadata != METADATA_NONE) {
            return refuse(&call, "needs a sortBy of a field, not of $meta");
        }
        out->position = &order->fields[0].path;
    }
    /* An item has no metadata, so an input that may read some cannot wait. */
    if ((row->flags & INPUT_OF_FEW) && expr_as_path(out->input) == NULL && *parser->scope.env.metadata_wanted == 0) {
        out->argument = ARGUMENT_DOCUMENT;
    }
    bool accumulates = out->accumulator != NULL && !function_slides(out) &&
                       ((row->flags & WINDOW_ACCUMULATES) || out->bounds.upper.kind == EDGE_UNBOUNDED);
    out->method = accumulates ? &accumulated_method : row->method;
    return out->method != NULL ||
           error_set(err, ERROR_CANNOT_SLIDE, "%s needs a window whose lower bound is \"unbounded\"", row->name);
}
