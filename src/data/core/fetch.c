#include "data/core/fetch.h"

#include <stdlib.h>

enum {
    STREAK_MIN = 24, /* Doubled by each setback: starting a walk costs several look-ups. */
    SETBACKS_MAX = 16,
    NEIGHBOUR_WEIGHT = 8, /* In a streak, of a key that seems to come soon after the last. */
};

/* Costs, in steps over a small document. */
enum {
    LOOKUP_STEPS = 16,
    SEEK_STEPS = 32,
    BYTES_PER_STEP = 512,
    FIRST_CREDIT = 4 * SEEK_STEPS,
    CREDIT_MAX = 16 * SEEK_STEPS,
};

static int compare_along(const struct fetcher *fetcher, struct slice a, struct slice b) {
    return fetcher->backward ? slice_compare(b, a) : slice_compare(a, b);
}

/* Counters and ObjectIds that are a few apart differ in one of their last two bytes, and by little. */
static bool seem_neighbours(struct slice a, struct slice b) {
    enum { DISTANCE_MAX = 4 };
    size_t same = 0;
    while (same < min_size(a.size, b.size) && a.data[same] == b.data[same]) {
        same++;
    }
    return a.size == b.size && same < a.size && same + 2 >= a.size && abs(a.data[same] - b.data[same]) <= DISTANCE_MAX;
}

static void start_walk(struct fetcher *fetcher) {
    fetcher->walk = store_iterate(fetcher->view, (struct store_range){.table = fetcher->table},
                                  fetcher->backward ? STORE_BACKWARD : STORE_FORWARD);
    fetcher->is_placed = false;
    fetcher->walked = 0;
    fetcher->credit = FIRST_CREDIT;
}

static void end_walk(struct fetcher *fetcher) {
    store_iterator_close(fetcher->walk);
    fetcher->walk = NULL;
    fetcher->streak = 0;
    fetcher->setbacks = fetcher->walked < (size_t)4 * STREAK_MIN ? min_size(fetcher->setbacks + 1, SETBACKS_MAX) : 0;
}

/* Below 0 if the walk has yet to reach the record. */
static int compare_place(const struct fetcher *fetcher, struct slice record) {
    return fetcher->item.key.data == NULL ? 1 : compare_along(fetcher, fetcher->item.key, record);
}

/* To fetcher->last. */
static bool seek(struct fetcher *fetcher, struct error *err) {
    buffer_add_byte(&fetcher->last, 0); /* That makes the least key after it, where a backward walk starts. */
    fetcher->last.size--;
    store_seek(fetcher->walk, slice_of(fetcher->last.data, fetcher->last.size + fetcher->backward));
    fetcher->is_placed = true;
    return store_next(fetcher->walk, &fetcher->item, err);
}

static bool walk_to(struct fetcher *fetcher, struct slice record, struct slice *document, struct error *err) {
    int order = fetcher->is_placed ? compare_place(fetcher, record) : -1;
    int64_t steps = 0;
    while (order < 0 && fetcher->is_placed && steps < SEEK_STEPS) {
        if (!store_next(fetcher->walk, &fetcher->item, err)) {
            return false;
        }
        order = compare_place(fetcher, record);
        steps += 1 + (order < 0 ? (int64_t)(fetcher->item.value.size / BYTES_PER_STEP) : 0);
    }
    if (order < 0) {
        if (!seek(fetcher, err)) {
            return false;
        }
        order = compare_place(fetcher, record);
        steps += SEEK_STEPS;
    }
    *document = order == 0 ? fetcher->item.value : (struct slice){0};
    fetcher->credit = min_int64(fetcher->credit + LOOKUP_STEPS - steps, CREDIT_MAX);
    fetcher->walked++;
    return true;
}

bool fetcher_get(struct fetcher *fetcher, struct slice record, struct arena *arena, struct slice *document,
                 struct error *err) {
    bool keeps_direction = compare_along(fetcher, buffer_slice(&fetcher->last), record) < 0;
    fetcher->streak = keeps_direction ? fetcher->streak + 1 : 0;
    if (keeps_direction && fetcher->walk == NULL && seem_neighbours(buffer_slice(&fetcher->last), record)) {
        fetcher->streak += NEIGHBOUR_WEIGHT;
    }
    fetcher->is_placed &= keeps_direction;
    buffer_set(&fetcher->last, record);
    if (fetcher->walk != NULL && fetcher->credit < 0) {
        end_walk(fetcher);
    } else if (fetcher->walk == NULL && fetcher->streak >= (size_t)STREAK_MIN << fetcher->setbacks) {
        start_walk(fetcher);
    }
    return fetcher->walk != NULL ? walk_to(fetcher, record, document, err)
                                 : store_get(fetcher->view, fetcher->table, record, arena, document, err);
}

void fetcher_close(struct fetcher *fetcher) {
    store_iterator_close(fetcher->walk);
    buffer_free(&fetcher->last);
}
