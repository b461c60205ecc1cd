#include "bin/ebb/backup/segment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "bin/ebb/backup/moments.h"

static bool decode_header(struct slice bytes, const char *path, struct segment_header *out, struct error *err) {
    return segment_header_decode(bytes, out) ||
           error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "\"%s\" is damaged at its start", path);
}

bool segment_read_header(const char *path, struct segment_header *out, struct error *err) {
    struct arena arena = {0};
    struct slice bytes;
    bool ok =
        files_read_part(path, 0, SEGMENT_HEADER_SIZE, &arena, &bytes, err) && decode_header(bytes, path, out, err);
    arena_free(&arena);
    return ok;
}

void segment_close(struct segment_writer *writer) {
    if (writer->path != NULL) {
        close(writer->file);
        free(writer->path);
    }
    *writer = (struct segment_writer){0};
}

bool segment_reopen(struct segment_writer *writer, const char *path, struct error *err) {
    segment_close(writer);
    struct stat status;
    if (!segment_read_header(path, &writer->header, err)) {
        return false;
    }
    writer->file = open(path, O_WRONLY | O_CLOEXEC);
    if (writer->file < 0) {
        return files_fail("open", path, err);
    }
    writer->path = memory_copy_text(path);
    if (fstat(writer->file, &status) == 0 && status.st_size < writer->header.size) {
        return error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "\"%s\" has been cut short", path);
    }
    return ftruncate(writer->file, writer->header.size) == 0 || files_fail("write", path, err);
}

bool segment_create(struct segment_writer *writer, const char *path, struct segment_header from, struct error *err) {
    struct arena arena = {0};
    struct segment_header header = {from.log, from.follower, from.end, from.end, SEGMENT_HEADER_SIZE};
    bool ok = files_replace(path, segment_header_encode(&header, &arena), err) && segment_reopen(writer, path, err);
    arena_free(&arena);
    return ok;
}

static bool write_at(struct segment_writer *writer, int64_t offset, struct slice bytes, struct error *err) {
    return (lseek(writer->file, offset, SEEK_SET) == offset || files_fail("write", writer->path, err)) &&
           files_write(writer->file, writer->path, bytes, err) &&
           (fdatasync(writer->file) == 0 || files_fail("sync", writer->path, err));
}

static bool write_header(struct segment_writer *writer, struct error *err) {
    struct arena arena = {0};
    bool ok = write_at(writer, 0, segment_header_encode(&writer->header, &arena), err);
    arena_free(&arena);
    return ok;
}

bool segment_append(struct segment_writer *writer, struct slice records, struct redo_place end, struct error *err) {
    if (!write_at(writer, writer->header.size, records, err)) { /* SEGMENT-1 */
        return false;
    }
    writer->header.size += (int64_t)records.size;
    writer->header.end = end;
    return write_header(writer, err);
}

bool segment_note_next(struct segment_writer *writer, struct error *err) {
    writer->header.has_next = true;
    return write_header(writer, err);
}

/* Reads until the buffer has that size. It grows only as bytes come, so a damaged size costs no memory. */
static bool fill(FILE *stream, struct buffer *bytes, uint64_t size) {
    while (bytes->size < size) {
        size_t wanted = min_size(size - bytes->size, MIB);
        size_t got = fread(buffer_extend(bytes, wanted), 1, wanted, stream);
        bytes->size -= wanted - got;
        if (got < wanted) {
            return false;
        }
    }
    return true;
}

static bool read_record(FILE *stream, int64_t bytes_left, struct buffer *bytes, struct redo_record *out) {
    struct redo_header header;
    bytes->size = 0;
    return fill(stream, bytes, REDO_HEADER_SIZE) && redo_header_decode(buffer_slice(bytes), &header) &&
           header.size <= (uint64_t)bytes_left && fill(stream, bytes, header.size) &&
           redo_record_decode(buffer_slice(bytes), out);
}

static bool fail_at(FILE *stream, const char *path, int64_t offset, struct redo_place reached, struct error *err) {
    if (ferror(stream)) {
        return files_fail("read", path, err);
    }
    struct arena arena = {0};
    error_fill(err, ERROR_DATA_CORRUPTION_DETECTED, "\"%s\" is %s after byte %" PRId64 "%s%s", path,
               feof(stream) ? "cut short" : "damaged", offset,
               reached.number > 0 ? "; its commits are sound up to " : "",
               reached.number > 0 ? moment_show(&arena, reached.time_us) : "");
    arena_free(&arena);
    return false;
}

bool segment_visit_stream(FILE *stream, const char *path, segment_visitor visit, void *context, bool *is_done,
                          struct error *err) {
    struct buffer bytes = {0};
    struct segment_header header = {0};
    fill(stream, &bytes, SEGMENT_HEADER_SIZE);
    bool ok = decode_header(buffer_slice(&bytes), path, &header, err);
    struct redo_place place = header.start;
    int64_t offset = SEGMENT_HEADER_SIZE;
    for (struct redo_record record; ok && !*is_done && offset < header.size; offset += (int64_t)bytes.size) {
        if (read_record(stream, header.size - offset, &bytes, &record) &&
            redo_place_equal(record.header.before, place)) {
            place = record.header.after;
            ok = visit(context, &record, is_done, err);
        } else {
            ok = fail_at(stream, path, offset, place, err);
        }
    }
    buffer_free(&bytes);
    return ok && (*is_done || redo_place_equal(place, header.end) || fail_at(stream, path, offset, place, err));
}

bool segment_visit(const char *path, segment_visitor visit, void *context, bool *is_done, struct error *err) {
    FILE *stream = fopen(path, "rbe");
    if (stream == NULL) {
        return files_fail("open", path, err);
    }
    bool ok = segment_visit_stream(stream, path, visit, context, is_done, err);
    fclose(stream);
    return ok;
}
