/* bin/ebb/backup/formats.h: the small files and headers of a backup. Their layouts are part of the data format.
 *
 * The binary ones are words of 8 bytes: one that names the kind and its version, the fields in their order, and a
 * checksum. Each decoder accepts any bytes, and is false if they are damaged. */
#pragma once

#include "log/redo/record.h"

/* The file backup.info. */
struct base_info {
    int64_t time_us; /* The base holds no later commit. */
    int64_t segment; /* The commits that it lacks begin in this one. 0 if nobody was following. */
};

struct slice base_info_encode(struct base_info info, struct arena *arena);
bool base_info_decode(struct slice bytes, struct base_info *out);

/* The start of a segment's file. It is less than a sector, which a disk writes whole or not at all. */
enum { SEGMENT_HEADER_SIZE = 10 * sizeof(uint64_t) };
struct segment_header {
    uint64_t log, follower; /* As in data/followers.h. */
    struct redo_place start, end;
    int64_t size;  /* Of the file. Anything beyond it was never finished. */
    bool has_next; /* Another segment goes on from its end. */
};

struct slice segment_header_encode(const struct segment_header *header, struct arena *arena);
bool segment_header_decode(struct slice bytes, struct segment_header *out);

/* A line of SHA256SUMS. */
struct listed_file {
    const char *name; /* Within store/. */
    const char *sum;
};

void sums_add(struct buffer *text, struct listed_file file);
/* Adds a struct listed_file for each line. The buffer must be in an arena. */
bool sums_decode(struct slice text, struct buffer *files);
