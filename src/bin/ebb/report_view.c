#include "bin/ebb/report_view.h"

#include "bin/ebb/figures.h"
#include "bin/ebb/glyphs.h"
#include "bin/ebb/reply.h"
#include "bin/ebb/shell.h"
#include "bin/ebb/table.h"
#include "bin/ebb/ttl.h"

enum { BAR_WIDTH = 40, ID_WIDTH_MAX = 120 };

struct bar {
    const char *label;
    int64_t count;
    enum tone tone;
};

static void add_bar(struct buffer *bars, const char *label, int64_t count, enum tone tone) {
    *BUFFER_PUSH(bars, struct bar) = (struct bar){label, count, tone};
}

static int64_t peak_of(const struct buffer *bars) {
    int64_t peak = 0;
    for (size_t i = 0; i < BUFFER_COUNT(bars, struct bar); i++) {
        peak = max_int64(peak, BUFFER_ITEMS(bars, struct bar)[i].count);
    }
    return peak;
}

static void draw_bars(const struct buffer *bars, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    const struct bar *items = BUFFER_ITEMS(bars, struct bar);
    size_t count = BUFFER_COUNT(bars, struct bar);
    int64_t peak = peak_of(bars);
    size_t text_width = 0;
    for (size_t i = 0; i < count; i++) {
        text_width = max_size(text_width, strlen(items[i].label) + strlen("  ") + strlen(figure_count(arena, peak)));
    }
    size_t used = text_width + 2 * strlen("  ");
    size_t bar_width = sheet->width == 0 ? BAR_WIDTH : min_size(BAR_WIDTH, max_size(sheet->width, used + 1) - used);
    for (size_t i = 0; i < count; i++) {
        sheet_add(sheet, items[i].count > 0 ? TONE_PLAIN : TONE_QUIET, "  %s%*s", items[i].label,
                  (int)(text_width - strlen(items[i].label)), figure_count(arena, items[i].count));
        if (items[i].count > 0) {
            sheet_add(sheet, items[i].tone, "  %s", figure_bar(arena, items[i].count, peak, bar_width));
        }
        sheet_end_line(sheet);
    }
}

static void add_due_bars(struct slice fields, struct buffer *bars) {
    static const char *const spans[][2] = {{"due.minute", "within a minute"},
                                           {"due.hour", "a minute to an hour"},
                                           {"due.day", "an hour to a day"},
                                           {"due.week", "a day to a week"}};
    int64_t sooner = 0;
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        int64_t due = reply_number(fields, spans[i][0]);
        add_bar(bars, spans[i][1], due - sooner, TONE_PLOT);
        sooner = due;
    }
}

static void add_forecast_bars(struct slice fields, int64_t step_s, struct buffer *bars) {
    struct slice forecast = reply_part(fields, "forecast");
    int64_t from_ms = 0;
    FOR_EACH_FIELD (step, forecast) {
        const char *label = arena_format(bars->arena, "%s to %s", figure_duration(bars->arena, from_ms),
                                         figure_duration(bars->arena, from_ms + step_s * 1000));
        add_bar(bars, label, reply_number(forecast, (const char *)step.name.data), TONE_PLOT);
        from_ms += step_s * 1000;
    }
}

static void draw_histogram(const struct ttl_index *index, int64_t step_s, struct sheet *sheet) {
    struct buffer bars = {.arena = sheet->spans.arena};
    add_bar(&bars, "expired, still stored", reply_number(index->fields, "backlog"), TONE_WARN);
    if (step_s > 0) {
        add_forecast_bars(index->fields, step_s, &bars);
    } else {
        add_due_bars(index->fields, &bars);
    }
    if (peak_of(&bars) > 0) {
        sheet_end_line(sheet);
        sheet_add(sheet, TONE_STRONG, "%s", index->ns.text);
        sheet_line(sheet, TONE_PLAIN, " %s%s", index->name.text,
                   value_is_true(reply_get(index->fields, "estimated")) ? " (estimated)" : "");
        draw_bars(&bars, sheet);
    }
}

