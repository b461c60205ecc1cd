/* query/window/densify.c: $densify, which makes a document for each step of a series that has none.
 *
 * A $sort comes first: by the field if the bounds are "full", and otherwise by the partition and then the field. */
#include "base/key_table.h"
#include "doc/key.h"
#include "doc/projection/projection.h"
#include "query/window/arithmetic.h"
#include "query/window/partition.h"
#include "query/window/window.h"

enum {
    ERROR_DENSIFY_VALUE_TYPE = 5733201,
    ERROR_STEP_NOT_POSITIVE = 5733401,
    ERROR_BOUNDS_REVERSED = 5733402,
    ERROR_BOUNDS_NOT_TWO = 5733403,
    ERROR_BOUNDS_TYPE = 5733404,
    ERROR_UPPER_NOT_DATE = 5733405,
    ERROR_UPPER_NOT_NUMBER = 5733406,
    ERROR_BOUNDS_NEED_PARTITION = 5733408,
    ERROR_NUMBERS_WITH_UNIT = 5733409,
    ERROR_DATES_WITHOUT_UNIT = 5733410,
    ERROR_BOUNDS_UNLIKE_STEP = 5876900,
    ERROR_DENSIFY_TOO_MANY = 5897900,
    ERROR_BOUND_TYPE = 5946800,
    ERROR_BOUNDS_UNKNOWN = 5946802,
    ERROR_DENSIFY_UNIT = 6053600,
    ERROR_STEP_NOT_WHOLE = 6586400,
    ERROR_PARTITION_IN_FIELD = 8993000,
    ERROR_FIELD_IN_PARTITION = 9554500,
};

enum { DENSIFY_MADE_MAX = 500000, DENSIFY_MEMORY_MAX = 256 * MIB };

enum extent { EXTENT_FULL, EXTENT_PARTITION, EXTENT_GIVEN };

/* The state of one partition. */
struct series {
    struct slice fields; /* A document of its partitionByFields. */
    struct value next;   /* The first step that has no document yet. */
};

struct densify_stage {
    struct stage base;
    struct path field;
    const struct expr *partition; /* Makes a document, which is empty without partitionByFields. */
    struct sort_spec grouping;    /* The input is sorted by this first, so a change of it ends the open series. */
    struct value step;
    const struct time_unit *unit;
    enum extent extent;
    struct value lower, upper; /* If they are "full", the least and the greatest value so far. */

    struct arena memory;
    struct key_table open;          /* Of struct series: those that may get more rows. */
    struct buffer group;            /* Their key under `grouping`. */
    const struct key_entry *ending; /* The first of them that is not yet filled up, while they are being closed. */
    bool is_drained;
    int64_t made;

    /* The row that waits for the steps before it. */
    struct arena held;
    struct row row;
    struct value value;
    struct slice fields;
    struct series *series; /* NULL until the series before it are closed. */
};

static bool take_step(const struct densify_stage *stage, struct value from, struct value *out, struct error *err) {
    *out = stage->unit == NULL ? plus(from, stage->step) : from;
    return stage->unit == NULL || time_unit_add(stage->unit, from.int64, stage->step.int64, &out->int64, err);
}

static bool make_row(struct densify_stage *stage, struct series *series, struct slice fields, struct row *out,
                     struct error *err) {
    if (++stage->made > DENSIFY_MADE_MAX) {
        return error_set(err, ERROR_DENSIFY_TOO_MANY,
                         "$densify would make more than %d documents; give it a larger step", DENSIFY_MADE_MAX);
    }
    arena_reset(&stage->base.scratch);
    *out = row_derived(document_with_path(&stage->base.scratch, fields, &stage->field, series->next));
    return document_check_computed(out->document, err) && take_step(stage, series->next, &series->next, err);
}

/* Given bounds leave out their upper end. */
static bool is_within_bounds(const struct densify_stage *stage, struct value value) {
    return stage->extent != EXTENT_GIVEN || value_compare(value, stage->upper, NULL) < 0;
}

static bool has_step_left(const struct densify_stage *stage, const struct series *series) {
    return stage->extent == EXTENT_FULL ? value_compare(series->next, stage->upper, NULL) <= 0
                                        : stage->extent == EXTENT_GIVEN && is_within_bounds(stage, series->next);
}

