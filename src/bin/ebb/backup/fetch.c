#include "bin/ebb/backup/fetch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "bin/ebb/backup/moments.h"
#include "bin/ebb/backup/series.h"
#include "bin/ebb/console.h"
#include "bin/ebb/interrupts.h"
#include "bin/ebb/reply.h"
#include "store/replay.h"

enum { PIECES_A_BATCH = 4, KNOWN_BYTES_MAX = 15 * MIB };

#define CURSOR_COLLECTION "$cmd.backup"

struct tally {
    int64_t files, bytes;
};

struct copy {
    const struct fetch *fetch;
    struct arena arena;
    const char *earlier; /* The latest base, or NULL. */
    const char *target, *store_path;
    bool has_begun; /* This run has made store_path, so a failure removes it. */
    int64_t cursor;
    struct slice manifest; /* The first reply, which announces the files and bytes to come. */
    struct base_info info;
    struct tally copied, shared;
    struct buffer sums;

    int file; /* The one that is arriving, or -1. */
    const char *name, *path;
    struct digest digest;
};

static bool between_steps(const struct copy *copy, bool is_last, struct error *err) {
    const struct fetch *fetch = copy->fetch;
    return interrupts_check("backup", err) &&
           (fetch->meanwhile == NULL || fetch->meanwhile(fetch->context, is_last, err));
}

static bool blame_server(struct copy *copy) {
    copy->fetch->source->is_at_fault = true;
    return false;
}

static const char *earlier_path(struct copy *copy, const char *name) {
    return arena_format(&copy->arena, "%s/" BASE_STORE_NAME "/%s", copy->earlier, name);
}

/* The sums are worked out afresh, so a file that has been damaged since matches nothing, and is sent again. */
static bool add_known_files(struct copy *copy, struct builder *command, struct error *err) {
    struct file_list files = {0};
    struct error ignored;
    if (copy->earlier == NULL || !files_list(earlier_path(copy, ""), &copy->arena, &files, &ignored)) {
        return true;
    }
    builder_open_document(command, "have");
    for (size_t i = 0; i < files.count && builder_size(command) < KNOWN_BYTES_MAX; i++) {
        const char *name = files.items[i].name;
        const char *sum = NULL;
        if (store_file_is_immutable(name) && digest_file(earlier_path(copy, name), &copy->arena, &sum, &ignored)) {
            builder_add(command, name, value_text(sum));
        }
        if (!between_steps(copy, false, err)) {
            return false;
        }
    }
    builder_close(command);
    return true;
}

static bool begin(struct copy *copy, struct error *err) {
    struct builder command = builder_document(&copy->arena);
    builder_add(&command, "backup", value_int32(1));
    if (!add_known_files(copy, &command, err) || !source_run(copy->fetch->source, &command, &copy->manifest, err)) {
        return false;
    }
    int64_t time_us = source_number(copy->manifest, "time"); /* Release 0.1.0 does not say. */
    copy->info = (struct base_info){time_us > 0 ? time_us : clock_wall_ms() * 1000, copy->fetch->segment};
    copy->cursor = source_number(reply_part(copy->manifest, "cursor"), "id");
    copy->has_begun = files_make_path(copy->target, err) && (mkdir(copy->store_path, S_IRWXU) == 0 ||
                                                             files_fail("create the directory", copy->store_path, err));
    return copy->has_begun && files_sync(copy->target, err);
}

static bool take_name(struct copy *copy, struct slice piece, struct error *err) {
    copy->name = reply_text(&copy->arena, piece, "file");
    copy->path = path_in(&copy->arena, copy->store_path, copy->name);
    return files_name_is_plain(copy->name) ||
           error_set(err, ERROR_PROTOCOL_ERROR, "the server has sent a file with the name \"%s\"", copy->name);
}

static bool open_file(struct copy *copy, struct error *err) {
    copy->file = open(copy->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return copy->file >= 0 || files_fail("create", copy->path, err);
}

static bool close_file(struct copy *copy, struct slice wanted_sum, struct error *err) {
    const char *sum = digest_finish(&copy->digest, &copy->arena);
    bool ok = (slice_is(wanted_sum, sum) ||
               error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "\"%s\" was damaged on the way here", copy->name) ||
               blame_server(copy)) &&
              (fsync(copy->file) == 0 || files_fail("sync", copy->path, err));
    close(copy->file);
    copy->file = -1;
    copy->copied.files++;
    sums_add(&copy->sums, (struct listed_file){copy->name, sum});
    return ok;
}

/* Not every file system that holds backups has hard links. */
static bool share_file(struct copy *copy, struct slice sum, struct error *err) {
    struct listed_file file = {copy->name, arena_copy_text(&copy->arena, sum)};
    struct stat status;
    if ((link(earlier_path(copy, file.name), copy->path) != 0 &&
         !base_copy_file(copy->earlier, file, copy->path, err)) ||
        (stat(copy->path, &status) != 0 && !files_fail("read", copy->path, err))) {
        return false;
    }
    copy->shared.files++;
    copy->shared.bytes += status.st_size;
    sums_add(&copy->sums, file);
    return true;
}

