#include "bin/ebb/table.h"

#include "bin/ebb/glyphs.h"

enum { GAP = 2, NAME_WIDTH_FAIR = 20, NAME_WIDTH_MIN = 6 };

static void add_cell(struct table *table, struct span cell) {
    cell.text = glyphs_escape(table->cells.arena, slice_from_text(cell.text));
    *BUFFER_PUSH(&table->cells, struct span) = cell;
}

struct table table_new(struct arena *arena, const struct column *columns, size_t column_count) {
    struct table table = {columns, column_count, {.arena = arena}};
    for (size_t i = 0; i < column_count; i++) {
        add_cell(&table, (struct span){columns[i].title, TONE_QUIET});
    }
    return table;
}

void table_add_row(struct table *table, const struct span *cells) {
    for (size_t i = 0; i < table->column_count; i++) {
        add_cell(table, cells[i]);
    }
}

/* Here and below, a column that is left out has the width 0. */
static size_t total_width(const struct table *table, const size_t *widths, size_t name_width_max) {
    size_t total = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        size_t width = table->columns[i].kind == COLUMN_NAME ? min_size(widths[i], name_width_max) : widths[i];
        total += width > 0 ? width + GAP : 0;
    }
    return total - GAP;
}

static bool leave_one_out(const struct table *table, size_t *widths) {
    int highest = 0;
    size_t *least_needed = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i] > 0 && table->columns[i].spare > highest) {
            highest = table->columns[i].spare;
            least_needed = &widths[i];
        }
    }
    if (least_needed != NULL) {
        *least_needed = 0;
    }
    return least_needed != NULL;
}

static void fit(const struct table *table, size_t *widths, size_t room) {
    while (total_width(table, widths, NAME_WIDTH_FAIR) > room && leave_one_out(table, widths)) {
    }
    size_t name_width = room;
    while (name_width > NAME_WIDTH_MIN && total_width(table, widths, name_width) > room) {
        name_width--;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        widths[i] = table->columns[i].kind == COLUMN_NAME ? min_size(widths[i], name_width) : widths[i];
    }
}

static void draw_row(const struct table *table, const size_t *widths, size_t row, struct sheet *sheet) {
    const struct span *cells = BUFFER_ITEMS(&table->cells, struct span) + row * table->column_count;
    size_t spaces = 0; /* Written only before more text, so that no line ends in any. */
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i] == 0) {
            continue;
        }
        const char *text = glyphs_fit(sheet->spans.arena, cells[i].text, widths[i]);
        size_t padding = widths[i] - glyphs_width(text);
        size_t before = table->columns[i].kind == COLUMN_NUMBER ? padding : 0;
        if (text[0] == '\0') {
            spaces += padding + GAP;
        } else {
            sheet_add(sheet, cells[i].tone, "%*s%s", (int)(spaces + before), "", text);
            spaces = padding - before + GAP;
        }
    }
    sheet_end_line(sheet);
}

void table_draw(const struct table *table, size_t first, size_t count, struct sheet *sheet) {
    size_t *widths = ARENA_ARRAY(sheet->spans.arena, size_t, table->column_count);
    size_t rows = BUFFER_COUNT(&table->cells, struct span) / table->column_count;
    for (size_t i = 0; i < rows * table->column_count; i++) {
        size_t *width = &widths[i % table->column_count];
        *width = max_size(*width, glyphs_width(BUFFER_ITEMS(&table->cells, struct span)[i].text));
    }
    if (sheet->width > 0) {
        fit(table, widths, sheet->width);
    }
    draw_row(table, widths, 0, sheet);
    for (size_t row = first + 1; row < rows && row - first <= count; row++) {
        draw_row(table, widths, row, sheet);
    }
}