static struct series *find_series(struct densify_stage *stage, struct slice fields, struct value first) {
    struct buffer key = {.arena = &stage->held};
    key_add(&key, value_document(fields), stage->grouping.collation);
    struct key_entry *entry = key_table_find(&stage->open, buffer_slice(&key));
    if (entry != NULL) {
        return entry->value;
    }
    struct series *series = ARENA_NEW(&stage->memory, struct series);
    *series = (struct series){arena_copy(&stage->memory, fields), first};
    key_table_add(&stage->open, buffer_slice(&key), series);
    return series;
}

static void forget_series(struct densify_stage *stage) {
    arena_reset(&stage->memory);
    stage->open = (struct key_table){.arena = &stage->memory};
}

static bool check_value(const struct densify_stage *stage, struct value value, struct error *err) {
    bool is_date = value.type == BSON_TYPE_DATE_TIME;
    return (stage->unit != NULL ? is_date : value_is_number(value)) ||
           error_set(err, is_date || value_is_number(value) ? ERROR_DENSIFY_UNIT : ERROR_DENSIFY_VALUE_TYPE,
                     "$densify needs dates if it has a unit, and otherwise numbers, but \"%.*s\" is of type %s",
                     SLICE_ARGS(stage->field.text), value_type_name(value.type));
}

/* Makes the row the waiting one, and starts to close the open series if they can get no more rows. */
static bool hold(struct densify_stage *stage, struct operation *op, struct row row, struct error *err) {
    arena_reset(&stage->held);
    struct buffer group = {.arena = &stage->held};
    struct value fields;
    stage->row = row_reshaped(row, arena_copy(&stage->held, row.document), &stage->held);
    stage->series = NULL;
    if (!check_value(stage, stage->value, err) ||
        !expr_evaluate(stage->partition, stage->row.document, &stage->held, op, &fields, err) ||
        !sort_key_add(&stage->grouping, fields.bytes, &group, err)) {
        return false;
    }
    stage->fields = fields.bytes;
    if (stage->extent == EXTENT_FULL) {
        stage->lower = value_is_missing(stage->lower) ? stage->value : stage->lower;
        stage->upper = stage->value;
    }
    if (!slice_equal(buffer_slice(&group), buffer_slice(&stage->group))) {
        buffer_set(&stage->group, buffer_slice(&group));
        stage->ending = stage->open.first;
    }
    return true;
}

/* Finds the partition of the waiting row. With "full" bounds, mongod passes a partition's first row at once if it lies
 * within a step of the least value, and makes that value later, with the fields of the partition's next row. Under a
 * collation those may be spelled differently, so Ebb postpones it too. */
static bool enter_series(struct densify_stage *stage, bool *postpones, struct error *err) {
    size_t known = stage->open.count;
    stage->series = find_series(stage, stage->fields, stage->extent == EXTENT_PARTITION ? stage->value : stage->lower);
    if (stage->extent == EXTENT_FULL && stage->open.count > known &&
        value_compare(stage->lower, stage->value, NULL) < 0) {
        struct value second;
        if (!take_step(stage, stage->lower, &second, err)) {
            return false;
        }
        *postpones = value_compare(stage->value, second, NULL) < 0;
    }
    return stage->memory.size <= DENSIFY_MEMORY_MAX ||
           error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT,
                     "$densify needs more than %d MiB for its partitions; give it other bounds than \"full\"",
                     DENSIFY_MEMORY_MAX / MIB);
}

/* Gives the next step before the waiting row, or else that row. */
static bool approach_row(struct densify_stage *stage, struct row *out, struct error *err) {
    bool postpones = false;
    if (stage->series == NULL && !enter_series(stage, &postpones, err)) {
        return false;
    }

    struct series *series = stage->series;
    int order = value_compare(series->next, stage->value, NULL);
    bool is_due = !postpones && order <= 0 && is_within_bounds(stage, series->next);
    if (is_due && order < 0) {
        return make_row(stage, series, stage->fields, out, err);
    }
    *out = stage->row;
    stage->row = (struct row){0};
    return !is_due || take_step(stage, stage->value, &series->next, err);
}

