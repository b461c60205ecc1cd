/* log/raft/folder.h: reads the files in which libraft keeps its log. */
#pragma once

#include "base/files.h"

/* A snapshot holds no data, only its own index and term: the data is the store (REPLICA-4). */
enum { SNAPSHOT_SIZE = 2 * sizeof(uint64_t) };

/* A file of entries. A closed one has their indexes in its name. An open one says nothing of them, so libraft numbers
 * its entries from the segment before it, or else from the snapshot. */
struct log_segment {
    const char *path;
    size_t size;
    uint64_t first, last; /* 0 if it is open. */
};

struct log_segments {
    struct log_segment *items;
    size_t count;
};

struct log_folder {
    const char *path;
    struct log_segments closed, open; /* Oldest first. */
    const char *snapshot;             /* The path of the newest that has both its files, or NULL. */
    uint64_t snapshot_index, snapshot_term;
    bool has_metadata; /* The term and the vote. */
};

/* What a segment holds, up to the first fault. */
struct segment_contents {
    uint64_t count;
    size_t size;
    bool is_torn;  /* Something other than zeros follows. */
    uint64_t term; /* Of the entry that was asked about, or 0. */
};

MUST_USE bool log_folder_list(const char *path, struct arena *arena, struct log_folder *out, struct error *err);
/* Fails if the newest snapshot is damaged. */
MUST_USE bool log_folder_check_snapshot(const struct log_folder *folder, struct error *err);
/* Asks about the entry that has `place` others before it. */
MUST_USE bool log_segment_read(const struct log_segment *segment, uint64_t place, struct segment_contents *out,
                               struct error *err);
