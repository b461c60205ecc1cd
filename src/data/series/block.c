/* Reading a block. */
#include "data/series/block.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "data/series/column.h"

enum { EMPTY_SIZE = LENGTH_SIZE + 1 };

/* The parts of a packed block before its columns. Each has its size in front. */
enum section { SECTION_TIMES, SECTION_TIES, SECTION_SHAPES, SECTION_COLUMNS };

static int compare_measurements(const void *left, const void *right) {
    return instant_compare(((const struct measurement *)left)->at, ((const struct measurement *)right)->at);
}

void measurements_sort(struct measurement *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        if (compare_measurements(&items[i - 1], &items[i]) > 0) {
            qsort(items, count, sizeof *items, compare_measurements);
            return;
        }
    }
}

struct measurement *measurements_find(struct measurement *items, size_t count, struct instant at) {
    return count == 0 ? NULL : bsearch(&(struct measurement){at}, items, count, sizeof *items, compare_measurements);
}

struct slice measurement_add_reading(const struct timeseries *series, struct slice label,
                                     const struct measurement *item, struct buffer *out) {
    size_t start = out->size;
    timeseries_begin_reading(series, &item->at.ms, label, out);
    buffer_add(out, slice_of(item->fields.data + LENGTH_SIZE, item->fields.size - EMPTY_SIZE));
    timeseries_end_document(out, start);
    return slice_after(buffer_slice(out), start);
}

int64_t block_document_bytes(const struct timeseries *series, const struct block_header *header) {
    size_t time_size = 1 + series->time_field.size + 1 + sizeof(int64_t);
    return header->fields_size + (int64_t)(header->count * (time_size + header->label.size - EMPTY_SIZE));
}

static struct slice take_document(struct stream *in) {
    size_t size = in->rest.size >= LENGTH_SIZE ? load_le32(in->rest.data) : 0;
    in->is_damaged |= size < EMPTY_SIZE;
    struct slice document = stream_take(in, size);
    return in->is_damaged ? document_empty() : document;
}

struct block block_open(struct slice stored, struct arena *arena, struct codec *codec) {
    struct block block = {.arena = arena, .codec = codec, .body = {stored}};
    struct block_header *header = &block.header;
    header->label = take_document(&block.body);
    uint64_t head = stream_varint(&block.body);
    header->is_packed = head % 2 == 1;
    block.body.is_damaged |= head / 2 == 0 || head / 2 > BLOCK_READINGS_MAX;
    header->count = block.body.is_damaged ? 1 : head / 2;
    header->first_ms = stream_signed(&block.body);
    header->last_ms = (int64_t)((uint64_t)header->first_ms + stream_varint(&block.body));
    header->fields_size = (int64_t)min_size(stream_varint(&block.body), STREAM_BYTES_MAX);
    return block;
}

struct block block_of_rows(struct slice label, const struct measurement *rows, size_t count, struct arena *arena) {
    return (struct block){{label, false, count, rows[0].at.ms, rows[count - 1].at.ms}, arena, .rows = rows};
}

bool block_check(const struct block *block, struct error *err) {
    return !block->body.is_damaged ||
           error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "a block of readings is damaged; restore a backup");
}

static const struct measurement *rows_of(struct block *block) {
    if (block->rows == NULL) {
        struct measurement *rows = arena_alloc(block->arena, block->header.count * sizeof *rows);
        for (size_t i = 0; i < block->header.count; i++) {
            rows[i].at.ms = (int64_t)((uint64_t)block->header.first_ms + stream_varint(&block->body));
            rows[i].at.tie = stream_varint(&block->body);
            rows[i].fields = take_document(&block->body);
        }
        block->rows = rows;
    }
    return block->rows;
}

static struct stream section_of(const struct block *block, enum section section) {
    struct stream in = block->body;
    for (enum section passed = 0; passed < section; passed++) {
        stream_take(&in, stream_varint(&in));
    }
    if (section != SECTION_COLUMNS) {
        in.rest = stream_take(&in, stream_varint(&in));
    }
    return in;
}

static uint64_t *read_numbers(struct block *block, struct stream *in, size_t count) {
    uint64_t *numbers = arena_alloc(block->arena, block->header.count * sizeof *numbers);
    stream_numbers(in, block->codec, count, numbers);
    block->body.is_damaged |= in->is_damaged;
    return numbers;
}

