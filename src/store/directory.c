#include "store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/logger.h"

static bool holds(struct directory *directory, const char *name) {
    return files_exist(arena_format(&directory->arena, "%s/%s", directory->path, name));
}

/* Format 2 reads whatever format 1 stored, so only the version changes, before anything else is written. That is one
 * byte, which a crash cannot tear; and it is written in place, because the lock belongs to this file. */
static bool write_format(const struct directory *directory, const char *path, struct error *err) {
    return files_write(directory->lock, path, slice_from_text(DIRECTORY_FORMAT), err) && files_sync(path, err) &&
           files_sync_name(path, err);
}

static bool lock_and_check_format(struct directory *directory, struct error *err) {
    const char *path = arena_format(&directory->arena, "%s/" DIRECTORY_FORMAT_NAME, directory->path);
    if (holds(directory, "store") && !files_exist(path)) {
        return error_set(err, ERROR_UNSUPPORTED_FORMAT,
                         "\"%s\" is missing, so the data beside it is not known to be whole; a backup that was not "
                         "finished looks like this",
                         path);
    }
    if (holds(directory, DIRECTORY_BACKUPS_NAME) && holds(directory, DIRECTORY_BACKUP_LOG_NAME) &&
        !holds(directory, "store")) {
        return error_set(err, ERROR_UNSUPPORTED_FORMAT,
                         "\"%s\" holds a series of backups; make a data directory from them with ebb restore",
                         directory->path);
    }
    directory->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (directory->lock < 0) {
        return files_fail("open", path, err);
    }
    if (flock(directory->lock, LOCK_EX | LOCK_NB) != 0) {
        return errno != EWOULDBLOCK ? files_fail("lock", path, err)
                                    : error_set(err, ERROR_DB_PATH_IN_USE,
                                                "the data directory \"%s\" is in use by another process; stop that "
                                                "one, or choose another directory",
                                                directory->path);
    }
    char found[16] = {0};
    ssize_t size = pread(directory->lock, found, sizeof found - 1, 0);
    if (size < 0) {
        return files_fail("read", path, err);
    }
    if (size == 0 && !holds(directory, "store")) {
        return write_format(directory, path, err);
    }
    if (slice_is(slice_of(found, (size_t)size), "1\n")) {
        logger_write(LOGGER_INFO, "STORE", "migrating \"%s\" from data format 1; earlier releases will refuse it",
                     directory->path);
        return write_format(directory, path, err);
    }
    return slice_is(slice_of(found, (size_t)size), DIRECTORY_FORMAT) ||
           error_set(err, ERROR_UNSUPPORTED_FORMAT,
                     "\"%s\" is damaged, or names a data format that this version of Ebb does not read; use the "
                     "version that wrote it",
                     path);
}

bool directory_open(const char *path, struct directory *out, struct error *err) {
    *out = (struct directory){.lock = -1};
    out->path = arena_format(&out->arena, "%s", path);
    out->store_path = arena_format(&out->arena, "%s/store", path);
    out->sync_mark_path = arena_format(&out->arena, "%s/ebb.synced", path);
    out->scratch_path = arena_format(&out->arena, "%s/scratch", path);
    if (*path == '\0') {
        return error_set(err, ERROR_BAD_VALUE, "the data directory's name is empty");
    }
    if (holds(out, "WiredTiger")) {
        return error_set(err, ERROR_UNSUPPORTED_FORMAT,
                         "\"%s\" holds mongod's files, which Ebb cannot read; choose another directory and move the "
                         "data with mongodump and mongorestore",
                         path);
    }
    if (!files_make_path(path, err) || !lock_and_check_format(out, err) ||
        (files_exist(out->scratch_path) && !files_empty_folder(out->scratch_path, err))) {
        return false;
    }
    out->disk = disk_open(path);
    return files_make_path(out->store_path, err) && files_make_folder(out->scratch_path, err);
}

bool directory_replace_store(const struct directory *directory, const char *folder, struct error *err) {
    return (unlink(directory->sync_mark_path) == 0 || errno == ENOENT ||
            files_fail("remove", directory->sync_mark_path, err)) &&
           files_sync(directory->path, err) && files_remove_folder(directory->store_path, err) &&
           files_move(folder, directory->store_path, err);
}

void directory_close(struct directory *directory) {
    disk_close(directory->disk);
    if (directory->lock >= 0) {
        close(directory->lock);
    }
    arena_free(&directory->arena);
}
