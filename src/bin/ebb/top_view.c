#include "bin/ebb/top_view.h"

#include "bin/ebb/figures.h"
#include "bin/ebb/reply.h"
#include "bin/ebb/table.h"

enum { TREND_WIDTH = 24, TREND_ROOM_MIN = 76 };

struct row {
    const struct ttl_index *index;
    int64_t rate;
    int64_t rank; /* The highest comes first. */
};

static const char *rate_text(struct arena *arena, int64_t rate, const char *(*figure)(struct arena *, int64_t)) {
    return rate == RATE_UNKNOWN ? "-" : arena_format(arena, "%s/s", figure(arena, rate));
}

static void draw_heading(const struct top_view *view, const char *address, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    struct slice status = view->recent.latest->status;
    const char *member = reply_text(arena, status, "repl.me");
    sheet_add(sheet, TONE_STRONG, "%s", member[0] != '\0' ? member : address);
    if (member[0] != '\0') {
        const char *role = value_is_true(reply_get(status, "repl.isWritablePrimary")) ? "primary"
                           : value_is_true(reply_get(status, "repl.secondary"))       ? "secondary"
                                                                                      : "member";
        sheet_add(sheet, TONE_PLAIN, "  %s of %s", role, reply_text(arena, status, "repl.setName"));
    }
    sheet_line(sheet, TONE_QUIET, "  up %s  %s", figure_duration(arena, recent_number(&view->recent, "uptimeMillis")),
               figure_time(arena, recent_number(&view->recent, "localTime")));
    if (view->recent.failure != NULL) {
        sheet_line(sheet, TONE_BAD, "No answer since then; still trying: %s", view->recent.failure->failure.message);
    }
    ttl_add_warnings(view->recent.latest->report, sheet);
}

static bool has_room_for_trends(const struct sheet *sheet) {
    return sheet->width == 0 || sheet->width >= TREND_ROOM_MIN;
}

/* The server's history of a figure, with the peak of a few steps in each column. Leaves the line open. */
static void draw_trend(const struct top_view *view, const char *title, const char *figure, const char *field,
                       struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    struct slice line =
        reply_part(view->recent.latest->report, arena_format(arena, "history.%d.%s", view->past, field));
    int64_t peaks[TREND_WIDTH];
    for (size_t i = 0; i < TREND_WIDTH; i++) {
        peaks[i] = TREND_UNSEEN;
    }
    size_t left = document_count(line);
    FOR_EACH_FIELD (step, line) {
        size_t back = --left / (TREND_STEPS / TREND_WIDTH);
        if (back < TREND_WIDTH && value_is_number(step.value)) {
            int64_t *peak = &peaks[TREND_WIDTH - 1 - back];
            *peak = max_int64(*peak, reply_number(line, (const char *)step.name.data));
        }
    }
    sheet_add(sheet, TONE_PLAIN, "%-8s", title);
    sheet_add(sheet, TONE_STRONG, "%11s  ", figure);
    if (has_room_for_trends(sheet)) {
        sheet_add(sheet, TONE_PLOT, "%s  ", figure_sparkline(arena, peaks, TREND_WIDTH));
    }
}

static void draw_past_axis(const struct top_view *view, struct sheet *sheet) {
    if (has_room_for_trends(sheet)) {
        const char *span = figure_duration(sheet->spans.arena, trend_step_ms(view->past) * TREND_STEPS);
        sheet_add(sheet, TONE_QUIET, "%21s-%-*snow", "", TREND_WIDTH - (int)strlen("-now"), span);
    }
    sheet_end_line(sheet);
}

static void draw_server(const struct top_view *view, struct ttl_indexes indexes, struct sheet *sheet) {
    static const char *const kinds[] = {"insert", "query", "update", "delete"};
    struct arena *arena = sheet->spans.arena;
    const struct recent *recent = &view->recent;
    int64_t disk_bytes = recent_number(recent, "storageEngine.tableFileBytes") +
                         recent_number(recent, "storageEngine.writeAheadLogBytes");
    draw_past_axis(view, sheet);
    draw_trend(view, "Removed", rate_text(arena, recent_rate(recent, "metrics.ttl.deletedDocuments"), figure_count),
               "removedPerSecond", sheet);
    sheet_line(sheet, TONE_PLAIN, "%s since the start",
               figure_count(arena, recent_number(recent, "metrics.ttl.deletedDocuments")));
    draw_trend(view, "Backlog", ttl_total_backlog(arena, indexes, false), "backlog", sheet);
    sheet_line(sheet, TONE_PLAIN, "%s held on purpose", ttl_total_backlog(arena, indexes, true));
    draw_trend(view, "Disk", figure_bytes(arena, disk_bytes), "diskBytes", sheet);
    sheet_line(sheet, TONE_PLAIN, "%s free of %s",
               figure_bytes(arena, recent_number(recent, "storageEngine.diskFreeBytes")),
               figure_bytes(arena, recent_number(recent, "storageEngine.diskTotalBytes")));
    draw_trend(view, "Traffic", rate_text(arena, recent_operations_rate(recent, arena), figure_count),
               "operationsPerSecond", sheet);
    sheet_line(sheet, TONE_PLAIN, "in %s, out %s",
               rate_text(arena, recent_rate(&view->recent, "network.bytesIn"), figure_bytes),
               rate_text(arena, recent_rate(&view->recent, "network.bytesOut"), figure_bytes));
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int64_t rate = recent_rate(&view->recent, arena_format(arena, "opcounters.%s", kinds[i]));
        sheet_add(sheet, TONE_QUIET, "  %s %s", kinds[i], rate_text(arena, rate, figure_count));
    }
    sheet_line(sheet, TONE_QUIET, "  connections %s",
               figure_count(arena, recent_number(&view->recent, "connections.current")));
}

static int compare_rows(const void *left, const void *right) {
    const struct row *a = left;
    const struct row *b = right;
    return a->rank != b->rank ? (a->rank < b->rank) - (a->rank > b->rank) : (int)(a->index - b->index);
}

static struct row *sorted_rows(const struct top_view *view, struct ttl_indexes indexes, struct arena *arena) {
    struct ttl_indexes earlier =
        ttl_read(arena, view->recent.earlier != NULL ? view->recent.earlier->report : document_empty());
    struct row *rows = ARENA_ARRAY(arena, struct row, indexes.count);
    size_t position = 0;
    for (size_t i = 0; i < indexes.count; i++) {
        const struct ttl_index *index = &indexes.items[i];
        int64_t rate = recent_removal_rate(&view->recent, index, earlier, &position);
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
            {row->rate == RATE_UNKNOWN ? "-" : figure_count(arena, row->rate), row->rate > 0 ? TONE_PLAIN : TONE_QUIET},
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
    struct ttl_indexes indexes = ttl_read(arena, view->recent.latest->report);
    draw_heading(view, address, sheet);
    draw_server(view, indexes, sheet);
    ttl_add_mending(indexes, address, 1, sheet);
    sheet_end_line(sheet);
    if (indexes.count == 0) {
        sheet_line(sheet, TONE_QUIET, "There are no TTL indexes.");
        return "q quit   p past";
    }
    size_t above = sheet->line_count + 1;
    view->rows_shown = min_size(max_size(height, above + 1) - above, indexes.count);
    view->first_row = min_size(view->first_row, indexes.count - view->rows_shown);
    draw_indexes(view, indexes, sheet);
    return arena_format(arena, "q quit  p past  s sort (%s first)  ↑↓ (%zu-%zu of %zu)", order_names[view->order],
                        view->first_row + 1, view->first_row + view->rows_shown, indexes.count);
}
