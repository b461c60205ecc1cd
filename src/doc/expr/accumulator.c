/* Parses accumulators and feeds their reducers. */
#include "doc/expr/reducer.h"

enum {
    ERROR_UNKNOWN_ACCUMULATOR = 15952,
    ERROR_NOT_AN_ACCUMULATOR = 40234,
    ERROR_OUTPUT_NAME_HAS_DOT = 40235,
    ERROR_OUTPUT_NAME_IS_OPERATOR = 40236,
    ERROR_OPERAND_IS_ARRAY = 40237,
    ERROR_MANY_ACCUMULATORS = 40238,
    ERROR_N_NOT_DOCUMENT = 5787801,
    ERROR_MIN_MAX_N_NOT_DOCUMENT = 5787900,
    ERROR_N_UNKNOWN = 5787901,
    ERROR_N_TYPE = 5787902,
    ERROR_N_NOT_WHOLE = 5787903,
    ERROR_N_MISSING = 5787906,
    ERROR_N_NO_INPUT = 5787907,
    ERROR_N_NOT_POSITIVE = 5787908,
    ERROR_SORTED_NOT_DOCUMENT = 5788001,
    ERROR_SORTED_UNKNOWN = 5788002,
    ERROR_SORTED_NO_N = 5788003,
    ERROR_SORTED_NO_OUTPUT = 5788004,
    ERROR_SORTED_NO_SORT_BY = 5788005,
    ERROR_SORT_BY_TYPE = 10065,
    ERROR_SORT_BY_EMPTY = 9657900,
    ERROR_FRACTIONS_NOT_CONSTANT = 7750300,
    ERROR_FRACTIONS_TYPE = 7750301,
    ERROR_FRACTION_TYPE = 7750302,
    ERROR_FRACTION_RANGE = 7750303,
};

static const struct named_form forms[] = {
    [SYNTAX_INPUT_N] = {ERROR_N_NOT_DOCUMENT, ERROR_N_UNKNOWN, {{"input", ERROR_N_NO_INPUT}, {"n", ERROR_N_MISSING}}},
    [SYNTAX_SORTED] = {ERROR_SORTED_NOT_DOCUMENT,
                       ERROR_SORTED_UNKNOWN,
                       {{"output", ERROR_SORTED_NO_OUTPUT}, {"sortBy", ERROR_SORTED_NO_SORT_BY}}},
    [SYNTAX_SORTED_N] = {ERROR_SORTED_NOT_DOCUMENT,
                         ERROR_SORTED_UNKNOWN,
                         {{"output", ERROR_SORTED_NO_OUTPUT},
                          {"n", ERROR_SORTED_NO_N},
                          {"sortBy", ERROR_SORTED_NO_SORT_BY}}},
    [SYNTAX_MEDIAN] = {ERROR_MEDIAN_NOT_DOCUMENT,
                       ERROR_IDL_UNKNOWN_FIELD,
                       {{"input", ERROR_IDL_FAILED_TO_PARSE}, {"method", ERROR_IDL_FAILED_TO_PARSE}}},
    [SYNTAX_PERCENTILE] = {ERROR_PERCENTILE_NOT_DOCUMENT,
                           ERROR_IDL_UNKNOWN_FIELD,
                           {{"input", ERROR_IDL_FAILED_TO_PARSE},
                            {"p", ERROR_IDL_FAILED_TO_PARSE},
                            {"method", ERROR_IDL_FAILED_TO_PARSE}}},
};

static const struct reducer *reducer_at(size_t position) {
    const struct reducer *const tables[] = {numeric_reducers, collecting_reducers};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct reducer *row = tables[i]; row->name != NULL; row++) {
            if (position-- == 0) {
                return row;
            }
        }
    }
    return NULL;
}

const char *accumulator_name_at(size_t position) {
    const struct reducer *reducer = reducer_at(position);
    return reducer == NULL ? NULL : reducer->name;
}

const struct reducer *reducer_find(struct slice name) {
    const struct reducer *reducer = reducer_at(0);
    for (size_t i = 1; reducer != NULL && !slice_is(name, reducer->name); i++) {
        reducer = reducer_at(i);
    }
    return reducer;
}

bool reducer_check_size(const struct accumulator_state *state, size_t size, struct error *err) {
    return size <= ACCUMULATOR_SIZE_MAX ||
           error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT, "%s would hold more than %d MiB for one result",
                     state->reducer->name, ACCUMULATOR_SIZE_MAX / MIB);
}

