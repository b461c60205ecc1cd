#include "bin/ebb/top_view.h"

#include "bin/ebb/figures.h"
#include "bin/ebb/reply.h"
#include "bin/ebb/table.h"

enum { UNKNOWN = -1, TREND_ROOM_MIN = 72 };

struct row {
    const struct ttl_index *index;
    int64_t rate;
    int64_t rank; /* The highest comes first. */
};

static int64_t status_number(const struct top_view *view, const char *path) {
    return reply_number(view->latest->status, path);
}

static int64_t per_second(const struct top_view *view, int64_t now, int64_t before) {
    int64_t elapsed_ms = status_number(view, "uptimeMillis") - reply_number(view->earlier->status, "uptimeMillis");
    return (int64_t)((double)max_int64(now - before, 0) * 1000 / (double)elapsed_ms + 0.5);
}

static int64_t status_rate(const struct top_view *view, const char *path) {
    return view->earlier == NULL
               ? UNKNOWN
               : per_second(view, status_number(view, path), reply_number(view->earlier->status, path));
}

static const char *rate_text(struct arena *arena, int64_t rate, const char *(*figure)(struct arena *, int64_t)) {
    return rate == UNKNOWN ? "-" : arena_format(arena, "%s/s", figure(arena, rate));
}

static int64_t operations_rate(const struct top_view *view, struct arena *arena) {
    int64_t total = 0;
    FOR_EACH_FIELD (counter, reply_part(view->latest->status, "opcounters")) {
        total += status_rate(view, arena_format(arena, "opcounters.%.*s", SLICE_ARGS(counter.name)));
    }
    return max_int64(total, UNKNOWN);
}

static int64_t total_backlog(struct ttl_indexes indexes, bool only_held) {
    int64_t total = 0;
    for (size_t i = 0; i < indexes.count; i++) {
        struct slice fields = indexes.items[i].fields;
        total += !only_held || !value_is_nullish(reply_get(fields, "heldBy")) ? reply_number(fields, "backlog") : 0;
    }
    return total;
}

static bool is_same_run(struct slice earlier, struct slice later) {
    return value_identical(reply_get(earlier, "host"), reply_get(later, "host")) &&
           reply_number(earlier, "pid") == reply_number(later, "pid") &&
           reply_number(earlier, "uptimeMillis") < reply_number(later, "uptimeMillis");
}

void top_view_take(struct top_view *view, struct sample *sample) {
    if (sample->has_failed) {
        /* The first failure tells the cause; later ones may say only that the driver is resting. */
        sample_free(view->failure != NULL ? sample : NULL);
        view->failure = view->failure != NULL ? view->failure : sample;
        return;
    }
    sample_free(view->failure);
    sample_free(view->earlier);
    view->failure = NULL;
    view->earlier = view->latest;
    view->latest = sample;
    if (view->earlier != NULL && !is_same_run(view->earlier->status, sample->status)) {
        sample_free(view->earlier);
        view->earlier = NULL;
    }
    const int64_t values[TREND_COUNT] = {
        [TREND_REMOVED] = status_rate(view, "metrics.ttl.deletedDocuments"),
        [TREND_BACKLOG] = total_backlog(ttl_read(&sample->arena, sample->report), false),
        [TREND_TRAFFIC] = operations_rate(view, &sample->arena),
        [TREND_DISK] = status_number(view, "storageEngine.tableFileBytes"),
    };
    for (size_t i = 0; i < TREND_COUNT; i++) {
        memmove(view->trends[i], view->trends[i] + 1, (TREND_LENGTH - 1) * sizeof(int64_t));
        view->trends[i][TREND_LENGTH - 1] = values[i];
    }
}

void top_view_free(struct top_view *view) {
    sample_free(view->latest);
    sample_free(view->earlier);
    sample_free(view->failure);
}

