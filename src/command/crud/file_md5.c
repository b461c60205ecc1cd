/* filemd5: the digest of a GridFS file's chunks. */
#include <inttypes.h>

#include "command/access/access.h"
#include "command/core/md5.h"
#include "command/core/request.h"
#include "command/crud/reading.h"
#include "doc/compare.h"

enum { ERROR_CHUNK_MISSING = 10040, ERROR_CHUNK_DATA_TYPE = 50849 };

static const struct option_spec file_md5_options[] = {{"root", OPTION_VALUE}, {0}};

static bool add_chunk(struct md5 digest, struct slice chunk, int64_t position, struct error *err) {
    struct value data = document_get(chunk, "data");
    if (!value_equal(document_get(chunk, "n"), value_int64(position), NULL)) {
        return error_set(err, ERROR_CHUNK_MISSING, "the file lacks chunk %" PRId64, position);
    }
    if (data.type != BSON_TYPE_BINARY) {
        return error_set(err, ERROR_CHUNK_DATA_TYPE, "chunk %" PRId64 " holds no binary data", position);
    }
    size_t inner_size = value_binary_subtype(data) == BSON_SUBTYPE_BINARY_DEPRECATED ? sizeof(int32_t) : 0;
    struct slice bytes = slice_after(value_binary_bytes(data), min_size(inner_size, value_binary_bytes(data).size));
    md5_add(digest, bytes);
    return true;
}

static bool reply_digest(struct request *request, struct source *chunks, struct error *err) {
    struct md5 digest;
    bool ok = md5_begin(request->arena, &digest, err);
    for (struct row row; ok && (ok = source_next(chunks, request->op, &row, err)) && !row_is_end(row);) {
        ok = add_chunk(digest, row.document, chunks->returned - 1, err);
    }
    if (ok) {
        builder_add(&request->reply, "numChunks", value_integer(chunks->returned));
        builder_add(&request->reply, "md5", value_string(md5_finish(digest)));
    }
    return ok;
}

static bool file_md5_run(struct request *request, const void *args, struct error *err) {
    struct arena *arena = request->arena;
    struct value root = *(const struct value *)args;
    if (!value_is_missing(root) && root.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "root of filemd5 must be a string");
    }
    struct buffer name = {.arena = arena};
    buffer_add(&name, root.bytes.size > 0 ? root.bytes : slice_from_text("fs"));
    buffer_format(&name, ".chunks");
    if (!request_set_collection(request, buffer_slice(&name), err) ||
        !access_require(request, ACTION_FIND, (struct resource){request->database, request->collection}, err)) {
        return false;
    }
    struct value is_file = value_document(document_with(arena, document_empty(), "$eq", request->argument));
    struct reading reading = {.find = {.filter = document_with(arena, document_empty(), "files_id", is_file),
                                       .sort = document_with(arena, document_empty(), "n", value_int32(1)),
                                       .use = ROWS_SUMMARIZED}};
    struct target target = target_open(request->op, request->service->engine, request->ns);
    struct source *chunks = NULL;
    bool ok = reading_open(request, &target, &reading, arena, &chunks, err) && reply_digest(request, chunks, err);
    source_close(chunks);
    target_close(&target);
    return ok;
}

const struct command command_file_md5 = {.name = "filemd5",
                                         .run = file_md5_run,
                                         .options = file_md5_options,
                                         .args_size = sizeof(struct value),
                                         .flags = COMMAND_READS};
