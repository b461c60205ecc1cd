#include "log/redo/record.h"

#include <xxhash.h>

#include "base/bytes.h"
#include "store/replay.h"

enum word { CHECKSUM, NUMBER, TIME, TIME_BEFORE, OFFSET, REPLACED_SIZE, WRITES_SIZE, WORD_COUNT };

static uint64_t word_of(struct slice record, enum word word) {
    return load_le64(record.data + word * sizeof(uint64_t));
}

static uint64_t checksum_of(struct slice record) {
    return XXH3_64bits(record.data + sizeof(uint64_t), record.size - sizeof(uint64_t));
}

void redo_record_encode(struct redo_record *record, struct buffer *out) {
    const uint64_t words[WORD_COUNT] = {
        [NUMBER] = record->header.after.number,
        [TIME] = (uint64_t)record->header.after.time_us,
        [TIME_BEFORE] = (uint64_t)record->header.before.time_us,
        [OFFSET] = record->header.offset,
        [REPLACED_SIZE] = record->replaced.size,
        [WRITES_SIZE] = record->writes.size,
    };
    _Static_assert(sizeof words == REDO_HEADER_SIZE, "the header is these words");
    out->size = 0;
    for (size_t i = 0; i < WORD_COUNT; i++) {
        store_le64(buffer_extend(out, sizeof(uint64_t)), words[i]);
    }
    buffer_add(out, record->replaced);
    buffer_add(out, record->writes);
    store_le64(out->data, checksum_of(buffer_slice(out)));
    record->header.size = out->size;
}

bool redo_header_decode(struct slice bytes, struct redo_header *out) {
    if (bytes.size < REDO_HEADER_SIZE) {
        return false;
    }
    uint64_t replaced_size = word_of(bytes, REPLACED_SIZE);
    uint64_t writes_size = word_of(bytes, WRITES_SIZE);
    *out = (struct redo_header){.before = {word_of(bytes, NUMBER) - 1, (int64_t)word_of(bytes, TIME_BEFORE)},
                                .after = {word_of(bytes, NUMBER), (int64_t)word_of(bytes, TIME)},
                                .offset = word_of(bytes, OFFSET),
                                .size = REDO_HEADER_SIZE + replaced_size + writes_size};
    return out->after.time_us >= 0 && replaced_size < INT64_MAX / 4 && writes_size < INT64_MAX / 4;
}

bool redo_record_decode(struct slice bytes, struct redo_record *out) {
    if (!redo_header_decode(bytes, &out->header) || out->header.size != bytes.size ||
        word_of(bytes, CHECKSUM) != checksum_of(bytes)) {
        return false;
    }
    out->replaced = slice_of(bytes.data + REDO_HEADER_SIZE, word_of(bytes, REPLACED_SIZE));
    out->writes = slice_after(bytes, REDO_HEADER_SIZE + out->replaced.size);
    return store_packed_is_sound(out->replaced) && store_packed_is_sound(out->writes);
}
