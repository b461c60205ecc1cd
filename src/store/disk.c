#include "store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/alarm.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"

enum {
    FLOOR_BYTES = 512 * MIB,
    FLOOR_PARTS = 8,
    BALLAST_BYTES = 128 * MIB,
    BALLAST_PARTS = 16,
    PIECES = 16,        /* Of the ballast. */
    WORKING_PIECES = 4, /* While the disk is full, these are left free for what is being written. */
    FRESH_US = 20000,   /* How long a measurement is trusted. */
    RETRY_US = 100000,
    COMPACTION_PAUSE_US = 3000000,
    STOP_PATIENCE_US = 5000000,
    /* ext4 counts among root's free blocks up to this much that it keeps for itself. */
    HIDDEN_BYTES = 16 * MIB,
    HIDDEN_PARTS = 50,
};

/* For a file system that does not tell its size. */
#define BOUNDLESS_BYTES (INT64_MAX / 4)

/* DISK-1: the space that each use leaves, in pieces. */
static const int64_t pieces_left_by[] = {
    [DISK_TO_GROW] = PIECES, [DISK_TO_REMOVE] = 8, [DISK_TO_REWRITE] = 4,
    [DISK_TO_KEEP_UP] = 2,   [DISK_TO_FINISH] = 1, [DISK_TO_RESTART] = 0,
};

struct disk {
    struct arena arena;
    const char *folder, *ballast_path;
    int descriptor; /* Of the folder. */
    int64_t total_bytes, floor_bytes, piece_bytes;

    _Atomic int64_t reserved_bytes, released_bytes; /* Since it was opened. */
    _Atomic int64_t granted_bytes;                  /* Reservations up to this total need no measuring. */
    _Atomic int64_t fresh_until_us;                 /* When that grant ends. */
    atomic_bool is_serving;
    _Atomic int64_t paused_until_us; /* See disk_pauses_compactions(). */
    _Atomic int64_t overdue_us;      /* See disk_stop_is_overdue(). */

    pthread_mutex_t mutex; /* Guards the rest, and the ballast. */
    struct alarm *alarm;
    int64_t free_bytes;
    int64_t usable_bytes; /* With those that are kept for root, if this process is root's. */
    int64_t ballast_bytes;
    bool lacks_ballast; /* The file system cannot set space aside. */
    bool is_full;
};

static double megabytes(int64_t bytes) {
    return (double)bytes / MIB;
}

size_t disk_fit(const struct disk *disk, size_t usual, int parts) {
    return min_size(usual, (size_t)(disk->total_bytes / parts));
}

static void measure(struct disk *disk) {
    struct statvfs space = {0};
    struct stat ballast;
    disk->ballast_bytes = 0;
    if (stat(disk->ballast_path, &ballast) == 0) { /* A copy of it may be all holes. */
        disk->ballast_bytes = min_int64(ballast.st_size, ballast.st_blocks * 512);
    }
    if (fstatvfs(disk->descriptor, &space) != 0 || space.f_blocks == 0) {
        disk->free_bytes = disk->usable_bytes = BOUNDLESS_BYTES;
        return;
    }
    int64_t for_root = (int64_t)(space.f_bfree * space.f_frsize - disk_fit(disk, HIDDEN_BYTES, HIDDEN_PARTS));
    disk->free_bytes = (int64_t)(space.f_bavail * space.f_frsize);
    disk->usable_bytes = geteuid() == 0 ? max_int64(disk->free_bytes, for_root) : disk->free_bytes;
}

static void grow_ballast(struct disk *disk, int64_t bytes) {
    int file = open(disk->ballast_path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        return;
    }
    if (fallocate(file, 0, 0, bytes) != 0 && errno == EOPNOTSUPP) {
        disk->lacks_ballast = true;
        logger_write(LOGGER_WARNING, "STORE",
                     "the file system of \"%s\" cannot set space aside, so there is no ballast", disk->folder);
    }
    close(file);
    measure(disk);
}

/* Cuts as near to `bytes` as the use may. False if nothing came off. */
static bool cut_ballast(struct disk *disk, enum disk_purpose use, int64_t bytes) {
    bytes = max_int64(bytes, pieces_left_by[use] * disk->piece_bytes);
    bool is_cut = bytes < disk->ballast_bytes && truncate(disk->ballast_path, bytes) == 0;
    measure(disk);
    return is_cut;
}

static int64_t outstanding_bytes(const struct disk *disk) {
    int64_t released = disk->released_bytes;
    return disk->reserved_bytes - released;
}

