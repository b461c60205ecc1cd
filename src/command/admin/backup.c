/* The command behind `ebb backup`. It answers {format, files, bytes} and a cursor of the store's files, one after the
 * other, as {file, bytes}; the last piece of each also has the file's `sha256`. Being a cursor, a backup belongs to its
 * user, can be killed, and times out if it is abandoned. */
#include "data/backup.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/logger.h"
#include "command/core/batch.h"
#include "command/core/client.h"
#include "store/directory.h"
#include "store/replay.h"

enum { PIECE_BYTES = MIB };

struct pieces {
    struct source source;
    struct backup backup;
    size_t position; /* Of the file being sent. */
    int64_t offset;
    struct digest digest;
    struct arena arena; /* For one piece. */
};

static bool pieces_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct pieces *pieces = (struct pieces *)source;
    *out = (struct row){0};
    if (pieces->position == pieces->backup.files.count) {
        return true;
    }
    arena_reset(&pieces->arena);
    const struct file_entry *file = &pieces->backup.files.items[pieces->position];
    const char *path = arena_format(&pieces->arena, "%s/%s", pieces->backup.folder, file->name);
    size_t size = (size_t)min_int64(file->size - pieces->offset, PIECE_BYTES);
    struct slice bytes;
    if (!operation_check_now(op, err) || (pieces->offset == 0 && !store_check_file(path, err)) ||
        !files_read_part(path, pieces->offset, size, &pieces->arena, &bytes, err)) {
        return false;
    }
    if (bytes.size < size) {
        return files_fail_damaged(err, "\"%s\" has been cut short", path);
    }
    digest_add(&pieces->digest, bytes);
    struct builder piece = builder_document(&pieces->arena);
    builder_add(&piece, "file", value_text(file->name));
    builder_add(&piece, "bytes", value_binary(&pieces->arena, BSON_SUBTYPE_BINARY, bytes));
    if ((pieces->offset += (int64_t)size) == file->size) {
        builder_add(&piece, "sha256", value_text(digest_finish(&pieces->digest, &pieces->arena)));
        unlink(path); /* Or the file would hold its space until the end. */
        pieces->position++;
        pieces->offset = 0;
    }
    *out = row_derived(builder_finish(&piece));
    return true;
}

static void pieces_close(struct source *source) {
    struct pieces *pieces = (struct pieces *)source;
    backup_drop(&pieces->backup);
    digest_free(&pieces->digest);
    arena_free(&pieces->arena);
}

static const struct source_type pieces_type = {.next = pieces_next, .close = pieces_close};

static bool backup_run(struct request *request, UNUSED const void *args, struct error *err) {
    struct engine *engine = request->service->engine;
    struct cursor *cursor = cursor_new("admin.$cmd.backup");
    struct pieces *pieces = arena_zeroed(&cursor->arena, sizeof *pieces);
    pieces->source.type = &pieces_type;
    cursor->source = &pieces->source;
    if (!backup_take(engine, &cursor->arena, &pieces->backup, err)) {
        cursor_free(cursor);
        return false;
    }
    int64_t bytes = 0;
    for (size_t i = 0; i < pieces->backup.files.count; i++) {
        bytes += pieces->backup.files.items[i].size;
    }
    logger_write(LOGGER_INFO, "STORE", "%s is taking a backup of %" PRId64 " bytes", request->client->name, bytes);
    builder_add(&request->reply, "format", value_text(DIRECTORY_FORMAT));
    builder_add(&request->reply, "files", value_int64((int64_t)pieces->backup.files.count));
    builder_add(&request->reply, "bytes", value_int64(bytes));
    return batch_reply_first(request, cursor, 0, false, err);
}

const struct command command_backup = {.name = "backup", .run = backup_run, .flags = COMMAND_ADMIN_ONLY};
