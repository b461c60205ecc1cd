#include "data/read/fetch.h"

enum {
    STREAK_MIN = 16, /* Doubled by each setback: starting a walk costs several look-ups. */
    SETBACKS_MAX = 16,
    STEPS_MAX = 8, /* To the next document wanted. */
};

static int compare_along(const struct fetcher *fetcher, struct slice a, struct slice b) {
    return fetcher->backward ? slice_compare(b, a) : slice_compare(a, b);
}

static void start_walk(struct fetcher *fetcher) {
    struct store_range range = {.table = fetcher->table};
    *(fetcher->backward ? &range.upper : &range.lower) = buffer_slice(&fetcher->last);
    fetcher->walk = store_iterate(fetcher->view, range, fetcher->backward ? STORE_BACKWARD : STORE_FORWARD);
    fetcher->walked = 0;
}

static void end_walk(struct fetcher *fetcher) {
    store_iterator_close(fetcher->walk);
    fetcher->walk = NULL;
    fetcher->streak = 0;
    fetcher->setbacks = fetcher->walked < STREAK_MIN ? min_size(fetcher->setbacks + 1, SETBACKS_MAX) : 0;
}

/* Leaves *document empty if the record is not among the next few. */
static bool walk_to(struct fetcher *fetcher, struct slice record, struct slice *document, struct error *err) {
    for (int steps = 0, order = -1; steps < STEPS_MAX && order < 0; steps++) {
        struct store_item item;
        if (!store_next(fetcher->walk, &item, err)) {
            return false;
        }
        order = item.key.data == NULL ? 1 : compare_along(fetcher, item.key, record);
        if (order == 0) {
            *document = item.value;
        }
    }
    return true;
}

bool fetcher_get(struct fetcher *fetcher, struct slice record, struct arena *arena, struct slice *document,
                 struct error *err) {
    *document = (struct slice){0};
    bool keeps_direction = compare_along(fetcher, buffer_slice(&fetcher->last), record) < 0;
    fetcher->streak = keeps_direction ? fetcher->streak + 1 : 0;
    if (fetcher->walk == NULL && fetcher->streak >= (size_t)STREAK_MIN << fetcher->setbacks) {
        start_walk(fetcher);
    }
    buffer_set(&fetcher->last, record);
    if (fetcher->walk != NULL) {
        if (keeps_direction && !walk_to(fetcher, record, document, err)) {
            return false;
        }
        if (document->size > 0) {
            fetcher->walked++;
            return true;
        }
        end_walk(fetcher);
    }
    return store_get(fetcher->view, fetcher->table, record, arena, document, err);
}

void fetcher_close(struct fetcher *fetcher) {
    store_iterator_close(fetcher->walk);
    buffer_free(&fetcher->last);
}
