#include "bin/ebbd/full_disk.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.h"
#include "base/logger.h"
#include "base/thread.h"
#include "store/disk.h"

enum { RETRY_US = 100000, STOP_LIMIT_S = 20, EXIT_DISK_FULL = 14, THREAD_NAME_SIZE = 16 };

static atomic_bool serving;

void full_disk_set_serving(bool is_serving) {
    serving = is_serving;
}

static _Noreturn void give_up(const char *what) {
    static const char *const remedy = "no acknowledged write is lost; free some space and start again";
    logger_write(LOGGER_ERROR, "STORE", "stopping, because the disk has no space for %s; %s", what, remedy);
    fprintf(stderr, "ebbd: the disk has no space for %s; %s\n", what, remedy);
    _exit(EXIT_DISK_FULL);
}

static void *await_stop(UNUSED void *argument) {
    sleep(STOP_LIMIT_S);
    give_up("a clean stop");
}

void full_disk_limit_stop(struct engine *engine) {
    pthread_t thread;
    struct error err;
    if (engine_disk_is_full(engine) && thread_start(&thread, "stop limit", await_stop, NULL, &err)) {
        pthread_detach(thread);
    }
}

static bool is_like(const char *name, const char *pattern) {
    return fnmatch(pattern, name, 0) == 0;
}

/* RocksDB flushes on the threads that it calls "rocksdb:high". */
static bool can_be_given_up(const char *name) {
    char thread[THREAD_NAME_SIZE] = "";
    prctl(PR_GET_NAME, thread);
    return is_like(name, "store/*.sst") && strcmp(thread, "rocksdb:low") == 0;
}

static bool is_no_space(int error) {
    return error == ENOSPC || error == EDQUOT;
}

/* After a call on `path` has found no space: whether to make it again. */
static bool make_space(const char *path) {
    const char *name = NULL;
    struct disk *disk = disk_holding(path, &name);
    bool again = false;
    if (disk != NULL && (can_be_given_up(name) || is_like(name, "*/*.tmp/*"))) { /* The latter is a checkpoint. */
        again = disk_relieve(disk, DISK_TO_REWRITE);
    } else if (disk != NULL && (is_like(name, "store/*") || is_like(name, "replica/log/*"))) {
        again = true;
        if (!disk_relieve(disk, serving ? DISK_TO_FINISH : DISK_TO_RESTART)) {
            if (!serving) {
                give_up(path);
            }
            usleep(RETRY_US);
        }
    }
    errno = ENOSPC; /* Also for a quota: RocksDB recovers from no other error. */
    return again;
}

static __attribute__((noinline)) bool make_space_in(int file) {
    char path[PATH_MAX];
    return make_space(files_path_of(file, path));
}

/* RocksDB writes its own diary while it holds a lock that readers need, so those lines are dropped. */
static __attribute__((noinline)) bool is_diary(int file) {
    char path[PATH_MAX];
    return is_like(files_path_of(file, path), "*/store/LOG");
}

static void *find_next(void *_Atomic *known, const char *name) {
    if (*known == NULL) {
        *known = dlsym(RTLD_NEXT, name);
    }
    return *known;
}

/* Declares patient_NAME as the program's NAME. NEXT(NAME) is then the one that it hides. */
#define REPLACE(type, name, ...)                                                                                       \
    type patient_##name(__VA_ARGS__) __asm__(#name);                                                                   \
    static void *_Atomic next_##name
#define NEXT(name) ((__typeof__(&patient_##name))find_next(&next_##name, #name))

REPLACE(ssize_t, write, int file, const void *bytes, size_t size);
REPLACE(ssize_t, pwrite64, int file, const void *bytes, size_t size, off64_t offset);
REPLACE(int, posix_fallocate, int file, off_t offset, off_t size);
REPLACE(int, open, const char *path, int flags, ...);
REPLACE(int, open64, const char *path, int flags, ...);
REPLACE(int, rename, const char *from, const char *to);
REPLACE(int, statvfs, const char *path, struct statvfs *out);

ssize_t patient_write(int file, const void *bytes, size_t size) {
    for (;;) {
        ssize_t written = NEXT(write)(file, bytes, size);
        if (written >= 0 || !is_no_space(errno)) {
            return written;
        }
        if (is_diary(file)) {
            return (ssize_t)size;
        }
        if (!make_space_in(file)) {
            return -1;
        }
    }
}

ssize_t patient_pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    ssize_t written = 0;
    while ((written = NEXT(pwrite64)(file, bytes, size, offset)) < 0 && is_no_space(errno) && make_space_in(file)) {
    }
    return written;
}

int patient_posix_fallocate(int file, off_t offset, off_t size) {
    int error = 0;
    while (is_no_space(error = NEXT(posix_fallocate)(file, offset, size)) && make_space_in(file)) {
    }
    return error;
}

static int open_with(__typeof__(&patient_open) next, const char *path, int flags, va_list rest) {
    mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    int file = 0;
    while ((file = next(path, flags, mode)) < 0 && is_no_space(errno) && make_space(path)) {
    }
    return file;
}

int patient_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = open_with(NEXT(open), path, flags, rest);
    va_end(rest);
    return file;
}

int patient_open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int file = open_with(NEXT(open64), path, flags, rest);
    va_end(rest);
    return file;
}

int patient_rename(const char *from, const char *to) {
    int status = 0;
    while ((status = NEXT(rename)(from, to)) != 0 && is_no_space(errno) && make_space(to)) {
    }
    return status;
}

/* After one compaction has failed for space, RocksDB would begin no other until twice its input is free, though one
 * of expired data writes next to nothing. So it is told that there is space, and finds out by trying. */
int patient_statvfs(const char *path, struct statvfs *out) {
    const char *name = NULL;
    int status = NEXT(statvfs)(path, out);
    if (status == 0 && disk_holding(path, &name) != NULL) {
        out->f_bfree = out->f_bavail = (fsblkcnt_t)(INT64_MAX / max_size(out->f_bsize, 1));
    }
    return status;
}
