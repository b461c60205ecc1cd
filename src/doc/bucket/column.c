#include "doc/bucket/column.h"

#include "doc/bucket/delta.h"
#include "doc/bucket/simple8b.h"
#include "doc/builder.h"
#include "doc/validate.h"

enum {
    ITEM_END = 0,
    ITEM_WORDS = 0x80,
    ITEM_OLD_DOCUMENTS = 0xf0, /* An array in its reference counts as a scalar. */
    ITEM_DOCUMENTS = 0xf1,
    ITEM_ARRAYS = 0xf2,
};
enum { WORDS_MAX = 16, LITERAL_HEADER_SIZE = 2 };
/* Zeros after the reader's copy of the bytes, so that the size of an element can be read before it is checked. */
enum { PADDING_SIZE = 8 };

struct lane {
    struct column_delta delta;
    struct simple8b differences;
};

struct column_reader {
    struct slice rest;
    struct lane plain;      /* Outside a reference. */
    uint8_t reference_item; /* ITEM_END outside one. */
    struct slice reference;
    struct buffer lanes; /* Of struct lane, for its scalars. */
    bool has_ended;
};

struct column_reader *column_reader_new(struct slice bytes, struct arena *arena) {
    struct buffer padded = {.arena = arena};
    buffer_reserve(&padded, bytes.size + PADDING_SIZE);
    buffer_add(&padded, bytes);
    memset(buffer_extend(&padded, PADDING_SIZE), 0, PADDING_SIZE);
    struct column_reader *reader = ARENA_NEW(arena, struct column_reader);
    reader->rest = slice_of(padded.data, bytes.size);
    reader->lanes.arena = arena;
    return reader;
}

bool column_reader_has_ended(const struct column_reader *reader) {
    return reader->has_ended;
}

static bool malformed(const char *fault, struct error *err) {
    return error_set(err, ERROR_INVALID_BSON, "a compressed column of a bucket %s", fault);
}

static bool take(struct column_reader *reader, size_t size, struct slice *out, struct error *err) {
    *out = slice_of(reader->rest.data, min_size(size, reader->rest.size));
    reader->rest = slice_after(reader->rest, out->size);
    return out->size == size || malformed("is cut short", err);
}

static bool read_literal(struct column_reader *reader, struct lane *lane, struct arena *scratch, struct error *err) {
    bson_type_t type = reader->rest.data[0];
    const uint8_t *start = reader->rest.data + LITERAL_HEADER_SIZE;
    size_t size = stored_size(type, start);
    struct slice element;
    if (!take(reader, LITERAL_HEADER_SIZE + size, &element, err)) {
        return false;
    }
    if (element.data[1] != '\0') {
        return malformed("has a value with a name", err);
    }
    struct buffer wrapped = {.arena = scratch};
    store_le32(buffer_extend(&wrapped, LENGTH_SIZE), (uint32_t)(LENGTH_SIZE + element.size + 1));
    buffer_add(&wrapped, element);
    buffer_add_byte(&wrapped, BSON_TYPE_EOD);
    if (!document_validate(buffer_slice(&wrapped), err)) {
        return false;
    }
    column_delta_start(&lane->delta, stored_value(type, start, size));
    lane->differences = (struct simple8b){0};
    return true;
}

static bool is_words(uint8_t item) {
    return item >= ITEM_WORDS && item < ITEM_WORDS + DELTA_SCALES * WORDS_MAX;
}

static bool read_words(struct column_reader *reader, struct lane *lane, struct error *err) {
    size_t code = reader->rest.data[0] - ITEM_WORDS;
    reader->rest = slice_after(reader->rest, 1);
    return take(reader, (code % WORDS_MAX + 1) * SIMPLE8B_WORD_SIZE, &lane->differences.words, err) &&
           (column_delta_set_scale(&lane->delta, (uint8_t)(code / WORDS_MAX)) ||
            malformed("scales a double too far", err));
}

static bool lane_next(struct column_reader *reader, struct lane *lane, struct arena *scratch, struct value *out,
                      struct error *err) {
    struct simple8b *differences = &lane->differences;
    if (simple8b_is_empty(differences)) {
        if (!is_words(reader->rest.data[0])) {
            bool ok = read_literal(reader, lane, scratch, err);
            *out = lane->delta.value;
            return ok;
        }
        if (!read_words(reader, lane, err)) {
            return false;
        }
    }
    if (!simple8b_next(differences) || (!differences->is_gap && !column_delta_add(&lane->delta, differences->number))) {
        return malformed("has a difference that means nothing", err);
    }
    *out = differences->is_gap ? value_missing() : lane->delta.value;
    return true;
}

