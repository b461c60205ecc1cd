#include "doc/bucket/delta.h"

#include <math.h>

enum { NUMBER_SIZE = sizeof(unsigned __int128), BYTE_BITS = 8, HALF_BITS = 64 };

/* What a double is multiplied by. Under the first scale it counts as its bits. */
static const double multipliers[DELTA_SCALES] = {0, 1, 10, 100, 1e4, 1e8};
/* The bytes of an ObjectId's counter and time, least significant first. The five between them never change. */
static const uint8_t oid_positions[] = {11, 3, 10, 2, 9, 1, 0};

static bool grows_evenly(bson_type_t type) {
    return type == BSON_TYPE_DATE_TIME || type == BSON_TYPE_TIMESTAMP || type == BSON_TYPE_OID;
}

static uint8_t byte_of(unsigned __int128 number, size_t position) {
    return (uint8_t)(number >> (position * BYTE_BITS));
}

/* The last byte of text is its least significant, and the first byte of binary data. */
static unsigned __int128 number_of_bytes(struct slice bytes, bool is_text) {
    unsigned __int128 number = 0;
    if (bytes.size == 0 || bytes.size > NUMBER_SIZE || (is_text && bytes.data[0] == '\0')) {
        return 0;
    }
    for (size_t i = 0; i < bytes.size; i++) {
        number = number << BYTE_BITS | bytes.data[is_text ? i : bytes.size - 1 - i];
    }
    return number;
}

static unsigned __int128 number_of(struct value value) {
    uint64_t number = 0;
    switch (value.type) {
    case BSON_TYPE_BOOL:
        return value.boolean;
    case BSON_TYPE_INT32:
        return (uint32_t)value.int32;
    case BSON_TYPE_INT64:
    case BSON_TYPE_DATE_TIME:
    case BSON_TYPE_TIMESTAMP:
        return value.timestamp;
    case BSON_TYPE_DECIMAL128:
        return (unsigned __int128)value.decimal.high << HALF_BITS | value.decimal.low;
    case BSON_TYPE_UTF8:
    case BSON_TYPE_CODE:
        return number_of_bytes(value.bytes, true);
    case BSON_TYPE_BINARY:
        return number_of_bytes(value_binary_bytes(value), false);
    case BSON_TYPE_OID:
        for (size_t i = COUNT_OF(oid_positions); i-- > 0;) {
            number = number << BYTE_BITS | value.bytes.data[oid_positions[i]];
        }
        return number;
    default:
        return 0;
    }
}

void column_delta_start(struct column_delta *delta, struct value value) {
    *delta = (struct column_delta){.number = number_of(value), .value = value};
}

bool column_delta_set_scale(struct column_delta *delta, uint8_t scale) {
    if (delta->value.type != BSON_TYPE_DOUBLE) {
        return true;
    }
    double scaled = delta->value.real * multipliers[scale];
    bool fits = fabs(scaled) <= -(double)INT64_MIN;
    delta->scale = scale;
    delta->number = scale > 0 && fits ? (uint64_t)llround(scaled) : delta->value.timestamp;
    return scale == 0 || fits;
}

/* Makes the value's bytes the delta's own, so that they can be changed. */
static uint8_t *own_bytes(struct column_delta *delta) {
    delta->value.bytes.data = memmove(delta->bytes, delta->value.bytes.data, delta->value.bytes.size);
    return delta->bytes;
}

static void set_text(struct column_delta *delta) {
    size_t size = NUMBER_SIZE;
    while (size > 0 && byte_of(delta->number, size - 1) == 0) {
        size--;
    }
    for (size_t i = 0; i < size; i++) {
        delta->bytes[i] = byte_of(delta->number, size - 1 - i);
    }
    delta->value.bytes = slice_of(delta->bytes, size);
}

static bool set_binary(struct column_delta *delta) {
    size_t size = value_binary_bytes(delta->value).size;
    if (size > NUMBER_SIZE) {
        return false;
    }
    uint8_t *bytes = own_bytes(delta) + BINARY_HEADER_SIZE;
    for (size_t i = 0; i < size; i++) {
        bytes[i] = byte_of(delta->number, i);
    }
    return true;
}

static void set_oid(struct column_delta *delta) {
    uint8_t *bytes = own_bytes(delta);
    for (size_t i = 0; i < COUNT_OF(oid_positions); i++) {
        bytes[oid_positions[i]] = byte_of(delta->number, i);
    }
}

static bool set_value(struct column_delta *delta) {
    struct value *value = &delta->value;
    uint64_t low = (uint64_t)delta->number;
    switch (value->type) {
    case BSON_TYPE_BOOL:
        value->boolean = low != 0;
        return true;
    case BSON_TYPE_INT32:
        value->int32 = (int32_t)low;
        return true;
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DATE_TIME:
    case BSON_TYPE_TIMESTAMP:
        value->timestamp = low;
        if (delta->scale > 0) {
            value->real = (double)(int64_t)low / multipliers[delta->scale];
        }
        return true;
    case BSON_TYPE_DECIMAL128:
        value->decimal = (bson_decimal128_t){.low = low, .high = (uint64_t)(delta->number >> HALF_BITS)};
        return true;
    case BSON_TYPE_UTF8:
    case BSON_TYPE_CODE:
        set_text(delta);
        return true;
    case BSON_TYPE_OID:
        set_oid(delta);
        return true;
    case BSON_TYPE_BINARY:
        return set_binary(delta);
    default:
        return false;
    }
}

bool column_delta_add(struct column_delta *delta, unsigned __int128 difference) {
    unsigned __int128 change = (difference >> 1) ^ -(difference & 1);
    if (grows_evenly(delta->value.type)) {
        delta->step += (uint64_t)change;
        change = delta->step;
    }
    delta->number += change;
    return change == 0 || set_value(delta);
}
