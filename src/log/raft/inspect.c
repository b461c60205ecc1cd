/* Looks for damage before libraft opens its log. libraft checks closed segments itself, but it would take a fault in an
 * open one for the end of the log and cut it there, and it cannot know that its last segments are missing. So the
 * store notes with each entry how much of the log was on this member's disk, and the log must still reach that far. */
#include <inttypes.h>
#include <isa-l/crc.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/files.h"
#include "log/raft/loop.h"

/* A segment is a version (8 bytes) and batches. A batch is the checksums of its header and of its data (4 each); its
 * header: a count (8) and for each entry 16 bytes that end in its size (4); and its data. */
enum { VERSION_SIZE = 8, CHECKSUMS_SIZE = 8, COUNT_SIZE = 8, ENTRY_HEADER_SIZE = 16, ENTRY_SIZE_OFFSET = 12 };

enum { METADATA_SIZE = 32 };

struct extent_of_log {
    uint64_t snapshot_index;
    uint64_t last_index; /* Of the segments so far. */
    bool has_metadata;
    const char *last_segment;
    const char *faulty_segment;
};

static bool has_checksum(const uint8_t *bytes, size_t size, const uint8_t *checksum) {
    return ~crc32_ieee(UINT32_MAX, bytes, size) == load_le32(checksum);
}

/* Moves past a sound batch and returns its count of entries, or else returns 0. */
static uint64_t take_batch(struct slice *rest) {
    if (rest->size < CHECKSUMS_SIZE + COUNT_SIZE) {
        return 0;
    }
    struct slice header = slice_after(*rest, CHECKSUMS_SIZE);
    uint64_t count = load_le64(header.data);
    if (count == 0 || count > (header.size - COUNT_SIZE) / ENTRY_HEADER_SIZE ||
        !has_checksum(header.data, COUNT_SIZE + count * ENTRY_HEADER_SIZE, rest->data)) {
        return 0;
    }
    struct slice data = slice_after(header, COUNT_SIZE + count * ENTRY_HEADER_SIZE);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += load_le32(header.data + COUNT_SIZE + i * ENTRY_HEADER_SIZE + ENTRY_SIZE_OFFSET);
    }
    if (size > data.size || !has_checksum(data.data, size, rest->data + 4)) {
        return 0;
    }
    *rest = slice_after(data, size);
    return count;
}

static bool add_open_segment(struct extent_of_log *log, const char *path, int64_t size, struct error *err) {
    struct arena arena = {0};
    struct slice rest;
    bool ok = files_read_part(path, 0, (size_t)size, &arena, &rest, err);
    rest = slice_after(rest, min_size(rest.size, VERSION_SIZE));
    for (uint64_t count = take_batch(&rest); count > 0; count = take_batch(&rest)) {
        log->last_index += count;
        log->last_segment = path;
    }
    log->faulty_segment = slice_is_zero(rest) ? NULL : path;
    arena_free(&arena);
    return ok;
}

/* The number after the dash that comes `skipped` dashes into a name. */
static uint64_t number_after_dash(const char *name, int skipped) {
    const char *dash = strchr(name, '-');
    for (; dash != NULL && skipped > 0; skipped--) {
        dash = strchr(dash + 1, '-');
    }
    return dash != NULL ? strtoull(dash + 1, NULL, 10) : 0;
}

static bool is_named(const struct file_entry *file, const char *prefix) {
    return slice_starts_with(slice_from_text(file->name), slice_from_text(prefix));
}

/* libraft would pass over metadata that is cut short, and so forget its vote. A crash can leave it empty. */
static bool check_size(const char *folder, const struct file_entry *file, struct error *err) {
    int64_t size = is_named(file, "metadata") && file->size > 0                     ? METADATA_SIZE
                   : is_named(file, "snapshot-") && strchr(file->name, '.') == NULL ? SNAPSHOT_SIZE
                                                                                    : file->size;
    return file->size == size || files_fail_damaged(err, "\"%s/%s\" is damaged", folder, file->name);
}

/* The names are FIRST-LAST, open-NUMBER, snapshot-TERM-INDEX-TIME with and without .meta, and metadata1 and 2. */
static bool measure_log(const char *folder, struct arena *arena, struct extent_of_log *log, struct error *err) {
    struct file_list files;
    if (!files_list(folder, arena, &files, err)) {
        return false;
    }
    for (const struct file_entry *file = files.items; file < files.items + files.count; file++) {
        if (!check_size(folder, file, err)) {
            return false;
        }
        if (is_named(file, "0") && number_after_dash(file->name, 0) > log->last_index) {
            log->last_index = number_after_dash(file->name, 0);
            log->last_segment = arena_format(arena, "%s/%s", folder, file->name);
        } else if (is_named(file, "snapshot-") && number_after_dash(file->name, 1) > log->snapshot_index) {
            log->snapshot_index = number_after_dash(file->name, 1);
        }
        log->has_metadata |= is_named(file, "metadata") && file->size > 0;
    }
    log->last_index = log->last_index > 0 ? log->last_index : log->snapshot_index;
    for (const struct file_entry *file = files.items; file < files.items + files.count; file++) {
        if (is_named(file, "open-") && log->faulty_segment == NULL &&
            !add_open_segment(log, arena_format(arena, "%s/%s", folder, file->name), file->size, err)) {
            return false;
        }
    }
    return true;
}

static bool judge(const char *folder, const struct extent_of_log *log, uint64_t stored_index, struct error *err) {
    if (log->last_index >= stored_index || log->snapshot_index >= stored_index) {
        return log->has_metadata || stored_index == 0 ||
               files_fail_damaged(err, "\"%s/metadata1\" and metadata2 are missing", folder);
    }
    if (log->faulty_segment != NULL) {
        return files_fail_damaged(err, "\"%s\" is damaged", log->faulty_segment);
    }
    return files_fail_damaged(err,
                              "the replication log ends at entry %" PRIu64 " in \"%s\", but had %" PRIu64
                              "; a segment is missing or cut short",
                              log->last_index, log->last_segment != NULL ? log->last_segment : folder, stored_index);
}

bool inspect_log(struct replica *replica, struct error *err) {
    struct arena arena = {0};
    struct extent_of_log log = {0};
    uint64_t stored_index = 0;
    bool ok = position_load_stored(replica, &stored_index, err) && measure_log(replica->paths.log, &arena, &log, err) &&
              judge(replica->paths.log, &log, stored_index, err);
    arena_free(&arena);
    return ok;
}
