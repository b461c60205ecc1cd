#include "log/raft/folder.h"

#include <isa-l/crc.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/bytes.h"

/* A segment is a version (8 bytes) and batches. A batch is the checksums of its header and of its data (4 each); its
 * header: a count (8) and for each entry 16 bytes that begin with its term (8) and end in its size (4); and its data.
 */
enum { VERSION = 1, VERSION_SIZE = 8 };
enum { CHECKSUMS_SIZE = 8, COUNT_SIZE = 8, ENTRY_HEADER_SIZE = 16, ENTRY_SIZE_OFFSET = 12 };

/* A snapshot's .meta file is a version, a checksum (8 bytes each) and what that covers. */
enum { META_HEADER_SIZE = 16 };

enum { METADATA_SIZE = 32 };

static bool is_named(const struct file_entry *file, const char *prefix) {
    return slice_starts_with(slice_from_text(file->name), slice_from_text(prefix));
}

/* The number after the dash that comes `skipped` dashes into a name. */
static uint64_t number_after_dash(const char *name, int skipped) {
    const char *dash = strchr(name, '-');
    for (; dash != NULL && skipped > 0; skipped--) {
        dash = strchr(dash + 1, '-');
    }
    return dash != NULL ? strtoull(dash + 1, NULL, 10) : 0;
}

/* The names are FIRST-LAST, open-NUMBER, snapshot-TERM-INDEX-TIME with and without .meta, and metadata1 and 2. */
bool log_folder_list(const char *path, struct arena *arena, struct log_folder *out, struct error *err) {
    struct file_list files;
    if (!files_list(path, arena, &files, err)) {
        return false;
    }
    *out = (struct log_folder){.path = path};
    struct buffer closed = {.arena = arena};
    struct buffer open = {.arena = arena};
    for (size_t i = 0; i < files.count; i++) {
        const struct file_entry *file = &files.items[i];
        struct log_segment found = {arena_format(arena, "%s/%s", path, file->name), (size_t)file->size};
        if (is_named(file, "0")) {
            found.first = strtoull(file->name, NULL, 10);
            found.last = number_after_dash(file->name, 0);
            *BUFFER_PUSH(&closed, struct log_segment) = found;
        } else if (is_named(file, "open-")) {
            *BUFFER_PUSH(&open, struct log_segment) = found;
        } else if (is_named(file, "snapshot-") && number_after_dash(file->name, 1) > out->snapshot_index &&
                   files_exist(arena_format(arena, "%s.meta", found.path))) {
            out->snapshot = found.path;
            out->snapshot_term = number_after_dash(file->name, 0);
            out->snapshot_index = number_after_dash(file->name, 1);
        } else if (is_named(file, "metadata") && file->size > 0) { /* A crash can leave it empty. */
            /* libraft would pass over one that is cut short, and so forget its vote. */
            if (file->size != METADATA_SIZE) {
                return files_fail_damaged(err, "\"%s\" is damaged", found.path);
            }
            out->has_metadata = true;
        }
    }
    out->closed =
        (struct log_segments){BUFFER_ITEMS(&closed, struct log_segment), BUFFER_COUNT(&closed, struct log_segment)};
    out->open = (struct log_segments){BUFFER_ITEMS(&open, struct log_segment), BUFFER_COUNT(&open, struct log_segment)};
    return true;
}

static bool has_checksum(const uint8_t *bytes, size_t size, const uint8_t *checksum) {
    return ~crc32_ieee(UINT32_MAX, bytes, size) == load_le32(checksum);
}

static bool has_version(struct slice file) {
    return file.size >= VERSION_SIZE && load_le64(file.data) == VERSION;
}

/* libraft would go back to the snapshot before it, and might number the open segments from there. */
bool log_folder_check_snapshot(const struct log_folder *folder, struct error *err) {
    if (folder->snapshot == NULL) {
        return true;
    }
    struct arena arena = {0};
    const char *meta_path = arena_format(&arena, "%s.meta", folder->snapshot);
    struct slice data;
    struct slice meta;
    bool ok = files_read(folder->snapshot, &arena, &data, err) && files_read(meta_path, &arena, &meta, err);
    if (ok && (data.size != SNAPSHOT_SIZE || load_le64(data.data) != folder->snapshot_index)) {
        ok = files_fail_damaged(err, "\"%s\" is damaged", folder->snapshot);
    }
    if (ok && (meta.size < META_HEADER_SIZE || !has_version(meta) ||
               !has_checksum(meta.data + META_HEADER_SIZE, meta.size - META_HEADER_SIZE, meta.data + VERSION_SIZE))) {
        ok = files_fail_damaged(err, "\"%s\" is damaged", meta_path);
    }
    arena_free(&arena);
    return ok;
}

/* If `rest` begins with a sound batch, adds that to `contents` and moves past it. */
static bool take_batch(struct slice *rest, uint64_t place, struct segment_contents *contents) {
    if (rest->size < CHECKSUMS_SIZE + COUNT_SIZE) {
        return false;
    }
    struct slice header = slice_after(*rest, CHECKSUMS_SIZE);
    uint64_t count = load_le64(header.data);
    if (count == 0 || count > (header.size - COUNT_SIZE) / ENTRY_HEADER_SIZE ||
        !has_checksum(header.data, COUNT_SIZE + count * ENTRY_HEADER_SIZE, rest->data)) {
        return false;
    }
    const uint8_t *entries = header.data + COUNT_SIZE;
    struct slice data = slice_after(header, COUNT_SIZE + count * ENTRY_HEADER_SIZE);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += load_le32(entries + i * ENTRY_HEADER_SIZE + ENTRY_SIZE_OFFSET);
    }
    if (size > data.size || !has_checksum(data.data, size, rest->data + 4)) {
        return false;
    }
    if (place >= contents->count && place < contents->count + count) {
        contents->term = load_le64(entries + (place - contents->count) * ENTRY_HEADER_SIZE);
    }
    contents->count += count;
    *rest = slice_after(data, size);
    return true;
}

bool log_segment_read(const struct log_segment *segment, uint64_t place, struct segment_contents *out,
                      struct error *err) {
    *out = (struct segment_contents){0};
    struct arena arena = {0};
    struct slice file = {0};
    bool ok = files_read_part(segment->path, 0, segment->size, &arena, &file, err);
    struct slice rest = file;
    if (ok && has_version(file)) {
        rest = slice_after(file, VERSION_SIZE);
        while (take_batch(&rest, place, out)) {
            out->size = file.size - rest.size;
        }
    }
    out->is_torn = ok && !slice_is_zero(rest);
    arena_free(&arena);
    return ok;
}
