#include "store/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const char format_line[] = "1\n";

static bool system_failure(const char *doing, const char *path, struct error *err) {
    return error_set(err, ERROR_FILE_NOT_OPEN, "could not %s \"%s\": %s", doing, path, strerror(errno));
}

static bool make_directory(const char *path, struct error *err) {
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST || system_failure("create the directory", path, err);
}

static bool make_directories(struct directory *directory, struct error *err) {
    char *path = arena_format(&directory->arena, "%s/", directory->path);
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!make_directory(path, err)) {
            return false;
        }
        *slash = '/';
    }
    return true;
}

static bool holds(struct directory *directory, const char *name) {
    return access(arena_format(&directory->arena, "%s/%s", directory->path, name), F_OK) == 0;
}

static bool sync_directory(const char *path) {
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = descriptor >= 0 && fsync(descriptor) == 0;
    if (descriptor >= 0) {
        close(descriptor);
    }
    return ok;
}

static bool lock_and_check_format(struct directory *directory, struct error *err) {
    const char *path = arena_format(&directory->arena, "%s/ebb.format", directory->path);
    directory->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (directory->lock < 0) {
        return system_failure("open", path, err);
    }
    if (flock(directory->lock, LOCK_EX | LOCK_NB) != 0) {
        return errno != EWOULDBLOCK ? system_failure("lock", path, err)
                                    : error_set(err, ERROR_DB_PATH_IN_USE,
                                                "the data directory \"%s\" is in use by another process; stop that "
                                                "one, or choose another directory",
                                                directory->path);
    }
    char found[16] = {0};
    ssize_t size = pread(directory->lock, found, sizeof found - 1, 0);
    if (size < 0) {
        return system_failure("read", path, err);
    }
    if (size == 0 && !holds(directory, "store")) {
        bool written = write(directory->lock, format_line, strlen(format_line)) == (ssize_t)strlen(format_line);
        return (written && fsync(directory->lock) == 0 && sync_directory(directory->path)) ||
               system_failure("write", path, err);
    }
    return strcmp(found, format_line) == 0 ||
           error_set(err, ERROR_UNSUPPORTED_FORMAT,
                     "\"%s\" does not name a data format that this version of Ebb reads; use the version that wrote it",
                     path);
}

static bool empty_scratch(const char *path, struct error *err) {
    DIR *listing = opendir(path);
    if (listing == NULL) {
        return system_failure("open", path, err);
    }
    for (struct dirent *entry = readdir(listing); entry != NULL; entry = readdir(listing)) {
        unlinkat(dirfd(listing), entry->d_name, 0); /* Fails, as it should, for "." and "..". */
    }
    closedir(listing);
    return true;
}

bool directory_open(const char *path, struct directory *out, struct error *err) {
    *out = (struct directory){.lock = -1};
    out->path = arena_format(&out->arena, "%s", path);
    out->store_path = arena_format(&out->arena, "%s/store", path);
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
    return make_directories(out, err) && lock_and_check_format(out, err) && make_directory(out->store_path, err) &&
           make_directory(out->scratch_path, err) && empty_scratch(out->scratch_path, err);
}

void directory_close(struct directory *directory) {
    if (directory->lock >= 0) {
        close(directory->lock);
    }
    arena_free(&directory->arena);
}

struct disk_space directory_space(const struct directory *directory) {
    struct statvfs disk = {0};
    fstatvfs(directory->lock, &disk);
    return (struct disk_space){
        .total_bytes = (int64_t)(disk.f_blocks * disk.f_frsize),
        .free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize),
    };
}
