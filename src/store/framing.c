#include "store/framing.h"

#include <isa-l/crc.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/files.h"

/* A fragment's header: a checksum (4 bytes) of its type and contents, its size (2), its type (1). */
enum { BLOCK_SIZE = 32 * KIB, SIZE_OFFSET = 4, TYPE_OFFSET = 6, HEADER_SIZE = 7 };
enum { FRAGMENT_WHOLE = 1, FRAGMENT_FIRST, FRAGMENT_MIDDLE, FRAGMENT_LAST };

struct reader {
    FILE *file;
    framing_visit visit;
    void *context;
    struct framing_result result;
    int64_t block_offset;
    size_t block_size;
    bool is_in_record;
    size_t start_size;
    uint8_t start[FRAMING_START_SIZE];
    uint8_t block[BLOCK_SIZE];
};

static bool read_block(struct reader *reader) {
    reader->block_offset += (int64_t)reader->block_size;
    reader->block_size = fread(reader->block, 1, BLOCK_SIZE, reader->file);
    return reader->block_size > 0;
}

static bool rest_is_zero(struct reader *reader, size_t at) {
    do {
        if (!slice_is_zero(slice_of(reader->block + at, reader->block_size - at))) {
            return false;
        }
        at = 0;
    } while (read_block(reader));
    return true;
}

static bool matches_checksum(uint8_t *header, size_t size) {
    uint32_t crc = ~crc32_iscsi(header + TYPE_OFFSET, (int)size + 1, UINT32_MAX);
    return load_le32(header) == (crc >> 15 | crc << 17) + 0xa282ead8;
}

static bool take_fragment(struct reader *reader, size_t at, size_t size) {
    uint8_t type = reader->block[at + TYPE_OFFSET];
    if (type > FRAGMENT_LAST) {
        return true; /* A later RocksDB's note to itself. */
    }
    if (reader->is_in_record != (type == FRAGMENT_MIDDLE || type == FRAGMENT_LAST)) {
        return false;
    }
    size_t kept = min_size(size, FRAMING_START_SIZE - reader->start_size);
    memcpy(reader->start + reader->start_size, reader->block + at + HEADER_SIZE, kept);
    reader->start_size += kept;
    reader->is_in_record = type == FRAGMENT_FIRST || type == FRAGMENT_MIDDLE;
    if (reader->is_in_record) {
        return true;
    }
    if (!reader->visit(reader->context, slice_of(reader->start, reader->start_size))) {
        return false;
    }
    reader->start_size = 0;
    reader->result.sound_bytes = reader->block_offset + (int64_t)(at + HEADER_SIZE + size);
    return true;
}

static enum framing_end take_block(struct reader *reader) {
    for (size_t at = 0, size = 0; at < reader->block_size && at + HEADER_SIZE <= BLOCK_SIZE; at += HEADER_SIZE + size) {
        uint8_t *header = reader->block + at;
        if (at + HEADER_SIZE > reader->block_size) {
            return FRAMING_TORN;
        }
        size = header[SIZE_OFFSET] | (size_t)header[SIZE_OFFSET + 1] << 8;
        if (at + HEADER_SIZE + size > reader->block_size) {
            return at + HEADER_SIZE + size <= BLOCK_SIZE ? FRAMING_TORN : FRAMING_BAD;
        }
        if (!matches_checksum(header, size) || !take_fragment(reader, at, size)) {
            return rest_is_zero(reader, at) ? FRAMING_TORN : FRAMING_BAD;
        }
    }
    return FRAMING_WHOLE;
}

bool framing_read(const char *path, framing_visit visit, void *context, struct framing_result *out, struct error *err) {
    struct reader reader = {.file = fopen(path, "re"), .visit = visit, .context = context};
    if (reader.file == NULL) {
        return files_fail("open", path, err);
    }
    while (reader.result.end == FRAMING_WHOLE && read_block(&reader)) {
        reader.result.end = take_block(&reader);
    }
    if (reader.result.end == FRAMING_WHOLE && reader.is_in_record) {
        reader.result.end = FRAMING_TORN;
    }
    *out = reader.result;
    bool ok = !ferror(reader.file) || files_fail("read", path, err);
    fclose(reader.file);
    return ok;
}
