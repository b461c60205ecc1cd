#include "log/member/era.h"

#include "log/member/state.h"

void era_add(struct builder *message, const struct era *era) {
    if (era->term != 0) {
        link_add_number(message, "era", era->term);
        link_add_number(message, "eraParent", era->parent_term);
        link_add_number(message, "eraLastIndex", era->last_index);
        link_add_number(message, "eraLastTerm", era->last_term);
        link_add_number(message, "eraCommitIndex", era->commit_index);
        link_add_number(message, "diverged", era->has_diverged);
    }
}

struct era era_in(struct slice message) {
    return (struct era){.term = link_number(message, "era"),
                        .parent_term = link_number(message, "eraParent"),
                        .last_index = link_number(message, "eraLastIndex"),
                        .last_term = link_number(message, "eraLastTerm"),
                        .commit_index = link_number(message, "eraCommitIndex"),
                        .has_diverged = link_number(message, "diverged") != 0};
}

bool replica_shares_era(struct replica *replica, struct slice message) {
    struct era theirs = era_in(message);
    pthread_mutex_lock(&replica->mutex);
    const struct era *own = &replica->identity.era;
    bool shares = theirs.term == own->term && !theirs.has_diverged && !own->has_diverged;
    if (theirs.term > replica->latest_era.term) {
        replica->latest_era = theirs;
    }
    pthread_mutex_unlock(&replica->mutex);
    return shares;
}
