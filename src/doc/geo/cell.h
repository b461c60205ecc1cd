/* doc/geo/cell.h: the cells of a quadtree, numbered as S2 numbers them. Index keys hold these numbers.
 *
 * Three bits choose a face of the cube round the sphere (a plane has only face 0), two bits for each level choose a
 * quarter, and then comes a 1. So a cell and all within it make one range of numbers, with the cell in the middle. */
#pragma once

#include "base/compiler.h"

enum { CELL_LEVEL_MAX = 30, CELL_FACES = 6, CELL_CHILDREN = 4 };

/* Both ends are included. */
struct cell_range {
    uint64_t first, last;
};

static inline uint64_t cell_last_bit(uint64_t cell) {
    return cell & -cell;
}

static inline int cell_level(uint64_t cell) {
    return CELL_LEVEL_MAX - __builtin_ctzll(cell) / 2;
}

static inline uint64_t cell_of_face(uint64_t face) {
    return (2 * face + 1) << (2 * CELL_LEVEL_MAX);
}

/* Of a cell below level 0. */
static inline uint64_t cell_parent(uint64_t cell) {
    uint64_t bit = cell_last_bit(cell) << 2;
    return (cell & -bit) | bit;
}

/* Of a cell above CELL_LEVEL_MAX. */
static inline uint64_t cell_child(uint64_t cell, uint64_t position) {
    uint64_t bit = cell_last_bit(cell);
    return cell - bit + (2 * position + 1) * (bit >> 2);
}

static inline struct cell_range cell_range_of(uint64_t cell) {
    return (struct cell_range){cell - (cell_last_bit(cell) - 1), cell + (cell_last_bit(cell) - 1)};
}
