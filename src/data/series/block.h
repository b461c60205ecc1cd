/* data/series/block.h: some readings of one series, in order, as one stored value. The layout is part of the format.
 *
 *     header   the label, whether it is packed, the count, the first and last time, the size of the readings' fields
 *     rows     for each reading its time, its tie and the BSON of its other fields: what an insert writes
 *     packed   the times, the ties, the shapes, and each column (data/series/column.h)
 *
 * A block is decoded piece by piece, as it is asked for. Nothing here fails: damaged bytes give zeros and empty values,
 * and block_check() tells whether there have been any.
 *
 * Ownership: an open block borrows its bytes, and keeps what it decodes in the arena that it was opened with. */
#pragma once

#include "data/schema/timeseries.h"
#include "data/series/stream.h"

enum { BLOCK_READINGS_MAX = STREAM_NUMBERS_MAX };

/* A reading's place in its series. The tie tells apart those with the same time: see SEGMENT-2 (data/series/keys.h). */
struct instant {
    int64_t ms;
    uint64_t tie;
};

static inline int instant_compare(struct instant a, struct instant b) {
    return a.ms != b.ms ? (a.ms > b.ms) - (a.ms < b.ms) : (a.tie > b.tie) - (a.tie < b.tie);
}

/* A reading without its label. */
struct measurement {
    struct instant at;
    struct slice fields; /* A document of all but the time field and the meta field. */
};

void measurements_sort(struct measurement *items, size_t count);
/* In a sorted list. NULL if none is at that instant. */
struct measurement *measurements_find(struct measurement *items, size_t count, struct instant at);
/* Adds the whole reading's BSON, and gives that. */
struct slice measurement_add_reading(const struct timeseries *series, struct slice label,
                                     const struct measurement *item, struct buffer *out);

struct block_header {
    struct slice label;
    bool is_packed;
    size_t count;
    int64_t first_ms, last_ms;
    int64_t fields_size; /* Of all its measurements together. */
};

/* The size of its readings as BSON. */
int64_t block_document_bytes(const struct timeseries *series, const struct block_header *header);

struct block {
    struct block_header header;
    struct arena *arena;
    struct codec *codec;
    struct stream body;
    const struct measurement *rows; /* Unless it is packed. */

    /* Each is NULL until it is first needed. */
    uint64_t *times;
    uint64_t *ties;
    struct layout *layout;
};

/* Reads the header alone. */
struct block block_open(struct slice stored, struct arena *arena, struct codec *codec);
/* A block that is not stored, of any number of measurements but 0. It borrows them. */
struct block block_of_rows(struct slice label, const struct measurement *rows, size_t count, struct arena *arena);
MUST_USE bool block_check(const struct block *block, struct error *err);

const int64_t *block_times(struct block *block);
struct instant block_instant(struct block *block, size_t row);
/* How many of its readings lie before the instant or, if `inclusive`, at or before it. */
size_t block_rank(struct block *block, struct instant at, bool inclusive);

/* Some top-level fields. It must not change while a block is open that has been given it. */
struct field_choice {
    const struct slice *names;
    size_t count;
};

/* The whole reading if `choice` is NULL, or else one with at least the chosen fields, in place of the buffer's
 * contents. */
struct slice block_reading(struct block *block, const struct timeseries *series, size_t row,
                           const struct field_choice *choice, struct buffer *out);
/* Adds all its measurements to an array of them. Their fields are in the block's arena or borrow from its bytes. */
void block_add_measurements(struct block *block, struct buffer *list);

/* Both add a block of the first few measurements, which are in order, and describe it in *header. They take at least
 * one, and as many as a block has room for. */
void block_encode_rows(struct slice label, const struct measurement *items, size_t count, struct buffer *out,
                       struct block_header *header);
void block_encode_packed(struct slice label, const struct measurement *items, size_t count, struct codec *codec,
                         struct buffer *out, struct block_header *header);
