/* log/redo/redo.h: the redo log, a copy of each commit that is kept until every *follower* has stored it. A follower is
 * one `ebb backup --follow`. The log is *on* while it has any, and otherwise does not exist.
 *
 * Who the followers are and how far each has got is the log's *state*. That is changed by commits like any other data
 * (data/followers.h), so it outlasts a restart, and all members of a set agree on it. Each member makes the records
 * itself as it applies entries, and they come out the same; so Raft does not carry the bytes twice.
 *
 * Any thread may call these functions. Invariants:
 *   REDO-1  A record is written in the batch that it copies, so a store holds exactly the commits up to its last one.
 *   REDO-2  While the log is on, every commit has a record, and they are numbered in the order of their writing.
 *   REDO-3  While the log is on it is never empty: the commit that trims it is recorded too. */
#pragma once

#include "base/operation.h"
#include "log/redo/record.h"
#include "store/batch.h"

enum { REDO_FOLLOWERS_MAX = 8 };

struct redo_follower {
    uint64_t id;
    uint64_t stored;        /* It has the records up to this number, */
    uint64_t stored_offset; /* which come to so many bytes. */
    /* For erasure: no later record holds anything that was removed, or had expired, before floor_ms. The same goes for
     * the records after next_stored and next_floor_ms. */
    int64_t floor_ms;
    uint64_t next_stored;
    int64_t next_floor_ms;
};

struct redo_state {
    uint64_t id; /* Drawn anew each time that the log is turned on. 0 while it is off. */
    size_t count;
    struct redo_follower followers[REDO_FOLLOWERS_MAX];
};

struct redo_view {
    struct redo_state state;
    struct redo_place head; /* After the last record. */
    uint64_t head_offset;
    int64_t trimmed_bytes; /* Since the log was opened. */
};

struct redo;

/* Borrows the store. The caller releases *out with redo_close(), also after a failure. */
MUST_USE bool redo_open(struct store *store, struct redo **out, struct error *err);
void redo_close(struct redo *redo); /* Accepts NULL. */

bool redo_is_on(const struct redo *redo);
struct redo_view redo_view(struct redo *redo);
/* The least floor_ms of the followers; INT64_MAX while the log is off. */
int64_t redo_floor_ms(struct redo *redo);
/* The clock that records go by. It has microseconds, so that a moment can be named between any two commits. */
int64_t redo_clock_us(void);

/* For whoever decides the order of commits. A single server makes a batch's record at redo_clock_us(). A primary puts
 * that time in the entry with redo_stage_time(), and each member passes 0.
 *
 * One thread at a time may be between redo_begin_write() and redo_end_write(), and writes the batch meanwhile. */
bool redo_concerns(const struct redo *redo, const struct store_batch *batch);
void redo_stage_time(const struct redo *redo, struct store_batch *batch);
MUST_USE bool redo_begin_write(struct redo *redo, struct store_batch *batch, int64_t time_us, struct error *err);
void redo_end_write(struct redo *redo, bool is_written);

/* Stages the change from one state to the next, and the removal of the records that no follower then needs. */
void redo_stage_state(struct store_batch *batch, const struct redo_state *before, const struct redo_state *after);
/* Gives back the disk space of the records that have been removed. */
MUST_USE bool redo_compact(struct redo *redo, struct operation *op, struct error *err);

/* *is_kept is false if there is no such record. */
MUST_USE bool redo_find(struct redo *redo, uint64_t number, struct redo_header *out, bool *is_kept, struct error *err);
/* Adds whole parts, from that part of record `first` up to the end of record `last`, until `out` has bytes_usual. */
MUST_USE bool redo_read(struct redo *redo, uint64_t first, uint32_t part, uint64_t last, size_t bytes_usual,
                        struct buffer *out, struct error *err);
