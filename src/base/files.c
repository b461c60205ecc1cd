#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

enum { READ_BYTES_MAX = 64 * KIB, PLAIN_NAME_SIZE = 64 };

bool files_fail(const char *doing, const char *path, struct error *err) {
    int code = errno == ENOSPC || errno == EDQUOT ? ERROR_OUT_OF_DISK_SPACE : ERROR_FILE_NOT_OPEN;
    return error_set(err, code, "could not %s \"%s\": %s", doing, path, strerror(errno));
}

bool files_exist(const char *path) {
    return access(path, F_OK) == 0;
}

bool files_make_folder(const char *path, struct error *err) {
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST || files_fail("create the directory", path, err);
}

bool files_make_path(const char *path, struct error *err) {
    struct arena arena = {0};
    char *part = arena_format(&arena, "%s/", path);
    bool ok = true;
    for (char *slash = strchr(part + 1, '/'); ok && slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        ok = files_exist(part) || (files_make_folder(part, err) && files_sync_name(part, err));
        *slash = '/';
    }
    arena_free(&arena);
    return ok;
}

bool files_name_is_plain(const char *name) {
    return name[0] != '\0' && name[0] != '.' && strchr(name, '/') == NULL && strlen(name) < PLAIN_NAME_SIZE;
}

static int compare_names(const void *left, const void *right) {
    const char *a = ((const struct file_entry *)left)->name;
    const char *b = ((const struct file_entry *)right)->name;
    return strlen(a) != strlen(b) ? (strlen(a) < strlen(b) ? -1 : 1) : strcmp(a, b);
}

bool files_list(const char *folder, struct arena *arena, struct file_list *out, struct error *err) {
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return files_fail("open", folder, err);
    }
    struct buffer entries = {.arena = arena};
    bool ok = true;
    for (struct dirent *entry = readdir(listing); ok && entry != NULL; entry = readdir(listing)) {
        struct stat status = {0};
        ok = fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno == ENOENT ||
             files_fail("read", folder, err);
        if (status.st_mode != 0 && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            const char *name = arena_format(arena, "%s", entry->d_name);
            *BUFFER_PUSH(&entries, struct file_entry) =
                (struct file_entry){name, status.st_size, S_ISDIR(status.st_mode)};
        }
    }
    closedir(listing);
    *out = (struct file_list){BUFFER_ITEMS(&entries, struct file_entry), BUFFER_COUNT(&entries, struct file_entry)};
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, compare_names);
    }
    return ok;
}

bool files_empty_folder(const char *path, struct error *err) {
    struct arena arena = {0};
    struct file_list list = {0};
    bool ok = files_list(path, &arena, &list, err);
    for (size_t i = 0; ok && i < list.count; i++) {
        const char *inner = arena_format(&arena, "%s/%s", path, list.items[i].name);
        ok = list.items[i].is_folder ? files_remove_folder(inner, err)
                                     : unlink(inner) == 0 || files_fail("remove", inner, err);
    }
    arena_free(&arena);
    return ok;
}

bool files_remove_folder(const char *path, struct error *err) {
    return !files_exist(path) ||
           (files_empty_folder(path, err) && (rmdir(path) == 0 || files_fail("remove", path, err)));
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

bool files_sync_name(const char *path, struct error *err) {
    struct arena arena = {0};
    bool ok = files_sync(dirname(arena_format(&arena, "%s", path)), err);
    arena_free(&arena);
    return ok;
}

bool files_move(const char *from, const char *to, struct error *err) {
    return (rename(from, to) == 0 || files_fail("rename", from, err)) && files_sync_name(to, err);
}

bool files_read_part(const char *path, int64_t offset, size_t size, struct arena *arena, struct slice *out,
                     struct error *err) {
    *out = (struct slice){0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return files_fail("open", path, err);
    }
    uint8_t *bytes = arena_alloc(arena, size);
    size_t done = 0;
    ssize_t got = 0;
    while (done < size && (got = pread(file, bytes + done, size - done, offset + (off_t)done)) > 0) {
        done += (size_t)got;
    }
    bool ok = got >= 0 || files_fail("read", path, err);
    *out = slice_of(bytes, done);
    close(file);
    return ok;
}

bool files_read(const char *path, struct arena *arena, struct slice *out, struct error *err) {
    *out = (struct slice){0};
    return (!files_exist(path) && errno == ENOENT) || files_read_part(path, 0, READ_BYTES_MAX, arena, out, err);
}

bool files_write(int file, const char *path, struct slice bytes, struct error *err) {
    while (bytes.size > 0) {
        ssize_t written = write(file, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR) {
            return files_fail("write", path, err);
        }
        bytes = slice_after(bytes, written < 0 ? 0 : (size_t)written);
    }
    return true;
}

bool files_replace(const char *path, struct slice contents, struct error *err) {
    struct arena arena = {0};
    const char *draft = arena_format(&arena, "%s.new", path);
    int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    bool ok = (file >= 0 || files_fail("create", draft, err)) && files_write(file, draft, contents, err) &&
              (fsync(file) == 0 || files_fail("sync", draft, err));
    if (file >= 0) {
        close(file);
    }
    ok = ok && files_move(draft, path, err);
    arena_free(&arena);
    return ok;
}
