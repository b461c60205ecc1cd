/* base/adopt.h: hands a library's memory to an arena, to spare a copy. */
#pragma once

#include "base/arena.h"

/* As arena_defer(), and `size` bytes count against the arena's limits and the budget until then. */
void arena_adopt(struct arena *arena, void (*release)(void *), void *resource, size_t size);
