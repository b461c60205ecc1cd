#include "store/patch.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/hash.h"
#include "store/cache.h"

enum {
    NUMBER_SIZE = 4,
    SPLICE_HEADER_SIZE = 3 * NUMBER_SIZE,
    CHUNK_SIZE = 32,   /* Values are compared, and patched, in pieces of this size. */
    STRIDE_SIZE = KIB, /* Equal bytes are passed in pieces of this size. */
    SHARE_MIN = 16,    /* A patch is at most this part of its value. */
    /* To apply a patch takes a read about as long as to copy this many bytes, beside those that the patch moves. */
    APPLY_COST = 2 * KIB,
    CHAIN_COPIES = 4,
};

static void add_splice(struct buffer *out, size_t offset, size_t removed, struct slice added) {
    uint8_t *header = buffer_extend(out, SPLICE_HEADER_SIZE);
    store_le32(header, (uint32_t)offset);
    store_le32(header + NUMBER_SIZE, (uint32_t)removed);
    store_le32(header + SPLICE_HEADER_SIZE - NUMBER_SIZE, (uint32_t)added.size);
    buffer_add(out, added);
}

/* Adds a splice for each run of chunks that differ from `offset` on. False as soon as the patch would be too large. */
static bool add_overwrites(struct buffer *out, const uint8_t *before, struct slice after, size_t offset, size_t end) {
    size_t start = offset; /* Of the run. */
    for (size_t at = offset; at < end;) {
        size_t size = min_size(end - at, CHUNK_SIZE);
        if (memcmp(before + (at - offset), after.data + at, size) != 0) {
            at += size;
            if (out->size + (at - start) > after.size / SHARE_MIN) {
                return false;
            }
            continue;
        }
        if (start < at) {
            add_splice(out, start, at - start, slice_of(after.data + start, at - start));
        }
        at += size;
        while (end - at >= STRIDE_SIZE && memcmp(before + (at - offset), after.data + at, STRIDE_SIZE) == 0) {
            at += STRIDE_SIZE;
        }
        start = at;
    }
    if (start < end) {
        add_splice(out, start, end - start, slice_of(after.data + start, end - start));
    }
    return true;
}

/* How many bytes at the end have only moved. A field that changes near the end, as a date does, is passed over. */
static size_t moved_size(struct slice before, struct slice after) {
    size_t size_max = min_size(before.size, after.size);
    size_t size = 0;
    for (size_t tried = 0; size_max - tried >= CHUNK_SIZE && tried - size < STRIDE_SIZE / 4;) {
        tried += CHUNK_SIZE;
        if (memcmp(before.data + before.size - tried, after.data + after.size - tried, CHUNK_SIZE) == 0) {
            size = tried;
        }
    }
    return size;
}

/* Nothing counts the patches that a value has gathered, so chance ends their chain: each write is whole with a
 * probability in proportion to what its patch would cost a read. A read then pays for CHAIN_COPIES on average. */
static bool ends_chain(size_t value_size, size_t cost) {
    static _Thread_local struct {
        int64_t began_us;
        uint64_t count;
    } draws;
    draws.began_us = draws.count++ == 0 ? clock_steady_us() : draws.began_us;
    return hash_of(slice_of(&draws, sizeof draws)) % (CHAIN_COPIES * value_size) < cost;
}

/* The values are compared from their starts, and from their ends where their sizes differ. That finds fields which
 * have changed in place, and one that has grown or shrunk, with the sizes of the documents around it. */
bool patch_make(struct slice before, struct slice after, struct buffer *out) {
    size_t common = min_size(before.size, after.size);
    if (common <= CACHE_VALUE_SIZE_MAX || after.size - common > after.size / SHARE_MIN) {
        return false;
    }
    size_t moved = before.size != after.size ? moved_size(before, after) : 0;
    size_t seam = common - moved;
    if (!add_overwrites(out, before.data, after, 0, seam)) {
        return false;
    }
    if (before.size != after.size) {
        add_splice(out, seam, before.size - common, slice_of(after.data + seam, after.size - common));
    }
    return add_overwrites(out, before.data + before.size - moved, after, after.size - moved, after.size) &&
           !ends_chain(after.size, APPLY_COST + out->size + moved);
}

bool patch_apply(uint8_t *value, size_t *size, struct slice patch) {
    while (patch.size >= SPLICE_HEADER_SIZE) {
        size_t offset = load_le32(patch.data);
        size_t removed = load_le32(patch.data + NUMBER_SIZE);
        size_t added = load_le32(patch.data + SPLICE_HEADER_SIZE - NUMBER_SIZE);
        patch = slice_after(patch, SPLICE_HEADER_SIZE);
        if (offset + removed > *size || added > patch.size) {
            return false;
        }
        if (added != removed) {
            memmove(value + offset + added, value + offset + removed, *size - offset - removed);
            *size = *size - removed + added;
        }
        memcpy(value + offset, patch.data, added);
        patch = slice_after(patch, added);
    }
    return patch.size == 0;
}
