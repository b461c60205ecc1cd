/* Gives libraft's files the ballast (store/disk.h). libraft has no hook for a write that finds no space. It retries a
 * new segment or a snapshot by itself, so for those it is enough to free some space while they are pending. It aborts
 * if the term or the vote cannot be written, so for those the space is made first. */
#include "base/clock.h"
#include "log/raft/loop.h"

enum { LOOK_EVERY_US = 50000 };

static int set_term(struct raft_io *io, raft_term term) {
    struct consensus *consensus = consensus_of(io);
    disk_await_free(disk_of(consensus), DISK_SMALL_BYTES);
    return consensus->own_disk.set_term(io, term);
}

static int set_vote(struct raft_io *io, raft_id id) {
    struct consensus *consensus = consensus_of(io);
    disk_await_free(disk_of(consensus), DISK_SMALL_BYTES);
    return consensus->own_disk.set_vote(io, id);
}

void own_disk_install(struct consensus *consensus, size_t segment_bytes) {
    consensus->own_disk = (struct own_disk){consensus->io.set_term, consensus->io.set_vote, segment_bytes};
    consensus->io.set_term = set_term;
    consensus->io.set_vote = set_vote;
}

void own_disk_tend(struct consensus *consensus) {
    struct own_disk *own = &consensus->own_disk;
    struct raft *raft = &consensus->raft;
    bool is_writing =
        raft->last_stored < raft_last_index(raft) || raft->snapshot.installing || raft->legacy.snapshot_taking;
    if (is_writing && clock_steady_us() >= own->next_look_us) {
        own->next_look_us = clock_steady_us() + LOOK_EVERY_US;
        disk_free_up(disk_of(consensus), own->segment_bytes + DISK_SMALL_BYTES);
    }
}
