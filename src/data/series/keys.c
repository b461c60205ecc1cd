#include "data/series/keys.h"

#include <openssl/sha.h>
#include <xxhash.h>

#include "base/bytes.h"
#include "doc/key.h"

enum { KEYED_LABEL_SIZE_MAX = 256, DIGEST_SIZE = 20 };

/* What follows the key of the meta value. */
enum mark { MARK_NONE, MARK_MISSING, MARK_HASH };

static const uint64_t SIGN_BIT = UINT64_C(1) << 63;

int64_t partition_of(const struct timeseries *series, int64_t time_ms) {
    return time_ms / series->partition_ms - (time_ms % series->partition_ms < 0);
}

void key_add_partition(struct buffer *out, int64_t partition) {
    store_be64(buffer_extend(out, PARTITION_KEY_SIZE), (uint64_t)partition ^ SIGN_BIT);
}

int64_t key_read_partition(struct slice segment) {
    return (int64_t)(load_be64(segment.data) ^ SIGN_BIT);
}

void key_add_series(struct buffer *out, struct slice label) {
    struct value meta = document_at(label, 0);
    if (label.size <= KEYED_LABEL_SIZE_MAX) {
        key_add(out, value_or_null(meta), NULL);
        enum mark mark = value_is_missing(meta) ? MARK_MISSING : key_is_reversible(meta, NULL) ? MARK_NONE : MARK_HASH;
        buffer_add_byte(out, mark);
        if (mark == MARK_HASH) {
            store_be64(buffer_extend(out, sizeof(uint64_t)), XXH3_64bits(label.data, label.size));
        }
    } else {
        uint8_t digest[SHA256_DIGEST_LENGTH];
        buffer_add_byte(out, SERIES_KEY_LONG);
        buffer_add(out, slice_of(SHA256(label.data, label.size, digest), DIGEST_SIZE));
    }
}

void key_add_instant(struct buffer *out, struct instant at) {
    uint8_t *key = buffer_extend(out, INSTANT_KEY_SIZE);
    store_be64(key, (uint64_t)at.ms ^ SIGN_BIT);
    store_be64(key + sizeof at.ms, at.tie);
}

struct instant key_read_instant(struct slice key) {
    const uint8_t *start = key.data + key.size - INSTANT_KEY_SIZE;
    return (struct instant){(int64_t)(load_be64(start) ^ SIGN_BIT), load_be64(start + sizeof(int64_t))};
}

struct slice key_of_block(struct buffer *out, uint8_t region, struct slice segment, struct instant at) {
    out->size = 0;
    buffer_add_byte(out, region);
    buffer_add(out, segment);
    key_add_instant(out, at);
    return buffer_slice(out);
}