static bool check_fractions(struct value fractions, struct error *err) {
    static const char message[] = "$percentile needs p to be an array of numbers from 0 to 1";
    if (fractions.type != BSON_TYPE_ARRAY || document_is_empty(fractions.bytes)) {
        return error_set(err, ERROR_FRACTIONS_TYPE, message);
    }
    FOR_EACH_FIELD (fraction, fractions.bytes) {
        if (!value_is_number(fraction.value)) {
            return error_set(err, ERROR_FRACTION_TYPE, message);
        }
        double number = number_to_double(fraction.value);
        if (!(number >= 0 && number <= 1)) {
            return error_set(err, ERROR_FRACTION_RANGE, message);
        }
    }
    return true;
}

static bool parse_sort_by(struct parser *parser, struct value sort_by, struct accumulator *out) {
    const char *name = out->reducer->name;
    if (sort_by.type != BSON_TYPE_DOCUMENT) {
        return error_set(parser->err, ERROR_SORT_BY_TYPE, "%s needs a document as its sortBy", name);
    }
    if (document_is_empty(sort_by.bytes)) {
        return error_set(parser->err, ERROR_SORT_BY_EMPTY, "%s needs at least one field in its sortBy", name);
    }
    if (!sort_spec_parse(sort_by.bytes, out->collation, parser->env->arena, &out->sort, parser->err)) {
        return false;
    }
    if (parser->env->metadata_wanted == NULL) {
        return metadata_check_given(metadata_asked_of_scan(out->sort.metadata), 0, parser->err);
    }
    *parser->env->metadata_wanted |= out->sort.metadata;
    return true;
}

/* Checks the method of $median or $percentile, and the fractions of the latter. */
static bool parse_method(struct parser *parser, struct value method, struct accumulator *out) {
    if (method.type != BSON_TYPE_UTF8 || !slice_is(method.bytes, "approximate")) {
        return error_set(parser->err, method.type == BSON_TYPE_UTF8 ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                         "%s needs \"approximate\" as its method", out->reducer->name);
    }
    struct value fractions;
    if (out->operands[PARAMETER] == NULL) {
        return true;
    }
    if (!parser_finish(parser, out->operands[PARAMETER])) {
        return false;
    }
    if (expr_as_constant(out->operands[PARAMETER], &fractions)) {
        return check_fractions(fractions, parser->err);
    }
    return parser->env->checking ||
           error_set(parser->err, ERROR_FRACTIONS_NOT_CONSTANT, "$percentile needs a constant as its p");
}

bool accumulator_parse_named(struct parser *parser, struct value spec, struct accumulator *out) {
    enum reducer_syntax syntax = out->reducer->syntax;
    struct named_form form = forms[syntax];
    if (syntax == SYNTAX_INPUT_N && !out->reducer->needs_order) {
        form.not_document_code = ERROR_MIN_MAX_N_NOT_DOCUMENT;
    }
    struct value specs[SETTING + 1];
    bool has_parameter = syntax != SYNTAX_SORTED && syntax != SYNTAX_MEDIAN;
    if (!named_form_read(&form, out->reducer->name, spec, specs, parser->err) ||
        !parser_parse(parser, specs[INPUT], &out->operands[INPUT]) ||
        (has_parameter && !parser_parse(parser, specs[PARAMETER], &out->operands[PARAMETER]))) {
        return false;
    }
    if (syntax == SYNTAX_INPUT_N) {
        return true;
    }
    struct value setting = specs[has_parameter ? SETTING : PARAMETER];
    return reducer_sorts(out->reducer) ? parse_sort_by(parser, setting, out) : parse_method(parser, setting, out);
}

static bool read_n(const char *name, struct value value, int64_t *out, struct error *err) {
    int code = !value_is_number(value)                   ? ERROR_N_TYPE
               : !number_coerce_to_int64(value, out)     ? ERROR_NOT_A_LONG
               : (double)*out != number_to_double(value) ? ERROR_N_NOT_WHOLE
               : *out <= 0                               ? ERROR_N_NOT_POSITIVE
                                                         : 0;
    return code == 0 || error_set(err, code, "%s needs a positive whole number as its n", name);
}

