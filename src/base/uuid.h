/* base/uuid.h: random UUIDs. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

enum { UUID_SIZE = 16 };

static inline void uuid_draw(uint8_t uuid[UUID_SIZE]) {
    arc4random_buf(uuid, UUID_SIZE);
    uuid[6] = (uuid[6] & 0x0f) | 0x40; /* The version and variant of RFC 4122. */
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
}
