#include "query/series/selection.h"

#include "data/series/column.h"
#include "doc/compare.h"
#include "doc/number.h"

static bool is_comparison(enum match_kind kind) {
    return kind == MATCH_EQ || kind == MATCH_LT || kind == MATCH_LTE || kind == MATCH_GT || kind == MATCH_GTE;
}

static bool is_time(const struct timeseries *series, const struct path *path) {
    return path->count == 1 && slice_equal(path->parts[0].name, series->time_field);
}

static void narrow_time(struct selection *selection, enum match_kind kind, int64_t ms) {
    if ((kind == MATCH_GT && ms == INT64_MAX) || (kind == MATCH_LT && ms == INT64_MIN)) {
        selection->from_ms = INT64_MAX;
        selection->to_ms = INT64_MIN;
        return;
    }
    if (kind != MATCH_LT && kind != MATCH_LTE) {
        selection->from_ms = max_int64(selection->from_ms, ms + (kind == MATCH_GT));
    }
    if (kind != MATCH_GT && kind != MATCH_GTE) {
        selection->to_ms = min_int64(selection->to_ms, ms - (kind == MATCH_LT));
    }
}

/* For {$gt: ["$path", constant]} and its like, which cannot fail. Otherwise MATCH_EXPR. */
static enum match_kind read_comparison(const struct expr *expr, const struct path **path, struct value *constant) {
    static const struct {
        const char *name;
        enum match_kind kind;
    } kinds[] = {{"$eq", MATCH_EQ}, {"$lt", MATCH_LT}, {"$lte", MATCH_LTE}, {"$gt", MATCH_GT}, {"$gte", MATCH_GTE}};
    const char *name = expr_operator_name(expr);
    for (size_t i = 0; name != NULL && i < COUNT_OF(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0 && (*path = expr_as_path(expr_operand(expr, 0))) != NULL &&
            expr_as_constant(expr_operand(expr, 1), constant)) {
            return kinds[i].kind;
        }
    }
    return MATCH_EXPR;
}

/* Takes what an $expr implies of the time and the label, as in a $lookup. True if that is all that it says. */
static bool take_expression(const struct timeseries *series, const struct expr *expr, const struct collation *collation,
                            struct selection *selection, struct buffer *on_label) {
    const char *name = expr_operator_name(expr);
    if (name != NULL && strcmp(name, "$and") == 0) {
        bool is_all = true;
        for (size_t i = 0; i < expr_operand_count(expr); i++) {
            is_all &= take_expression(series, expr_operand(expr, i), collation, selection, on_label);
        }
        return is_all;
    }
    const struct path *path = NULL;
    struct value constant;
    enum match_kind kind = read_comparison(expr, &path, &constant);
    if (kind != MATCH_EXPR && is_time(series, path) && constant.type == BSON_TYPE_DATE_TIME) {
        narrow_time(selection, kind, constant.int64);
        return true;
    }
    if (kind != MATCH_EXPR && timeseries_is_meta(series, path->parts[0].name)) {
        *BUFFER_PUSH(on_label, struct match) = (struct match){.kind = MATCH_EXPR, .expr = expr, .collation = collation};
        return true;
    }
    return false;
}

struct selection selection_of(const struct timeseries *series, const struct match *filter, struct arena *arena) {
    struct selection selection = {.from_ms = INT64_MIN, .to_ms = INT64_MAX};
    struct buffer on_label = {.arena = arena};
    struct buffer on_fields = {.arena = arena};
    struct match_list all = match_conditions(filter);
    for (const struct match *each = all.items; each < all.items + all.count; each++) {
        if (is_comparison(each->kind) && is_time(series, &each->path) && each->operand.type == BSON_TYPE_DATE_TIME) {
            narrow_time(&selection, each->kind, each->operand.int64);
        } else if (each->kind != MATCH_TRUE &&
                   (each->kind != MATCH_EXPR ||
                    !take_expression(series, each->expr, each->collation, &selection, &on_label))) {
            *BUFFER_PUSH(timeseries_matches_labels(series, each) ? &on_label : &on_fields, struct match) = *each;
        }
    }
    selection.on_label =
        (struct match_list){BUFFER_ITEMS(&on_label, struct match), BUFFER_COUNT(&on_label, struct match)};
    selection.on_fields =
        (struct match_list){BUFFER_ITEMS(&on_fields, struct match), BUFFER_COUNT(&on_fields, struct match)};
    return selection;
}

/* One condition with a path, over one range. */
struct trial {
    struct match condition; /* With only the last part of its path. */
    struct block *block;
    size_t first, count;
    bool has_failed;
};

static bool test_value(struct trial *trial, struct value value) {
    bool matched = false;
    struct error unused; /* The test of the whole reading then reports it. */
    const struct match *condition = &trial->condition;
    struct arena *scratch = trial->block->arena;
    trial->has_failed |=
        value_is_missing(value)
            ? !match_test(condition, document_empty(), scratch, NULL, &matched, &unused)
            : !match_test_field(condition, condition->path.parts[0].name, value, scratch, NULL, &matched, &unused);
    return matched;
}

