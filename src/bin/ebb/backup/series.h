/* bin/ebb/backup/series.h: the directory that backups go to. It is one base (base.h), or else a *series*:
 *
 *     bases/1, bases/2, ...       bases, which share the files that they have in common
 *     commits/1, commits/2, ...   segments (segment.h)
 *
 * A base is taken just after a segment has begun, so that one and the next hold all the commits that it lacks. In
 * either kind of directory a later base arrives in ebb.incoming/, and takes its place only when it is whole. */
#pragma once

#include "bin/ebb/backup/base.h"

/* A base, and how far the segments take it. */
struct reach {
    const char *path;
    int64_t number;
    struct base_info info; /* Zeroed if it cannot be read. */
    int64_t end_us;
    int64_t last_segment; /* Less than info.segment if none can be read. */
    const char *fault;    /* NULL, or the damage that ends it early. */
};

/* A directory as it was when it was read. */
struct series {
    const char *path;
    bool is_series;
    struct reach *bases; /* In the order that they were taken. */
    size_t count;
    int64_t first_segment, last_segment; /* 0 if there is none. */
};

/* *out lives in the arena. A directory that holds no backup has no bases. */
MUST_USE bool series_read(const char *path, struct arena *arena, struct series *out, struct error *err);
const char *series_segment_path(struct arena *arena, const char *path, int64_t number);
/* The one that reaches the latest moment. NULL if there is none. */
const struct reach *series_latest(const struct series *series);

/* Makes the directory, takes it for this process until *lock is closed, and tidies up after any earlier one. It refuses
 * one that holds anything but backups. The caller closes *lock unless it is -1, also after a failure. */
MUST_USE bool series_lock(const char *path, int *lock, struct error *err);
/* For a reader: finishes what a backup that was killed had only left to rename. */
MUST_USE bool series_settle(const char *path, struct error *err);

/* The rest need the lock. */

/* Makes it a series, if it is not one. */
MUST_USE bool series_begin(const char *path, struct error *err);
/* Where the next base is to be written; and then, once it is there, giving it its place. */
const char *series_place_for_base(const struct series *series, struct arena *arena);
MUST_USE bool series_add_base(const struct series *series, struct error *err);
/* Removes all that is not needed to restore the last keep_us, but never the latest base or `open_segment`. */
MUST_USE bool series_prune(const char *path, int64_t keep_us, int64_t open_segment, struct error *err);
