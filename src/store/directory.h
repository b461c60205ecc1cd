/* store/directory.h: the data directory.
 *
 *     ebb.format   the format's version, as a line of text; locked by the process that has the directory open
 *     clock        the time line of data/clock/clock_guard.h
 *     horizon      the bound of data/clock/horizon.h
 *     ebb.synced   how far the store has been synced: store/sync_mark.h
 *     ballast      space that is set aside: store/disk.h
 *     brake        left by a restore: data/brake_file.h
 *     store/       RocksDB's files
 *     replica/     on a member of a set: log/member/state.h
 *     scratch/     temporary files */
#pragma once

#include "base/arena.h"
#include "store/disk.h"

#define DIRECTORY_FORMAT_NAME "ebb.format"
#define DIRECTORY_BRAKE_NAME "brake"
/* A directory with these two is a series of backups (bin/ebb/backup/series.h), and no data directory. */
#define DIRECTORY_BACKUPS_NAME "bases"
#define DIRECTORY_BACKUP_LOG_NAME "commits"
#define DIRECTORY_VERSION "2"
#define DIRECTORY_FORMAT DIRECTORY_VERSION "\n"

struct directory {
    struct arena arena;
    const char *path;
    const char *store_path;
    const char *sync_mark_path;
    const char *scratch_path;
    struct disk *disk;
    int lock; /* A descriptor, or -1. */
};

/* Creates what is missing. Migrates a directory of format 1, and refuses one that is in use or of an unknown format.
 * The caller must call directory_close() whether or not this succeeds. */
MUST_USE bool directory_open(const char *path, struct directory *out, struct error *err);
void directory_close(struct directory *directory);

/* Before the store opens: removes it, and moves `folder` to its place. If this is cut short it can be done again. */
MUST_USE bool directory_replace_store(const struct directory *directory, const char *folder, struct error *err);