static void draw_heading(const struct top_view *view, const char *address, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    struct slice status = view->latest->status;
    const char *member = reply_text(arena, status, "repl.me");
    sheet_add(sheet, TONE_STRONG, "%s", member[0] != '\0' ? member : address);
    if (member[0] != '\0') {
        const char *role = value_is_true(reply_get(status, "repl.isWritablePrimary")) ? "primary"
                           : value_is_true(reply_get(status, "repl.secondary"))       ? "secondary"
                                                                                      : "member";
        sheet_add(sheet, TONE_PLAIN, "  %s of %s", role, reply_text(arena, status, "repl.setName"));
    }
    sheet_line(sheet, TONE_QUIET, "  up %s  %s", figure_duration(arena, status_number(view, "uptimeMillis")),
               figure_time(arena, status_number(view, "localTime")));
    if (view->failure != NULL) {
        sheet_line(sheet, TONE_BAD, "No answer since then; still trying: %s", view->failure->failure.message);
    }
    ttl_add_warnings(view->latest->report, sheet);
}

/* Leaves the line open. */
static void draw_trend(const struct top_view *view, enum trend trend, const char *title, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    int64_t value = view->trends[trend][TREND_LENGTH - 1];
    const char *figure = trend == TREND_DISK      ? figure_bytes(arena, value)
                         : trend == TREND_BACKLOG ? figure_count(arena, value)
                                                  : rate_text(arena, value, figure_count);
    sheet_add(sheet, TONE_PLAIN, "%-8s", title);
    sheet_add(sheet, TONE_STRONG, "%11s  ", figure);
    if (sheet->width == 0 || sheet->width >= TREND_ROOM_MIN) {
        sheet_add(sheet, TONE_PLOT, "%s  ", figure_sparkline(arena, view->trends[trend], TREND_LENGTH));
    }
}

static void draw_server(const struct top_view *view, struct ttl_indexes indexes, struct sheet *sheet) {
    static const char *const kinds[] = {"insert", "query", "update", "delete"};
    struct arena *arena = sheet->spans.arena;
    draw_trend(view, TREND_REMOVED, "Removed", sheet);
    sheet_line(sheet, TONE_PLAIN, "%s since the start",
               figure_count(arena, status_number(view, "metrics.ttl.deletedDocuments")));
    draw_trend(view, TREND_BACKLOG, "Backlog", sheet);
    sheet_line(sheet, TONE_PLAIN, "%s held on purpose", figure_count(arena, total_backlog(indexes, true)));
    draw_trend(view, TREND_DISK, "Disk", sheet);
    sheet_line(sheet, TONE_PLAIN, "%s free of %s",
               figure_bytes(arena, status_number(view, "storageEngine.diskFreeBytes")),
               figure_bytes(arena, status_number(view, "storageEngine.diskTotalBytes")));
    draw_trend(view, TREND_TRAFFIC, "Traffic", sheet);
    sheet_line(sheet, TONE_PLAIN, "in %s, out %s", rate_text(arena, status_rate(view, "network.bytesIn"), figure_bytes),
               rate_text(arena, status_rate(view, "network.bytesOut"), figure_bytes));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int64_t rate = status_rate(view, arena_format(arena, "opcounters.%s", kinds[i]));
        sheet_add(sheet, TONE_QUIET, "  %s %s", kinds[i], rate_text(arena, rate, figure_count));
    }
    sheet_line(sheet, TONE_QUIET, "  connections %s", figure_count(arena, status_number(view, "connections.current")));
}

/* Both lists are in the server's order, so the search starts where the last one ended. */
static int64_t removal_rate(const struct top_view *view, const struct ttl_index *index, struct ttl_indexes earlier,
                            size_t *position) {
    for (size_t tried = 0; tried < earlier.count; tried++) {
        const struct ttl_index *before = &earlier.items[(*position)++ % earlier.count];
        if (strcmp(before->ns.text, index->ns.text) == 0 && strcmp(before->name.text, index->name.text) == 0) {
            return per_second(view, reply_number(index->fields, "removed.documents"),
                              reply_number(before->fields, "removed.documents"));
        }
    }
    return UNKNOWN;
}

static int compare_rows(const void *left, const void *right) {
    const struct row *a = left;
    const struct row *b = right;
    return a->rank != b->rank ? (a->rank < b->rank) - (a->rank > b->rank) : (int)(a->index - b->index);
}

