#include "bin/ebb/backup/formats.h"

#include <xxhash.h>

#include "base/bytes.h"
#include "base/files.h"

#define BASE_KIND "EbbBase1"
#define SEGMENT_KIND "EbbRedo1"
#define SUM_INFIX "  store/"

enum { WORD = sizeof(uint64_t), BASE_FIELDS = 2, SEGMENT_FIELDS = SEGMENT_HEADER_SIZE / WORD - 2, SUM_SIZE = 64 };

static struct slice encode_fields(const char *kind, const uint64_t *fields, size_t count, struct arena *arena) {
    struct buffer bytes = {.arena = arena};
    buffer_add(&bytes, slice_of(kind, WORD));
    for (size_t i = 0; i < count; i++) {
        store_le64(buffer_extend(&bytes, WORD), fields[i]);
    }
    uint64_t checksum = XXH3_64bits(bytes.data, bytes.size);
    store_le64(buffer_extend(&bytes, WORD), checksum);
    return buffer_slice(&bytes);
}

static bool decode_fields(const char *kind, struct slice bytes, uint64_t *fields, size_t count) {
    size_t checked = (count + 1) * WORD;
    if (bytes.size != checked + WORD || !slice_starts_with(bytes, slice_of(kind, WORD)) ||
        load_le64(bytes.data + checked) != XXH3_64bits(bytes.data, checked)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        fields[i] = load_le64(bytes.data + (i + 1) * WORD);
    }
    return true;
}

struct slice base_info_encode(struct base_info info, struct arena *arena) {
    const uint64_t fields[BASE_FIELDS] = {(uint64_t)info.time_us, (uint64_t)info.segment};
    return encode_fields(BASE_KIND, fields, BASE_FIELDS, arena);
}

bool base_info_decode(struct slice bytes, struct base_info *out) {
    uint64_t fields[BASE_FIELDS];
    if (!decode_fields(BASE_KIND, bytes, fields, BASE_FIELDS) || fields[0] > INT64_MAX || fields[1] > INT32_MAX) {
        return false;
    }
    *out = (struct base_info){(int64_t)fields[0], (int64_t)fields[1]};
    return true;
}

struct slice segment_header_encode(const struct segment_header *header, struct arena *arena) {
    const uint64_t fields[SEGMENT_FIELDS] = {
        header->log,
        header->follower,
        header->start.number,
        (uint64_t)header->start.time_us,
        header->end.number,
        (uint64_t)header->end.time_us,
        (uint64_t)header->size,
        header->has_next,
    };
    return encode_fields(SEGMENT_KIND, fields, SEGMENT_FIELDS, arena);
}

bool segment_header_decode(struct slice bytes, struct segment_header *out) {
    uint64_t fields[SEGMENT_FIELDS];
    if (!decode_fields(SEGMENT_KIND, bytes, fields, SEGMENT_FIELDS)) {
        return false;
    }
    *out = (struct segment_header){.log = fields[0],
                                   .follower = fields[1],
                                   .start = {fields[2], (int64_t)fields[3]},
                                   .end = {fields[4], (int64_t)fields[5]},
                                   .size = (int64_t)fields[6],
                                   .has_next = fields[7] != 0};
    return out->size >= SEGMENT_HEADER_SIZE && out->start.time_us >= 0 && out->end.time_us >= 0;
}

void sums_add(struct buffer *text, struct listed_file file) {
    buffer_format(text, "%s" SUM_INFIX "%s\n", file.sum, file.name);
}

bool sums_decode(struct slice text, struct buffer *files) {
    while (text.size > 0) {
        const uint8_t *end = memchr(text.data, '\n', text.size);
        if (end == NULL) {
            return false;
        }
        char *line = arena_copy_text(files->arena, slice_of(text.data, (size_t)(end - text.data)));
        if (strspn(line, "0123456789abcdef") != SUM_SIZE ||
            strncmp(line + SUM_SIZE, SUM_INFIX, strlen(SUM_INFIX)) != 0 ||
            !files_name_is_plain(line + SUM_SIZE + strlen(SUM_INFIX))) {
            return false;
        }
        line[SUM_SIZE] = '\0';
        *BUFFER_PUSH(files, struct listed_file) = (struct listed_file){line + SUM_SIZE + strlen(SUM_INFIX), line};
        text = slice_after(text, (size_t)(end - text.data) + 1);
    }
    return files->size > 0;
}
