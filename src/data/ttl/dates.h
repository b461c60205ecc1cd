/* data/ttl/dates.h: where an index on one field keeps the dates that can expire, and what their entries tell. The keys
 * that it makes live in the arena. */
#pragma once

#include "data/core/seen.h"
#include "data/core/state.h"
#include "data/schema/entry.h"
#include "doc/key.h"
#include "store/view.h"

/* These three take an entry with a date, or in a clustered collection the document itself. */
static inline struct slice dated_record(const struct index *index, struct store_item entry) {
    return index->primary ? entry.key : slice_after(entry.key, KEY_DATE_SIZE);
}

static inline int64_t dated_document_size(const struct index *index, struct store_item entry) {
    return index->primary ? (int64_t)record_decode(entry.value).document.size : entry_document_size(entry.value);
}

/* Whether the walk is known to have met the document under another of its dates. */
static inline bool dated_is_repeat(const struct index *index, struct store_item entry, struct seen *seen) {
    return !index->primary && entry_is_multikey(entry.value) && seen_before(seen, dated_record(index, entry));
}

/* The least key with this date or a later one. As an _id, a date before 1970 never expires. */
static inline struct slice index_date_key(const struct index *index, int64_t date_ms, struct arena *arena) {
    struct buffer key = {.arena = arena};
    key_add(&key, value_date(index->clustered ? max_int64(date_ms, 0) : date_ms), NULL);
    return buffer_slice(&key);
}

static inline struct store_range index_dates_from(const struct collection *collection, const struct index *index,
                                                  int64_t date_ms, struct arena *arena) {
    uint8_t dates_end = key_class_end(CLASS_DATE);
    return (struct store_range){index_table(collection, index), index_date_key(index, date_ms, arena),
                                arena_copy(arena, slice_of(&dates_end, 1))};
}

/* The entries whose deadline is from first_ms to last_ms, both included. */
static inline struct store_range index_deadlines_between(const struct collection *collection, const struct index *index,
                                                         int64_t first_ms, int64_t last_ms, struct arena *arena) {
    int64_t end_ms = add_saturating(index_date_of_deadline(index, last_ms), 1);
    return (struct store_range){
        index_table(collection, index),
        index_date_key(index, min_int64(index_date_of_deadline(index, first_ms), end_ms), arena),
        index_date_key(index, end_ms, arena)};
}

/* Looking for the next deadline may mean walking over the tombstones of every refreshed document. So a step that has
 * found work looks no further than this date, and a busy index does not walk them again and again. */
static inline int64_t index_sweep_near_date(const struct index *index, int64_t until_ms) {
    enum { LOOK_AHEAD_MS = 1000 };
    return add_saturating(index_date_of_deadline(index, until_ms), LOOK_AHEAD_MS);
}

/* For the holder of a sweep's lock: takes in the dates that writers have noted, and gives the key to start from. */
static inline struct slice index_sweep_start(const struct index *index, struct arena *arena) {
    struct frontier *frontier = &index_runtime(index)->frontier;
    int64_t written_ms = frontier->written_ms;
    do {
        if (written_ms <= frontier->resume_ms) {
            frontier->resume_ms = written_ms;
            frontier->resume.size = 0;
        }
    } while (!atomic_compare_exchange_weak(&frontier->written_ms, &written_ms, INT64_MAX));
    if (frontier->resume.size > 0) {
        return buffer_slice(&frontier->resume);
    }
    return index_date_key(index, frontier->resume_ms, arena);
}
