#include "query/series/fold.h"

#include "data/series/column.h"
#include "query/series/grain.h"

enum feed_kind { FEED_CONSTANT, FEED_TIMES, FEED_COLUMNS };

/* What one accumulator is given. */
struct feed {
    enum feed_kind kind;
    const struct expr *input;
    enum accumulator_shortcut shortcut;
    struct column_set columns; /* Of the current block. */
};

struct fold {
    struct series_source *source;
    const struct timeseries *series;
    struct grain grain;
    struct feed *feeds;
    size_t count;

    struct operation *op;
    struct fold_target target;
    struct reading_batch batch;
    struct column times;
    struct buffer document;
    struct arena scratch;
};

/* Positions in the current block, in order. */
struct run {
    const uint16_t *rows;
    size_t count;
};

static bool plan_feed(struct fold *fold, const struct accumulator *accumulator, struct arena *arena, struct feed *out) {
    *out = (struct feed){.input = accumulator_input(accumulator), .shortcut = accumulator_shortcut(accumulator)};
    if (out->input == NULL || grain_add(fold->series, out->input, arena, &fold->grain)) {
        return out->input != NULL;
    }
    const struct path *path = expr_as_path(out->input);
    out->kind = path != NULL && slice_equal(path->parts[0].name, fold->series->time_field) ? FEED_TIMES : FEED_COLUMNS;
    return path != NULL && (out->kind == FEED_COLUMNS || path->count == 1);
}

struct fold *fold_plan(struct source *input, const struct expr *key, const struct accumulator *const *accumulators,
                       size_t count, struct arena *arena) {
    struct series_source *source = series_source_of(input);
    if (source == NULL || !series_source_has_batches(source)) {
        return NULL;
    }
    struct fold *fold = ARENA_NEW(arena, struct fold);
    *fold =
        (struct fold){source, series_source_options(source), GRAIN_NONE, ARENA_ARRAY(arena, struct feed, count), count};
    bool can = grain_add(fold->series, key, arena, &fold->grain);
    for (size_t i = 0; can && i < count; i++) {
        can = plan_feed(fold, accumulators[i], arena, &fold->feeds[i]);
    }
    return can ? fold : NULL;
}

static bool add_as_documents(struct fold *fold, struct run run, struct error *err) {
    struct block *block = fold->batch.range.block;
    bool ok = true;
    for (size_t i = 0; ok && i < run.count; i++) {
        struct slice document = block_reading(block, fold->series, run.rows[i], fold->batch.choice, &fold->document);
        ok = block_check(block, err) && fold->target.add_document(fold->target.context, document, fold->op, err);
    }
    return ok;
}

static struct value value_at(const struct column_set *set, size_t row) {
    for (size_t c = 0; c < set->count; c++) {
        const struct column *column = set->items[c];
        if (column->has == NULL || column->has[row]) {
            return column_value_of_cell(column, column->cells != NULL ? column->cells[row] : 0);
        }
    }
    return value_missing();
}

/* The first of the least or the greatest, in a column of numbers or dates with no NaN. */
static uint64_t extreme_cell(const struct column *column, struct run run, bool wants_least) {
    const uint64_t *cells = column->cells;
    uint64_t best = cells[run.rows[0]];
    if (column->type == BSON_TYPE_DOUBLE) {
        double sign = wants_least ? -1 : 1;
        double highest = sign * cell_to_double(best);
        for (size_t i = 1; i < run.count; i++) {
            double number = sign * cell_to_double(cells[run.rows[i]]);
            highest = number > highest ? number : highest;
        }
        return cell_of_double(sign * highest);
    }
    for (size_t i = 1; i < run.count; i++) {
        int64_t number = (int64_t)cells[run.rows[i]];
        best = (uint64_t)(wants_least ? min_int64(number, (int64_t)best) : max_int64(number, (int64_t)best));
    }
    return best;
}

static __int128 sum_of_cells(const struct column *column, struct run run) {
    __int128 sum = 0;
    for (size_t i = 0; i < run.count; i++) {
        sum += (int64_t)column->cells[run.rows[i]];
    }
    return sum;
}

static bool feed_columns(const struct feed *feed, struct run run, struct accumulator_state *state, struct error *err) {
    const struct column *only =
        feed->columns.count == 1 && feed->columns.items[0]->has == NULL ? feed->columns.items[0] : NULL;
    if (feed->shortcut == SHORTCUT_FIRST || feed->shortcut == SHORTCUT_LAST) {
        return accumulator_add(
            state, value_at(&feed->columns, run.rows[feed->shortcut == SHORTCUT_FIRST ? 0 : run.count - 1]), err);
    }
    if (only != NULL && (only->flags & COLUMN_HAS_RANGE) != 0 &&
        (feed->shortcut == SHORTCUT_LEAST || feed->shortcut == SHORTCUT_GREATEST)) {
        return accumulator_add(
            state, column_value_of_cell(only, extreme_cell(only, run, feed->shortcut == SHORTCUT_LEAST)), err);
    }
    if (only != NULL && feed->shortcut == SHORTCUT_SUM &&
        (only->type == BSON_TYPE_INT32 || only->type == BSON_TYPE_INT64) &&
        accumulator_add_integers(state, only->type, sum_of_cells(only, run), (int64_t)run.count)) {
        return true;
    }
    bool are_doubles = only != NULL && only->type == BSON_TYPE_DOUBLE;
    bool ok = true;
    for (size_t i = 0; ok && i < run.count; i++) {
        ok = accumulator_add(state,
                             are_doubles ? value_double(cell_to_double(only->cells[run.rows[i]]))
                                         : value_at(&feed->columns, run.rows[i]),
                             err);
    }
    return ok;
}

