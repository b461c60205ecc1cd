#include "store/cells.h"

enum { FIRST_SEATS = 32, BLOCK_CELLS = 256, CELLS_BYTES_MAX = 4 * MIB };

struct cell {
    size_t bound_end; /* In `bounds`. */
    int64_t seats;
};

static size_t count_of(const struct cells *cells) {
    return BUFFER_COUNT(&cells->items, struct cell);
}

static struct cell *cell_at(const struct cells *cells, size_t at) {
    return &BUFFER_ITEMS(&cells->items, struct cell)[at];
}

static struct slice bound_at(const struct cells *cells, size_t at) {
    if (at == 0 || at == count_of(cells)) {
        return (struct slice){0};
    }
    size_t start = cell_at(cells, at - 1)->bound_end;
    return slice_of(cells->bounds.data + start, cell_at(cells, at)->bound_end - start);
}

static void add_cell(struct cells *cells, struct slice bound, int64_t seats) {
    buffer_add(&cells->bounds, bound);
    *BUFFER_PUSH(&cells->items, struct cell) = (struct cell){cells->bounds.size, seats};
}

static void halve(struct cells *cells) {
    struct cells joined = {.halvings = cells->halvings + 1};
    for (size_t at = 0; at < count_of(cells); at += 2) {
        int64_t next_seats = at + 1 < count_of(cells) ? cell_at(cells, at + 1)->seats : 0;
        add_cell(&joined, bound_at(cells, at), cell_at(cells, at)->seats + next_seats);
    }
    cells_free(cells);
    *cells = joined;
}

void cells_append(struct cells *cells, struct slice key) {
    if (count_of(cells) == 0) {
        add_cell(cells, (struct slice){0}, 0);
    }
    struct cell *last = cell_at(cells, count_of(cells) - 1);
    if (last->seats < (int64_t)FIRST_SEATS << cells->halvings || key.size > CELLS_BYTES_MAX / 4) {
        last->seats++;
        return;
    }
    add_cell(cells, key, 1);
    while (cells->items.size + cells->bounds.size > CELLS_BYTES_MAX) {
        halve(cells);
    }
}

static void add_to_totals(struct cells *cells, size_t at, int64_t before, int64_t added) {
    BUFFER_ITEMS(&cells->blocks, int64_t)[at / BLOCK_CELLS] += added;
    cells->seats += added;
    cells->squares += (double)added * (double)(2 * before + added);
}

void cells_finish(struct cells *cells) {
    if (count_of(cells) == 0) {
        add_cell(cells, (struct slice){0}, 0);
    }
    for (size_t at = 0; at < count_of(cells); at++) {
        if (at % BLOCK_CELLS == 0) {
            *BUFFER_PUSH(&cells->blocks, int64_t) = 0;
        }
        add_to_totals(cells, at, 0, cell_at(cells, at)->seats);
    }
}

void cells_free(struct cells *cells) {
    buffer_free(&cells->items);
    buffer_free(&cells->bounds);
    buffer_free(&cells->blocks);
    *cells = (struct cells){0};
}

void cells_add_seats(struct cells *cells, struct slice key, int64_t count) {
    size_t low = 0;
    for (size_t high = count_of(cells); high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(slice_compare(bound_at(cells, middle), key) <= 0 ? &low : &high) = middle;
    }
    add_to_totals(cells, low, cell_at(cells, low)->seats, count);
    cell_at(cells, low)->seats += count;
}

struct seat cells_seat(const struct cells *cells, int64_t number) {
    size_t at = 0;
    for (const int64_t *block = BUFFER_ITEMS(&cells->blocks, int64_t); number >= *block; at += BLOCK_CELLS) {
        number -= *block++;
    }
    while (number >= cell_at(cells, at)->seats) {
        number -= cell_at(cells, at++)->seats;
    }
    return (struct seat){bound_at(cells, at), bound_at(cells, at + 1), number};
}
