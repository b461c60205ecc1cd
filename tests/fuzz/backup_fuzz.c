/* What ebb backup and ebb restore read. The input is tried as each of these: a list of sums, a time and a duration; a
 * base's info; a segment; and the writes of a record in a segment whose checksums are right. */
#include "bin/ebb/backup/moments.h"
#include "bin/ebb/backup/segment.h"
#include "fuzz.h"
#include "store/replay.h"

static void try_text(struct slice input, struct arena *arena) {
    struct buffer files = {.arena = arena};
    bool has_files = sums_decode(input, &files);
    for (size_t i = 0; has_files && i < BUFFER_COUNT(&files, struct listed_file); i++) {
        ASSERT(strchr(BUFFER_ITEMS(&files, struct listed_file)[i].name, '/') == NULL);
    }
    const char *text = arena_copy_text(arena, input);
    struct moment moment;
    struct error err;
    int64_t duration_us = 0;
    ASSERT(!duration_parse(text, &duration_us, &err) || duration_us > 0);
    if (moment_parse(text, &moment, &err) && moment.first_us >= 0 && moment.first_us < INT64_C(1) << 57) {
        struct moment again;
        ASSERT(moment_parse(moment_show(arena, moment.first_us), &again, &err) && again.last_us == moment.first_us);
    }
}

static bool count_record(void *count, const struct redo_record *record, UNUSED bool *is_done,
                         UNUSED struct error *err) {
    store_batch_free(store_batch_unpack(NULL, record->replaced));
    store_batch_free(store_batch_unpack(NULL, record->writes));
    ++*(int *)count;
    return true;
}

/* The number of its records, or -1 if it is refused. */
static int read_segment(struct slice bytes) {
    FILE *stream = fmemopen((void *)bytes.data, bytes.size, "rb");
    if (stream == NULL) {
        return -1;
    }
    struct error err;
    int count = 0;
    bool ok = segment_visit_stream(stream, "segment", count_record, &count, &(bool){false}, &err);
    fclose(stream);
    return ok ? count : -1;
}

static void try_as_writes(struct slice input, struct arena *arena) {
    struct redo_record record = {.header = {.before = {1, 1}, .after = {2, 2}}, .writes = input};
    struct buffer encoded = {.arena = arena};
    redo_record_encode(&record, &encoded);
    struct segment_header header = {
        .start = record.header.before, .end = record.header.after, .size = SEGMENT_HEADER_SIZE + (int64_t)encoded.size};
    struct buffer segment = {.arena = arena};
    buffer_add(&segment, segment_header_encode(&header, arena));
    buffer_add(&segment, buffer_slice(&encoded));
    ASSERT(read_segment(buffer_slice(&segment)) == (store_packed_is_sound(input) ? 1 : -1));
    if (input.size > 0) {
        segment.data[(input.data[0] * (size_t)UINT8_MAX + input.data[input.size - 1]) %
                     (SEGMENT_HEADER_SIZE + encoded.size)] ^= 1;
        ASSERT(read_segment(buffer_slice(&segment)) == -1);
    }
    segment.size = 0; /* A sound header, and then anything. */
    buffer_add(&segment, segment_header_encode(&header, arena));
    buffer_add(&segment, input);
    ASSERT(read_segment(buffer_slice(&segment)) == -1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct slice input = slice_of(data, size);
    struct arena arena = {0};
    struct base_info info;
    try_text(input, &arena);
    ASSERT(!base_info_decode(input, &info) || slice_equal(input, base_info_encode(info, &arena)));
    read_segment(input);
    try_as_writes(input, &arena);
    arena_free(&arena);
    return 0;
}
