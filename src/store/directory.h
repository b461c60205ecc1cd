/* store/directory.h: the data directory.
 *
 *     ebb.format   the format's version, as a line of text; locked by the process that has the directory open
 *     clock        the time line of data/clock_guard.h
 *     store/       RocksDB's files
 *     scratch/     temporary files */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct directory {
    struct arena arena;
    const char *path;
    const char *store_path;
    const char *scratch_path;
    int lock; /* A descriptor, or -1. */
};

/* Creates what is missing. Refuses a directory that is in use or of another format. The caller must call
 * directory_close() whether or not this succeeds. */
MUST_USE bool directory_open(const char *path, struct directory *out, struct error *err);
void directory_close(struct directory *directory);

struct disk_space {
    int64_t total_bytes;
    int64_t free_bytes;
};
struct disk_space directory_space(const struct directory *directory);
