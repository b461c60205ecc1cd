#include "log/raft/entry.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "store/replay.h"

enum { SIZE_OFFSET = 8, FLAGS_OFFSET = 12, HEADER_SIZE = 16, FLAG_CHANGES_CONFIG = 1 };

struct raft_buffer job_encode(const struct job *job) {
    struct raft_buffer entry = {.len = (HEADER_SIZE + job->packed.size + 7) / 8 * 8};
    uint8_t *bytes = entry.base = raft_malloc(entry.len);
    ASSERT(bytes != NULL);
    store_le64(bytes + entry.len - 8, 0);
    store_le64(bytes, job->time);
    store_le32(bytes + SIZE_OFFSET, (uint32_t)job->packed.size);
    store_le32(bytes + FLAGS_OFFSET, job->changes_config ? FLAG_CHANGES_CONFIG : 0);
    if (job->packed.size > 0) {
        memcpy(bytes + HEADER_SIZE, job->packed.data, job->packed.size);
    }
    return entry;
}

static bool find_packed(const struct raft_buffer *entry, struct slice *out) {
    const uint8_t *bytes = entry->base;
    if (entry->len < HEADER_SIZE) {
        return false;
    }
    *out = slice_of(bytes + HEADER_SIZE, load_le32(bytes + SIZE_OFFSET));
    return out->size <= entry->len - HEADER_SIZE;
}

bool job_entry_is_sound(const struct raft_buffer *entry) {
    struct slice packed;
    return find_packed(entry, &packed) && store_packed_is_sound(packed);
}

struct job *job_decode(const struct raft_buffer *entry, uint64_t index) {
    const uint8_t *bytes = entry->base;
    struct slice packed;
    bool is_whole = find_packed(entry, &packed);
    ASSERT(is_whole);
    struct job *job = memory_zeroed(sizeof *job);
    job->index = index;
    job->time = load_le64(bytes);
    job->changes_config = (load_le32(bytes + FLAGS_OFFSET) & FLAG_CHANGES_CONFIG) != 0;
    buffer_add(&job->packed, packed);
    return job;
}
