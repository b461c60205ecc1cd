/* data/schema/record.h: the stored value of a document. Its layout is part of the data format.
 *
 *     the BSON, then its serial number: little-endian, without high zero bytes
 *
 * The *serial number* is the document's place in insertion order. It is 0, and takes no bytes, where the record key
 * gives that order: in a capped or clustered collection, and for documents of format 1. Sizes and counters are those
 * of the BSON alone. */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"

struct record {
    struct slice document; /* Empty if there is none. */
    uint64_t serial;
};

/* Every reader of a stored value passes it through here. Accepts an empty slice. */
static inline struct record record_decode(struct slice stored) {
    size_t size = stored.size < sizeof(uint32_t) ? stored.size : min_size(load_le32(stored.data), stored.size);
    struct record record = {.document = slice_of(stored.data, size)};
    for (size_t at = stored.size; at > size; at--) {
        record.serial = record.serial << 8 | stored.data[at - 1];
    }
    return record;
}

/* What is stored after the document. The result borrows `bytes`. */
static inline struct slice record_tail(uint64_t serial, uint8_t bytes[static sizeof(uint64_t)]) {
    size_t size = 0;
    for (uint64_t rest = serial; rest != 0; rest >>= 8) {
        bytes[size++] = (uint8_t)rest;
    }
    return slice_of(bytes, size);
}