/* Leaves *out the end, unless the input's row has no value and so passes at once. */
static bool pull(struct densify_stage *stage, struct operation *op, struct row *out, struct error *err) {
    struct row row;
    if (!stage_pull(&stage->base, op, &row, err)) {
        return false;
    }
    if (row_is_end(row)) {
        if (stage->extent == EXTENT_GIVEN && stage->grouping.count == 0) {
            find_series(stage, document_empty(), stage->lower);
        }
        stage->is_drained = true;
        stage->ending = stage->open.first;
        return true;
    }
    stage->value = path_get(&stage->field, row.document);
    if (value_is_nullish(stage->value)) {
        *out = row;
        return true;
    }
    return hold(stage, op, row, err);
}

static bool densify_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct densify_stage *stage = (struct densify_stage *)source;
    *out = (struct row){0};
    while (operation_check(op, err)) {
        if (stage->ending != NULL) {
            struct series *series = stage->ending->value;
            if (has_step_left(stage, series)) {
                return make_row(stage, series, series->fields, out, err);
            }
            stage->ending = stage->ending->next;
            if (stage->ending == NULL) {
                forget_series(stage);
            }
        } else if (!row_is_end(stage->row)) {
            return approach_row(stage, out, err);
        } else if (stage->is_drained || !row_is_end(*out)) {
            return true;
        } else if (!pull(stage, op, out, err)) {
            return false;
        }
    }
    return false;
}

static void densify_close(struct source *source) {
    struct densify_stage *stage = (struct densify_stage *)source;
    arena_free(&stage->memory);
    arena_free(&stage->held);
    buffer_free(&stage->group);
}

static enum needs densify_add_needs(const struct stage *base, struct buffer *names) {
    const struct densify_stage *stage = (const struct densify_stage *)base;
    field_names_add(names, stage->field.parts[0].name);
    return expr_add_fields_read(stage->partition, names) ? NEEDS_WHAT_FOLLOWS : NEEDS_EVERYTHING;
}

/* The error for bounds that do not suit each other or the step, or 0. */
static int fault_of_bounds(const struct densify_stage *stage) {
    if (value_compare(stage->lower, stage->upper, NULL) > 0) {
        return ERROR_BOUNDS_REVERSED;
    }
    if (stage->lower.type == BSON_TYPE_DATE_TIME) {
        return stage->upper.type != BSON_TYPE_DATE_TIME ? ERROR_UPPER_NOT_DATE
               : stage->unit == NULL                    ? ERROR_DATES_WITHOUT_UNIT
                                                        : 0;
    }
    return !value_is_number(stage->lower)                                                   ? ERROR_BOUND_TYPE
           : stage->unit != NULL                                                            ? ERROR_NUMBERS_WITH_UNIT
           : !value_is_number(stage->upper)                                                 ? ERROR_UPPER_NOT_NUMBER
           : stage->lower.type != stage->step.type || stage->upper.type != stage->step.type ? ERROR_BOUNDS_UNLIKE_STEP
                                                                                            : 0;
}

static bool parse_bounds(struct value bounds, struct densify_stage *stage, struct error *err) {
    int code = ERROR_BOUNDS_TYPE;
    if (bounds.type == BSON_TYPE_UTF8) {
        stage->extent = slice_is(bounds.bytes, "full") ? EXTENT_FULL : EXTENT_PARTITION;
        code = stage->extent == EXTENT_FULL || slice_is(bounds.bytes, "partition") ? 0 : ERROR_BOUNDS_UNKNOWN;
    } else if (bounds.type == BSON_TYPE_ARRAY) {
        stage->extent = EXTENT_GIVEN;
        stage->lower = document_at(bounds.bytes, 0);
        stage->upper = document_at(bounds.bytes, 1);
        code = document_count(bounds.bytes) == 2 ? fault_of_bounds(stage) : ERROR_BOUNDS_NOT_TWO;
    }
    return code == 0 ||
           error_set(err, code,
                     "$densify needs as its bounds \"full\", \"partition\", or [lower, upper]: two dates if "
                     "it has a unit, and otherwise two numbers of the same type as the step");
}

