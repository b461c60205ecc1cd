/* data/read/ahead.h: fetches the documents of many index entries at once, in the order of their record keys.
 *
 * Under random ids, a range of an index names documents all over the collection, and each look-up waits for memory at
 * every step. In key order, neighbours share their blocks, and a dense enough set is walked (data/core/fetch.h). The
 * entries of such a *window* still come out in their own order. One is read only if the reader has said that it will
 * want its rows, and only once the first few fetches have proved to be scattered. */
#pragma once

#include "data/core/fetch.h"
#include "data/read/read.h"

/* A zeroed one never reads a window. */
struct ahead {
    int64_t expected; /* How many more documents will be asked for, at least, if there are that many. */
    /* Of the documents asked for since the last window began. */
    size_t asked, asked_bytes, scattered;

    struct arena arena;
    struct buffer window;
    size_t left; /* Entries of the window that have not been taken. */
};

/* Call it for each document that is asked for. It is `scattered` unless it lies beyond the one before it. */
static inline void ahead_note(struct ahead *ahead, size_t size, bool scattered) {
    ahead->expected--;
    ahead->asked++;
    ahead->asked_bytes += size;
    ahead->scattered += scattered;
}

static inline bool ahead_is_due(const struct ahead *ahead) {
    enum { SCATTERED_MIN = 32, WINDOW_MIN = 256 };
    return ahead->scattered >= SCATTERED_MIN && ahead->left == 0 && ahead->expected >= WINDOW_MIN &&
           4 * ahead->scattered >= ahead->asked;
}

/* Gives a scan's next entry, as store_next() does. */
typedef bool ahead_advance(struct scan *scan, struct store_item *out, struct error *err);

/* Reads a window of the scan, unless that would not pay or memory is short. */
MUST_USE bool ahead_fill(struct ahead *ahead, struct read *read, const struct index *index, struct scan *scan,
                         ahead_advance *advance, struct error *err);
/* While any are left: the next entry, and its stored document or else an empty slice. Both last until the next fill. */
struct store_item ahead_take(struct ahead *ahead, struct slice *stored);
void ahead_close(struct ahead *ahead);
