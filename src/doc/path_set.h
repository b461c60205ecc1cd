/* doc/path_set.h: finds the values at many paths in one pass over a document. `{.names.arena = arena}` is an empty
 * set. */
#pragma once

#include "base/key_table.h"
#include "doc/path.h"

struct path_set {
    struct key_table names; /* The paths' first parts. */
    size_t slot_count;
};

/* Returns the slot in which path_set_read() puts the value at this path. */
size_t path_set_add(struct path_set *set, const struct path *path);
/* The slots, each with what path_get() would give. NULL if a path meets an array before its end. */
const struct value *path_set_read(const struct path_set *set, struct slice document, struct arena *arena);
