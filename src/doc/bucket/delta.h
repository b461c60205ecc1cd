/* doc/bucket/delta.h: a value of a BSON column as a number, to which differences are added.
 *
 * Dates, timestamps and ObjectIds tend to grow evenly, so theirs are differences of differences. A double counts as its
 * bits, or as a whole number of tenths, hundredths and so on. Strings and binary data of up to 16 bytes count as those
 * bytes. A value of any other type can only be repeated. */
#pragma once

#include "doc/layout.h"

enum { DELTA_SCALES = 6 };

/* It must not be moved while `value` is in use. Zeroed, its value is missing. */
struct column_delta {
    unsigned __int128 number;
    struct value value;
    uint64_t step; /* The last difference, for the types that grow evenly. */
    uint8_t scale;
    uint8_t bytes[BINARY_HEADER_SIZE + sizeof(unsigned __int128)];
};

/* Borrows the value. */
void column_delta_start(struct column_delta *delta, struct value value);
/* Chooses how a double counts from now on. False if the present one is too large for that. */
MUST_USE bool column_delta_set_scale(struct column_delta *delta, uint8_t scale);
/* The lowest bit of the difference is its sign. False if the value is one that cannot change. */
MUST_USE bool column_delta_add(struct column_delta *delta, unsigned __int128 difference);
