#include "base/hash.h"

#include <pthread.h>
#include <stdlib.h>

#define XXH_INLINE_ALL /* Keys are short, so the call would cost as much as the hash. */
#include <xxhash.h>

static uint64_t seed;

static void choose_seed(void) {
    arc4random_buf(&seed, sizeof seed);
}

uint64_t hash_of(struct slice key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_seed);
    return XXH3_64bits_withSeed(key.data, key.size, seed);
}