/* Whether the column's range shows that all its values give one result. */
static bool is_uniform(struct trial *trial, const struct column *column, bool *result) {
    const struct match *condition = &trial->condition;
    if (fixed_size(column->type) == 0) {
        *result = test_value(trial, column_value_of_cell(column, 0));
        return true;
    }
    if ((column->flags & COLUMN_HAS_RANGE) == 0 || !is_comparison(condition->kind)) {
        return false;
    }
    struct value least = column_value_of_cell(column, column->least);
    struct value greatest = column_value_of_cell(column, column->greatest);
    *result = test_value(trial, least);
    if (condition->kind != MATCH_EQ) {
        return *result == test_value(trial, greatest);
    }
    return column->least == column->greatest || value_compare(condition->operand, least, NULL) < 0 ||
           value_compare(condition->operand, greatest, NULL) > 0;
}

/* Comparisons of ints and doubles with each other need no more than the processor's own. */
static bool compare_numbers(const struct trial *trial, const struct column *column, bool *restrict results) {
    enum match_kind kind = trial->condition.kind;
    struct value operand = trial->condition.operand;
    if (!is_comparison(kind) || (column->type != BSON_TYPE_INT32 && column->type != BSON_TYPE_DOUBLE) ||
        (operand.type != BSON_TYPE_INT32 && (operand.type != BSON_TYPE_DOUBLE || !isfinite(operand.real)))) {
        return false;
    }
    double limit = operand.type == BSON_TYPE_INT32 ? operand.int32 : operand.real;
    double low = kind == MATCH_GT                        ? nextafter(limit, INFINITY)
                 : kind == MATCH_LT || kind == MATCH_LTE ? -INFINITY
                                                         : limit;
    double high = kind == MATCH_LT                        ? nextafter(limit, -INFINITY)
                  : kind == MATCH_GT || kind == MATCH_GTE ? INFINITY
                                                          : limit;
    const uint64_t *cells = column->cells + trial->first;
    bool are_doubles = column->type == BSON_TYPE_DOUBLE;
    for (size_t i = 0, count = trial->count; i < count; i++) {
        double number = are_doubles ? cell_to_double(cells[i]) : (int32_t)cells[i];
        results[i] = (number >= low) & (number <= high);
    }
    return true;
}

/* Rows that lack the column get any result. */
static void test_column(struct trial *trial, struct column *column, bool *results) {
    bool result = false;
    if (is_uniform(trial, column, &result)) {
        memset(results, result, trial->count);
        return;
    }
    column_decode(trial->block, column);
    if (compare_numbers(trial, column, results)) {
        return;
    }
    uint8_t known[BLOCK_READINGS_MAX] = {0}; /* For each word of a dictionary: its result plus 1. */
    for (size_t i = 0; i < trial->count; i++) {
        uint64_t cell = column->cells[trial->first + i];
        if (column->words != NULL && known[cell] == 0) {
            known[cell] = 1 + test_value(trial, column_value_of_cell(column, cell));
        }
        results[i] = column->words != NULL ? known[cell] - 1 : test_value(trial, column_value_of_cell(column, cell));
    }
}

static bool test_path(const struct timeseries *series, const struct match *condition, struct block_range range,
                      bool *results) {
    const struct path *path = &condition->path;
    struct column_set set;
    if (slice_equal(path->parts[0].name, series->time_field) || timeseries_is_meta(series, path->parts[0].name) ||
        !columns_at(range.block, path, &set)) {
        return false;
    }
    struct trial trial = {*condition, range.block, range.first, range.end - range.first};
    trial.condition.path = (struct path){path->parts[path->count - 1].name, &path->parts[path->count - 1], 1};
    if (set.count == 1 && set.items[0]->has == NULL) {
        test_column(&trial, set.items[0], results);
        return !trial.has_failed;
    }
    memset(results, test_value(&trial, value_missing()), trial.count);
    for (size_t c = 0; c < set.count; c++) {
        bool own[BLOCK_READINGS_MAX];
        test_column(&trial, set.items[c], own);
        for (size_t i = 0; i < trial.count; i++) {
            results[i] = set.items[c]->has[range.first + i] ? own[i] : results[i];
        }
    }
    return !trial.has_failed;
}

static bool test_tree(const struct timeseries *series, const struct match *match, struct block_range range,
                      bool *results) {
    enum match_kind kind = match->kind;
    if (match->path.count > 0 || (kind != MATCH_AND && kind != MATCH_OR && kind != MATCH_NOR && kind != MATCH_NOT)) {
        return match->path.count > 0 && test_path(series, match, range, results);
    }
    size_t count = range.end - range.first;
    bool *own = arena_alloc(range.block->arena, count);
    memset(results, kind != MATCH_OR, count);
    for (size_t c = 0; c < match->child_count; c++) {
        if (!test_tree(series, &match->children[c], range, own)) {
            return false;
        }
        for (size_t i = 0; i < count; i++) {
            results[i] = kind == MATCH_OR ? results[i] | own[i] : results[i] & (own[i] == (kind == MATCH_AND));
        }
    }
    return true;
}

bool selection_test_columns(const struct timeseries *series, const struct match *condition, struct block_range range,
                            bool *restrict passes) {
    bool results[BLOCK_READINGS_MAX];
    if (!range.block->header.is_packed || !test_tree(series, condition, range, results)) {
        return false;
    }
    for (size_t i = 0; i < range.end - range.first; i++) {
        passes[i] &= results[i];
    }
    return true;
}
