/* Full disks in a replica set. A primary must not propose what a majority has no space to store, since a proposal
 * cannot be withdrawn. So each member says how full it is in its answers to the primary, in the field that libraft
 * has for its own measure of capacity. That one knows nothing of the reserves, and is switched off. */
#include "base/clock.h"
#include "log/raft/loop.h"

/* A full disk still takes deletes, and an exhausted one does not. Neither value can be mistaken for libraft's own
 * measure, which counts free KiB in whole segments. */
enum { SAYS_SPACE = UINT16_MAX, SAYS_FULL = 1, SAYS_EXHAUSTED = 2 };
enum { HEARD_WITHIN_US = 1000000 };

/* Entries that found no space are not sent again until this member answers. So it judges a heartbeat that follows them
 * by their size. */
bool peer_disk_takes_entries(struct consensus *consensus, const struct raft_append_entries *append) {
    size_t bytes = 0;
    for (unsigned i = 0; i < append->n_entries; i++) {
        bytes += append->entries[i].buf.len;
    }
    if (bytes == 0 && append->prev_log_index > raft_last_index(&consensus->raft)) {
        bytes = consensus->filter.refused_bytes;
    }
    struct error err;
    bool takes = bytes == 0 || disk_check(disk_of(consensus), DISK_TO_KEEP_UP, bytes * REPLICA_DISK_COPIES, &err);
    consensus->filter.refused_bytes = takes ? 0 : bytes;
    return takes;
}

bool peer_disk_has_space(const struct heard *heard) {
    return heard->capacity == SAYS_SPACE;
}

unsigned short peer_disk_describe(struct consensus *consensus) {
    struct error err;
    if (disk_check(disk_of(consensus), DISK_TO_GROW, 0, &err)) {
        return SAYS_SPACE;
    }
    return disk_check(disk_of(consensus), DISK_TO_REMOVE, 0, &err) ? SAYS_FULL : SAYS_EXHAUSTED;
}

/* Whether, without the voters whose disks are as full as `says` or fuller, no majority is left. */
static bool majority_lacks(const struct consensus *consensus, unsigned short says) {
    const struct raft_configuration *members = &consensus->raft.configuration;
    unsigned voters = 0;
    unsigned able = 0;
    bool any_lacks = false;
    for (const struct raft_server *server = members->servers; server < members->servers + members->n; server++) {
        const struct heard *heard = filter_heard(consensus, server->id);
        bool is_heard = heard != NULL && clock_steady_us() - heard->at_us < HEARD_WITHIN_US;
        bool lacks = is_heard && heard->capacity >= says && heard->capacity <= SAYS_EXHAUSTED;
        if (server->role == RAFT_VOTER) {
            voters++;
            able += server->id == consensus->raft.id || (is_heard && !lacks);
            any_lacks |= lacks;
        }
    }
    return any_lacks && able <= voters / 2;
}

void peer_disk_review(struct consensus *consensus) {
    consensus->replica->first_use_with_space = !majority_lacks(consensus, SAYS_FULL)        ? DISK_TO_GROW
                                               : !majority_lacks(consensus, SAYS_EXHAUSTED) ? DISK_TO_REMOVE
                                                                                            : DISK_TO_KEEP_UP;
}
