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

/* The result borrows from the document or from `scratch`, whose contents it replaces. */
static inline struct slice record_encode(struct record record, struct buffer *scratch) {
    if (record.serial == 0) {
        return record.document;
    }
    scratch->size = 0;
    buffer_reserve(scratch, record.document.size + sizeof record.serial);
    buffer_add(scratch, record.document);
    for (uint64_t rest = record.serial; rest != 0; rest >>= 8) {
        buffer_add_byte(scratch, (uint8_t)rest);
    }
    return buffer_slice(scratch);
}