const int64_t *block_times(struct block *block) {
    if (block->times == NULL && block->header.is_packed) {
        struct stream in = section_of(block, SECTION_TIMES);
        block->times = read_numbers(block, &in, block->header.count);
    } else if (block->times == NULL) {
        block->times = arena_alloc(block->arena, block->header.count * sizeof *block->times);
        for (size_t i = 0; i < block->header.count; i++) {
            block->times[i] = (uint64_t)rows_of(block)[i].at.ms;
        }
    }
    return (const int64_t *)block->times;
}

struct instant block_instant(struct block *block, size_t row) {
    if (!block->header.is_packed) {
        return rows_of(block)[row].at;
    }
    if (block->ties == NULL) {
        struct stream in = section_of(block, SECTION_TIES);
        block->ties = read_numbers(block, &in, block->header.count);
    }
    return (struct instant){block_times(block)[row], block->ties[row]};
}

size_t block_rank(struct block *block, struct instant at, bool inclusive) {
    if (at.ms < block->header.first_ms || at.ms > block->header.last_ms) {
        return at.ms < block->header.first_ms ? 0 : block->header.count;
    }
    const int64_t *times = block_times(block);
    bool needs_ties = at.tie != (inclusive ? UINT64_MAX : 0);
    size_t low = 0;
    for (size_t high = block->header.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct instant met = needs_ties ? block_instant(block, middle) : (struct instant){times[middle], at.tie};
        if (instant_compare(met, at) < (int)inclusive) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static uint64_t cell_of_stored(const struct column *column, uint64_t stored) {
    return column->scale == COLUMN_UNSCALED ? stored
                                            : cell_of_double((double)(int64_t)stored / column_factor(column->scale));
}

static void read_column(struct stream *in, struct column *columns, size_t position, size_t rows) {
    struct column *column = &columns[position];
    column->parent = stream_varint(in);
    column->type = (uint8_t)stream_varint(in);
    column->flags = (uint8_t)stream_varint(in);
    column->name = stream_take(in, stream_varint(in));
    column->count = rows - stream_varint(in);
    column->scale = column->type == BSON_TYPE_DOUBLE ? min_size(stream_varint(in), COLUMN_UNSCALED) : COLUMN_UNSCALED;
    if ((column->flags & COLUMN_HAS_RANGE) != 0) {
        uint64_t least = (uint64_t)stream_signed(in);
        column->least = cell_of_stored(column, least);
        column->greatest = cell_of_stored(column, least + stream_varint(in));
    }
    column->stored = stream_take(in, stream_varint(in));
    in->is_damaged |= column->parent > position || column->count == 0 || column->count > rows;
    column->depth = column->parent == 0 || in->is_damaged ? 0 : columns[column->parent - 1].depth + 1;
    in->is_damaged |= column->depth > COLUMN_DEPTH_MAX;
}

struct layout *block_layout(struct block *block) {
    if (block->layout != NULL) {
        return block->layout;
    }
    struct layout *layout = block->layout = ARENA_NEW(block->arena, struct layout);
    struct stream in = section_of(block, SECTION_COLUMNS);
    size_t count = stream_varint(&in);
    in.is_damaged |= count > BLOCK_COLUMNS_MAX;
    layout->columns = ARENA_ARRAY(block->arena, struct column, in.is_damaged ? 0 : count);
    for (size_t i = 0; i < count && !in.is_damaged; i++) {
        read_column(&in, layout->columns, i, block->header.count);
    }
    layout->column_count = in.is_damaged ? 0 : count;
    block->body.is_damaged |= in.is_damaged;
    return layout;
}

/* With `in` NULL, the shape that has every column. */
static struct shape read_shape(struct stream *in, const struct layout *layout, struct arena *arena) {
    size_t count = in != NULL ? min_size(stream_varint(in), layout->column_count) : layout->column_count;
    uint16_t *columns = arena_alloc(arena, count * sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        columns[i] = (uint16_t)(in != NULL ? min_size(stream_varint(in), layout->column_count - 1) : i);
    }
    return (struct shape){columns, count};
}

static const struct layout *with_shapes(struct block *block) {
    struct layout *layout = block_layout(block);
    if (layout->shapes != NULL) {
        return layout;
    }
    struct stream in = section_of(block, SECTION_SHAPES);
    bool are_listed = in.rest.size > 0;
    layout->shape_count = are_listed ? min_size(max_size(stream_varint(&in), 1), block->header.count) : 1;
    layout->shapes = ARENA_ARRAY(block->arena, struct shape, layout->shape_count);
    struct stream lists = {are_listed ? stream_bytes(&in, block->codec, block->arena) : in.rest};
    for (size_t i = 0; i < layout->shape_count; i++) {
        layout->shapes[i] = read_shape(are_listed ? &lists : NULL, layout, block->arena);
    }
    layout->shape_of_row = are_listed ? read_numbers(block, &in, block->header.count) : NULL;
    block->body.is_damaged |= lists.is_damaged || in.is_damaged;
    return layout;
}

static size_t shape_position(const struct layout *layout, size_t row) {
    return layout->shape_of_row != NULL ? min_size(layout->shape_of_row[row], layout->shape_count - 1) : 0;
}

/* One pass over the shapes sets `has` for every column. */
void column_find_holders(struct block *block, const struct column *column) {
    size_t rows = block->header.count;
    if (column->count == rows || column->has != NULL) {
        return;
    }
    const struct layout *layout = with_shapes(block);
    for (size_t i = 0; i < layout->column_count; i++) {
        layout->columns[i].has = layout->columns[i].count < rows ? ARENA_ARRAY(block->arena, bool, rows) : NULL;
    }
    for (size_t row = 0; row < rows; row++) {
        struct shape shape = layout->shapes[shape_position(layout, row)];
        for (size_t i = 0; i < shape.count; i++) {
            bool *has = layout->columns[shape.columns[i]].has;
            if (has != NULL) {
                has[row] = true;
            }
        }
    }
}

/* Moves the column's values from the front of the array to the rows that have them. */
static void spread(const struct column *column, size_t rows, uint64_t *cells) {
    for (size_t row = rows, left = column->count; column->has != NULL && row-- > 0;) {
        cells[row] = column->has[row] && left > 0 ? cells[--left] : 0;
    }
}

static void read_dictionary(struct block *block, struct column *column, struct stream *in) {
    size_t count = min_size(max_size(stream_varint(in), 1), column->count);
    const uint64_t *sizes = read_numbers(block, in, count);
    struct stream bytes = {stream_bytes(in, block->codec, block->arena)};
    column->words = arena_alloc(block->arena, count * sizeof *column->words);
    for (size_t i = 0; i < count; i++) {
        column->words[i] = stream_take(&bytes, sizes[i]);
    }
    in->is_damaged |= bytes.is_damaged;
    column->cells = read_numbers(block, in, column->count);
    for (size_t i = 0; i < column->count; i++) {
        column->cells[i] = min_size(column->cells[i], count - 1);
    }
}

void column_decode(struct block *block, struct column *column) {
    size_t rows = block->header.count;
    size_t size = (column->flags & COLUMN_IS_NESTED) != 0 ? 0 : fixed_size(column->type);
    column_find_holders(block, column);
    if (column->cells != NULL || size == 0) {
        return;
    }
    struct stream in = {column->stored};
    if (size == VARIABLE_SIZE) {
        read_dictionary(block, column, &in);
    } else {
        column->cells = read_numbers(block, &in, column->count);
    }
    if (column->scale != COLUMN_UNSCALED) {
        double factor = column_factor(column->scale);
        for (size_t i = 0; i < column->count; i++) {
            column->cells[i] = cell_of_double((double)(int64_t)column->cells[i] / factor);
        }
    }
    spread(column, rows, column->cells);
    if (size == OID_SIZE || size == DECIMAL_SIZE) {
        column->high_cells = read_numbers(block, &in, column->count);
        spread(column, rows, column->high_cells);
    }
}

static bool field_choice_has(const struct field_choice *choice, struct slice name) {
    for (size_t i = 0; choice != NULL && i < choice->count; i++) {
        if (slice_equal(choice->names[i], name)) {
            return true;
        }
    }
    return choice == NULL;
}

static void choose_columns(struct block *block, const struct field_choice *choice) {
    struct layout *layout = block->layout;
    for (size_t i = 0; i < layout->column_count; i++) {
        struct column *column = &layout->columns[i];
        column->is_chosen = column->parent > 0 ? layout->columns[column->parent - 1].is_chosen
                                               : column->type == COLUMN_WHOLE || field_choice_has(choice, column->name);
        if (column->is_chosen) {
            column_decode(block, column);
        }
    }
    layout->choice = choice;
    layout->has_choice = true;
}

static void add_element(const struct column *column, size_t row, struct buffer *out) {
    if (column->type != COLUMN_WHOLE) {
        uint8_t *head = buffer_extend(out, column->name.size + 2);
        head[0] = column->type;
        memcpy(head + 1, column->name.data, column->name.size);
        head[column->name.size + 1] = '\0';
    }
    if (column->words != NULL) {
        buffer_add(out, column->words[column->cells[row]]);
    } else if (column->cells != NULL) {
        uint8_t *value = buffer_extend(out, DECIMAL_SIZE);
        out->size -= DECIMAL_SIZE - fixed_size(column->type);
        if (column->type == BSON_TYPE_OID) {
            store_be32(value, (uint32_t)column->high_cells[row]);
            store_be64(value + sizeof(uint32_t), column->cells[row]);
        } else {
            store_le64(value, column->cells[row]);
            store_le64(value + sizeof(uint64_t), column->high_cells != NULL ? column->high_cells[row] : 0);
        }
    }
}

/* Adds the BSON elements of a measurement: all if `choice` is NULL, and otherwise at least the chosen ones. */
static void block_add_fields(struct block *block, size_t row, const struct field_choice *choice, struct buffer *out) {
    if (!block->header.is_packed) {
        struct slice fields = rows_of(block)[row].fields;
        buffer_add(out, slice_of(fields.data + LENGTH_SIZE, fields.size - EMPTY_SIZE));
        return;
    }
    const struct layout *layout = with_shapes(block);
    if (!layout->has_choice || layout->choice != choice) {
        choose_columns(block, choice);
    }
    struct shape shape = layout->shapes[shape_position(layout, row)];
    size_t starts[COLUMN_DEPTH_MAX + 1] = {0};
    size_t open = 0;
    size_t size_max = out->size + STREAM_BYTES_MAX;
    for (size_t i = 0; i < shape.count && !(block->body.is_damaged |= out->size > size_max); i++) {
        const struct column *column = &layout->columns[shape.columns[i]];
        if (!column->is_chosen) {
            continue;
        }
        while (open > column->depth) {
            timeseries_end_document(out, starts[--open]);
        }
        add_element(column, row, out);
        if ((column->flags & COLUMN_IS_NESTED) != 0) {
            starts[open++] = out->size;
            buffer_extend(out, LENGTH_SIZE);
        }
    }
    while (open > 0) {
        timeseries_end_document(out, starts[--open]);
    }
}

struct slice block_reading(struct block *block, const struct timeseries *series, size_t row,
                           const struct field_choice *choice, struct buffer *out) {
    bool has_time = field_choice_has(choice, series->time_field);
    bool has_label = field_choice_has(choice, series->meta_field);
    out->size = 0;
    timeseries_begin_reading(series, has_time ? &block_times(block)[row] : NULL,
                             has_label ? block->header.label : (struct slice){0}, out);
    if (choice == NULL || choice->count > (size_t)has_time + (has_label && series->meta_field.data != NULL)) {
        block_add_fields(block, row, choice, out);
    }
    timeseries_end_document(out, 0);
    return block->body.is_damaged ? document_empty() : buffer_slice(out);
}

void block_add_measurements(struct block *block, struct buffer *list) {
    if (!block->header.is_packed) {
        buffer_add(list, slice_of(rows_of(block), block->header.count * sizeof(struct measurement)));
        return;
    }
    /* In an arena, growing leaves the earlier documents where they are. */
    struct buffer documents = {.arena = block->arena};
    buffer_reserve(&documents, (size_t)block->header.fields_size + DECIMAL_SIZE);
    for (size_t row = 0; row < block->header.count && !block->body.is_damaged; row++) {
        struct instant at = block_instant(block, row);
        size_t start = documents.size;
        buffer_extend(&documents, LENGTH_SIZE);
        block_add_fields(block, row, NULL, &documents);
        timeseries_end_document(&documents, start);
        *BUFFER_PUSH(list, struct measurement) = (struct measurement){at, slice_after(buffer_slice(&documents), start)};
        block->body.is_damaged |= documents.size > (size_t)block->header.fields_size;
    }
}
