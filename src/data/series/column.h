/* data/series/column.h: the columns of a packed block, for its encoder and decoder and for queries.
 *
 * A *column* holds the values that one field has with one type. Small documents and arrays are *nested*: their column
 * has no values, and their fields have columns of their own. A reading's *shape* lists its columns in the order of its
 * fields. So any document comes back byte for byte, and one that is like its neighbours costs only its values.
 *
 * After the times, the ties and the shapes come the number of columns and, for each: its parent, type, flags, name and
 * count; a double's scale; a number's range; and its values. Those of a fixed size are one or two lists of numbers.
 * Others are a dictionary, and a list of positions in that. */
#pragma once

#include <math.h>

#include "data/series/block.h"
#include "doc/layout.h"

enum {
    COLUMN_DEPTH_MAX = 4,
    /* A reading with more fields is stored whole, and a block ends once it has more columns. */
    READING_COLUMNS_MAX = 1024,
    BLOCK_COLUMNS_MAX = 2 * READING_COLUMNS_MAX,
    BLOCK_CELLS_MAX = 256 * 1024, /* Readings times columns, before its last reading. */
    BLOCK_FIELDS_SIZE_MAX = MIB,  /* Likewise. */

    COLUMN_WHOLE = BSON_TYPE_EOD, /* The type of the column of readings that are stored whole. */
    COLUMN_IS_NESTED = 1,
    COLUMN_HAS_RANGE = 2,
    COLUMN_SCALE_MAX = 15,
    COLUMN_UNSCALED = COLUMN_SCALE_MAX + 1,
};

/* Doubles that people and instruments write have few decimals, so a column holds them as whole numbers, multiplied by
 * this, if that gives every one back bit for bit. */
static inline double column_factor(size_t scale) {
    static const double factors[COLUMN_SCALE_MAX + 1] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                         1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    return factors[scale];
}

/* A *cell* is a value in 64 bits: a whole number with its sign extended, or a double's bits. */
static inline double cell_to_double(uint64_t cell) {
    double real;
    memcpy(&real, &cell, sizeof real);
    return real;
}

static inline uint64_t cell_of_double(double real) {
    uint64_t cell;
    memcpy(&cell, &real, sizeof cell);
    return cell;
}

struct column {
    struct slice name;
    size_t parent; /* Its position plus 1, or 0 at the top. */
    size_t depth;
    uint8_t type;
    uint8_t flags;
    size_t count; /* Of the readings that have it. */
    size_t scale;
    uint64_t least, greatest; /* Cells. */
    struct slice stored;
    bool is_chosen;

    /* By row, once it is decoded. */
    uint64_t *cells;
    uint64_t *high_cells; /* The rest of an ObjectId or a decimal. */
    bool *has;            /* NULL if every reading has it. */
    struct slice *words;  /* The dictionary, in which the cells are then positions. */
};

struct shape {
    const uint16_t *columns;
    size_t count;
};

struct layout {
    struct column *columns;
    size_t column_count;
    const struct field_choice *choice; /* The one that is_chosen goes by, if has_choice. */
    bool has_choice;

    struct shape *shapes; /* NULL until they are needed. */
    size_t shape_count;
    uint64_t *shape_of_row;
};

/* For a packed block. */
struct layout *block_layout(struct block *block);
/* Sets the column's `has`. */
void column_find_holders(struct block *block, const struct column *column);
/* Sets that, and its values. */
void column_decode(struct block *block, struct column *column);

enum { COLUMN_SET_MAX = 8 };

struct column_set {
    struct column *items[COLUMN_SET_MAX];
    size_t count;
};

/* The columns of the values at a path, with `has` set. A reading has at most one of them, and with none it has no value
 * there. False if the columns cannot tell: the path meets an array, or a value that is not a string or of up to 8
 * bytes. */
bool columns_at(struct block *block, const struct path *path, struct column_set *out);
/* For such a column. A string needs it decoded. */
struct value column_value_of_cell(const struct column *column, uint64_t cell);
