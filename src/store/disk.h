/* store/disk.h: keeps the data directory away from the end of its disk, where RocksDB cannot go on.
 *
 * Two reserves lie between users' data and that end. The *floor* is free space that no growing write may take. The
 * *ballast* is a file of no content, which no other program can take; it is cut when nothing else is left, and grown
 * again as soon as there is space. *Room* is the free space and the ballast together. The disk counts as *full* while
 * the ballast is not whole or the free space is under the floor. Any thread may use a disk.
 *
 * Invariant:
 *   D1  Each use leaves some room to those that follow it in enum disk_purpose, so the way out is never the first to be
 *       shut: removals leave room for their own compaction, and all leave room for the next start. */
#pragma once

#include "base/alarm.h"
#include "base/error.h"

enum disk_purpose {
    DISK_TO_GROW,    /* Documents and index entries. */
    DISK_TO_REMOVE,  /* Deletes. */
    DISK_TO_REWRITE, /* Compactions and checkpoints, which can be given up. */
    DISK_TO_KEEP_UP, /* Drops and other changes of the catalog, and what a member is sent by its primary. */
    DISK_TO_FINISH,  /* What RocksDB or libraft has begun, and cannot give up. */
    DISK_TO_RESTART, /* Opening and closing the store. */
};

struct disk;

/* Makes the ballast in `folder`, as far as there is space. The caller releases the result with disk_close(). */
struct disk *disk_open(const char *folder);
void disk_close(struct disk *disk); /* Accepts NULL. */
/* `alarm`, which must outlive the disk, is set whenever that is found to be full. */
void disk_tell(struct disk *disk, struct alarm *alarm);

/* A commit or a file of this part of the disk fits in its reserves many times over. */
enum { DISK_STEP_PARTS = 256 };
/* `usual` bytes, or on a small disk one of that many `parts` of it. */
size_t disk_fit(const struct disk *disk, size_t usual, int parts);

/* Asks for leave to write. While there is ample space it costs no system call. On success the caller must call
 * disk_settle() with the same number, once the bytes are written or will not be. */
MUST_USE bool disk_claim(struct disk *disk, enum disk_purpose use, size_t bytes, struct error *err);
void disk_settle(struct disk *disk, size_t bytes);
/* Both at once. A few small files or folders take DISK_SMALL_BYTES. */
enum { DISK_SMALL_BYTES = 16 * KIB };
MUST_USE bool disk_check(struct disk *disk, enum disk_purpose use, size_t bytes, struct error *err);

struct disk_report {
    int64_t total_bytes;
    int64_t free_bytes;
    int64_t floor_bytes;
    int64_t ballast_bytes; /* What it holds now. */
    bool is_full;
};
/* Measures afresh. */
struct disk_report disk_report(struct disk *disk);

/* For a write that has met the end of a disk: the open disk whose folder holds `path`, or NULL. *name is the rest of
 * the path. The caller must know that the disk stays open. */
struct disk *disk_holding(const char *path, const char **name);
/* Cuts a piece off the ballast. False if that use may have no more. */
bool disk_relieve(struct disk *disk, enum disk_purpose use);
