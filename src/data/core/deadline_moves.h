/* data/core/deadline_moves.h: which documents of a collection may have had their deadline moved since a given read.
 *
 * Cursors ask this (data/read/origin.h). It is a table of fixed size, by the hash of the record key, so it costs no
 * more for a cursor that stays open long; it only answers "maybe" more often. It covers this copy's own commits.
 *
 * Invariant:
 *   MOVES-1  A commit is noted after it is made and before its lock is released. So a read sees every commit that was
 *            counted before it began, and by LOCK-4 no refresh goes unnoted once the old deadline has passed. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"

struct collection;
struct commit;
struct rewrite;

/* A part of struct collection, whose mutex guards the slots' contents. */
struct deadline_moves {
    _Atomic uint64_t count;           /* Of the commits that have moved a deadline. */
    _Atomic int64_t removed_until_ms; /* No document with a later deadline has been removed as expired. */
    atomic_bool is_cascade_target;    /* The outbox has held a cascade to it, so it expires even without a TTL. */
    uint64_t *slots; /* Each is the count after the last move of a record with its hash. NULL until the first. */
};

/* For data/core/commit.c: as a document is replaced in a collection that expires, and after each commit. */
void deadline_moves_note_rewrite(struct commit *commit, const struct rewrite *rewrite);
void deadline_moves_publish(struct commit *commit);
/* For a document that is removed ahead of its deadline and of the commit's sweep, as by a cascade. */
void deadline_moves_note(struct commit *commit, struct slice record);

/* Whether a commit may have moved this document's deadline since the count was `count`. True may be a false alarm;
 * false is certain. */
bool deadline_may_have_moved(struct collection *collection, uint64_t count, struct slice record);
