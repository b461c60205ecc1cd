/* Preloaded into a server, this notes what a disk would be sure to hold of the folder $EBB_POWER_DATA: each file as of
 * its last sync, and each folder's names as of that folder's last sync. At the start, everything counts as synced.
 *
 * The notes go to the folder $EBB_POWER_NOTES, by inode, for power.js:
 *   N.link   keeps a file, and its number, from being freed
 *   N.size   of a large file, which is only ever added to
 *   N.bytes  of a small one
 *   N.names  of a folder: a line for each entry, with its inode and its name */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALL_BYTES = 4096, SYNC_US = 300 };

static const char *notes;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static const char *note_path(char path[PATH_MAX], ino_t inode, const char *kind) {
    snprintf(path, PATH_MAX, "%s/%lu.%s", notes, inode, kind);
    return path;
}

/* A note appears whole or not at all, as the server may be killed at any moment. */
static void publish(ino_t inode, const char *kind, const char *bytes, size_t size) {
    char draft[PATH_MAX];
    char path[PATH_MAX];
    FILE *file = fopen(note_path(draft, inode, "draft"), "we");
    if (file == NULL || fwrite(bytes, 1, size, file) != size || fclose(file) != 0 ||
        rename(draft, note_path(path, inode, kind)) != 0) {
        abort();
    }
}

static void note_file(int file, const struct stat *status) {
    char own[32];
    char path[PATH_MAX];
    char bytes[SMALL_BYTES];
    snprintf(own, sizeof own, "/proc/self/fd/%d", file);
    if (linkat(AT_FDCWD, own, AT_FDCWD, note_path(path, status->st_ino, "link"), AT_SYMLINK_FOLLOW) != 0 &&
        access(path, F_OK) != 0) {
        return; /* It has been removed. */
    }
    if (status->st_size > SMALL_BYTES) {
        publish(status->st_ino, "size", bytes, (size_t)snprintf(bytes, sizeof bytes, "%ld", status->st_size));
        return;
    }
    int readable = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(readable, bytes, (size_t)status->st_size);
    close(readable);
    publish(status->st_ino, "bytes", bytes, size > 0 ? (size_t)size : 0);
    unlink(note_path(path, status->st_ino, "size"));
}

static void note(int file, bool is_deep);

static void note_folder(int folder, ino_t inode, bool is_deep) {
    char *names = NULL;
    size_t size = 0;
    char path[PATH_MAX];
    FILE *list = open_memstream(&names, &size);
    DIR *listing = fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC));
    for (struct dirent *entry = readdir(listing); entry != NULL; entry = readdir(listing)) {
        bool is_folder = entry->d_type == DT_DIR;
        if (entry->d_name[0] == '.' || strcmp(entry->d_name, "ballast") == 0) {
            continue;
        }
        linkat(folder, entry->d_name, AT_FDCWD, note_path(path, entry->d_ino, "link"), 0);
        fprintf(list, "%lu %s%s\n", entry->d_ino, entry->d_name, is_folder ? "/" : "");
        if (is_deep) {
            int inner = openat(folder, entry->d_name, O_RDONLY | O_CLOEXEC);
            note(inner, true);
            close(inner);
        }
    }
    closedir(listing);
    fclose(list);
    publish(inode, "names", names, size);
    free(names);
}

static void note(int file, bool is_deep) {
    struct stat status;
    if (fstat(file, &status) != 0) {
        abort();
    }
    if (S_ISDIR(status.st_mode)) {
        note_folder(file, status.st_ino, is_deep);
    } else {
        note_file(file, &status);
    }
}

__attribute__((constructor)) static void note_all(void) {
    const char *data = getenv("EBB_POWER_DATA");
    notes = getenv("EBB_POWER_NOTES");
    if (data == NULL || notes == NULL) {
        abort();
    }
    int folder = open(data, O_RDONLY | O_CLOEXEC);
    note(folder, true);
    close(folder);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones.
int fsync(int file) {
    usleep(SYNC_US);
    pthread_mutex_lock(&mutex);
    note(file, false);
    pthread_mutex_unlock(&mutex);
    return 0;
}

int fdatasync(int file) {
    return fsync(file);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
