/* data/followers.h: the backups that follow this server, and the commits that it keeps for them (log/redo/redo.h).
 *
 * Only a primary serves followers. One that is away for too long or falls too far behind is *dropped*, and learns of
 * that when it next asks. Any thread may call these functions, but only one followers_tend().
 *
 * Invariant:
 *   FOLLOW-1  A follower is given only commits that no loss of power and no election can take back. */
#pragma once

#include "data/core/engine.h"
#include "log/redo/record.h"

struct followers;

/* The caller releases the result with followers_free(). */
struct followers *followers_new(void);
void followers_free(struct followers *followers); /* Accepts NULL. */

/* How far a follower has got. */
struct bookmark {
    uint64_t follower; /* It chooses this itself. */
    uint64_t log;      /* The redo log's id. */
    struct redo_place place;
};

/* Takes on the follower, or starts it afresh, and fills in the rest of the bookmark. Every commit after that place is
 * kept for it, and every earlier one is in a backup that is taken from now on. */
MUST_USE bool followers_begin(struct operation *op, struct engine *engine, struct bookmark *bookmark,
                              struct error *err);

struct delivered_records {
    struct buffer bytes; /* Some megabytes at most. They may end within a record. */
    uint64_t head;       /* The number of a commit that is later than all that were acknowledged before the call. */
};

/* Lets go of the records up to the bookmark, and gives what follows, but for the first `parts` of the next record. It
 * fails with ChangeStreamHistoryLost if the follower cannot go on from there. */
MUST_USE bool followers_continue(struct operation *op, struct engine *engine, struct bookmark bookmark, uint32_t parts,
                                 struct delivered_records *out, struct error *err);

struct follower_limits {
    int64_t behind_bytes;
    int64_t away_ms;
};

/* Drops those that are past the limits, and gives back disk space. Call it each second while it is needed. */
bool followers_need_tending(struct engine *engine);
MUST_USE bool followers_tend(struct operation *op, struct engine *engine, struct follower_limits limits,
                             struct error *err);
