/* base/buffer.h: bytes, or an array of one type, that grow at the end.
 *
 * `struct buffer b = {.arena = arena}` lives in that arena. A zeroed buffer lives on the heap until buffer_free().
 * Growing may move the data. */
#pragma once

#include <stdarg.h>

#include "base/arena.h"

struct buffer {
    uint8_t *data;
    size_t size; /* May be lowered, to cut the end off. */
    size_t capacity;
    struct arena *arena;
};

/* Makes room for `extra` more bytes. */
void buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3); /* Adds no NUL. */
void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void buffer_free(struct buffer *buffer);

/* Adds `size` bytes for the caller to fill. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t size) {
    if (buffer->data == NULL || buffer->capacity - buffer->size < size) {
        buffer_reserve(buffer, size);
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void buffer_add(struct buffer *buffer, struct slice bytes) {
    if (bytes.size > 0) {
        memcpy(buffer_extend(buffer, bytes.size), bytes.data, bytes.size);
    }
}

static inline void buffer_add_byte(struct buffer *buffer, uint8_t byte) {
    *buffer_extend(buffer, 1) = byte;
}

/* Replaces the contents. `bytes` must not point into the buffer. */
static inline void buffer_set(struct buffer *buffer, struct slice bytes) {
    buffer->size = 0;
    buffer_add(buffer, bytes);
}

static inline struct slice buffer_slice(const struct buffer *buffer) {
    return slice_of(buffer->data, buffer->size);
}

/* A buffer as an array: `*BUFFER_PUSH(&rows, struct row) = row`. */
#define BUFFER_PUSH(buffer, type) ((type *)buffer_extend(buffer, sizeof(type)))
#define BUFFER_ITEMS(buffer, type) ((type *)(buffer)->data)
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
