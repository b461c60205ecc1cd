/* data/series/keys.h: where the blocks of a time-series collection are stored. The layout is part of the data format.
 *
 * Time is cut into *partitions*, and a *segment* is one series within one partition. In the table of documents:
 *
 *     segment          the partition's number, then the key of the series
 *     packed block     REGION_PACKED, its segment, its last instant
 *     block of rows    REGION_ROWS, its segment, its first instant
 *     reading          its segment and its instant: a record key, under which nothing is stored
 *
 * The key of a series is that of its meta value (doc/key.h), with no collation, and a mark that tells apart values
 * which compare equal, such as 1 and 1.0. A long one is replaced by its digest.
 *
 * Invariants:
 *   SEGMENT-1  The packed blocks of a segment do not overlap. Its blocks of rows may overlap them and each other.
 *   SEGMENT-2  No two readings of a segment have the same instant. A new reading's tie is a serial number. The only
 *              change that it ever has is to 0, which takes no room, when it is packed with no other at its time. */
#pragma once

#include "data/series/block.h"

enum {
    REGION_PACKED = 'b',
    REGION_ROWS = 'r',
    PARTITION_KEY_SIZE = 8,
    INSTANT_KEY_SIZE = 16,
    SERIES_KEY_LONG = 0xfe, /* The first byte of a digest. */
};

int64_t partition_of(const struct timeseries *series, int64_t time_ms);
void key_add_partition(struct buffer *out, int64_t partition);
int64_t key_read_partition(struct slice segment);
void key_add_series(struct buffer *out, struct slice label);
void key_add_instant(struct buffer *out, struct instant at);
/* Of the key of a block or a reading. */
struct instant key_read_instant(struct slice key);

static inline struct slice segment_of_record(struct slice record) {
    return slice_of(record.data, record.size - INSTANT_KEY_SIZE);
}

static inline struct slice segment_of_block(struct slice key) {
    return segment_of_record(slice_after(key, 1));
}

static inline struct slice series_of_segment(struct slice segment) {
    return slice_after(segment, PARTITION_KEY_SIZE);
}

#define INSTANT_FIRST ((struct instant){INT64_MIN, 0})
#define INSTANT_LAST ((struct instant){INT64_MAX, UINT64_MAX})

/* The key of a block, in place of the buffer's contents. No block has one with INSTANT_LAST. */
struct slice key_of_block(struct buffer *out, uint8_t region, struct slice segment, struct instant at);
