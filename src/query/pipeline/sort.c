/* query/pipeline/sort.c: the stages that choose by order: $sort, $skip, $limit and $sample. */
#include <stdlib.h>
#include <xxhash.h>

#include "doc/number.h"
#include "doc/projection/projection.h"
#include "query/find.h"
#include "query/pipeline/stage.h"

enum {
    ERROR_LIMIT_ZERO = 15958,
    ERROR_SORT_ARGUMENT = 15973,
    ERROR_SORT_NOTHING = 15976,
    ERROR_SAMPLE_ARGUMENT = 28745,
    ERROR_SAMPLE_SIZE_TYPE = 28746,
    ERROR_SAMPLE_SIZE_RANGE = 28747,
    ERROR_SAMPLE_OPTION = 28748,
    ERROR_SAMPLE_SIZE_MISSING = 28749,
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
    return sort_spec_parse(spec.bytes, parser->scope.env.collation, parser->scope.env.arena, &sort->spec, err);
}

bool sort_add(struct parser *parser, const char *field, int direction, struct error *err) {
    parser->name = "$sort";
    parser->spec =
        value_document(document_with(parser->scope.env.arena, document_empty(), field, value_int32(direction)));
    return sort_parse(parser, parser->spec, err);
}

static enum needs reads_nothing(UNUSED const struct stage *stage, UNUSED struct buffer *names) {
    return NEEDS_WHAT_FOLLOWS;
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
        .add_needs = reads_nothing,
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
        .add_needs = reads_nothing,
    };
    struct stage *limit = STAGE_ADD(parser, &type, struct stage);
    return read_count(parser, spec, ERROR_LIMIT_ARGUMENT, &limit->count, err) &&
           (limit->count > 0 || error_set(err, ERROR_LIMIT_ZERO, "$limit must be at least 1"));
}

/* The first rows in an order of random keys. A key is drawn before its row is read, so most rows are known to lose, and
 * the scan need only count them. Seeking to random places would be cheaper still, but favours the ids after a gap. */
struct sample_stage {
    struct stage base;
    struct sorter_options options;
    uint64_t seed;
    struct sorter *sorter; /* NULL until the first row is asked for. */
};

static bool sample_load(struct sample_stage *sample, struct operation *op, struct error *err) {
    sample->sorter = sorter_in_arena(sample->base.arena, sample->options);
    for (uint64_t i = 0;; i++) {
        uint64_t key = XXH64(&i, sizeof i, sample->seed);
        bool loses = sorter_would_drop(sample->sorter, slice_of(&key, sizeof key));
        if (loses) {
            find_leave_next_blank(sample->base.source.input);
        }
        struct row row;
        if (!stage_pull(&sample->base, op, &row, err)) {
            return false;
        }
        if (row_is_end(row)) {
            return true;
        }
        if (!loses && !sorter_add(sample->sorter, slice_of(&key, sizeof key), row, err)) {
            return false;
        }
    }
}

static bool sample_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct sample_stage *sample = (struct sample_stage *)source;
    struct slice key;
    return (sample->sorter != NULL || sample_load(sample, op, err)) && sorter_next(sample->sorter, op, &key, out, err);
}

bool sample_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = sample_next, .explain = stage_explain}, .role = ROLE_SAMPLE, .add_needs = reads_nothing};
    struct value size = {0};
    const struct stage_option options[] = {{"size", &size}, {0}};
    if (!stage_read_options(parser, spec, options, ERROR_SAMPLE_ARGUMENT, ERROR_SAMPLE_OPTION, err)) {
        return false;
    }
    if (!value_is_number(size) || number_to_saturated_int64(size) < 1) {
        int code = value_is_missing(size)  ? ERROR_SAMPLE_SIZE_MISSING
                   : value_is_number(size) ? ERROR_SAMPLE_SIZE_RANGE
                                           : ERROR_SAMPLE_SIZE_TYPE;
        return error_set(err, code, "$sample needs a size, a number of at least 1");
    }
    struct sample_stage *sample = STAGE_ADD(parser, &type, struct sample_stage);
    sample->options = scope_sorter_options(&parser->scope);
    sample->options.limit = sample->base.count = number_to_saturated_int64(size);
    sample->seed = parser->scope.spec->sample_seed;
    if (sample->seed == 0) {
        arc4random_buf(&sample->seed, sizeof sample->seed);
    }
    return true;
}
