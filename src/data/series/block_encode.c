/* Writing a block. */
#include "base/bytes.h"
#include "base/key_table.h"
#include "data/series/column.h"

enum {
    NESTED_ELEMENTS_MAX = 16, /* A longer array is one value. */
    FIELD_SIZE_MIN = 2,
};

/* A column while it is filled. */
struct draft {
    struct slice name;
    size_t parent;
    uint8_t type;
    bool is_nested;
    uint16_t position;
    size_t rows_seen;     /* Up to the last one that has it. */
    struct buffer values; /* Of struct slice: each as it stands in BSON. */
    struct draft *twin;   /* For a second field of this name and type in one document. */
};

struct encoder {
    struct arena arena;
    struct codec *codec;
    size_t rows;
    struct buffer drafts; /* Of struct draft *. */
    struct key_table by_name;
    struct buffer key;

    struct buffer shape;   /* Of the reading in hand, as uint16_t. */
    struct slice previous; /* The shape of the one before. */
    struct key_table shapes;
    uint64_t shape_of_row[BLOCK_READINGS_MAX];
};

static struct draft *new_draft(struct encoder *encoder, struct draft wanted) {
    struct draft *draft = ARENA_NEW(&encoder->arena, struct draft);
    *draft = wanted;
    draft->position = (uint16_t)BUFFER_COUNT(&encoder->drafts, struct draft *);
    draft->values.arena = &encoder->arena;
    *BUFFER_PUSH(&encoder->drafts, struct draft *) = draft;
    return draft;
}

/* Readings are mostly alike, so it first tries the column that came at this point in the last one. */
static struct draft *find_draft(struct encoder *encoder, struct draft wanted) {
    struct draft *draft = NULL;
    if (encoder->shape.size < encoder->previous.size) {
        uint16_t position = 0;
        memcpy(&position, encoder->previous.data + encoder->shape.size, sizeof position);
        draft = BUFFER_ITEMS(&encoder->drafts, struct draft *)[position];
    }
    if (draft == NULL || draft->type != wanted.type || draft->parent != wanted.parent ||
        draft->is_nested != wanted.is_nested || !slice_equal(draft->name, wanted.name)) {
        encoder->key.size = 0;
        stream_add_varint(&encoder->key, 2 * wanted.parent + wanted.is_nested);
        buffer_add_byte(&encoder->key, wanted.type);
        buffer_add(&encoder->key, wanted.name);
        const struct key_entry *known = key_table_find(&encoder->by_name, buffer_slice(&encoder->key));
        draft = known != NULL ? known->value : new_draft(encoder, wanted);
        if (known == NULL) {
            key_table_add(&encoder->by_name, buffer_slice(&encoder->key), draft);
        }
    }
    for (; draft->rows_seen > encoder->rows; draft = draft->twin) {
        draft->twin = draft->twin != NULL ? draft->twin : new_draft(encoder, wanted);
    }
    return draft;
}

static struct draft *add_value(struct encoder *encoder, struct draft wanted, struct slice value) {
    struct draft *draft = find_draft(encoder, wanted);
    draft->rows_seen = encoder->rows + 1;
    *BUFFER_PUSH(&draft->values, struct slice) = value;
    *BUFFER_PUSH(&encoder->shape, uint16_t) = draft->position;
    return draft;
}

static bool nests(struct value value, size_t depth) {
    return depth < COLUMN_DEPTH_MAX &&
           (value.type == BSON_TYPE_DOCUMENT ||
            (value.type == BSON_TYPE_ARRAY && value_is_missing(document_at(value.bytes, NESTED_ELEMENTS_MAX))));
}

static size_t count_columns(struct slice document, size_t depth) {
    size_t count = 0;
    FOR_EACH_FIELD (field, document) {
        count += 1 + (nests(field.value, depth) ? count_columns(field.value.bytes, depth + 1) : 0);
    }
    return count;
}

static void add_fields(struct encoder *encoder, struct slice document, size_t parent, size_t depth) {
    FOR_EACH_FIELD (field, document) {
        const uint8_t *value = field.name.data + field.name.size + 1;
        struct draft wanted = {field.name, parent, (uint8_t)field.value.type, nests(field.value, depth)};
        const struct draft *draft = add_value(encoder, wanted, slice_of(value, (size_t)(field.rest.next - value)));
        if (wanted.is_nested) {
            add_fields(encoder, field.value.bytes, draft->position + 1, depth + 1);
        }
    }
}

static void add_reading(struct encoder *encoder, struct slice fields) {
    encoder->shape.size = 0;
    if (fields.size > (size_t)READING_COLUMNS_MAX * FIELD_SIZE_MIN && count_columns(fields, 0) > READING_COLUMNS_MAX) {
        add_value(encoder, (struct draft){.type = COLUMN_WHOLE},
                  slice_of(fields.data + LENGTH_SIZE, fields.size - LENGTH_SIZE - 1));
    } else {
        add_fields(encoder, fields, 0, 0);
    }
    struct slice shape = buffer_slice(&encoder->shape);
    uint64_t *position = &encoder->shape_of_row[encoder->rows++];
    if (encoder->rows > 1 && slice_equal(shape, encoder->previous)) {
        *position = position[-1];
        return;
    }
    const struct key_entry *known = key_table_find(&encoder->shapes, shape);
    *position = known != NULL ? *(const uint64_t *)known->value : encoder->shapes.count;
    if (known == NULL) {
        key_table_add(&encoder->shapes, shape, position);
        known = encoder->shapes.last;
    }
    encoder->previous = slice_of(known->key, known->key_size);
}

