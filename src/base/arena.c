#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>

#include "base/adopt.h"
#include "base/budget.h"
#include "base/buffer.h"
#include "base/spares.h"

enum {
    BLOCK_SIZE_MIN = 4 * KIB,
    BLOCK_SIZE_MAX = 1 * MIB, /* Blocks double up to this; a larger allocation gets a block of its own size. */
    KEPT_SIZE_MAX = 64 * KIB, /* The largest block that a reset keeps. */
};

struct arena_block {
    struct arena_block *older;
    size_t capacity;
    size_t used;
    alignas(max_align_t) uint8_t data[];
};

struct arena_cleanup {
    struct arena_cleanup *older;
    void (*release)(void *);
    void *resource;
    size_t size; /* Of adopted memory. */
};

static size_t aligned(size_t size) {
    return (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
}

static void add_block(struct arena *arena, size_t size) {
    size_t usual = arena->block == NULL ? BLOCK_SIZE_MIN : min_size(arena->block->capacity * 2, BLOCK_SIZE_MAX);
    size_t capacity = max_size(usual, size);
    struct arena_block *block = spares_allocate(sizeof *block + capacity);
    *block = (struct arena_block){.older = arena->block, .capacity = capacity};
    ASAN_POISON_MEMORY_REGION(block->data, capacity);
    budget_resize(0, capacity);
    arena->block = block;
}

static void free_block(struct arena_block *block) {
    if (block != NULL) {
        budget_resize(block->capacity, 0);
        spares_free(block);
    }
}

void *arena_alloc(struct arena *arena, size_t size) {
    ASSERT(size < SIZE_MAX / 2);
    size_t taken = aligned(size);
    if (arena->block == NULL || arena->block->capacity - arena->block->used < taken) {
        add_block(arena, taken);
    }
    uint8_t *memory = arena->block->data + arena->block->used;
    arena->block->used += taken;
    arena->size += taken;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_zeroed(struct arena *arena, size_t size) {
    return memset(arena_alloc(arena, size), 0, size);
}

void *arena_grow(struct arena *arena, void *memory, size_t old_size, size_t new_size) {
    ASSERT(new_size >= old_size);
    if (memory == NULL) {
        return arena_alloc(arena, new_size);
    }
    struct arena_block *block = arena->block;
    size_t extra = aligned(new_size) - aligned(old_size);
    bool is_newest = block != NULL && (uint8_t *)memory + aligned(old_size) == block->data + block->used;
    if (!is_newest || block->capacity - block->used < extra) {
        return memcpy(arena_alloc(arena, new_size), memory, old_size);
    }
    block->used += extra;
    arena->size += extra;
    ASAN_UNPOISON_MEMORY_REGION(memory, new_size);
    return memory;
}

struct slice arena_copy(struct arena *arena, struct slice bytes) {
    if (bytes.size == 0) {
        return slice_of("", 0);
    }
    return slice_of(memcpy(arena_alloc(arena, bytes.size), bytes.data, bytes.size), bytes.size);
}

char *arena_copy_text(struct arena *arena, struct slice text) {
    char *copy = arena_alloc(arena, text.size + 1);
    if (text.size > 0) {
        memcpy(copy, text.data, text.size);
    }
    copy[text.size] = '\0';
    return copy;
}

char *arena_format(struct arena *arena, const char *format, ...) {
    struct buffer text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    buffer_add_byte(&text, '\0');
    return (char *)text.data;
}

void arena_defer(struct arena *arena, void (*release)(void *), void *resource) {
    struct arena_cleanup *cleanup = arena_alloc(arena, sizeof *cleanup);
    *cleanup = (struct arena_cleanup){.older = arena->cleanup, .release = release, .resource = resource};
    arena->cleanup = cleanup;
}

void arena_adopt(struct arena *arena, void (*release)(void *), void *resource, size_t size) {
    arena_defer(arena, release, resource);
    arena->cleanup->size = size;
    arena->size += size;
    budget_resize(0, size);
}

void arena_reset(struct arena *arena) {
    while (arena->cleanup != NULL) {
        struct arena_cleanup *cleanup = arena->cleanup;
        arena->cleanup = cleanup->older;
        budget_resize(cleanup->size, 0);
        cleanup->release(cleanup->resource);
    }
    struct arena_block *kept = NULL;
    for (struct arena_block *block = arena->block, *older = NULL; block != NULL; block = older) {
        older = block->older;
        if (kept == NULL && block->capacity <= KEPT_SIZE_MAX) {
            kept = block;
            *kept = (struct arena_block){.capacity = kept->capacity};
            ASAN_POISON_MEMORY_REGION(kept->data, kept->capacity);
        } else {
            free_block(block);
        }
    }
    *arena = (struct arena){.block = kept};
}

void arena_free(struct arena *arena) {
    arena_reset(arena);
    free_block(arena->block);
    arena->block = NULL;
}
