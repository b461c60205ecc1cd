/* data/erasure/marks.h: which tables have had something removed that is not yet erased, and since when.
 *
 * Every write to the store passes here, whoever makes it and on every member. The first removal from a collection
 * leaves a *mark*. It is *owed* if the promise of docs/erasure.md covers it; otherwise it is kept only in case the
 * collection gets a TTL later, which makes it owed. Marks describe this copy's files, so they are written straight to
 * the store, and are not replicated. Any thread may call these functions.
 *
 * Invariant:
 *   REMOVAL-1  A mark is stored before its removal is written, and is cleared only by a round that began after that. */
#pragma once

#include "data/core/catalog.h"
#include "store/batch.h"

#define KEEPS_MARKS_KEY slice_from_text("marks") /* In META_STATE. */
#define MARKS_OUTDATED "0" /* Its value after writes that have not passed here. Every collection is then owed. */

/* Before the catalog is loaded. In a store that has never had marks, anything may have been removed. */
MUST_USE bool marks_open(struct engine *engine, struct error *err);
void marks_close(struct engine *engine);

struct marks_summary {
    bool is_owed;
    int64_t age_ms;     /* Of the oldest owed mark. */
    int64_t removed_ms; /* No owed removal was made before then, */
    int64_t floor_ms;   /* or concerns something that was hidden before then. */
};
struct marks_summary marks_summarize(struct engine *engine);

/* What a round has to erase. */
struct marks_round {
    int64_t began_ms;
    int64_t removals_end_ms; /* No removal that it answers for was made later. */
    struct buffer ids;       /* Of the collections and dropped indexes that are owed, as uint32_t. */
};
/* One round at a time. One that fails is simply not ended. copies_left_ms is the time of the oldest copy that the
 * round has left (data/erasure/copies.h), which stays owed; or INT64_MAX. */
struct marks_round marks_begin_round(struct engine *engine, struct arena *arena);
MUST_USE bool marks_end_round(struct engine *engine, int64_t copies_left_ms, struct error *err);

/* Between these two no document or retry record is written, except by store_write_unguarded(). */
void marks_stop_writes(struct engine *engine);
void marks_resume_writes(struct engine *engine);