static bool feed_constant(struct fold *fold, const struct feed *feed, struct slice stub, size_t count,
                          struct accumulator_state *state, struct error *err) {
    struct value value;
    if (!expr_evaluate(feed->input, stub, &fold->scratch, fold->op, &value, err)) {
        return false;
    }
    if (feed->shortcut == SHORTCUT_SUM && value_is_integer(value) &&
        accumulator_add_integers(state, value.type, (__int128)value_as_int64(value) * (int64_t)count, (int64_t)count)) {
        return true;
    }
    size_t times = feed->shortcut == SHORTCUT_SUM || feed->shortcut == SHORTCUT_OTHER ? count : 1;
    bool ok = true;
    for (size_t i = 0; ok && i < times; i++) {
        ok = accumulator_add(state, value, err);
    }
    return ok;
}

static bool add_run(struct fold *fold, struct run run, struct error *err) {
    struct block *block = fold->batch.range.block;
    int64_t time_ms = fold->grain.ms > 0 ? block_times(block)[run.rows[0]] : block->header.first_ms;
    struct slice stub = timeseries_stub(fold->series, time_ms, block->header.label, &fold->document);
    struct accumulator_state **states = NULL;
    arena_reset(&fold->scratch);
    bool ok = fold->target.find_states(fold->target.context, stub, fold->op, &states, err);
    for (size_t i = 0; ok && states != NULL && i < fold->count; i++) {
        const struct feed *feed = &fold->feeds[i];
        ok = feed->kind == FEED_CONSTANT ? feed_constant(fold, feed, stub, run.count, states[i], err)
                                         : feed_columns(feed, run, states[i], err);
    }
    return ok && (states != NULL || add_as_documents(fold, run, err));
}

/* False if the block's columns cannot feed some accumulator. */
static bool load_columns(struct fold *fold, struct block *block) {
    bool can = block->header.is_packed && block->header.first_ms >= fold->grain.from_ms;
    for (struct feed *feed = fold->feeds; can && feed < fold->feeds + fold->count; feed++) {
        if (feed->kind == FEED_TIMES) {
            fold->times = (struct column){
                .type = BSON_TYPE_DATE_TIME, .flags = COLUMN_HAS_RANGE, .cells = (uint64_t *)block_times(block)};
            feed->columns = (struct column_set){{&fold->times}, 1};
        } else if (feed->kind == FEED_COLUMNS) {
            can = columns_at(block, expr_as_path(feed->input), &feed->columns);
            for (size_t c = 0; can && c < feed->columns.count; c++) {
                column_decode(block, feed->columns.items[c]);
            }
        }
    }
    return can;
}

/* How many of the readings lie in the grain of the first. */
static size_t run_length(const struct fold *fold, struct run rest) {
    int64_t grain_ms = fold->grain.ms;
    if (grain_ms == 0) {
        return rest.count;
    }
    const int64_t *times = block_times(fold->batch.range.block);
    int64_t first_ms = times[rest.rows[0]];
    int64_t last_ms = add_saturating(first_ms, grain_ms - 1 - (first_ms % grain_ms + grain_ms) % grain_ms);
    size_t low = 1;
    for (size_t high = rest.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (times[rest.rows[middle]] <= last_ms) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool add_batch(struct fold *fold, struct error *err) {
    struct block_range *range = &fold->batch.range;
    struct block part;
    if (!range->block->header.is_packed) { /* The rows of a segment may be more than a position can count. */
        part = block_of_rows(range->block->header.label, range->block->rows + range->first, range->end - range->first,
                             range->block->arena);
        *range = (struct block_range){&part, 0, part.header.count};
    }
    uint16_t rows[BLOCK_READINGS_MAX] = {0};
    struct run rest = {rows};
    const bool *passes = fold->batch.passes;
    for (size_t i = 0, first = range->first, count = range->end - first; i < count; i++) {
        rows[rest.count] = (uint16_t)(first + i);
        rest.count += passes == NULL || passes[i];
    }
    if (rest.count > 0 && !load_columns(fold, range->block)) {
        return add_as_documents(fold, rest, err);
    }
    bool ok = block_check(range->block, err);
    while (ok && rest.count > 0) {
        size_t length = run_length(fold, rest);
        ok = add_run(fold, (struct run){rest.rows, length}, err);
        rest = (struct run){rest.rows + length, rest.count - length};
    }
    return ok && block_check(range->block, err);
}

bool fold_run(struct fold *fold, struct operation *op, struct fold_target target, struct error *err) {
    fold->op = op;
    fold->target = target;
    bool ok = series_source_next_batch(fold->source, op, &fold->batch, err);
    while (ok && fold->batch.range.block != NULL) {
        ok = add_batch(fold, err) && series_source_next_batch(fold->source, op, &fold->batch, err);
    }
    buffer_free(&fold->document);
    arena_free(&fold->scratch);
    return ok;
}
