/* Keeps the log within its size, on disk and in memory, by having libraft take snapshots.
 *
 * libraft counts entries, so the bytes are counted here. A cut is made after each half of the size, and keeps the
 * entries since the cut before it.
 *
 * Erasure takes entries out of the files only. They stay in memory until a cut, so a member that lags can still be sent
 * them. */
#include <limits.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/files.h"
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

/* A snapshot closes the open segment, and makes the segments before it dispensable. */
static bool erasure_needs_snapshot(struct consensus *consensus) {
    const struct replica *replica = consensus->replica;
    return replica->erased_index < replica->erase_index &&
           raft_commit_index(&consensus->raft) >= replica->erase_index && replica->state != MEMBER_COPYING &&
           !checkpoint_is_in_use(replica->checkpoint);
}

/* libraft always keeps the segment with a snapshot's last entry, which on an idle set is the one to erase. It starts as
 * well without it, as it does after it is sent a snapshot. So the closed segments are removed here, oldest first,
 * while libraft is not removing any itself. */
static void erase_segments(struct consensus *consensus) {
    struct replica *replica = consensus->replica;
    struct trim *trim = &consensus->trim;
    trim->sought_index = replica->erase_index;
    trim->has_looked = true;
    uint64_t erased_index = trim->stored_index;
    struct arena arena = {0};
    struct log_folder folder;
    struct error err;
    bool ok = log_folder_list(replica->paths.log, &arena, &folder, &err);
    for (size_t i = 0; ok && i < folder.closed.count; i++) {
        const struct log_segment *segment = &folder.closed.items[i];
        if (segment->first > trim->sought_index || segment->last > trim->stored_index) {
            erased_index = segment->first - 1 < erased_index ? segment->first - 1 : erased_index;
            break;
        }
        /* An open segment is numbered from the closed one before it, or else from the snapshot. So once the last is
         * gone, no loss of power may bring back an earlier one. */
        ok = (segment->last < trim->stored_index || files_sync(replica->paths.log, &err)) &&
             (unlink(segment->path) == 0 || files_fail("remove", segment->path, &err));
    }
    if (ok) {
        replica->erased_index = erased_index;
    } else {
        logger_write(LOGGER_WARNING, "REPL", "%s", err.message);
    }
    arena_free(&arena);
}

static void on_snapshot_stored(struct raft_io_snapshot_put *put, int status) {
    struct consensus *consensus = put->data;
    struct trim *trim = &consensus->trim;
    struct raft_io_snapshot_put *request = trim->request;
    trim->request = NULL;
    trim->is_storing = false;
    if (status == 0) {
        trim->stored_index = trim->snapshot->index;
        erase_segments(consensus);
    }
    trim->done(request, status);
}

static int take_snapshot(struct raft_fsm *fsm, struct raft_buffer *buffers[], unsigned *count) {
    struct consensus *consensus = fsm->data;
    struct raft *raft = &consensus->raft;
    raft_index index = raft_commit_index(raft);
    /* A snapshot past the end of the stored log, or without the latest members, could not be started from. */
    bool cuts = is_due(consensus);
    if (!(cuts || erasure_needs_snapshot(consensus)) || raft->last_stored < index ||
        raft->configuration_uncommitted_index != 0) {
        return RAFT_BUSY;
    }
    *count = 1;
    *buffers = raft_malloc(sizeof **buffers);
    ASSERT(*buffers != NULL);
    **buffers = (struct raft_buffer){.base = raft_malloc(SNAPSHOT_SIZE), .len = SNAPSHOT_SIZE};
    ASSERT((*buffers)->base != NULL);
    struct trim *trim = &consensus->trim;
    if (cuts) {
        trim->bytes = 0;
        trim->kept_after = trim->previous;
        trim->previous = index;
    }
    raft_set_snapshot_trailing(raft, (unsigned)min_int64(max_int64((int64_t)(index - trim->kept_after), 1), UINT_MAX));
    consensus->replica->trimmed_index = index;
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
                     "data directory, and the member will copy the data again");
        return RAFT_CORRUPT;
    }
    consensus->trim.bytes = 0;
    consensus->trim.has_looked = false;
    replica->trimmed_index = consensus->trim.previous = consensus->trim.stored_index = load_le64(buffer->base);
    raft_free(buffer->base);
    return 0;
}

void trim_tend(struct consensus *consensus) {
    struct trim *trim = &consensus->trim;
    if (trim->request == NULL && !consensus->raft.snapshot.installing &&
        (!trim->has_looked || trim->sought_index != consensus->replica->erase_index)) {
        erase_segments(consensus);
    }
    raft_set_snapshot_threshold(&consensus->raft,
                                is_due(consensus) || erasure_needs_snapshot(consensus) ? 1 : UINT_MAX);
    if (trim->request != NULL && !trim->is_storing && consensus->replica->synced_index >= trim->snapshot->index) {
        trim->is_storing = true;
        trim->put.data = consensus;
        int status = trim->put_snapshot(&consensus->io, trim->trailing, &trim->put, trim->snapshot, on_snapshot_stored);
        ASSERT(status == 0); /* It only queues the work. */
    }
}

void trim_cancel(struct consensus *consensus) {
    struct raft_io_snapshot_put *request = consensus->trim.request;
    if (request != NULL && !consensus->trim.is_storing) {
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
