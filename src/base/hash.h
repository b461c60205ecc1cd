/* base/hash.h: the hash of every table whose keys a client chooses. */
#pragma once

#include "base/slice.h"

/* Seeded at random in each process, so that no client can choose keys that collide. */
uint64_t hash_of(struct slice key);