static bool is_scalar(const struct column_reader *reader, struct value value) {
    return value.type == BSON_TYPE_ARRAY ? reader->reference_item == ITEM_OLD_DOCUMENTS
                                         : value.type != BSON_TYPE_DOCUMENT;
}

static void add_lanes(struct column_reader *reader, struct slice shape) {
    FOR_EACH_FIELD (field, shape) {
        if (is_scalar(reader, field.value)) {
            struct lane *lane = BUFFER_PUSH(&reader->lanes, struct lane);
            column_delta_start(&lane->delta, field.value);
            lane->differences = (struct simple8b){0};
        } else {
            add_lanes(reader, field.value.bytes);
        }
    }
}

static bool read_reference(struct column_reader *reader, struct error *err) {
    reader->reference_item = reader->rest.data[0];
    reader->rest = slice_after(reader->rest, 1);
    if (!take(reader, load_le32(reader->rest.data), &reader->reference, err) ||
        !document_validate(reader->reference, err)) {
        return false;
    }
    reader->lanes.size = 0;
    add_lanes(reader, reader->reference);
    return reader->lanes.size > 0 || malformed("has a reference without a value", err);
}

/* Adds the next row's fields for a part of the reference, whose lanes start at *lane. */
static bool add_shaped(struct column_reader *reader, struct slice shape, struct lane **lane, struct builder *out,
                       struct error *err) {
    FOR_EACH_FIELD (field, shape) {
        if (is_scalar(reader, field.value)) {
            struct value value = value_missing();
            if (!lane_next(reader, (*lane)++, out->bytes.arena, &value, err)) {
                return false;
            }
            builder_add_field(out, field.name, value);
            continue;
        }
        struct builder_level level = out->level;
        size_t size = builder_size(out);
        builder_open_field(out, field.name, field.value.type);
        if (!add_shaped(reader, field.value.bytes, lane, out, err)) {
            return false;
        }
        bool is_absent = out->level.count == 0 && !document_is_empty(field.value.bytes);
        builder_close(out);
        if (is_absent) {
            out->level = level;
            out->bytes.size = size;
        }
    }
    return true;
}

static bool read_shaped(struct column_reader *reader, struct arena *scratch, struct value *out, struct error *err) {
    struct builder row = reader->reference_item == ITEM_ARRAYS ? builder_array(scratch) : builder_document(scratch);
    struct lane *lane = BUFFER_ITEMS(&reader->lanes, struct lane);
    if (!add_shaped(reader, reader->reference, &lane, &row, err)) {
        return false;
    }
    *out = row.level.count > 0 ? builder_finish_value(&row) : value_missing();
    return true;
}

/* At a zero byte, which ends the reference or else the column. */
static bool read_end(struct column_reader *reader, struct error *err) {
    struct slice end;
    for (size_t i = 0; i < BUFFER_COUNT(&reader->lanes, struct lane); i++) {
        if (!simple8b_is_empty(&BUFFER_ITEMS(&reader->lanes, struct lane)[i].differences)) {
            return malformed("has lanes of different lengths", err);
        }
    }
    reader->has_ended = reader->reference_item == ITEM_END;
    reader->reference_item = ITEM_END;
    reader->plain = (struct lane){0};
    return take(reader, 1, &end, err) &&
           (!reader->has_ended || reader->rest.size == 0 || malformed("goes on after its end", err));
}

bool column_reader_next(struct column_reader *reader, struct arena *scratch, struct value *out, struct error *err) {
    *out = value_missing();
    while (!reader->has_ended) {
        bool is_plain = reader->reference_item == ITEM_END;
        const struct lane *first = is_plain ? &reader->plain : BUFFER_ITEMS(&reader->lanes, struct lane);
        uint8_t item = reader->rest.data[0];
        bool starts_reference = is_plain && item >= ITEM_OLD_DOCUMENTS && item <= ITEM_ARRAYS;
        if (!simple8b_is_empty(&first->differences) || (item != ITEM_END && !starts_reference)) {
            return is_plain ? lane_next(reader, &reader->plain, scratch, out, err)
                            : read_shaped(reader, scratch, out, err);
        }
        if (!(starts_reference ? read_reference(reader, err) : read_end(reader, err))) {
            return false;
        }
    }
    return true;
}