static void set_full(struct disk *disk, bool is_full) {
    if (is_full && !disk->is_full) {
        logger_write(LOGGER_ERROR, "STORE",
                     "the disk of \"%s\" is full, with %.1f MiB free and a floor of %.1f; writes are refused until "
                     "there is space, while reads, deletes and expiry go on",
                     disk->folder, megabytes(disk->free_bytes), megabytes(disk->floor_bytes));
    } else if (!is_full && disk->is_full) {
        logger_write(LOGGER_INFO, "STORE", "the disk of \"%s\" has %.1f MiB free; writes are taken again", disk->folder,
                     megabytes(disk->free_bytes));
    }
    if (is_full && disk->alarm != NULL) {
        alarm_set(disk->alarm, ALARM_NOW);
    }
    disk->is_full = is_full;
}

static bool ballast_is_short(const struct disk *disk) {
    return !disk->lacks_ballast && disk->ballast_bytes < PIECES * disk->piece_bytes;
}

/* Measures, and puts back as much of the ballast as leaves `free_pieces`. */
static void restore_ballast(struct disk *disk, int free_pieces) {
    measure(disk);
    int64_t spare = disk->usable_bytes - outstanding_bytes(disk) - free_pieces * disk->piece_bytes;
    if (ballast_is_short(disk) && spare >= disk->piece_bytes) {
        grow_ballast(disk, min_int64(PIECES * disk->piece_bytes, disk->ballast_bytes + spare));
    }
}

/* Judges whether the disk is full. The caller holds the mutex. */
static void review(struct disk *disk) {
    int64_t released = disk->released_bytes;
    restore_ballast(disk, WORKING_PIECES);
    /* The extra piece keeps the state from changing with every write. */
    int64_t above_floor = disk->free_bytes - disk->floor_bytes - (disk->is_full ? disk->piece_bytes : 0);
    set_full(disk, above_floor < 0 || ballast_is_short(disk));
    disk->granted_bytes = disk->is_full ? -1 : released + above_floor / 2;
    disk->fresh_until_us = clock_steady_us() + FRESH_US;
}

struct disk *disk_open(const char *folder) {
    struct disk *disk = memory_zeroed(sizeof *disk);
    struct statvfs space = {0};
    pthread_mutex_init(&disk->mutex, NULL);
    disk->overdue_us = INT64_MAX;
    disk->folder = arena_format(&disk->arena, "%s", folder);
    disk->ballast_path = arena_format(&disk->arena, "%s/ballast", folder);
    disk->descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    fstatvfs(disk->descriptor, &space);
    disk->total_bytes = space.f_blocks > 0 ? (int64_t)(space.f_blocks * space.f_frsize) : BOUNDLESS_BYTES;
    disk->floor_bytes = (int64_t)disk_fit(disk, FLOOR_BYTES, FLOOR_PARTS);
    disk->piece_bytes = (int64_t)disk_fit(disk, BALLAST_BYTES, BALLAST_PARTS) / PIECES;
    review(disk);
    if (disk->usable_bytes < disk->piece_bytes) {
        cut_ballast(disk, DISK_TO_RESTART, disk->ballast_bytes - disk->piece_bytes);
    }
    return disk;
}

void disk_close(struct disk *disk) {
    if (disk == NULL) {
        return;
    }
    if (disk->descriptor >= 0) {
        /* Grows the ballast over what an abandoned compaction has just freed, before another program takes it. */
        restore_ballast(disk, 0);
        close(disk->descriptor);
    }
    arena_free(&disk->arena);
    free(disk);
}

void disk_start_serving(struct disk *disk, struct alarm *alarm) {
    disk->is_serving = true;
    pthread_mutex_lock(&disk->mutex);
    disk->alarm = alarm;
    set_full(disk, disk->is_full);
    pthread_mutex_unlock(&disk->mutex);
}

void disk_stop_serving(struct disk *disk) {
    if (atomic_exchange(&disk->is_serving, false)) {
        disk->overdue_us = clock_steady_us() + STOP_PATIENCE_US;
    }
}

bool disk_stop_is_overdue(const struct disk *disk) {
    return clock_steady_us() >= disk->overdue_us;
}

/* A write that finds the disk above the floor may end below it, but by no more than half. */
static bool admit_growth(const struct disk *disk, int64_t bytes, struct error *err) {
    if (disk->is_full) {
        return error_set(
            err, ERROR_OUT_OF_DISK_SPACE,
            "the disk of \"%s\" is full: %.1f MiB are free, and %.1f must stay so. Free some space, delete "
            "data or let it expire, and writing resumes by itself",
            disk->folder, megabytes(disk->free_bytes), megabytes(disk->floor_bytes));
    }
    return disk->free_bytes - outstanding_bytes(disk) - bytes >= disk->floor_bytes / 2 ||
           error_set(err, ERROR_OUT_OF_DISK_SPACE,
                     "the disk of \"%s\" is too full for this write, which needs %.1f MiB beside those under way: %.1f "
                     "are free, and %.1f must stay so",
                     disk->folder, megabytes(bytes), megabytes(disk->free_bytes), megabytes(disk->floor_bytes));
}

