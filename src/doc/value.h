/* doc/value.h: one BSON value, and reading the fields of a document.
 *
 * A document or array is a struct slice over its BSON bytes. Bytes from outside pass document_validate() once, at
 * the edge; everything here trusts them. A value borrows the bytes it was read from. */
#pragma once

#include <bson/bson.h>

#include "base/arena.h"

enum {
    DOCUMENT_SIZE_MAX = 16 * MIB,
    DOCUMENT_DEPTH_MAX = 180,      /* Of a stored document. */
    DOCUMENT_WIRE_DEPTH_MAX = 200, /* Of a command or a computed value. Bounds every recursion. */
};

/* The type of a field that is not there. A zeroed value is missing. */
#define VALUE_MISSING BSON_TYPE_EOD

struct value {
    bson_type_t type;
    union {
        bool boolean;
        int32_t int32;
        int64_t int64;      /* Also a date's milliseconds. */
        uint64_t timestamp; /* Seconds in the high half. */
        double real;
        bson_decimal128_t decimal;
        /* A string, symbol or code: the text, which may hold NULs and need not end in one.
         * A document or array: its BSON. Any other type: its bytes as they stand in BSON. */
        struct slice bytes;
    };
};

struct field {
    struct slice name; /* Followed by a NUL, so name.data is also a C string. */
    struct value value;
};

/* Reads the fields of a document or array in order. */
struct fields {
    const uint8_t *next;
};

/* An empty slice counts as an empty document, here and in every document_ function. */
struct fields fields_of(struct slice document);
bool fields_next(struct fields *fields, struct field *out);

struct field_loop {
    struct slice name;
    struct value value;
    struct fields rest;
};
bool field_loop_next(struct field_loop *loop);

/* `FOR_EACH_FIELD (field, document) { ... field.name ... field.value ... }` */
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name being declared.
#define FOR_EACH_FIELD(field, document)                                                                                \
    for (struct field_loop field = {.rest = fields_of(document)}; field_loop_next(&field);)
// NOLINTEND(bugprone-macro-parentheses)

struct slice document_empty(void);
bool document_is_empty(struct slice document);
size_t document_count(struct slice document);
/* The first field of that name (a dot is an ordinary character), or a missing value. */
struct value document_get(struct slice document, const char *name);
struct value document_find(struct slice document, struct slice name);
/* The same for a value of any type: missing unless it is a document. */
struct value value_get(struct value value, const char *name);
/* The first field, or a zeroed one if the value is not a document or is an empty one. */
struct field value_first_field(struct value value);
/* The element at that position, or a missing value. */
struct value document_at(struct slice array, size_t position);
/* Whether it nests more than depth_max levels; a flat document has one. */
bool document_is_deeper_than(struct slice document, int depth_max);

static inline struct value value_missing(void) {
    return (struct value){.type = VALUE_MISSING};
}

static inline struct value value_null(void) {
    return (struct value){.type = BSON_TYPE_NULL};
}

static inline struct value value_bool(bool boolean) {
    return (struct value){.type = BSON_TYPE_BOOL, .boolean = boolean};
}

static inline struct value value_int32(int32_t number) {
    return (struct value){.type = BSON_TYPE_INT32, .int32 = number};
}

static inline struct value value_int64(int64_t number) {
    return (struct value){.type = BSON_TYPE_INT64, .int64 = number};
}

/* An int32 if it fits, else an int64. */
static inline struct value value_integer(int64_t number) {
    return number >= INT32_MIN && number <= INT32_MAX ? value_int32((int32_t)number) : value_int64(number);
}

static inline struct value value_double(double number) {
    return (struct value){.type = BSON_TYPE_DOUBLE, .real = number};
}

static inline struct value value_decimal(bson_decimal128_t number) {
    return (struct value){.type = BSON_TYPE_DECIMAL128, .decimal = number};
}

static inline struct value value_date(int64_t ms) {
    return (struct value){.type = BSON_TYPE_DATE_TIME, .int64 = ms};
}

static inline struct value value_timestamp(uint64_t timestamp) {
    return (struct value){.type = BSON_TYPE_TIMESTAMP, .timestamp = timestamp};
}

static inline struct value value_string(struct slice text) {
    return (struct value){.type = BSON_TYPE_UTF8, .bytes = text};
}

static inline struct value value_text(const char *text) {
    return value_string(slice_from_text(text));
}

static inline struct value value_document(struct slice document) {
    return (struct value){.type = BSON_TYPE_DOCUMENT, .bytes = document.size > 0 ? document : document_empty()};
}

static inline struct value value_array(struct slice array) {
    return (struct value){.type = BSON_TYPE_ARRAY, .bytes = array.size > 0 ? array : document_empty()};
}

struct value value_new_oid(struct arena *arena);
struct value value_binary(struct arena *arena, uint8_t subtype, struct slice bytes);
struct value value_regex(struct arena *arena, struct slice pattern, struct slice options);

struct slice value_binary_bytes(struct value binary);
uint8_t value_binary_subtype(struct value binary);
const char *value_regex_pattern(struct value regex);
const char *value_regex_options(struct value regex);
/* The two parts of code with a scope. */
struct slice value_scoped_code(struct value code);
struct slice value_scope(struct value code);

static inline bool value_is_missing(struct value value) {
    return value.type == VALUE_MISSING;
}

static inline struct value value_or_null(struct value value) {
    return value_is_missing(value) ? value_null() : value;
}

static inline bool value_is_nullish(struct value value) {
    return value.type == VALUE_MISSING || value.type == BSON_TYPE_NULL || value.type == BSON_TYPE_UNDEFINED;
}

static inline bool value_is_integer(struct value value) {
    return value.type == BSON_TYPE_INT32 || value.type == BSON_TYPE_INT64;
}

/* Of an int or a long. */
static inline int64_t value_as_int64(struct value integer) {
    return integer.type == BSON_TYPE_INT32 ? integer.int32 : integer.int64;
}

static inline bool value_is_number(struct value value) {
    return value_is_integer(value) || value.type == BSON_TYPE_DOUBLE || value.type == BSON_TYPE_DECIMAL128;
}

static inline bool value_is_container(struct value value) {
    return value.type == BSON_TYPE_DOCUMENT || value.type == BSON_TYPE_ARRAY;
}

/* Whether the value lives in `bytes` and not in the struct itself. */
bool value_has_bytes(struct value value);

static inline size_t value_payload_size(struct value value) {
    return value_has_bytes(value) ? value.bytes.size : 0;
}

/* Whether it is a document whose first name starts with "$". */
bool value_is_operator(struct value value);
/* False for missing, null, undefined, false and every zero. */
bool value_is_true(struct value value);
/* The same type and the same bytes: 1 and 1.0 are not identical. */
bool value_identical(struct value a, struct value b);
/* The same value, with its bytes in the arena. */
struct value value_copy(struct arena *arena, struct value value);

/* MongoDB's alias for a type: "int", "objectId", "missing", ... */
const char *value_type_name(bson_type_t type);
bool value_type_from_name(struct slice name, bson_type_t *out);

/* The value as JSON for a message, cut short if it is long. */
const char *value_describe(struct arena *arena, struct value value);