static void add_sized(struct buffer *out, struct buffer *part) {
    stream_add_varint(out, part->size);
    buffer_add(out, buffer_slice(part));
    part->size = 0;
}

/* A single shape has every column, in order, and takes no bytes. */
static void write_shapes(struct encoder *encoder, struct buffer *out) {
    if (encoder->shapes.count == 1) {
        return;
    }
    struct buffer lists = {.arena = &encoder->arena};
    for (const struct key_entry *shape = encoder->shapes.first; shape != NULL; shape = shape->next) {
        uint16_t position = 0;
        stream_add_varint(&lists, shape->key_size / sizeof position);
        for (size_t at = 0; at < shape->key_size; at += sizeof position) {
            memcpy(&position, shape->key + at, sizeof position);
            stream_add_varint(&lists, position);
        }
    }
    stream_add_varint(out, encoder->shapes.count);
    stream_add_bytes(out, encoder->codec, buffer_slice(&lists));
    stream_add_numbers(out, encoder->codec, encoder->shape_of_row, encoder->rows);
}

static void write_dictionary(struct encoder *encoder, const struct slice *values, size_t count, struct buffer *out) {
    struct arena arena = {0};
    struct key_table words = {.arena = &arena};
    struct buffer bytes = {0};
    uint64_t sizes[BLOCK_READINGS_MAX];
    uint64_t codes[BLOCK_READINGS_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct key_entry *known = key_table_find(&words, values[i]);
        codes[i] = known != NULL ? *(const uint64_t *)known->value : words.count;
        if (known == NULL) {
            sizes[words.count] = values[i].size;
            buffer_add(&bytes, values[i]);
            key_table_add(&words, values[i], &codes[i]);
        }
    }
    stream_add_varint(out, words.count);
    stream_add_numbers(out, encoder->codec, sizes, words.count);
    stream_add_bytes(out, encoder->codec, buffer_slice(&bytes));
    stream_add_numbers(out, encoder->codec, codes, count);
    buffer_free(&bytes);
    arena_free(&arena);
}

static uint64_t cell_of(uint8_t type, struct slice value, bool high) {
    switch (type) {
    case BSON_TYPE_BOOL:
        return value.data[0];
    case BSON_TYPE_INT32:
        return (uint64_t)(int64_t)(int32_t)load_le32(value.data);
    case BSON_TYPE_OID:
        return high ? load_be32(value.data) : load_be64(value.data + sizeof(uint32_t));
    default:
        return load_le64(value.data + (high ? sizeof(uint64_t) : 0));
    }
}

static bool scale_cell(uint64_t cell, size_t scale, uint64_t *out) {
    double scaled = cell_to_double(cell) * column_factor(scale);
    if (!(fabs(scaled) < column_factor(COLUMN_SCALE_MAX))) {
        return false;
    }
    int64_t whole = (int64_t)(scaled + copysign(0.5, scaled));
    *out = (uint64_t)whole;
    return cell_of_double((double)whole / column_factor(scale)) == cell;
}

/* Replaces doubles by whole numbers if it can, and returns the scale. */
static size_t scale_cells(uint64_t *cells, size_t count) {
    uint64_t scaled[BLOCK_READINGS_MAX];
    size_t scale = 0;
    for (size_t i = 0; i < count && scale < COLUMN_UNSCALED;) {
        bool fits = scale_cell(cells[i], scale, &scaled[i]);
        i = fits ? i + 1 : 0;
        scale += !fits;
    }
    if (scale < COLUMN_UNSCALED) {
        memcpy(cells, scaled, count * sizeof *cells);
    }
    return scale;
}

/* False if there is a NaN among them. */
static bool find_range(const uint64_t *cells, size_t count, bool are_doubles, struct column *column) {
    column->least = column->greatest = cells[0];
    for (size_t i = 0; !are_doubles && i < count; i++) {
        column->least = (uint64_t)min_int64((int64_t)column->least, (int64_t)cells[i]);
        column->greatest = (uint64_t)max_int64((int64_t)column->greatest, (int64_t)cells[i]);
    }
    for (size_t i = 0; are_doubles && i < count; i++) {
        double real = cell_to_double(cells[i]);
        if (isnan(real)) {
            return false;
        }
        column->least = real < cell_to_double(column->least) ? cells[i] : column->least;
        column->greatest = real > cell_to_double(column->greatest) ? cells[i] : column->greatest;
    }
    return true;
}

