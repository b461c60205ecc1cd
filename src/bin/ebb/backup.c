/* ebb backup: writes what command/admin/backup.c sends as a data directory. The format file comes last, when everything
 * else is on the disk, and ebbd refuses a directory without it. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/digest.h"
#include "base/files.h"
#include "bin/ebb/glyphs.h"
#include "bin/ebb/subcommand.h"
#include "store/directory.h"

enum { PIECES_A_BATCH = 4 };

#define CURSOR_COLLECTION "$cmd.backup"

struct copy {
    struct remote *remote;
    struct arena arena;
    const char *target, *store_path, *sums_path, *format_path;
    bool has_begun; /* The store's folder is this run's. */
    int64_t cursor;
    struct slice promise; /* The first reply. */
    int64_t files, bytes; /* So far. */
    struct buffer sums;

    int file; /* The one that is arriving, or -1. */
    const char *name, *path;
    struct digest digest;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(UNUSED int number) {
    is_interrupted = true;
}

static int64_t number_in(struct slice document, const char *name) {
    struct value number = document_get(document, name);
    return number.type == BSON_TYPE_INT64 ? number.int64 : -1;
}

static struct slice field_of_type(struct slice document, const char *name, bson_type_t type, struct slice otherwise) {
    struct value value = document_get(document, name);
    return value.type == type ? value.bytes : otherwise;
}

static bool check_target(struct copy *copy, struct error *err) {
    struct file_list list = {0};
    if (copy->target[0] == '\0') {
        return error_set(err, ERROR_USAGE, "the directory's name is empty");
    }
    if (files_exist(copy->target) && !files_list(copy->target, &copy->arena, &list, err)) {
        return false;
    }
    return list.count == 0 || (list.count == 1 && strcmp(list.items[0].name, "lost+found") == 0) ||
           error_set(err, ERROR_BAD_VALUE, "\"%s\" is not empty; a backup needs a new directory or an empty one",
                     copy->target);
}

static bool begin(struct copy *copy, struct error *err) {
    struct slice command = document_with(&copy->arena, document_empty(), "backup", value_int32(1));
    if (!remote_pin(copy->remote, err) ||
        !remote_run(copy->remote, "admin", command, &copy->arena, &copy->promise, err)) {
        return false;
    }
    copy->cursor = number_in(field_of_type(copy->promise, "cursor", BSON_TYPE_DOCUMENT, document_empty()), "id");
    copy->has_begun = files_make_path(copy->target, err) && (mkdir(copy->store_path, S_IRWXU) == 0 ||
                                                             files_fail("create the directory", copy->store_path, err));
    return copy->has_begun && files_sync(copy->target, err);
}

static bool open_file(struct copy *copy, struct slice name, struct error *err) {
    copy->name = arena_copy_text(&copy->arena, name);
    copy->path = arena_format(&copy->arena, "%s/%s", copy->store_path, copy->name);
    if (!files_name_is_plain(copy->name)) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "the server has sent a file with the name \"%s\"", copy->name);
    }
    copy->file = open(copy->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return copy->file >= 0 || files_fail("create", copy->path, err);
}

static bool close_file(struct copy *copy, struct slice wanted_sum, struct error *err) {
    const char *sum = digest_finish(&copy->digest, &copy->arena);
    bool ok = (slice_is(wanted_sum, sum) ||
               error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "\"%s\" was damaged on the way here", copy->name)) &&
              (fsync(copy->file) == 0 || files_fail("sync", copy->path, err));
    close(copy->file);
    copy->file = -1;
    copy->files++;
    buffer_add(&copy->sums, slice_from_text(arena_format(&copy->arena, "%s  store/%s\n", sum, copy->name)));
    return ok;
}

static bool take_piece(struct copy *copy, struct value piece, struct error *err) {
    struct value content = piece.type == BSON_TYPE_DOCUMENT ? document_get(piece.bytes, "bytes") : value_missing();
    if (content.type != BSON_TYPE_BINARY) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "the server has sent something that is no piece of a file");
    }
    struct slice bytes = value_binary_bytes(content);
    struct slice sum = field_of_type(piece.bytes, "sha256", BSON_TYPE_UTF8, (struct slice){0});
    digest_add(&copy->digest, bytes);
    copy->bytes += (int64_t)bytes.size;
    return (copy->file >= 0 ||
            open_file(copy, field_of_type(piece.bytes, "file", BSON_TYPE_UTF8, slice_from_text("")), err)) &&
           files_write(copy->file, copy->path, bytes, err) && (sum.size == 0 || close_file(copy, sum, err));
}