static bool parse_range(const struct parser *parser, struct value spec, struct densify_stage *stage,
                        struct error *err) {
    struct value bounds = {0};
    struct value unit = {0};
    const struct stage_option options[] = {
        {"step", &stage->step}, {"bounds", &bounds}, {"unit", &unit, BSON_TYPE_UTF8}, {0}};
    if (!window_read_options(parser, spec, options, 2, ERROR_TYPE_MISMATCH, err)) {
        return false;
    }
    if (!value_is_number(stage->step) || number_sign(stage->step) <= 0) {
        int code = value_is_nullish(stage->step)  ? ERROR_IDL_FAILED_TO_PARSE
                   : value_is_number(stage->step) ? ERROR_STEP_NOT_POSITIVE
                                                  : ERROR_TYPE_MISMATCH;
        return error_set(err, code, "$densify needs a positive number as its step");
    }
    int64_t whole = 0;
    if (!value_is_missing(unit) && !number_to_exact_int64(stage->step, &whole)) {
        return error_set(err, ERROR_STEP_NOT_WHOLE, "$densify needs a whole number as its step if it has a unit");
    }
    stage->step = value_is_missing(unit) ? stage->step : value_int64(whole);
    return window_read_unit(parser, unit, &stage->unit, err) && parse_bounds(bounds, stage, err);
}

/* Gives the pattern that sorts by the partition. */
static bool parse_partition(const struct parser *parser, struct slice names, struct densify_stage *stage,
                            struct slice *pattern, struct error *err) {
    struct arena *arena = parser->scope.env.arena;
    struct value spec;
    if (!partition_spec_of_fields(parser, names, &spec, err)) {
        return false;
    }
    FOR_EACH_FIELD (name, names) {
        struct path path;
        if (!path_parse(name.value.bytes, arena, &path, err)) {
            return false;
        }
        bool is_inside = path_starts_with(&path, &stage->field);
        if (is_inside || path_starts_with(&stage->field, &path)) {
            return error_set(err, is_inside ? ERROR_PARTITION_IN_FIELD : ERROR_FIELD_IN_PARTITION,
                             "$densify cannot partition by \"%.*s\", which overlaps its field", SLICE_ARGS(path.text));
        }
        *pattern = document_with(arena, *pattern, (const char *)path.text.data, value_int32(1));
    }
    if (stage->extent == EXTENT_PARTITION && document_is_empty(names)) {
        return error_set(err, ERROR_BOUNDS_NEED_PARTITION, "the bounds \"partition\" need partitionByFields");
    }
    return expr_parse(spec, &parser->scope.env, &stage->partition, err);
}

bool densify_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = densify_next, .close = densify_close, .explain = stage_explain},
        .add_needs = densify_add_needs,
    };
    const struct expr_env *env = &parser->scope.env;
    struct value field = {0};
    struct value range = {0};
    struct value names = value_array(document_empty());
    const struct stage_option options[] = {{"field", &field, BSON_TYPE_UTF8},
                                           {"range", &range, BSON_TYPE_DOCUMENT},
                                           {"partitionByFields", &names, BSON_TYPE_ARRAY},
                                           {0}};
    struct densify_stage parsed = {0};
    struct slice pattern = document_empty();
    if (!window_read_options(parser, spec, options, 2, ERROR_FAILED_TO_PARSE, err) ||
        !parse_range(parser, range, &parsed, err) || !expr_parse_path(field.bytes, env->arena, &parsed.field, err) ||
        !parse_partition(parser, names.bytes, &parsed, &pattern, err)) {
        return false;
    }
    pattern = parsed.extent == EXTENT_FULL ? document_empty() : pattern;
    struct slice order = document_with(env->arena, pattern, (const char *)parsed.field.text.data, value_int32(1));
    if (!sort_spec_parse(pattern, env->collation, env->arena, &parsed.grouping, err) ||
        !stage_add_implied(parser, "$sort", sort_parse, order, err)) {
        return false;
    }
    struct densify_stage *stage = STAGE_ADD(parser, &type, struct densify_stage);
    parsed.base = stage->base;
    *stage = parsed;
    forget_series(stage);
    return true;
}
