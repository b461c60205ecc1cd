/* The file is the sequence and the first log (8 bytes each), the kernel's name for this boot, and a checksum (8). It
 * lies within one sector and is overwritten in place, which is atomic and takes no new space. The top bit of
 * the first log is is_latest. */
#include "store/sync_mark.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "base/files.h"

enum {
    LOG_OFFSET = 8,
    BOOT_OFFSET = 16,
    CHECKSUM_OFFSET = BOOT_OFFSET + SYNC_MARK_BOOT_SIZE,
    FILE_SIZE = CHECKSUM_OFFSET + 8
};

#define LATEST_BIT (UINT64_C(1) << 63)

/* Zeros if it is not known. */
static void read_boot(uint8_t boot[SYNC_MARK_BOOT_SIZE]) {
    struct arena arena = {0};
    struct slice name;
    struct error err;
    memset(boot, 0, SYNC_MARK_BOOT_SIZE);
    if (files_read("/proc/sys/kernel/random/boot_id", &arena, &name, &err) && name.size > 0) {
        memcpy(boot, name.data, min_size(name.size, SYNC_MARK_BOOT_SIZE));
    }
    arena_free(&arena);
}

bool sync_mark_read(const char *path, struct sync_mark *out, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    *out = (struct sync_mark){0};
    bool ok = files_read(path, &arena, &stored, err);
    if (ok && !slice_is_zero(stored)) { /* It is empty if the start that made it was cut short. */
        ok = (stored.size == FILE_SIZE &&
              load_le64(stored.data + CHECKSUM_OFFSET) == XXH3_64bits(stored.data, CHECKSUM_OFFSET)) ||
             error_set(err, ERROR_DATA_CORRUPTION_DETECTED, "\"%s\" is damaged; it holds no data, so remove it", path);
        out->exists = ok;
    }
    if (out->exists) {
        uint8_t boot[SYNC_MARK_BOOT_SIZE];
        read_boot(boot);
        out->sequence = load_le64(stored.data);
        out->first_log = load_le64(stored.data + LOG_OFFSET) & ~LATEST_BIT;
        out->is_latest = (load_le64(stored.data + LOG_OFFSET) & LATEST_BIT) != 0;
        out->has_rebooted = boot[0] == 0 || memcmp(boot, stored.data + BOOT_OFFSET, sizeof boot) != 0;
    }
    arena_free(&arena);
    return ok;
}

static bool write_with_checksum(int descriptor, uint8_t stored[FILE_SIZE]) {
    store_le64(stored + CHECKSUM_OFFSET, XXH3_64bits(stored, CHECKSUM_OFFSET));
    return pwrite(descriptor, stored, FILE_SIZE, 0) == FILE_SIZE;
}

bool sync_mark_set_latest(const char *path, bool is_latest, struct error *err) {
    uint8_t stored[FILE_SIZE];
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0) {
        return files_fail("open", path, err);
    }
    bool ok = pread(descriptor, stored, sizeof stored, 0) == sizeof stored;
    if (ok) {
        store_le64(stored + LOG_OFFSET, (load_le64(stored + LOG_OFFSET) & ~LATEST_BIT) | (is_latest ? LATEST_BIT : 0));
    }
    ok =
        (ok && write_with_checksum(descriptor, stored) && fdatasync(descriptor) == 0) || files_fail("write", path, err);
    close(descriptor);
    return ok;
}

static bool write_mark(const struct sync_mark_file *file, uint64_t sequence) {
    uint8_t stored[FILE_SIZE];
    store_le64(stored, sequence);
    store_le64(stored + LOG_OFFSET, file->first_log | LATEST_BIT);
    memcpy(stored + BOOT_OFFSET, file->boot, SYNC_MARK_BOOT_SIZE);
    return write_with_checksum(file->descriptor, stored);
}

bool sync_mark_open(const char *path, uint64_t sequence, uint64_t first_log, struct sync_mark_file *out,
                    struct error *err) {
    out->first_log = first_log;
    read_boot(out->boot);
    out->descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return ((out->descriptor >= 0 && write_mark(out, sequence) && fdatasync(out->descriptor) == 0) ||
            files_fail("write", path, err)) &&
           files_sync_name(path, err);
}

/* Not synced, and errors are ignored: a stale mark only weakens the check at the next start (MARK-1). */
void sync_mark_advance(const struct sync_mark_file *file, uint64_t sequence) {
    write_mark(file, sequence);
}

void sync_mark_close(struct sync_mark_file *file) {
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
}
