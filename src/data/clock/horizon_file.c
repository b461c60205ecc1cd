#include "data/clock/horizon_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/files.h"
#include "base/logger.h"
#include "base/memory.h"

/* The bound, the lease and their checksum: less than a sector, which a disk writes whole or not at all. */
enum { LEASE_OFFSET = 8, CHECKSUM_OFFSET = 16, FILE_SIZE = 24 };

struct horizon_file {
    struct arena arena;
    const char *path;
    int descriptor;
    bool has_failed;
};

static void warn(const struct error *err) {
    logger_write(LOGGER_WARNING, "EXPIRY", "a clock that is set back after a stop could revive expired documents: %s",
                 err->message);
}

void horizon_file_write(struct horizon_file *file, struct saved_horizon saved) {
    uint8_t bytes[FILE_SIZE];
    store_le64(bytes, (uint64_t)saved.bound_ms);
    store_le64(bytes + LEASE_OFFSET, (uint64_t)saved.lease_ms);
    store_le64(bytes + CHECKSUM_OFFSET, XXH3_64bits(bytes, CHECKSUM_OFFSET));
    bool ok = pwrite(file->descriptor, bytes, sizeof bytes, 0) == sizeof bytes && fdatasync(file->descriptor) == 0;
    if (!ok && !file->has_failed) {
        struct error err;
        files_fail("write", file->path, &err);
        warn(&err);
    }
    file->has_failed = !ok;
}

struct horizon_file *horizon_file_open(const char *directory, struct saved_horizon *out) {
    struct horizon_file *file = memory_zeroed(sizeof *file);
    file->path = arena_format(&file->arena, "%s/horizon", directory);
    file->descriptor = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    uint8_t bytes[FILE_SIZE];
    ssize_t size = pread(file->descriptor, bytes, sizeof bytes, 0);
    if (size == FILE_SIZE && load_le64(bytes + CHECKSUM_OFFSET) == XXH3_64bits(bytes, CHECKSUM_OFFSET)) {
        *out = (struct saved_horizon){(int64_t)load_le64(bytes), (int64_t)load_le64(bytes + LEASE_OFFSET)};
        return file;
    }
    if (size > 0) {
        logger_write(LOGGER_WARNING, "EXPIRY", "\"%s\" is damaged, so the clock is taken as it is now", file->path);
    }
    *out = (struct saved_horizon){HORIZON_NONE};
    horizon_file_write(file, *out);
    struct error err;
    if (!files_sync_name(file->path, &err)) {
        warn(&err);
    }
    return file;
}

void horizon_file_close(struct horizon_file *file) {
    close(file->descriptor);
    arena_free(&file->arena);
    free(file);
}
