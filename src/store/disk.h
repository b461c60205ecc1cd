/* store/disk.h: keeps the data directory away from the end of its disk, where RocksDB cannot go on.
 *
 * Two reserves lie between users' data and that end. The *floor* is free space that no growing write may take. The
 * *ballast* is a file of no content, which no other program can take; it is cut when nothing else is left, and grown
 * again as soon as there is space. The disk counts as *full* while the ballast is not whole or the free space is under
 * the floor. Any thread may use a disk.
 *
 * Invariant:
 *   DISK-1  Each use leaves some space, free or in the ballast, to those that follow it in enum disk_purpose. So
 *           deletes leave enough for the compactions that free their space, and all leave enough for the next start. */
#pragma once

#include "base/error.h"

enum disk_purpose {
    DISK_TO_GROW,    /* Documents and index entries. */
    DISK_TO_REMOVE,  /* Deletes. */
    DISK_TO_REWRITE, /* Compactions and checkpoints, which can be given up. */
    DISK_TO_KEEP_UP, /* Drops and other changes of the catalog, and what a member is sent by its primary. */
    DISK_TO_FINISH,  /* What RocksDB or libraft has begun, and cannot give up. */
    DISK_TO_RESTART, /* Opening and closing the store. */
};

struct alarm;
struct disk;

/* Makes the ballast in `folder`, as far as there is space. The caller releases the result with disk_close(). */
struct disk *disk_open(const char *folder);
void disk_close(struct disk *disk); /* Accepts NULL. */
/* Between these two, a write that has no space and cannot be given up waits for some. Before and after, it may take the
 * last of the ballast, and then fails. `alarm`, which must outlive the disk, is set whenever that is found full. */
void disk_start_serving(struct disk *disk, struct alarm *alarm);
void disk_stop_serving(struct disk *disk);
/* Whether serving stopped so long ago that nothing should wait for a compaction any more. */
bool disk_stop_is_overdue(const struct disk *disk);

/* A commit or a file of this part of the disk fits in its reserves many times over. */
enum { DISK_STEP_PARTS = 256 };
/* `usual` bytes, or on a small disk one of that many `parts` of it. */
size_t disk_fit(const struct disk *disk, size_t usual, int parts);

/* Reserves space for a write. While there is ample space it costs no system call. On success the caller must call
 * disk_release() with the same number, once the bytes are written or will not be. */
MUST_USE bool disk_reserve(struct disk *disk, enum disk_purpose use, size_t bytes, struct error *err);
void disk_release(struct disk *disk, size_t bytes);
/* disk_reserve() and disk_release() at once, as a check. A few small files or folders take DISK_SMALL_BYTES. */
enum { DISK_SMALL_BYTES = 16 * KIB };
MUST_USE bool disk_check(struct disk *disk, enum disk_purpose use, size_t bytes, struct error *err);

struct disk_state {
    int64_t total_bytes;
    int64_t free_bytes;
    int64_t floor_bytes;
    int64_t ballast_bytes; /* What it holds now. */
    bool is_full;
};
/* Measures afresh. */
struct disk_state disk_report(struct disk *disk);

/* For a write that has found no space, because another program took it: cuts a piece off the ballast, or waits a
 * moment. False if the write should fail instead of trying again. */
bool disk_make_space(struct disk *disk, enum disk_purpose use);
/* Whether a compaction should fail at once, as one has lately found no space. RocksDB keeps a failed one's output for
 * a second and then starts again, so without this pause it would hold the ballast nearly all the time. */
bool disk_pauses_compactions(struct disk *disk);
/* Before a write that cannot be tried again: calls disk_make_space() until so many bytes are free, or it gives up. */
void disk_await_free(struct disk *disk, size_t bytes);
/* For a write that its owner tries again: cuts a piece off the ballast if fewer bytes are free. It never waits. */
void disk_free_up(struct disk *disk, size_t bytes);
