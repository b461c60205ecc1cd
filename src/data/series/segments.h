/* data/series/segments.h: walks the segments of a time-series collection, and the readings of each in order, whether
 * they are packed or still rows. It knows no deadlines: clients read through data/read/readings.h. */
#pragma once

#include "data/core/state.h"
#include "data/series/keys.h"

/* Readings that follow each other in a block, from `first` up to but not including `end`. */
struct block_range {
    struct block *block; /* NULL if there are none. */
    size_t first, end;
};

/* An iterator over one region, which only ever moves in its direction. */
struct region_walk {
    struct store_iterator *iterator;
    uint8_t region;
    bool has_begun;
    struct store_item item;
};

struct segments {
    /* The current segment. Its key is empty at the end. */
    struct buffer key;
    struct buffer label;
    /* The readings to give of it, both included. Set them before segments_read(); after that they may only narrow. */
    struct instant from, to;

    struct store_view *view;
    struct store_table table;
    bool backward;
    struct region_walk packed_walk, rows_walk;
    struct buffer target;
    struct codec codec;
    struct arena packed_arena, rows_arena;
    struct block packed_block, rows_block;
    struct block_range packed, rows; /* What is left of each. */
    bool has_rows;                   /* They have been loaded. */
    bool has_packed;                 /* The walk stands on a block of this segment that has been looked at. */
    bool packed_have_ended;
};

/* It must not be moved. The caller ends it with segments_close(), which accepts a zeroed one. */
void segments_open(struct segments *out, const struct collection *collection, struct store_view *view, bool backward);
void segments_close(struct segments *segments);

/* Goes to the first segment whose key is at or after `key`; walking backward, to the last one before it. It never goes
 * back to a segment that it has left. */
MUST_USE bool segments_seek(struct segments *segments, struct slice key, struct error *err);
MUST_USE bool segments_next(struct segments *segments, struct error *err);
/* The next readings of the current segment, borrowed until the next call. Walking backward the ranges come last first,
 * and each is still in ascending order. */
MUST_USE bool segments_read(struct segments *segments, struct block_range *out, struct error *err);
