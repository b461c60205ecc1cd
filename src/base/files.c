#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_BYTES_MAX = 64 * KIB };

bool files_fail(const char *doing, const char *path, struct error *err) {
    return error_set(err, ERROR_FILE_NOT_OPEN, "could not %s \"%s\": %s", doing, path, strerror(errno));
}

bool files_exist(const char *path) {
    return access(path, F_OK) == 0;
}

bool files_make_folder(const char *path, struct error *err) {
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST || files_fail("create the directory", path, err);
}

bool files_remove_folder(const char *path, struct error *err) {
    DIR *listing = opendir(path);
    if (listing == NULL) {
        return errno == ENOENT || files_fail("open", path, err);
    }
    for (struct dirent *entry = readdir(listing); entry != NULL; entry = readdir(listing)) {
        unlinkat(dirfd(listing), entry->d_name, 0); /* Fails, as it should, for "." and "..". */
    }
    closedir(listing);
    return rmdir(path) == 0 || files_fail("remove", path, err);
}

bool files_sync(const char *path, struct error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return files_fail("open", path, err);
    }
    bool ok = fsync(file) == 0 || files_fail("sync", path, err);
    close(file);
    return ok;
}

bool files_move(const char *from, const char *to, struct error *err) {
    struct arena arena = {0};
    bool ok = (rename(from, to) == 0 || files_fail("rename", from, err)) &&
              files_sync(dirname(arena_format(&arena, "%s", to)), err);
    arena_free(&arena);
    return ok;
}

bool files_read(const char *path, struct arena *arena, struct slice *out, struct error *err) {
    *out = (struct slice){0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return errno == ENOENT || files_fail("open", path, err);
    }
    uint8_t *bytes = arena_alloc(arena, READ_BYTES_MAX);
    ssize_t size = read(file, bytes, READ_BYTES_MAX);
    bool ok = size >= 0 || files_fail("read", path, err);
    *out = slice_of(bytes, ok ? (size_t)size : 0);
    close(file);
    return ok;
}

bool files_replace(const char *path, struct slice contents, struct error *err) {
    struct arena arena = {0};
    const char *draft = arena_format(&arena, "%s.new", path);
    int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool ok = (file >= 0 && write(file, contents.data, contents.size) == (ssize_t)contents.size && fsync(file) == 0) ||
              files_fail("write", draft, err);
    if (file >= 0) {
        close(file);
    }
    ok = ok && files_move(draft, path, err);
    arena_free(&arena);
    return ok;
}
