/* bin/ebb/backup/fetch.h: adds a base to a directory of backups, from what command/admin/backup.c sends. Files that the
 * latest base there has too are not sent again. If it fails, it removes what it wrote. */
#pragma once

#include "bin/ebb/backup/source.h"

struct fetch {
    struct source *source; /* It is pinned to a server. */
    const char *path;      /* Locked with series_lock(). */
    int64_t segment;       /* For struct base_info. */
    /* May be NULL. It is called between the steps, and once more with is_last before the base counts. */
    bool (*meanwhile)(void *context, bool is_last, struct error *err);
    void *context;
};

/* It prints a line about what it has copied. */
MUST_USE bool fetch_base(const struct fetch *fetch, struct error *err);
