/* log/redo/record.h: one commit, as the redo log (log/redo/redo.h) stores it, sends it, and a backup keeps it. The
 * layout is part of the data format.
 *
 * A record is seven words of 8 bytes, and then two runs of packed writes (store/replay.h). The words are a checksum of
 * all that follows it, the record's number and time, the time of the record before, the bytes of all earlier records,
 * and the sizes of the two runs. */
#pragma once

#include "base/buffer.h"

enum {
    REDO_HEADER_SIZE = 7 * sizeof(uint64_t),
    REDO_PART_BYTES = MIB, /* A record is stored and sent in parts of this size, but for its last. */
};

/* The place just after a record. Two servers that were started on copies of one directory go on with the same numbers,
 * so it takes the time as well to name a place. */
struct redo_place {
    uint64_t number; /* 0 before the first record. */
    int64_t time_us; /* On the wall clock of the server that made the commit. */
};

static inline bool redo_place_equal(struct redo_place a, struct redo_place b) {
    return a.number == b.number && a.time_us == b.time_us;
}

struct redo_header {
    struct redo_place before, after;
    uint64_t offset; /* The bytes of all earlier records. */
    uint64_t size;   /* Of the whole record. */
};

struct redo_record {
    struct redo_header header;
    struct slice replaced; /* Puts of the definitions that the commit changes or drops, as they were before it. */
    struct slice writes;
};

/* Replaces the buffer's contents, and sets the size in the record's header. */
void redo_record_encode(struct redo_record *record, struct buffer *out);
/* Reads the start of any bytes. False if they are too few, or can be no header. */
bool redo_header_decode(struct slice bytes, struct redo_header *out);
/* False unless the bytes are exactly one sound record, which then borrows them. */
bool redo_record_decode(struct slice bytes, struct redo_record *out);
