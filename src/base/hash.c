#include "base/hash.h"

#include <stdlib.h>

#define XXH_INLINE_ALL /* Keys are short, so the call would cost as much as the hash. */
#include <xxhash.h>

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void) {
    arc4random_buf(&seed, sizeof seed);
}

uint64_t hash_of(struct slice key) {
    return XXH3_64bits_withSeed(key.data, key.size, seed);
}
