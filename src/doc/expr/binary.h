/* doc/expr/binary.h: binary data as text, as a number and as a vector. Private to this folder. */
#pragma once

#include "doc/expr/node.h"

enum binary_format { FORMAT_NONE, FORMAT_AUTO, FORMAT_BASE64, FORMAT_BASE64URL, FORMAT_HEX, FORMAT_UTF8, FORMAT_UUID };
enum { SUBTYPE_VECTOR = 9 };

/* These are false if the input has no such form. They fill no error. */
bool binary_to_text(struct value binary, enum binary_format format, struct arena *arena, struct slice *out);
bool binary_from_text(struct slice text, enum binary_format format, struct arena *arena, struct slice *out);
/* Reads a signed integer of 1, 2, 4 or 8 bytes, or a float of 4 or 8. */
bool binary_to_number(struct slice bytes, bson_type_t target, bool is_big_endian, struct value *out);
bool binary_from_number(struct value number, bool is_big_endian, struct arena *arena, struct slice *out);

/* A vector holds bits, 8-bit integers or 32-bit floats. An array gets the narrowest that fits. */
MUST_USE bool call_vector_to_array(const struct call *call, struct value vector, bool is_big_endian, struct value *out);
MUST_USE bool call_array_to_vector(const struct call *call, struct slice array, bool is_big_endian, struct value *out);

/* Reads a number, an ObjectId or, for binary data, a UUID. It fills no error. */
bool value_from_text(const struct call *call, struct slice text, bson_type_t target, struct value *out);
/* Reads JSON whose outermost value is of the target type. */
MUST_USE bool call_read_json(const struct call *call, struct slice text, bson_type_t target, struct value *out);

static inline bool value_is_vector(struct value value) {
    return value.type == BSON_TYPE_BINARY && value_binary_subtype(value) == SUBTYPE_VECTOR;
}