static bool fetch_batch(struct copy *copy, struct arena *arena, struct error *err) {
    struct builder command = builder_document(arena);
    builder_add(&command, "getMore", value_int64(copy->cursor));
    builder_add(&command, "collection", value_text(CURSOR_COLLECTION));
    builder_add(&command, "batchSize", value_int32(PIECES_A_BATCH));
    struct slice reply;
    if (!remote_run(copy->remote, "admin", builder_finish(&command), arena, &reply, err)) {
        copy->cursor = 0; /* It has ended, or cannot be reached. */
        return false;
    }
    struct slice cursor = field_of_type(reply, "cursor", BSON_TYPE_DOCUMENT, document_empty());
    copy->cursor = number_in(cursor, "id");
    FOR_EACH_FIELD (piece, field_of_type(cursor, "nextBatch", BSON_TYPE_ARRAY, document_empty())) {
        if (!take_piece(copy, piece.value, err)) {
            return false;
        }
    }
    return true;
}

static bool fetch(struct copy *copy, struct error *err) {
    struct arena arena = {0};
    bool ok = true;
    for (; ok && copy->cursor > 0 && !is_interrupted; arena_reset(&arena)) {
        ok = fetch_batch(copy, &arena, err);
    }
    arena_free(&arena);
    if (is_interrupted) {
        return error_set(err, ERROR_INTERRUPTED, "the backup was interrupted");
    }
    return ok &&
           ((copy->files == number_in(copy->promise, "files") && copy->bytes == number_in(copy->promise, "bytes")) ||
            error_set(err, ERROR_PROTOCOL_ERROR, "the server has not sent all that it announced"));
}

static bool seal(struct copy *copy, struct error *err) {
    return files_sync(copy->store_path, err) && files_replace(copy->sums_path, buffer_slice(&copy->sums), err) &&
           files_replace(copy->format_path, field_of_type(copy->promise, "format", BSON_TYPE_UTF8, (struct slice){0}),
                         err);
}

/* Frees the server's files and this end's. If either fails, the first error is still the one to tell. */
static void abandon(struct copy *copy) {
    struct error err;
    if (copy->cursor > 0) {
        struct builder command = builder_document(&copy->arena);
        builder_add(&command, "killCursors", value_text(CURSOR_COLLECTION));
        builder_open_array(&command, "cursors");
        builder_push(&command, value_int64(copy->cursor));
        builder_close(&command);
        struct slice reply;
        UNUSED bool is_killed = remote_run(copy->remote, "admin", builder_finish(&command), &copy->arena, &reply, &err);
    }
    if (copy->file >= 0) {
        close(copy->file);
    }
    if (copy->has_begun) {
        unlink(copy->format_path);
        unlink(copy->sums_path);
        UNUSED bool is_removed = files_remove_folder(copy->store_path, &err);
    }
}

static bool backup_run(struct remote *remote, const void *settings, struct error *err) {
    struct copy copy = {.remote = remote, .target = *(const char *const *)settings, .file = -1};
    copy.sums.arena = &copy.arena;
    copy.store_path = arena_format(&copy.arena, "%s/store", copy.target);
    copy.sums_path = arena_format(&copy.arena, "%s/SHA256SUMS", copy.target);
    copy.format_path = arena_format(&copy.arena, "%s/" DIRECTORY_FORMAT_NAME, copy.target);
    const struct sigaction once = {.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);

    bool ok = check_target(&copy, err) && begin(&copy, err) && fetch(&copy, err) && seal(&copy, err);
    if (ok) {
        printf("Copied %" PRId64 " files, %.1f MiB, to %s\n", copy.files, (double)copy.bytes / MIB,
               glyphs_escape(&copy.arena, slice_from_text(copy.target)));
    } else {
        abandon(&copy);
    }
    digest_free(&copy.digest);
    arena_free(&copy.arena);
    return ok;
}

const struct subcommand subcommand_backup = {
    .name = "backup",
    .summary = "Copy all of a running server's data, as of one moment, to a directory that ebbd can start on.",
    .settings = (const struct setting[]){{0}},
    .operand = &(const struct setting){"directory", SETTING_TEXT, 0, "DIR", "a new or empty directory on this machine"},
    .defaults = &(const char *const){NULL},
    .size = sizeof(const char *),
    .run = backup_run,
};
