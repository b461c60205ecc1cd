/* Blocks of a time series. An input that is a document holds readings, each a document with its time as "t", and they
 * must come back from both forms of a block bit for bit. Any other is read as a damaged block. */
#include "data/series/block.h"
#include "doc/builder.h"
#include "doc/validate.h"
#include "fuzz.h"

static struct codec codec;

static struct buffer decode(struct slice stored, struct arena *arena, bool *is_sound) {
    struct block block = block_open(stored, arena, &codec);
    struct buffer list = {.arena = arena};
    struct error err;
    block_add_measurements(&block, &list);
    *is_sound = block_check(&block, &err);
    return list;
}

static void check_same(struct slice stored, const struct measurement *items, size_t count, struct arena *arena) {
    bool is_sound = false;
    struct buffer list = decode(stored, arena, &is_sound);
    ASSERT(is_sound && BUFFER_COUNT(&list, struct measurement) == count);
    for (size_t i = 0; i < count; i++) {
        struct measurement decoded = BUFFER_ITEMS(&list, struct measurement)[i];
        ASSERT(instant_compare(decoded.at, items[i].at) == 0 && slice_equal(decoded.fields, items[i].fields));
    }
}

/* A random change seldom leaves a block that is sound enough to reach its columns, so each sound one is also spoilt. */
static void spoil(struct buffer *stored, struct slice input) {
    bool is_sound = false;
    stored->data[input.size % stored->size] ^= input.data[input.size / 2];
    decode(buffer_slice(stored), stored->arena, &is_sound);
}

static void round_trip(struct slice input, struct arena *arena) {
    struct buffer list = {.arena = arena};
    FOR_EACH_FIELD (reading, input) {
        if (reading.value.type == BSON_TYPE_DOCUMENT) {
            struct value time = value_get(reading.value, "t");
            struct instant at = {time.type == BSON_TYPE_DATE_TIME ? time.int64 : 0, list.size};
            *BUFFER_PUSH(&list, struct measurement) = (struct measurement){at, reading.value.bytes};
        }
    }
    struct measurement *items = BUFFER_ITEMS(&list, struct measurement);
    size_t count = BUFFER_COUNT(&list, struct measurement);
    if (count == 0) {
        return;
    }
    measurements_sort(items, count);
    struct block_header header;
    struct buffer rows = {.arena = arena};
    block_encode_rows(document_empty(), items, count, &rows, &header);
    check_same(buffer_slice(&rows), items, header.count, arena);
    struct buffer packed = {.arena = arena};
    block_encode_packed(document_empty(), items, count, &codec, &packed, &header);
    check_same(buffer_slice(&packed), items, header.count, arena);
    spoil(&packed, input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct slice input = slice_of(data, size);
    struct arena arena = {0};
    struct error err;
    bool is_sound = false;
    if (document_validate(input, &err)) {
        round_trip(input, &arena);
    } else {
        decode(input, &arena, &is_sound);
    }
    arena_free(&arena);
    return 0;
}
