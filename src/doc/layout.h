/* doc/layout.h: how fields lie in BSON, for the loops that every scan runs. The bytes are trusted. */
#pragma once

#include "base/bytes.h"
#include "doc/value.h"

enum { LENGTH_SIZE = 4, OID_SIZE = 12, DECIMAL_SIZE = 16, BINARY_HEADER_SIZE = LENGTH_SIZE + 1, VARIABLE_SIZE = 255 };

/* The size of every value of the type, or VARIABLE_SIZE. */
static inline size_t fixed_size(bson_type_t type) {
    switch (type) {
    case BSON_TYPE_NULL:
    case BSON_TYPE_UNDEFINED:
    case BSON_TYPE_MINKEY:
    case BSON_TYPE_MAXKEY:
        return 0;
    case BSON_TYPE_BOOL:
        return 1;
    case BSON_TYPE_INT32:
        return sizeof(int32_t);
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DATE_TIME:
    case BSON_TYPE_TIMESTAMP:
        return sizeof(int64_t);
    case BSON_TYPE_OID:
        return OID_SIZE;
    case BSON_TYPE_DECIMAL128:
        return DECIMAL_SIZE;
    default:
        return VARIABLE_SIZE;
    }
}

/* The size of a value whose bytes start at `at`. */
static inline size_t stored_size(bson_type_t type, const uint8_t *at) {
    if (fixed_size(type) != VARIABLE_SIZE) {
        return fixed_size(type);
    }
    switch (type) {
    case BSON_TYPE_UTF8:
    case BSON_TYPE_SYMBOL:
    case BSON_TYPE_CODE:
        return LENGTH_SIZE + load_le32(at);
    case BSON_TYPE_DOCUMENT:
    case BSON_TYPE_ARRAY:
    case BSON_TYPE_CODEWSCOPE:
        return load_le32(at);
    case BSON_TYPE_BINARY:
        return BINARY_HEADER_SIZE + load_le32(at);
    case BSON_TYPE_DBPOINTER:
        return LENGTH_SIZE + load_le32(at) + OID_SIZE;
    case BSON_TYPE_REGEX: {
        size_t pattern_size = strlen((const char *)at) + 1;
        return pattern_size + strlen((const char *)at + pattern_size) + 1;
    }
    default:
        return 0;
    }
}

/* Each case builds its value whole. Filling one in and then copying it would stall the processor, which cannot read in
 * one piece what it has just written in several. */
static inline struct value stored_value(bson_type_t type, const uint8_t *at, size_t size) {
    switch (type) {
    case BSON_TYPE_BOOL:
        return value_bool(*at != 0);
    case BSON_TYPE_INT32:
        return value_int32((int32_t)load_le32(at));
    case BSON_TYPE_DOUBLE:
    case BSON_TYPE_INT64:
    case BSON_TYPE_DATE_TIME:
    case BSON_TYPE_TIMESTAMP:
        return (struct value){.type = type, .timestamp = load_le64(at)}; /* The four share their bits in the union. */
    case BSON_TYPE_DECIMAL128:
        return value_decimal((bson_decimal128_t){.low = load_le64(at), .high = load_le64(at + sizeof(uint64_t))});
    case BSON_TYPE_UTF8:
    case BSON_TYPE_SYMBOL:
    case BSON_TYPE_CODE:
        return (struct value){.type = type, .bytes = slice_of(at + LENGTH_SIZE, size - LENGTH_SIZE - 1)};
    default:
        return (struct value){.type = type, .bytes = slice_of(at, size)};
    }
}

/* Names are short, so a plain loop beats a call to strlen. */
static inline struct slice name_at(const uint8_t *field) {
    const uint8_t *end = field + 1;
    while (*end != '\0') {
        end++;
    }
    return slice_of(field + 1, (size_t)(end - field - 1));
}

/* Likewise for memcmp. */
static inline bool name_is(struct slice stored, struct slice name) {
    if (stored.size != name.size) {
        return false;
    }
    for (size_t i = 0; i < name.size; i++) {
        if (stored.data[i] != name.data[i]) {
            return false;
        }
    }
    return true;
}

/* The bytes of a field's value. The next field follows them. */
static inline struct slice payload_at(const uint8_t *field) {
    struct slice name = name_at(field);
    const uint8_t *at = name.data + name.size + 1;
    return slice_of(at, stored_size(*field, at));
}
