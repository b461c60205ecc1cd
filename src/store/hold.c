#include "store/hold.h"

#include <utlist.h>

#include "base/clock.h"
#include "store/internal.h"

void store_hold_begin(struct store *store, struct store_hold *hold, const char *reason, struct store_view *snapshot) {
    *hold = (struct store_hold){store, reason, clock_steady_us(), INT64_MAX};
    if (snapshot != NULL && snapshot->snapshot != NULL) {
        snapshot->revocable_us = INT64_MAX;
    }
    pthread_mutex_lock(&store->holds_mutex);
    DL_APPEND(store->holds, hold);
    pthread_mutex_unlock(&store->holds_mutex);
}

void store_hold_end(struct store_hold *hold) {
    struct store *store = hold->store;
    if (store != NULL) {
        pthread_mutex_lock(&store->holds_mutex);
        DL_DELETE(store->holds, hold);
        pthread_mutex_unlock(&store->holds_mutex);
        hold->store = NULL;
    }
}

void store_holds_list(struct store *store, struct buffer *out) {
    pthread_mutex_lock(&store->holds_mutex);
    for (const struct store_hold *hold = store->holds; hold != NULL; hold = hold->next) {
        *BUFFER_PUSH(out, struct store_hold) = *hold;
    }
    pthread_mutex_unlock(&store->holds_mutex);
}

void store_holds_lower(struct store *store, int64_t floor_ms) {
    pthread_mutex_lock(&store->holds_mutex);
    for (struct store_hold *hold = store->holds; hold != NULL; hold = hold->next) {
        hold->floor_ms = min_int64(hold->floor_ms, floor_ms);
    }
    pthread_mutex_unlock(&store->holds_mutex);
}
