/* bin/ebb/table.h: rows and columns on a sheet. To fit its width, long names are cut and lesser columns left out. */
#pragma once

#include "bin/ebb/sheet.h"

enum column_kind { COLUMN_NAME, COLUMN_NUMBER, COLUMN_TEXT };

struct column {
    const char *title;
    enum column_kind kind;
    int spare; /* The highest is left out first; 0 never is. */
};

struct table {
    const struct column *columns;
    size_t column_count;
    struct buffer cells; /* Row by row, with the titles first. */
};

struct table table_new(struct arena *arena, const struct column *columns, size_t column_count);
/* Takes a cell for each column. */
void table_add_row(struct table *table, const struct span *cells);
/* The titles, and then at most `count` rows from `first` on. All the rows decide the widths. */
void table_draw(const struct table *table, size_t first, size_t count, struct sheet *sheet);