static struct row *sorted_rows(const struct top_view *view, struct ttl_indexes indexes, struct arena *arena) {
    struct ttl_indexes earlier = ttl_read(arena, view->earlier != NULL ? view->earlier->report : document_empty());
    struct row *rows = ARENA_ARRAY(arena, struct row, indexes.count);
    size_t position = 0;
    for (size_t i = 0; i < indexes.count; i++) {
        const struct ttl_index *index = &indexes.items[i];
        int64_t rate = removal_rate(view, index, earlier, &position);
        const int64_t ranks[ORDER_COUNT] = {index->concern, reply_number(index->fields, "backlog"), rate};
        rows[i] = (struct row){index, rate, ranks[view->order]};
    }
    qsort(rows, indexes.count, sizeof *rows, compare_rows);
    return rows;
}

static struct span forecast_cell(struct arena *arena, const struct ttl_index *index) {
    int64_t counts[SAMPLE_FORECAST_STEPS];
    for (size_t i = 0; i < SAMPLE_FORECAST_STEPS; i++) {
        counts[i] = reply_number(index->fields, arena_format(arena, "forecast.%zu", i));
    }
    return (struct span){figure_sparkline(arena, counts, SAMPLE_FORECAST_STEPS), TONE_PLOT};
}

static void draw_indexes(const struct top_view *view, struct ttl_indexes indexes, struct sheet *sheet) {
    static const struct column columns[] = {
        {"COLLECTION", COLUMN_NAME},     {"INDEX", COLUMN_NAME, 2},       {"TTL", COLUMN_NUMBER, 5},
        {"REMOVED/S", COLUMN_NUMBER, 1}, {"BACKLOG", COLUMN_NUMBER},      {"LAG", COLUMN_NUMBER, 3},
        {"NEXT", COLUMN_NUMBER, 7},      {"DUE IN 1H", COLUMN_NUMBER, 4}, {"NOW ....... +1H", COLUMN_TEXT, 6},
        {"STATE", COLUMN_NAME},
    };
    struct arena *arena = sheet->spans.arena;
    struct table table = table_new(arena, columns, COUNT_OF(columns));
    const struct row *rows = sorted_rows(view, indexes, arena);
    for (const struct row *row = rows; row < rows + indexes.count; row++) {
        const struct ttl_index *index = row->index;
        const struct span cells[COUNT_OF(columns)] = {
            index->ns,
            index->name,
            index->lifetime,
            {row->rate == UNKNOWN ? "-" : figure_count(arena, row->rate), row->rate > 0 ? TONE_PLAIN : TONE_QUIET},
            ttl_count(arena, index, reply_number(index->fields, "backlog")),
            index->lag,
            index->next,
            ttl_count(arena, index, reply_number(index->fields, "due.hour")),
            forecast_cell(arena, index),
            index->state,
        };
        table_add_row(&table, cells);
    }
    table_draw(&table, view->first_row, view->rows_shown, sheet);
}

const char *top_view_draw(struct top_view *view, const char *address, size_t height, struct sheet *sheet) {
    static const char *const order_names[ORDER_COUNT] = {"problems", "backlog", "removed/s"};
    struct arena *arena = sheet->spans.arena;
    struct ttl_indexes indexes = ttl_read(arena, view->latest->report);
    draw_heading(view, address, sheet);
    sheet_end_line(sheet);
    draw_server(view, indexes, sheet);
    sheet_end_line(sheet);
    if (indexes.count == 0) {
        sheet_line(sheet, TONE_QUIET, "There are no TTL indexes.");
        return "q quit";
    }
    size_t above = sheet->line_count + 1;
    view->rows_shown = min_size(max_size(height, above + 1) - above, indexes.count);
    view->first_row = min_size(view->first_row, indexes.count - view->rows_shown);
    draw_indexes(view, indexes, sheet);
    return arena_format(arena, "q quit   s sort (%s first)   ↑↓ scroll (%zu-%zu of %zu)", order_names[view->order],
                        view->first_row + 1, view->first_row + view->rows_shown, indexes.count);
}
