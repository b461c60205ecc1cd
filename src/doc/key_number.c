#include "doc/key_number.h"

#include <math.h>

#include "base/bytes.h"
#include "doc/decimal.h"

enum {
    TAG_NAN = KEY_NUMBER_FIRST,
    TAG_BELOW,
    TAG_MINUS_ONE = TAG_BELOW + 9, /* Lower floors subtract their length from it. */
    TAG_ZERO,                      /* Higher floors add their length to it. */
    TAG_ABOVE = TAG_ZERO + 9,
};
_Static_assert(TAG_ABOVE + 1 == KEY_NUMBER_END, "the tags fill the range of their class");

enum { DECIMAL_DIGITS = 34, DECIMAL_TAIL_SIZE = 18 };

#define SIGN_BIT (UINT64_C(1) << 63)

static void add_floor(struct buffer *out, int64_t floor, bool whole) {
    uint64_t magnitude = floor < 0 ? ~(uint64_t)floor : (uint64_t)floor;
    int length = magnitude == 0 ? 0 : 8 - __builtin_clzll(magnitude) / 8;
    uint8_t *key = buffer_extend(out, (size_t)length + 2);
    *key++ = (uint8_t)(floor < 0 ? TAG_MINUS_ONE - length : TAG_ZERO + length);
    while (length-- > 0) {
        *key++ = (uint8_t)((uint64_t)floor >> (8 * length));
    }
    *key = !whole;
}

static void add_approximation(struct buffer *out, double real, bool exact) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    store_be64(buffer_extend(out, sizeof bits), (bits & SIGN_BIT) != 0 ? ~bits : bits | SIGN_BIT);
    buffer_add_byte(out, !exact);
}

static void add_double(struct buffer *out, double real) {
    if (isnan(real)) {
        buffer_add_byte(out, TAG_NAN);
        return;
    }
    if (real >= 0x1p63 || real < -0x1p63) {
        buffer_add_byte(out, real > 0 ? TAG_ABOVE : TAG_BELOW);
    } else {
        bool whole = floor(real) == real;
        add_floor(out, (int64_t)floor(real), whole);
        if (whole) {
            return;
        }
    }
    add_approximation(out, real, true);
}

/* Orders finite decimals of one sign that lie between the same two doubles. Scaling the digits to full length makes
 * 1.10 and 1.1 the same. The bit fields are those of IEEE 754's binary integer form. */
static void add_decimal_tail(struct buffer *out, bson_decimal128_t decimal) {
    __uint128_t digits = (__uint128_t)(decimal.high & ((UINT64_C(1) << 49) - 1)) << 64 | decimal.low;
    uint64_t exponent = ((decimal.high >> 49) & 0x3fff) + DECIMAL_DIGITS;
    const __uint128_t full_length = (__uint128_t)UINT64_C(1000000000000000000) * UINT64_C(1000000000000000);
    for (; digits < full_length; digits *= 10) {
        exponent--;
    }
    uint64_t invert = (decimal.high & SIGN_BIT) != 0 ? UINT64_MAX : 0;
    uint8_t *tail = buffer_extend(out, DECIMAL_TAIL_SIZE);
    tail[0] = (uint8_t)((exponent ^ invert) >> 8);
    tail[1] = (uint8_t)(exponent ^ invert);
    store_be64(tail + 2, (uint64_t)(digits >> 64) ^ invert);
    store_be64(tail + 10, (uint64_t)digits ^ invert);
}

static void add_decimal(struct buffer *out, bson_decimal128_t decimal) {
    if (decimal_is_nan(decimal)) {
        buffer_add_byte(out, TAG_NAN);
        return;
    }
    int64_t floor = 0;
    if (!decimal_to_int64(decimal, DECIMAL_DOWN, &floor)) {
        buffer_add_byte(out, (decimal.high & SIGN_BIT) != 0 ? TAG_BELOW : TAG_ABOVE);
    } else {
        bool whole = decimal_compare(decimal_from_int64(floor), decimal) == 0;
        add_floor(out, floor, whole);
        if (whole) {
            return;
        }
    }
    double near = decimal_to_double(decimal);
    int order = decimal_compare(decimal_from_double_exact(near), decimal);
    add_approximation(out, order > 0 ? nextafter(near, -INFINITY) : near, order == 0);
    if (order != 0) {
        add_decimal_tail(out, decimal);
    }
}

void key_number_add(struct buffer *out, struct value number) {
    if (number.type == BSON_TYPE_DOUBLE) {
        add_double(out, number.real);
    } else if (number.type == BSON_TYPE_DECIMAL128) {
        add_decimal(out, number.decimal);
    } else {
        add_floor(out, value_as_int64(number), true);
    }
}

static size_t floor_length(uint8_t tag) {
    return tag >= TAG_ZERO ? (size_t)tag - TAG_ZERO : (size_t)TAG_MINUS_ONE - tag;
}

size_t key_number_size(const uint8_t *key, uint8_t invert) {
    uint8_t tag = key[0] ^ invert;
    size_t size = 1;
    if (tag == TAG_NAN) {
        return size;
    }
    if (tag != TAG_BELOW && tag != TAG_ABOVE) {
        size += floor_length(tag) + 1;
        if (key[size - 1] == invert) {
            return size;
        }
    }
    size += sizeof(double) + 1;
    return key[size - 1] == invert ? size : size + DECIMAL_TAIL_SIZE;
}

int64_t key_number_floor(const uint8_t *key) {
    uint8_t tag = key[0];
    uint64_t bits = tag >= TAG_ZERO ? 0 : UINT64_MAX;
    for (size_t i = 1; i <= floor_length(tag); i++) {
        bits = bits << 8 | key[i];
    }
    return (int64_t)bits;
}
