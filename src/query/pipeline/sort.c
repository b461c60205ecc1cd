/* query/pipeline/sort.c: the stages that choose by order: $sort, $skip and $limit. */
#include "doc/number.h"
#include "doc/projection/projection.h"
#include "query/pipeline/stage.h"

enum {
    ERROR_LIMIT_ZERO = 15958,
    ERROR_SORT_ARGUMENT = 15973,
    ERROR_SORT_NOTHING = 15976,
    ERROR_SKIP_ARGUMENT = 5107200,
    ERROR_LIMIT_ARGUMENT = 5107201,
};

struct sort_stage {
    struct stage base;
    struct sort_spec spec;
    struct sorter_options options;
};

static struct source *sort_wrap(struct stage *stage, struct source *input) {
    struct sort_stage *sort = (struct sort_stage *)stage;
    sort->options.limit = stage->count;
    sort->options.kept = stage->kept;
    return source_sort(stage->arena, input, &sort->spec, sort->options);
}

static enum needs sort_add_needs(const struct stage *stage, struct buffer *names) {
    const struct sort_spec *spec = &((const struct sort_stage *)stage)->spec;
    for (size_t i = 0; i < spec->count; i++) {
        field_names_add(names, spec->fields[i].path.parts[0].name);
    }
    return NEEDS_WHAT_FOLLOWS;
}

static bool sort_has_spilled(const struct stage *stage) {
    return source_sort_has_spilled(stage->source.input);
}

bool sort_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = stage_pass_on, .explain = stage_explain},
        .role = ROLE_SORT,
        .trims = true,
        .wrap = sort_wrap,
        .add_needs = sort_add_needs,
        .has_spilled = sort_has_spilled,
    };
    if (!stage_require_type(parser, NULL, spec, BSON_TYPE_DOCUMENT, ERROR_SORT_ARGUMENT, err)) {
        return false;
    }
    if (document_is_empty(spec.bytes)) {
        return error_set(err, ERROR_SORT_NOTHING, "$sort needs at least one field");
    }
    struct sort_stage *sort = STAGE_ADD(parser, &type, struct sort_stage);
    sort->options = scope_sorter_options(&parser->scope);
    if (!sort_spec_parse(spec.bytes, parser->scope.env.collation, parser->scope.env.arena, &sort->spec, err)) {
        return false;
    }
    *parser->scope.env.metadata_wanted |= sort->spec.metadata;
    return true;
}

bool sort_add(struct parser *parser, const char *field, int direction, struct error *err) {
    struct slice pattern = document_with(parser->scope.env.arena, document_empty(), field, value_int32(direction));
    return stage_add_implied(parser, "$sort", sort_parse, pattern, err);
}

static bool read_count(struct parser *parser, struct value spec, int code, int64_t *out, struct error *err) {
    return (number_to_exact_int64(spec, out) && *out >= 0) ||
           error_set(err, code, "%s takes a whole number that is not negative, not %s", parser->name,
                     value_describe(parser->scope.env.arena, spec));
}

static struct source *skip_wrap(struct stage *stage, struct source *input) {
    return source_skip(stage->arena, input, stage->count);
}

bool skip_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = stage_pass_on, .explain = stage_explain},
        .role = ROLE_SKIP,
        .wrap = skip_wrap,
        .add_needs = stage_reads_nothing,
    };
    return read_count(parser, spec, ERROR_SKIP_ARGUMENT, &STAGE_ADD(parser, &type, struct stage)->count, err);
}

static struct source *limit_wrap(struct stage *stage, struct source *input) {
    return source_limit(stage->arena, input, stage->count);
}

bool limit_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = stage_pass_on, .explain = stage_explain},
        .role = ROLE_LIMIT,
        .wrap = limit_wrap,
        .add_needs = stage_reads_nothing,
    };
    struct stage *limit = STAGE_ADD(parser, &type, struct stage);
    return read_count(parser, spec, ERROR_LIMIT_ARGUMENT, &limit->count, err) &&
           (limit->count > 0 || error_set(err, ERROR_LIMIT_ZERO, "$limit must be at least 1"));
}
