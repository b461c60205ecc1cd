/* base/arena.h: memory that is released all at once, when its request, cursor or row is over.
 *
 * A zeroed struct arena is empty and ready. One thread at a time may use it. Allocation cannot fail: see
 * base/memory.h. */
#pragma once

#include "base/slice.h"

struct arena {
    struct arena_block *block;     /* The newest; it links to the older ones. */
    struct arena_cleanup *cleanup; /* The newest. */
    size_t size;                   /* Bytes handed out since the last reset, for memory limits. */
};

/* Not zeroed; aligned for any type. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_zeroed(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type) ((type *)arena_zeroed(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, sizeof(type) * (count)))

/* Enlarges an allocation, in place if it is the newest. Accepts NULL with old_size 0, and memory of another arena. */
__attribute__((returns_nonnull)) void *arena_grow(struct arena *arena, void *memory, size_t old_size, size_t new_size);

struct slice arena_copy(struct arena *arena, struct slice bytes);
char *arena_copy_text(struct arena *arena, struct slice text); /* Adds a NUL. */
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Has the next reset call release(resource), newest first: for a library's handles. */
void arena_defer(struct arena *arena, void (*release)(void *), void *resource);

/* Ends every allocation but keeps one small block, so a reset per row costs no call to malloc. */
void arena_reset(struct arena *arena);
/* Ends every allocation and keeps nothing. The arena may be used again. */
void arena_free(struct arena *arena);