static void draw_table(struct ttl_indexes indexes, struct sheet *sheet) {
    static const struct column columns[] = {
        {"COLLECTION", COLUMN_NAME},   {"INDEX", COLUMN_NAME},       {"TTL", COLUMN_NUMBER, 1},
        {"REMOVED", COLUMN_NUMBER, 3}, {"BACKLOG", COLUMN_NUMBER},   {"LAG", COLUMN_NUMBER, 2},
        {"NEXT", COLUMN_NUMBER, 4},    {"MINUTE", COLUMN_NUMBER, 5}, {"HOUR", COLUMN_NUMBER, 6},
        {"DAY", COLUMN_NUMBER, 7},     {"WEEK", COLUMN_NUMBER, 8},   {"STATE", COLUMN_NAME},
    };
    struct arena *arena = sheet->spans.arena;
    struct table table = table_new(arena, columns, COUNT_OF(columns));
    for (const struct ttl_index *index = indexes.items; index < indexes.items + indexes.count; index++) {
        const struct span cells[COUNT_OF(columns)] = {
            index->ns,
            index->name,
            index->lifetime,
            {figure_count(arena, reply_number(index->fields, "removed.documents"))},
            ttl_count(arena, index, reply_number(index->fields, "backlog")),
            index->lag,
            index->next,
            ttl_count(arena, index, reply_number(index->fields, "due.minute")),
            ttl_count(arena, index, reply_number(index->fields, "due.hour")),
            ttl_count(arena, index, reply_number(index->fields, "due.day")),
            ttl_count(arena, index, reply_number(index->fields, "due.week")),
            index->state,
        };
        table_add_row(&table, cells);
    }
    table_draw(&table, 0, indexes.count, sheet);
}

void report_draw(struct slice reply, const char *address, int64_t step_s, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    struct ttl_indexes indexes = ttl_read(arena, reply);
    sheet_line(sheet, TONE_STRONG, "%s TTL index%s at %s", figure_count(arena, (int64_t)indexes.count),
               indexes.count == 1 ? "" : "es", figure_time(arena, reply_number(reply, "now")));
    ttl_add_warnings(reply, sheet);
    if (indexes.count > 0) {
        sheet_end_line(sheet);
        draw_table(indexes, sheet);
    }
    ttl_add_mending(indexes, address, SIZE_MAX, sheet);
    for (size_t i = 0; i < indexes.count; i++) {
        draw_histogram(&indexes.items[i], step_s, sheet);
    }
}

static void draw_advice(const char *ns, struct slice advice, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    sheet_end_line(sheet);
    sheet_add(sheet, TONE_STRONG, "%s (%s)", reply_text(arena, advice, "cause"),
              figure_count(arena, reply_number(advice, "count")));
    sheet_line(sheet, TONE_PLAIN, ": %s", reply_text(arena, advice, "note"));
    const char *lead = "  Sample _ids: ";
    FOR_EACH_FIELD (id, reply_part(advice, "sampleIds")) {
        sheet_add(sheet, TONE_PLAIN, "%s%s", lead,
                  glyphs_fit(arena, glyphs_escape(arena, slice_from_text(shell_value(arena, id.value))), ID_WIDTH_MAX));
        lead = ", ";
    }
    sheet_end_line(sheet);
    struct value update = reply_get(advice, "update");
    if (!value_is_container(update)) {
        return;
    }
    sheet_line(sheet, TONE_PLAIN, "  In mongosh, this converts %s, of which %s would then expire at once:",
               figure_count(arena, reply_number(advice, "converts")),
               figure_count(arena, reply_number(advice, "wouldExpireNow")));
    sheet_line(sheet, TONE_PLOT, "    %s.updateMany(%s, %s)", shell_collection(arena, ns),
               shell_value(arena, value_document(reply_part(advice, "filter"))), shell_value(arena, update));
}

void report_draw_trial(struct slice reply, const char *rule, struct sheet *sheet) {
    struct arena *arena = sheet->spans.arena;
    const char *ns = reply_text(arena, reply, "ns");
    sheet_line(sheet, TONE_STRONG, "Dry run: %s, %s", ns, rule);
    sheet_line(sheet, TONE_PLAIN, "%s would expire now (%s). Nothing was changed.",
               figure_count(arena, reply_number(reply, "wouldExpireNow")),
               figure_bytes(arena, reply_number(reply, "bytes")));
    ttl_add_warnings(reply, sheet);
    sheet_end_line(sheet);

    struct buffer bars = {.arena = arena};
    if (reply_number(reply, "alreadyExpired") > 0) {
        add_bar(&bars, "expired already", reply_number(reply, "alreadyExpired"), TONE_QUIET);
    }
    add_bar(&bars, "would expire now", reply_number(reply, "wouldExpireNow"), TONE_BAD);
    add_bar(&bars, "would expire later", reply_number(reply, "expireLater"), TONE_PLOT);
    if (reply_number(reply, "outsideFilter") > 0) {
        add_bar(&bars, "outside the filter", reply_number(reply, "outsideFilter"), TONE_QUIET);
    }
    struct slice causes = reply_part(reply, "neverExpire");
    FOR_EACH_FIELD (cause, causes) {
        add_bar(&bars, arena_format(arena, "never: %s", glyphs_escape(arena, cause.name)),
                reply_number(causes, (const char *)cause.name.data), TONE_WARN);
    }
    draw_bars(&bars, sheet);
    FOR_EACH_FIELD (advice, reply_part(reply, "advice")) {
        if (advice.value.type == BSON_TYPE_DOCUMENT) {
            draw_advice(ns, advice.value.bytes, sheet);
        }
    }
}