static bool admit_from_reserves(struct disk *disk, enum disk_purpose use, int64_t bytes, struct error *err) {
    int64_t left = disk->usable_bytes - outstanding_bytes(disk) - bytes;
    if (left + disk->ballast_bytes < pieces_left_by[use] * disk->piece_bytes) {
        return error_set(err, ERROR_OUT_OF_DISK_SPACE,
                         "the disk of \"%s\" is full, and its reserve is too low even for this; %s", disk->folder,
                         use == DISK_TO_REMOVE ? "try again soon, drop a collection or free some space"
                                               : "free some space");
    }
    if (bytes > 0 && left < disk->piece_bytes) {
        cut_ballast(disk, use, disk->ballast_bytes + left - WORKING_PIECES * disk->piece_bytes);
    }
    return true;
}

bool disk_reserve(struct disk *disk, enum disk_purpose use, size_t bytes, struct error *err) {
    int64_t reserved = atomic_fetch_add(&disk->reserved_bytes, (int64_t)bytes) + (int64_t)bytes;
    if (reserved <= disk->granted_bytes && clock_steady_us() < disk->fresh_until_us) {
        return true;
    }
    /* Given back while it is judged, or a write that is about to be refused would count against others. */
    disk_release(disk, bytes);
    pthread_mutex_lock(&disk->mutex);
    review(disk);
    bool ok = use == DISK_TO_GROW ? admit_growth(disk, (int64_t)bytes, err)
                                  : admit_from_reserves(disk, use, (int64_t)bytes, err);
    disk->reserved_bytes += ok ? (int64_t)bytes : 0;
    pthread_mutex_unlock(&disk->mutex);
    return ok;
}

void disk_release(struct disk *disk, size_t bytes) {
    disk->released_bytes += (int64_t)bytes;
}

bool disk_check(struct disk *disk, enum disk_purpose use, size_t bytes, struct error *err) {
    if (!disk_reserve(disk, use, bytes, err)) {
        return false;
    }
    disk_release(disk, bytes);
    return true;
}

struct disk_state disk_report(struct disk *disk) {
    pthread_mutex_lock(&disk->mutex);
    review(disk);
    struct disk_state report = {
        .total_bytes = disk->total_bytes,
        .free_bytes = disk->free_bytes,
        .floor_bytes = disk->floor_bytes,
        .ballast_bytes = disk->ballast_bytes,
        .is_full = disk->is_full,
    };
    pthread_mutex_unlock(&disk->mutex);
    return report;
}

/* False if that use may have no more of the ballast. */
static bool cut_piece(struct disk *disk, enum disk_purpose use) {
    use = use == DISK_TO_FINISH && !disk->is_serving ? DISK_TO_RESTART : use;
    pthread_mutex_lock(&disk->mutex);
    measure(disk);
    disk->granted_bytes = -1;
    set_full(disk, true);
    bool is_cut = cut_ballast(disk, use, disk->ballast_bytes - disk->piece_bytes);
    pthread_mutex_unlock(&disk->mutex);
    return is_cut;
}

bool disk_make_space(struct disk *disk, enum disk_purpose use) {
    bool may_wait = use == DISK_TO_FINISH && disk->is_serving;
    if (cut_piece(disk, use)) {
        return true;
    }
    if (may_wait) {
        usleep(RETRY_US);
    } else if (use == DISK_TO_REWRITE) {
        disk->paused_until_us = clock_steady_us() + COMPACTION_PAUSE_US;
    }
    return may_wait;
}

bool disk_pauses_compactions(struct disk *disk) {
    return clock_steady_us() < disk->paused_until_us && disk_report(disk).is_full;
}

static bool has_free(struct disk *disk, size_t bytes) {
    pthread_mutex_lock(&disk->mutex);
    measure(disk);
    bool has_enough = disk->usable_bytes >= (int64_t)bytes;
    pthread_mutex_unlock(&disk->mutex);
    return has_enough;
}

void disk_await_free(struct disk *disk, size_t bytes) {
    while (!has_free(disk, bytes) && disk_make_space(disk, DISK_TO_FINISH)) {
    }
}

void disk_free_up(struct disk *disk, size_t bytes) {
    if (!has_free(disk, bytes)) {
        cut_piece(disk, DISK_TO_FINISH);
    }
}
