/* mongod's buckets. The input is read as a compressed column and as a bucket, whose readings must survive packing. */
#include "doc/bucket/bucket.h"
#include "doc/bucket/column.h"
#include "doc/validate.h"
#include "fuzz.h"

enum { ROWS_MAX = 3000 };

static void read_column(struct slice bytes, struct arena *arena) {
    struct column_reader *reader = column_reader_new(bytes, arena);
    struct arena scratch = {0};
    struct error err;
    struct value value;
    for (int row = 0; row < ROWS_MAX && !column_reader_has_ended(reader); row++) {
        arena_reset(&scratch);
        if (!column_reader_next(reader, &scratch, &value, &err)) {
            break;
        }
        ASSERT(document_with(&scratch, document_empty(), "", value).size > value_payload_size(value));
    }
    arena_free(&scratch);
}

/* Empties the packer, and gives the number of readings that its bucket unpacks to. */
static int64_t count_packed(struct bucket_packer *packer, struct arena *arena) {
    struct slice bucket = bucket_finish(packer, arena);
    struct bucket_reader reader = {0};
    struct error err;
    bool ok = bucket.size > 0 && bucket_open(packer->format, bucket, arena, &reader, &err);
    ASSERT(ok || bucket.size == 0);
    for (struct slice reading = bucket; ok && reading.size > 0;) {
        ok = bucket_next(&reader, arena, &reading, &err);
    }
    return reader.row;
}

static void read_bucket(struct slice bucket, struct arena *arena) {
    const struct bucket_format format = {slice_from_text("t"), value_text("m"), .span_ms = 3600000,
                                         .rounding_ms = 60000};
    struct bucket_packer packer = {.format = &format};
    struct bucket_reader reader;
    struct slice reading;
    struct error err;
    int64_t unpacked = 0;
    int64_t packed = 0;
    bool ok = document_validate(bucket, &err) && bucket_open(&format, bucket, arena, &reader, &err);
    for (; ok && unpacked < ROWS_MAX && bucket_next(&reader, arena, &reading, &err) && reading.size > 0; unpacked++) {
        while (!bucket_add(&packer, reading)) {
            packed += count_packed(&packer, arena);
        }
    }
    packed += count_packed(&packer, arena);
    ASSERT(packed == unpacked);
    bucket_packer_free(&packer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    read_column(slice_of(data, size), &arena);
    read_bucket(slice_of(data, size), &arena);
    arena_free(&arena);
    return 0;
}
