/* base/bytes.h: unaligned integers. BSON and the wire are little-endian; keys are big-endian, so that they sort. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t load_le32(const uint8_t *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return le32toh(word);
}

static inline uint64_t load_le64(const uint8_t *from) {
    uint64_t word;
    memcpy(&word, from, sizeof word);
    return le64toh(word);
}

static inline uint32_t load_be32(const uint8_t *from) {
    return __builtin_bswap32(load_le32(from));
}

static inline uint64_t load_be64(const uint8_t *from) {
    return __builtin_bswap64(load_le64(from));
}

static inline void store_le32(uint8_t *to, uint32_t word) {
    word = htole32(word);
    memcpy(to, &word, sizeof word);
}

static inline void store_le64(uint8_t *to, uint64_t word) {
    word = htole64(word);
    memcpy(to, &word, sizeof word);
}

static inline void store_be32(uint8_t *to, uint32_t word) {
    store_le32(to, __builtin_bswap32(word));
}

static inline void store_be64(uint8_t *to, uint64_t word) {
    store_le64(to, __builtin_bswap64(word));
}