/* Also gives the column its scale and range. */
static void write_cells(struct encoder *encoder, const struct slice *values, struct column *column,
                        struct buffer *out) {
    uint64_t cells[BLOCK_READINGS_MAX];
    bool has_high = fixed_size(column->type) > sizeof *cells;
    ASSERT(column->count > 0);
    for (int high = 0; high <= has_high; high++) {
        for (size_t i = 0; i < column->count; i++) {
            cells[i] = cell_of(column->type, values[i], high);
        }
        bool is_double = column->type == BSON_TYPE_DOUBLE;
        column->scale = is_double ? scale_cells(cells, column->count) : COLUMN_UNSCALED;
        if (!has_high && column->type != BSON_TYPE_TIMESTAMP &&
            find_range(cells, column->count, is_double && column->scale == COLUMN_UNSCALED, column)) {
            column->flags |= COLUMN_HAS_RANGE;
        }
        stream_add_numbers(out, encoder->codec, cells, column->count);
    }
}

static void write_column(struct encoder *encoder, const struct draft *draft, struct buffer *part, struct buffer *out) {
    const struct slice *values = BUFFER_ITEMS(&draft->values, struct slice);
    struct column column = {.type = draft->type,
                            .flags = draft->is_nested ? COLUMN_IS_NESTED : 0,
                            .count = BUFFER_COUNT(&draft->values, struct slice)};
    size_t size = draft->is_nested ? 0 : fixed_size(draft->type);
    if (size == VARIABLE_SIZE) {
        write_dictionary(encoder, values, column.count, part);
    } else if (size > 0) {
        write_cells(encoder, values, &column, part);
    }
    stream_add_varint(out, draft->parent);
    stream_add_varint(out, column.type);
    stream_add_varint(out, column.flags);
    stream_add_varint(out, draft->name.size);
    buffer_add(out, draft->name);
    stream_add_varint(out, encoder->rows - column.count);
    if (column.type == BSON_TYPE_DOUBLE) {
        stream_add_varint(out, column.scale);
    }
    if ((column.flags & COLUMN_HAS_RANGE) != 0) {
        stream_add_signed(out, (int64_t)column.least);
        stream_add_varint(out, column.greatest - column.least);
    }
    add_sized(out, part);
}

static void write_header(struct block_header *header, const struct measurement *items, struct buffer *out) {
    header->first_ms = items[0].at.ms;
    header->last_ms = items[header->count - 1].at.ms;
    buffer_add(out, header->label);
    stream_add_varint(out, 2 * header->count + header->is_packed);
    stream_add_signed(out, header->first_ms);
    stream_add_varint(out, (uint64_t)header->last_ms - (uint64_t)header->first_ms);
    stream_add_varint(out, (uint64_t)header->fields_size);
}

static bool has_room(const struct block_header *header, size_t count) {
    return header->count < min_size(count, BLOCK_READINGS_MAX) && header->fields_size < BLOCK_FIELDS_SIZE_MAX;
}

void block_encode_rows(struct slice label, const struct measurement *items, size_t count, struct buffer *out,
                       struct block_header *header) {
    *header = (struct block_header){.label = label};
    while (has_room(header, count)) {
        header->fields_size += (int64_t)items[header->count++].fields.size;
    }
    write_header(header, items, out);
    for (size_t i = 0; i < header->count; i++) {
        stream_add_varint(out, (uint64_t)items[i].at.ms - (uint64_t)header->first_ms);
        stream_add_varint(out, items[i].at.tie);
        buffer_add(out, items[i].fields);
    }
}

static void write_instants(struct encoder *encoder, const struct measurement *items, struct buffer *part,
                           struct buffer *out) {
    uint64_t numbers[BLOCK_READINGS_MAX];
    for (int ties = 0; ties <= 1; ties++) {
        for (size_t i = 0; i < encoder->rows; i++) {
            numbers[i] = ties ? items[i].at.tie : (uint64_t)items[i].at.ms;
        }
        stream_add_numbers(part, encoder->codec, numbers, encoder->rows);
        add_sized(out, part);
    }
}

void block_encode_packed(struct slice label, const struct measurement *items, size_t count, struct codec *codec,
                         struct buffer *out, struct block_header *header) {
    struct encoder encoder = {.codec = codec};
    struct buffer part = {.arena = &encoder.arena};
    encoder.drafts = encoder.key = encoder.shape = part;
    encoder.by_name.arena = encoder.shapes.arena = &encoder.arena;
    buffer_reserve(&encoder.shape, sizeof(uint16_t));
    *header = (struct block_header){.label = label, .is_packed = true};
    size_t columns = 0;
    while (has_room(header, count) && columns <= READING_COLUMNS_MAX && columns * header->count < BLOCK_CELLS_MAX) {
        add_reading(&encoder, items[header->count].fields);
        header->fields_size += (int64_t)items[header->count++].fields.size;
        columns = BUFFER_COUNT(&encoder.drafts, struct draft *);
    }
    write_header(header, items, out);
    write_instants(&encoder, items, &part, out);
    write_shapes(&encoder, &part);
    add_sized(out, &part);
    stream_add_varint(out, columns);
    for (size_t i = 0; i < columns; i++) {
        write_column(&encoder, BUFFER_ITEMS(&encoder.drafts, struct draft *)[i], &part, out);
    }
    arena_free(&encoder.arena);
}
