/* query/key_set.h: the keys that a query has already met. It may hold many millions, so it packs them: a key costs
 * its own bytes and about twelve more. */
#pragma once

#include "base/buffer.h"

enum { KEY_SET_BYTES_MAX = 512 * MIB }; /* The caller stops adding once `keys` is larger. */

/* A zeroed set is empty. End it with key_set_free(). */
struct key_set {
    struct buffer keys; /* Each after its size. */
    uint32_t *slots;    /* Where in `keys` a key's bytes start, or 0. */
    size_t slot_count;
    size_t count;
};

bool key_set_has(const struct key_set *set, struct slice key);
/* Copies the key, which the set must not have. */
void key_set_add(struct key_set *set, struct slice key);
void key_set_free(struct key_set *set); /* Leaves it empty, and fit for use. */
