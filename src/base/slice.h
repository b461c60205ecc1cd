/* base/slice.h: borrowed bytes. A slice owns nothing and need not end in a NUL. */
#pragma once

#include <string.h>

#include "base/compiler.h"

struct slice {
    const uint8_t *data;
    size_t size;
};

/* The arguments for "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, (const char *)(slice).data

static inline struct slice slice_of(const void *data, size_t size) {
    return (struct slice){.data = (const uint8_t *)data, .size = size};
}

static inline struct slice slice_from_text(const char *text) {
    return slice_of(text, strlen(text));
}

/* What follows the first `count` bytes. */
static inline struct slice slice_after(struct slice slice, size_t count) {
    return count == 0 ? slice : slice_of(slice.data + count, slice.size - count);
}

/* Bytewise order; a prefix sorts first. */
static inline int slice_compare(struct slice a, struct slice b) {
    int order = a.size == 0 || b.size == 0 ? 0 : memcmp(a.data, b.data, min_size(a.size, b.size));
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix) {
    return slice.size >= prefix.size && (prefix.size == 0 || memcmp(slice.data, prefix.data, prefix.size) == 0);
}

static inline bool slice_equal(struct slice a, struct slice b) {
    return a.size == b.size && slice_starts_with(a, b);
}

static inline bool slice_is(struct slice slice, const char *text) {
    return slice_equal(slice, slice_from_text(text));
}

static inline bool slice_is_zero(struct slice slice) {
    return slice.size == 0 || (slice.data[0] == 0 && memcmp(slice.data, slice.data + 1, slice.size - 1) == 0);
}
