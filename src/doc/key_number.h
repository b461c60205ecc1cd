/* doc/key_number.h: the keys of numbers, for doc/key.c. Numbers of all four types sort together.
 *
 *     NaN                        NAN
 *     within the range of int64  tag, floor, 0                 if it is whole
 *                                tag, floor, 1, approximation  if not
 *     beyond it                  BELOW or ABOVE, approximation
 *
 * The tag gives the floor's sign and its length, 0 to 8 bytes, so small integers have short keys. The approximation
 * is the greatest double not above the number, then 0 if that is exact, or 1 and the decimal's exponent and digits. */
#pragma once

#include "base/buffer.h"
#include "doc/value.h"

enum {
    KEY_NUMBER_FIRST = 0x14,
    KEY_NUMBER_END = 0x29,
};

void key_number_add(struct buffer *out, struct value number);
/* `invert` is 0xff for an inverted key, else 0. */
size_t key_number_size(const uint8_t *key, uint8_t invert);
int64_t key_number_floor(const uint8_t *key);
