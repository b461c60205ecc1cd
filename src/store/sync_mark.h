/* store/sync_mark.h: the file ebb.synced, which says how far the store's writes have been synced. RocksDB cannot tell a
 * write-ahead log that has lost its end from one that never had more; with this mark, the next start can.
 *
 * Invariant:
 *   MARK-1  The mark is written after the sync that it describes, so it may lag but is never ahead. */
#pragma once

#include "base/error.h"

enum { SYNC_MARK_BOOT_SIZE = 40 };

struct sync_mark {
    bool exists;        /* False for a new store and for a restored one. */
    bool has_rebooted;  /* Since it was written. What had not been synced may then be in any state. */
    uint64_t sequence;  /* RocksDB's number of the last write that was synced. */
    uint64_t first_log; /* The number of the write-ahead log with which the store was last opened. */
    bool is_latest;     /* No later start has begun. Format 1 did not say. */
};

MUST_USE bool sync_mark_read(const char *path, struct sync_mark *out, struct error *err);

/* Changes that one fact of a mark that exists. */
MUST_USE bool sync_mark_set_latest(const char *path, bool is_latest, struct error *err);

/* One thread at a time may use it. */
struct sync_mark_file {
    int descriptor; /* Or -1. */
    uint64_t first_log;
    uint8_t boot[SYNC_MARK_BOOT_SIZE];
};

/* For a store that has just opened. The caller must call sync_mark_close() whether or not this succeeds. */
MUST_USE bool sync_mark_open(const char *path, uint64_t sequence, uint64_t first_log, struct sync_mark_file *out,
                             struct error *err);
void sync_mark_advance(const struct sync_mark_file *file, uint64_t sequence);
void sync_mark_close(struct sync_mark_file *file);
