#include "base/buffer.h"

#include <stdio.h>

#include "base/budget.h"
#include "base/memory.h"
#include "base/spares.h"

enum { CAPACITY_MIN = 128, LARGE_SIZE = 16 * KIB, SLACK_SIZE = KIB };

void buffer_reserve(struct buffer *buffer, size_t extra) {
    if (buffer->data != NULL && buffer->capacity - buffer->size >= extra) {
        return;
    }
    /* A few bytes usually follow a large value, and should not make it move. */
    size_t needed = buffer->size + extra + (extra > LARGE_SIZE ? SLACK_SIZE : 0);
    size_t capacity = max_size(max_size(buffer->capacity * 2, needed), CAPACITY_MIN);
    if (buffer->arena != NULL) {
        buffer->data = arena_grow(buffer->arena, buffer->data, buffer->capacity, capacity);
    } else {
        buffer->data = buffer->data != NULL ? memory_resize(buffer->data, capacity) : spares_allocate(capacity);
        budget_resize(buffer->capacity, capacity);
    }
    buffer->capacity = capacity;
}

void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    buffer_reserve(buffer, 1);
    size_t room = buffer->capacity - buffer->size;
    int length = vsnprintf((char *)buffer->data + buffer->size, room, format, arguments);
    ASSERT(length >= 0);
    if ((size_t)length >= room) {
        buffer_reserve(buffer, (size_t)length + 1);
        vsnprintf((char *)buffer->data + buffer->size, (size_t)length + 1, format, again);
    }
    va_end(again);
    buffer->size += (size_t)length;
}

void buffer_format(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(buffer, format, arguments);
    va_end(arguments);
}

void buffer_free(struct buffer *buffer) {
    if (buffer->arena == NULL) {
        budget_resize(buffer->capacity, 0);
        spares_free(buffer->data);
    }
    *buffer = (struct buffer){.arena = buffer->arena};
}
