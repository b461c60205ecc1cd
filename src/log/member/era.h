/* log/member/era.h: the history of a set since its last forced reconfiguration.
 *
 * A forced reconfiguration goes on from one member's log without asking a majority, so Raft alone could no longer keep
 * the members alike. It therefore begins a new *era*, at a term far above any before. Members name their era in every
 * request, and the later era wins. log/raft/recovery.c begins eras and moves a member into one.
 *
 * Invariants:
 *   ERA-1  Members of different eras exchange nothing but probes and the news of the later era.
 *   ERA-2  A member enters an era only if that era began from all that the member holds. Otherwise it has *diverged*:
 *          it keeps its data, and takes no part in any set.
 *   ERA-3  Until its log has an entry of its era, a member serves nothing and stands in no election. The first such
 *          entry replaces the voters, so those of the era before can elect nobody in this one. */
#pragma once

#include "doc/builder.h"

#define ERA_DIVERGED                                                                                                   \
    "it may have writes that the set lost when its configuration was forced; save what is needed, as "                 \
    "docs/replication.md says, then empty its data directory"

/* All zero for a set that has never been forced. */
struct era {
    uint64_t term;                  /* Its first, which names it. */
    uint64_t parent_term;           /* Names the era before. */
    uint64_t last_index, last_term; /* The end of the log that it began from. */
    uint64_t commit_index;          /* That log was known to be committed up to here. */
    bool has_diverged;              /* Of the member that holds or sends this. */
};

/* As fields of a message, or of the identity file. */
void era_add(struct builder *message, const struct era *era);
struct era era_in(struct slice message);
