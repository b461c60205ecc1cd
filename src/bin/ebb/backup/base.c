#include "bin/ebb/backup/base.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "bin/ebb/backup/moments.h"

enum { SUMS_BYTES_MAX = 256 * MIB };

const char *path_in(struct arena *arena, const char *folder, const char *name) {
    return arena_format(arena, "%s/%s", folder, name);
}

bool folder_has(const char *folder, const char *name) {
    struct arena arena = {0};
    bool exists = files_exist(path_in(&arena, folder, name));
    arena_free(&arena);
    return exists;
}

bool folder_is_empty(const char *folder, bool *out, struct error *err) {
    struct arena arena = {0};
    struct file_list list = {0};
    bool ok = !files_exist(folder) || files_list(folder, &arena, &list, err);
    *out = list.count == 0 || (list.count == 1 && strcmp(list.items[0].name, "lost+found") == 0);
    arena_free(&arena);
    return ok;
}

static bool fail_damaged(const char *path, struct error *err) {
    return error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "\"%s\" is damaged", path);
}

bool base_read_info(const char *folder, bool may_lack_it, struct base_info *out, struct error *err) {
    struct arena arena = {0};
    const char *path = path_in(&arena, folder, BASE_INFO_NAME);
    struct stat sums;
    struct slice bytes;
    bool ok = true;
    if (may_lack_it && !files_exist(path) && stat(path_in(&arena, folder, BASE_SUMS_NAME), &sums) == 0) {
        *out = (struct base_info){.time_us = sums.st_mtime * SECOND_US};
    } else {
        ok = files_read_part(path, 0, KIB, &arena, &bytes, err) &&
             (base_info_decode(bytes, out) || fail_damaged(path, err));
    }
    arena_free(&arena);
    return ok;
}

bool base_read_sums(const char *folder, struct buffer *files, struct error *err) {
    const char *path = path_in(files->arena, folder, BASE_SUMS_NAME);
    struct stat status;
    struct slice text;
    return (stat(path, &status) == 0 || files_fail("open", path, err)) &&
           files_read_part(path, 0, min_size((size_t)status.st_size, SUMS_BYTES_MAX), files->arena, &text, err) &&
           (sums_decode(text, files) || fail_damaged(path, err));
}

bool base_copy_file(const char *folder, struct listed_file file, const char *to, struct error *err) {
    int target = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (target < 0) {
        return files_fail("create", to, err);
    }
    struct arena arena = {0};
    struct arena scratch = {0};
    struct digest digest = {0};
    const char *from = arena_format(&arena, "%s/" BASE_STORE_NAME "/%s", folder, file.name);
    struct slice piece = {.size = MIB};
    bool ok = true;
    for (int64_t offset = 0; ok && piece.size == MIB; offset += MIB, arena_reset(&scratch)) {
        ok = files_read_part(from, offset, MIB, &scratch, &piece, err) && files_write(target, to, piece, err);
        digest_add(&digest, piece);
    }
    ok = ok && (strcmp(digest_finish(&digest, &arena), file.sum) == 0 || fail_damaged(from, err)) &&
         (fsync(target) == 0 || files_fail("sync", to, err));
    close(target);
    digest_free(&digest);
    arena_free(&scratch);
    arena_free(&arena);
    return ok;
}

static bool move_part(const char *from, const char *to, const char *name, struct arena *arena, struct error *err) {
    return !folder_has(from, name) || files_move(path_in(arena, from, name), path_in(arena, to, name), err);
}

/* ebb.format leaves `to` first and comes back last, so that no server starts on a mixture of old and new files. */
bool base_move(const char *from, const char *to, struct error *err) {
    struct arena arena = {0};
    const char *format = path_in(&arena, to, DIRECTORY_FORMAT_NAME);
    bool replaces = folder_has(from, BASE_STORE_NAME) && folder_has(to, BASE_STORE_NAME);
    bool ok = (unlink(format) == 0 || errno == ENOENT || files_fail("remove", format, err)) && files_sync(to, err) &&
              (!replaces || files_move(path_in(&arena, to, BASE_STORE_NAME), path_in(&arena, from, "replaced"), err)) &&
              move_part(from, to, BASE_STORE_NAME, &arena, err) && move_part(from, to, BASE_SUMS_NAME, &arena, err) &&
              move_part(from, to, BASE_INFO_NAME, &arena, err) &&
              move_part(from, to, DIRECTORY_FORMAT_NAME, &arena, err) && files_sync(from, err);
    arena_free(&arena);
    return ok;
}