bool reducer_start(const struct reducer *reducer, const struct collation *collation, struct value parameter,
                   struct arena *arena, struct accumulator_state **out, struct error *err) {
    int64_t n = 1;
    bool has_n = reducer->syntax == SYNTAX_INPUT_N || reducer->syntax == SYNTAX_SORTED_N;
    if ((has_n && !read_n(reducer->name, parameter, &n, err)) ||
        (reducer->syntax == SYNTAX_PERCENTILE && !check_fractions(parameter, err))) {
        return false;
    }
    *out = arena_zeroed(arena, reducer->state_size);
    **out = (struct accumulator_state){.reducer = reducer,
                                       .collation = collation,
                                       .arena = arena,
                                       .parameter = reducer->syntax == SYNTAX_PERCENTILE ? parameter : value_int64(n)};
    return true;
}

static bool check_output_field(struct slice name, struct value spec, struct error *err) {
    if (!value_is_operator(spec)) {
        return error_set(err, ERROR_NOT_AN_ACCUMULATOR, "the field \"%.*s\" needs an accumulator, such as {$sum: 1}",
                         SLICE_ARGS(name));
    }
    if (!expr_check_field_name(name, err)) {
        err->code = name.size == 0                              ? ERROR_EMPTY_PATH
                    : memchr(name.data, '.', name.size) != NULL ? ERROR_OUTPUT_NAME_HAS_DOT
                                                                : ERROR_OUTPUT_NAME_IS_OPERATOR;
        return false;
    }
    return document_count(spec.bytes) == 1 ||
           error_set(err, ERROR_MANY_ACCUMULATORS, "the field \"%.*s\" takes one accumulator", SLICE_ARGS(name));
}

static bool parse_operand(struct parser *parser, struct value spec, struct accumulator *out) {
    if (out->reducer->syntax == SYNTAX_EXPRESSION) {
        return parser_parse(parser, spec, &out->operands[INPUT]);
    }
    if (out->reducer->syntax != SYNTAX_EMPTY) {
        return accumulator_parse_named(parser, spec, out);
    }
    out->operands[INPUT] = parser_constant(parser, value_int32(1));
    return (spec.type == BSON_TYPE_DOCUMENT && document_is_empty(spec.bytes)) ||
           error_set(parser->err, ERROR_TYPE_MISMATCH, "$count takes no operand: write {$count: {}}");
}

bool accumulator_parse(struct slice name, struct value spec, const struct expr_env *env, const struct accumulator **out,
                       struct error *err) {
    if (!check_output_field(name, spec, err)) {
        return false;
    }
    struct field field = value_first_field(spec);
    if (field.value.type == BSON_TYPE_ARRAY) {
        return error_set(err, ERROR_OPERAND_IS_ARRAY, "as an accumulator, %.*s takes one operand and not an array",
                         SLICE_ARGS(field.name));
    }
    return accumulator_parse_window(spec, env, out, err);
}

bool accumulator_parse_window(struct value spec, const struct expr_env *env, const struct accumulator **out,
                              struct error *err) {
    struct field field = value_first_field(spec);
    struct accumulator *accumulator = ARENA_NEW(env->arena, struct accumulator);
    *accumulator = (struct accumulator){.reducer = reducer_find(field.name), .collation = env->collation};
    *out = accumulator;
    if (slice_is(field.name, "$accumulator")) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb runs no JavaScript, so it does not support $accumulator");
    }
    if (accumulator->reducer == NULL) {
        return error_unsupported(err, ERROR_UNKNOWN_ACCUMULATOR, "\"%.*s\" is not an accumulator that Ebb knows",
                                 SLICE_ARGS(field.name));
    }
    struct parser parser = {.env = env, .err = err};
    return parse_operand(&parser, field.value, accumulator) &&
           parser_finish(&parser, accumulator->operands[PARAMETER]) &&
           parser_finish(&parser, accumulator->operands[INPUT]);
}

bool accumulator_add_fields_read(const struct accumulator *accumulator, struct buffer *names) {
    for (size_t i = 0; i < accumulator->sort.count; i++) {
        struct expr key = {.kind = EXPR_CURRENT, .path = accumulator->sort.fields[i].path};
        if (!expr_add_fields_read(&key, names)) {
            return false;
        }
    }
    return expr_add_fields_read(accumulator->operands[INPUT], names);
}

