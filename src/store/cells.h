/* store/cells.h: a table's keys, cut into ranges that each have a number of seats (store/draw.h). Only store/ may
 * include it. It takes no lock. A zeroed list is empty. */
#pragma once

#include "base/buffer.h"

struct cells {
    struct buffer items;  /* Of struct cell, in key order. */
    struct buffer bounds; /* Their lower bounds, one after another. The first is empty. */
    struct buffer blocks; /* Of int64_t: the seats of each run of cells. */
    int halvings;         /* How often neighbours have been joined, to save memory. */
    int64_t seats;
    double squares; /* The sum of the square of each cell's seats. */
};

/* Gives each key a seat, in order; then cells_finish(). */
void cells_append(struct cells *cells, struct slice key);
void cells_finish(struct cells *cells);
void cells_free(struct cells *cells);

/* The rest take a finished list. */
void cells_add_seats(struct cells *cells, struct slice key, int64_t count);

/* Borrows from the list. */
struct seat {
    struct slice lower, upper; /* Of its cell. The last has an empty upper bound. */
    int64_t rank;              /* Within the cell. */
};

/* `number` is below cells->seats. */
struct seat cells_seat(const struct cells *cells, int64_t number);