static bool take_piece(struct copy *copy, struct value value, struct error *err) {
    struct slice piece = value.type == BSON_TYPE_DOCUMENT ? value.bytes : document_empty();
    struct value content = document_get(piece, "bytes");
    struct value sum = document_get(piece, "sha256");
    bool is_last = sum.type == BSON_TYPE_UTF8;
    if (value_is_missing(content) && is_last && copy->earlier != NULL && copy->file < 0) {
        return take_name(copy, piece, err) && share_file(copy, sum.bytes, err);
    }
    if (content.type != BSON_TYPE_BINARY) {
        return error_set(err, ERROR_PROTOCOL_ERROR, "the server has sent something that is no piece of a file");
    }
    struct slice bytes = value_binary_bytes(content);
    digest_add(&copy->digest, bytes);
    copy->copied.bytes += (int64_t)bytes.size;
    return (copy->file >= 0 || (take_name(copy, piece, err) && open_file(copy, err))) &&
           files_write(copy->file, copy->path, bytes, err) && (!is_last || close_file(copy, sum.bytes, err));
}

static bool fetch_batch(struct copy *copy, struct arena *arena, struct error *err) {
    struct builder command = builder_document(arena);
    builder_add(&command, "getMore", value_int64(copy->cursor));
    builder_add(&command, "collection", value_text(CURSOR_COLLECTION));
    builder_add(&command, "batchSize", value_int32(PIECES_A_BATCH));
    struct slice reply;
    if (!source_run(copy->fetch->source, &command, &reply, err)) {
        copy->cursor = 0; /* It has ended, or cannot be reached. */
        return false;
    }
    copy->cursor = source_number(reply_part(reply, "cursor"), "id");
    FOR_EACH_FIELD (piece, reply_part(reply, "cursor.nextBatch")) {
        if (!take_piece(copy, piece.value, err)) {
            return false;
        }
    }
    return true;
}

static bool fetch_files(struct copy *copy, struct error *err) {
    struct arena arena = {0};
    bool ok = true;
    for (; ok && copy->cursor > 0; arena_reset(&arena)) {
        ok = fetch_batch(copy, &arena, err) && between_steps(copy, copy->cursor <= 0, err);
    }
    arena_free(&arena);
    return ok && ((copy->copied.files + copy->shared.files == source_number(copy->manifest, "files") &&
                   copy->copied.bytes + copy->shared.bytes == source_number(copy->manifest, "bytes") &&
                   copy->sums.size > 0) ||
                  error_set(err, ERROR_PROTOCOL_ERROR, "the server has not sent all that it announced"));
}

static bool seal(struct copy *copy, struct error *err) {
    struct arena *arena = &copy->arena;
    return files_sync(copy->store_path, err) &&
           files_replace(path_in(arena, copy->target, BASE_SUMS_NAME), buffer_slice(&copy->sums), err) &&
           files_replace(path_in(arena, copy->target, BASE_INFO_NAME), base_info_encode(copy->info, arena), err) &&
           files_replace(path_in(arena, copy->target, DIRECTORY_FORMAT_NAME),
                         slice_from_text(reply_text(arena, copy->manifest, "format")), err);
}

/* Lets the server release its files, and removes what has been written. Errors are ignored, to keep the first one. */
static void abandon(struct copy *copy) {
    struct error err;
    if (copy->cursor > 0) {
        struct builder command = builder_document(&copy->arena);
        builder_add(&command, "killCursors", value_text(CURSOR_COLLECTION));
        builder_open_array(&command, "cursors");
        builder_push(&command, value_int64(copy->cursor));
        builder_close(&command);
        struct slice reply;
        UNUSED bool is_killed = source_run(&(struct source){copy->fetch->source->remote}, &command, &reply, &err);
    }
    if (copy->file >= 0) {
        close(copy->file);
    }
    if (copy->has_begun) {
        unlink(path_in(&copy->arena, copy->target, DIRECTORY_FORMAT_NAME));
        unlink(path_in(&copy->arena, copy->target, BASE_INFO_NAME));
        unlink(path_in(&copy->arena, copy->target, BASE_SUMS_NAME));
        UNUSED bool is_removed =
            files_remove_folder(copy->target != copy->fetch->path ? copy->target : copy->store_path, &err);
    }
}

static void report(struct copy *copy) {
    const char *shared = arena_format(&copy->arena, "; %" PRId64 " more, %.1f MiB, were there already",
                                      copy->shared.files, (double)copy->shared.bytes / MIB);
    console_say(stdout, "Copied %" PRId64 " files, %.1f MiB, to %s, as of %s%s", copy->copied.files,
                (double)copy->copied.bytes / MIB, copy->fetch->path, moment_show(&copy->arena, copy->info.time_us),
                copy->shared.files > 0 ? shared : "");
}

static bool add_base(struct copy *copy, const struct series *series, struct error *err) {
    copy->earlier = series->count > 0 ? series->bases[series->count - 1].path : NULL;
    copy->target = series_place_for_base(series, &copy->arena);
    copy->store_path = path_in(&copy->arena, copy->target, BASE_STORE_NAME);
    if (!begin(copy, err) || !fetch_files(copy, err) || !seal(copy, err)) {
        abandon(copy);
        return false;
    }
    return series_add_base(series, err);
}

bool fetch_base(const struct fetch *fetch, struct error *err) {
    struct copy copy = {.fetch = fetch, .file = -1};
    copy.sums.arena = &copy.arena;
    struct series series;
    bool ok = series_read(fetch->path, &copy.arena, &series, err) && add_base(&copy, &series, err);
    if (ok) {
        report(&copy);
    }
    digest_free(&copy.digest);
    arena_free(&copy.arena);
    return ok;
}
