/* doc/bucket/column.h: reads a BSON column, the binary subtype 7 in which mongod compresses one field of a bucket.
 *
 * A column is a series of items that ends in a zero byte. The first byte of an item says what it is:
 *
 *     a BSON type     A *literal*: an element with an empty name, which is the value of one row.
 *     0x80 to 0xdf    Words of differences from the last value (simple8b.h, delta.h). The low four bits count the
 *                     words, less one, and the high four give the scale of a double.
 *     0xf0 to 0xf2    A *reference* document, then items up to a zero byte. Each scalar of the reference starts a lane
 *                     of its own, and each item belongs to the next lane that has used up its words. A row has the
 *                     shape of the reference, without the parts whose lanes have a gap.
 *
 * The bytes come from outside, and are checked as they are read. A few may stand for many rows. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

struct column_reader;

/* The reader lives in the arena, and takes memory there in proportion to the bytes. */
struct column_reader *column_reader_new(struct slice bytes, struct arena *arena);
/* Gives the next row's value, which is missing for a gap and after the end. It lasts until the next call, and no longer
 * than `scratch`. */
MUST_USE bool column_reader_next(struct column_reader *reader, struct arena *scratch, struct value *out,
                                 struct error *err);
/* Whether the last call found the end. */
bool column_reader_has_ended(const struct column_reader *reader);
