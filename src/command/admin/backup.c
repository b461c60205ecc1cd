/* The command behind `ebb backup`. It answers {format, files, bytes, time} and a cursor of the store's files, one
 * after the other, as {file, bytes}; the last piece of each also has the file's `sha256`. The option `have` gives the
 * names and sums of files that the client has already, and one that matches comes as {file, sha256} alone. Being a
 * cursor, a backup belongs to its user, can be killed, and times out if it is abandoned. */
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

struct backup_args {
    struct slice have;
};

static const struct option_spec backup_options[] = {
    {"have", OPTION_DOCUMENT, offsetof(struct backup_args, have)},
    {0},
};

struct known_file {
    struct slice name;
    struct slice sum;
};

struct pieces {
    struct source source;
    struct backup backup;
    struct buffer known; /* Of struct known_file, by name. */
    size_t position;     /* Of the file being sent. */
    int64_t offset;
    struct digest digest;
    struct arena arena; /* For one piece. */
};

static int compare_known(const void *left, const void *right) {
    return slice_compare(((const struct known_file *)left)->name, ((const struct known_file *)right)->name);
}

static void note_known(struct pieces *pieces, struct slice have, struct arena *arena) {
    pieces->known.arena = arena;
    FOR_EACH_FIELD (file, arena_copy(arena, have)) {
        if (file.value.type == BSON_TYPE_UTF8) {
            *BUFFER_PUSH(&pieces->known, struct known_file) = (struct known_file){file.name, file.value.bytes};
        }
    }
    if (pieces->known.size > 0) {
        qsort(pieces->known.data, BUFFER_COUNT(&pieces->known, struct known_file), sizeof(struct known_file),
              compare_known);
    }
}

/* *sum is NULL unless the client has this file. The sums are compared, because another member, or this one after a
 * restore, has other files of the same names. */
static bool match_known(struct pieces *pieces, const char *name, const char *path, const char **sum,
                        struct error *err) {
    struct known_file wanted = {slice_from_text(name)};
    size_t count = BUFFER_COUNT(&pieces->known, struct known_file);
    const struct known_file *known =
        count > 0 ? bsearch(&wanted, pieces->known.data, count, sizeof wanted, compare_known) : NULL;
    *sum = NULL;
    if (known != NULL && !digest_file(path, &pieces->arena, sum, err)) {
        return false;
    }
    *sum = known != NULL && slice_is(known->sum, *sum) ? *sum : NULL;
    return true;
}

static struct row end_file(struct pieces *pieces, struct builder *piece, const char *path, const char *sum) {
    builder_add(piece, "sha256", value_text(sum));
    unlink(path); /* Or the file would hold its space until the end. */
    pieces->position++;
    pieces->offset = 0;
    return row_derived(builder_finish(piece));
}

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
    struct builder piece = builder_document(&pieces->arena);
    builder_add(&piece, "file", value_text(file->name));
    const char *known_sum = NULL;
    if (!operation_check_now(op, err) ||
        (pieces->offset == 0 && !match_known(pieces, file->name, path, &known_sum, err))) {
        return false;
    }
    if (known_sum != NULL) {
        *out = end_file(pieces, &piece, path, known_sum);
        return true;
    }
    struct slice bytes;
    if ((pieces->offset == 0 && !store_check_file(path, err)) ||
        !files_read_part(path, pieces->offset, size, &pieces->arena, &bytes, err)) {
        return false;
    }
    if (bytes.size < size) {
        return files_fail_damaged(err, "\"%s\" has been cut short", path);
    }
    digest_add(&pieces->digest, bytes);
    builder_add(&piece, "bytes", value_binary(&pieces->arena, BSON_SUBTYPE_BINARY, bytes));
    pieces->offset += (int64_t)size;
    *out = pieces->offset == file->size ? end_file(pieces, &piece, path, digest_finish(&pieces->digest, &pieces->arena))
                                        : row_derived(builder_finish(&piece));
    return true;
}

static void pieces_close(struct source *source) {
    struct pieces *pieces = (struct pieces *)source;
    backup_drop(&pieces->backup);
    digest_free(&pieces->digest);
    arena_free(&pieces->arena);
}

static const struct source_type pieces_type = {.next = pieces_next, .close = pieces_close};

static bool backup_run(struct request *request, const void *args, struct error *err) {
    struct engine *engine = request->service->engine;
    struct cursor *cursor = cursor_new("admin.$cmd.backup");
    struct pieces *pieces = arena_zeroed(&cursor->arena, sizeof *pieces);
    pieces->source.type = &pieces_type;
    cursor->source = &pieces->source;
    note_known(pieces, ((const struct backup_args *)args)->have, &cursor->arena);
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
    builder_add(&request->reply, "time", value_int64(pieces->backup.time_us));
    return batch_reply_first(request, cursor, 0, false, err);
}

const struct command command_backup = {.name = "backup",
                                       .run = backup_run,
                                       .options = backup_options,
                                       .args_size = sizeof(struct backup_args),
                                       .flags = COMMAND_ADMIN_ONLY};