bool accumulator_argument(const struct accumulator *accumulator, struct slice document, struct arena *arena,
                          struct operation *op, struct value *out, struct error *err) {
    if (!expr_evaluate(accumulator->operands[INPUT], document, arena, op, out, err)) {
        return false;
    }
    if (!reducer_sorts(accumulator->reducer)) {
        return true;
    }
    struct buffer key = {.arena = arena};
    if (!sort_key_add_with(&accumulator->sort, document, op != NULL ? op->metadata : (struct slice){0}, &key, err)) {
        return false;
    }
    struct builder pair = builder_array(arena);
    builder_push(&pair, value_binary(arena, BSON_SUBTYPE_BINARY, buffer_slice(&key)));
    builder_push(&pair, value_or_null(*out));
    *out = builder_finish_value(&pair);
    return true;
}

bool accumulator_start(const struct accumulator *accumulator, struct value group_key, struct arena *arena,
                       struct operation *op, struct accumulator_state **out, struct error *err) {
    const struct expr *operand = accumulator->operands[PARAMETER];
    struct slice root = group_key.type == BSON_TYPE_DOCUMENT ? group_key.bytes : document_empty();
    struct value parameter = value_missing();
    return (operand == NULL || expr_evaluate(operand, root, arena, op, &parameter, err)) &&
           reducer_start(accumulator->reducer, accumulator->collation, parameter, arena, out, err);
}

bool accumulator_add(struct accumulator_state *state, struct value argument, struct error *err) {
    return state->reducer->add(state, argument, err);
}

struct value accumulator_parameter(const struct accumulator_state *state) {
    return state->parameter;
}

bool accumulator_finish(struct accumulator_state *state, struct arena *arena, struct value *out, struct error *err) {
    *out = state->reducer->finish(state, arena);
    return !value_is_container(*out) || expr_check_depth(*out, err);
}

static bool is_named(const struct accumulator *accumulator, const char *name) {
    return strcmp(accumulator->reducer->name, name) == 0;
}

bool accumulator_counts(const struct accumulator *accumulator) {
    struct value term;
    return (is_named(accumulator, "$sum") || is_named(accumulator, "$count")) &&
           expr_as_constant(accumulator->operands[INPUT], &term) && value_identical(term, value_int32(1));
}

enum accumulator_shortcut accumulator_shortcut(const struct accumulator *accumulator) {
    static const struct {
        const char *name;
        enum accumulator_shortcut shortcut;
    } shortcuts[] = {{"$sum", SHORTCUT_SUM},   {"$count", SHORTCUT_SUM},    {"$avg", SHORTCUT_SUM},
                     {"$min", SHORTCUT_LEAST}, {"$max", SHORTCUT_GREATEST}, {"$first", SHORTCUT_FIRST},
                     {"$last", SHORTCUT_LAST}};
    for (size_t i = 0; i < COUNT_OF(shortcuts); i++) {
        if (is_named(accumulator, shortcuts[i].name)) {
            return shortcuts[i].shortcut;
        }
    }
    return SHORTCUT_OTHER;
}

const struct expr *accumulator_input(const struct accumulator *accumulator) {
    return reducer_sorts(accumulator->reducer) ? NULL : accumulator->operands[INPUT];
}

bool accumulator_picks_one(const struct accumulator *accumulator, struct arena *arena, struct accumulator_pick *out) {
    *out = (struct accumulator_pick){
        .order = accumulator->sort,
        .last = is_named(accumulator, "$last") || is_named(accumulator, "$bottom") || is_named(accumulator, "$max"),
        .ignores_nullish = is_named(accumulator, "$min") || is_named(accumulator, "$max"),
    };
    if (!out->ignores_nullish) {
        return accumulator->reducer->syntax == SYNTAX_SORTED ? out->order.metadata == 0
                                                             : out->last || is_named(accumulator, "$first");
    }
    const struct path *path = expr_as_path(accumulator->operands[INPUT]);
    if (path != NULL) {
        struct sort_field *field = ARENA_NEW(arena, struct sort_field);
        field->path = *path;
        out->order = (struct sort_spec){.fields = field, .count = 1, .collation = accumulator->collation};
    }
    return path != NULL;
}

const struct accumulator *accumulator_reversed(const struct accumulator *accumulator, struct arena *arena) {
    if (!is_named(accumulator, "$last")) {
        return accumulator;
    }
    struct accumulator *first = ARENA_NEW(arena, struct accumulator);
    *first = *accumulator;
    first->reducer = reducer_find(slice_from_text("$first"));
    return first;
}
