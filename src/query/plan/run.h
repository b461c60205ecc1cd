/* query/plan/run.h: carries out a plan, one entry at a time, so that several can be raced.
 *
 * Ownership: a run borrows its query and plan. Pause or close it before the read that it was last given.
 * Invariant:
 *   RUN-1  Within one read, a run gives each matching document once, unless the query is a distinct. */
#pragma once

#include "query/key_set.h"
#include "query/plan/walk.h"

struct run {
    const struct query *query;
    const struct plan *plan;
    struct walk *walks;       /* One for each access. */
    struct buffer *sort_keys; /* When merging: of the entry that each walk is at. */
    size_t current;           /* When not: the walk under way. */
    struct key_set seen;
    struct arena scratch;
    /* Until `matched` has reached this, rows are dropped unseen. They may lack their fields, or be counted and not
     * given. */
    int64_t blanks;
    int64_t total; /* For a counted access, once it has begun. */
    bool skips;    /* The last row stands for the entries like it. */
    bool skims;    /* For a race: it only passes over entries, and finds no rows. */

    bool ended;
    int64_t matched;
    int64_t repeats;
};

/* The caller ends the run with run_close(). */
struct run run_start(const struct query *query, const struct plan *plan);

/* As source_expect(). */
void run_expect(struct run *run, int64_t count);

/* Does a bounded piece of work. If that found a row, out->document is not empty, and lasts until the next
 * call. Call it until run->ended; a tailable run may go on after a pause. */
MUST_USE bool run_step(struct run *run, struct read *read, struct row *out, struct error *err);

/* For a plan of one access with no bounds: the row that store_draw() picks, if it picks one. It leaves the run's place
 * as it was, but the run must be paused before its next step. */
MUST_USE bool run_draw(struct run *run, struct read *read, const struct store_draws *draws, uint64_t random,
                       struct row *out, struct error *err);

void run_pause(struct run *run);
void run_close(struct run *run);
