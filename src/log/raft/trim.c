/* Keeps the log within its size, on disk and in memory, by having libraft take snapshots.
 *
 * libraft counts entries, so the bytes are counted here. A cut is made after each half of the size, and keeps the
 * entries since the cut before it. */
#include <limits.h>

#include "base/bytes.h"
#include "base/logger.h"
#include "base/memory.h"
#include "log/copy/copy.h"
#include "log/raft/loop.h"

enum {
    ENTRY_OVERHEAD_BYTES = 128,
    /* A member that is copying needs the entries since its checkpoint. They are kept up to this much more. */
    COPY_ALLOWANCE_BYTES = 512 * MIB,
};

void trim_count(struct consensus *consensus, size_t entry_bytes) {
    consensus->trim.bytes += entry_bytes + ENTRY_OVERHEAD_BYTES;
}

static bool is_due(const struct consensus *consensus) {
    const struct trim *trim = &consensus->trim;
    return consensus->replica->state != MEMBER_COPYING && trim->bytes_max > 0 && trim->bytes >= trim->bytes_max / 2 &&
           (!checkpoint_is_in_use(consensus->replica->checkpoint) ||
            trim->bytes >= trim->bytes_max / 2 + disk_fit(consensus->replica->options.directory->disk,
                                                          COPY_ALLOWANCE_BYTES, LOG_DISK_PARTS));
}

static int take_snapshot(struct raft_fsm *fsm, struct raft_buffer *buffers[], unsigned *count) {
    struct consensus *consensus = fsm->data;
    struct raft *raft = &consensus->raft;
    raft_index index = raft_commit_index(raft);
    /* A snapshot past the end of the stored log, or without the latest members, could not be started from. */
    if (!is_due(consensus) || raft->last_stored < index || raft->configuration_uncommitted_index != 0) {
        return RAFT_BUSY;
    }
    *count = 1;
    *buffers = raft_malloc(sizeof **buffers);
    ASSERT(*buffers != NULL);
    **buffers = (struct raft_buffer){.base = raft_malloc(SNAPSHOT_SIZE), .len = SNAPSHOT_SIZE};
    ASSERT((*buffers)->base != NULL);
    raft_set_snapshot_trailing(raft, (unsigned)max_int64((int64_t)(index - consensus->trim.previous), 1));
    consensus->trim.bytes = 0;
    consensus->replica->trimmed_index = consensus->trim.previous = index;
    return 0;
}

/* REPLICA-4: the snapshot waits for the applier. One that came from the leader (no trailing entries) is covered
 * already. */
static int put_snapshot(struct raft_io *io, unsigned trailing, struct raft_io_snapshot_put *request,
                        const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done) {
    struct consensus *consensus = consensus_of(io);
    struct trim *trim = &consensus->trim;
    if (trailing == 0) {
        return trim->put_snapshot(io, trailing, request, snapshot, done);
    }
    store_le64(snapshot->bufs[0].base, snapshot->index);
    store_le64((uint8_t *)snapshot->bufs[0].base + 8, snapshot->term);
    trim->request = request;
    trim->snapshot = snapshot;
    trim->done = done;
    trim->trailing = trailing;
    struct job *job = memory_zeroed(sizeof *job);
    *job = (struct job){.index = snapshot->index, .on_synced = consensus_wake};
    applier_add(consensus->replica->applier, job);
    return 0;
}

static int restore_snapshot(struct raft_fsm *fsm, struct raft_buffer *buffer) {
    struct consensus *consensus = fsm->data;
    struct replica *replica = consensus->replica;
    if (buffer->len != SNAPSHOT_SIZE || load_le64(buffer->base) > replica->base_index) {
        logger_write(LOGGER_ERROR, "REPL",
                     "the store is older than the replication log, or its newest snapshot file is damaged; empty the "
                     "data directory, "
                     "and the member will copy the data again");
        return RAFT_CORRUPT;
    }
    consensus->trim.bytes = 0;
    replica->trimmed_index = consensus->trim.previous = load_le64(buffer->base);
    raft_free(buffer->base);
    return 0;
}

void trim_tend(struct consensus *consensus) {
    struct trim *trim = &consensus->trim;
    raft_set_snapshot_threshold(&consensus->raft, is_due(consensus) ? 1 : UINT_MAX);
    struct raft_io_snapshot_put *request = trim->request;
    if (request != NULL && consensus->replica->synced_index >= trim->snapshot->index) {
        trim->request = NULL;
        int status = trim->put_snapshot(&consensus->io, trim->trailing, request, trim->snapshot, trim->done);
        ASSERT(status == 0); /* It only queues the work. */
    }
}

void trim_cancel(struct consensus *consensus) {
    struct raft_io_snapshot_put *request = consensus->trim.request;
    if (request != NULL) {
        consensus->trim.request = NULL;
        consensus->trim.done(request, RAFT_CANCELED);
    }
}

void trim_install(struct consensus *consensus) {
    consensus->trim.put_snapshot = consensus->io.snapshot_put;
    consensus->io.snapshot_put = put_snapshot;
    consensus->fsm.snapshot = take_snapshot;
    consensus->fsm.restore = restore_snapshot;
    raft_set_snapshot_threshold(&consensus->raft, UINT_MAX);
}
