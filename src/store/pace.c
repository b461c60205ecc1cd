/* Keeps flushes and compactions from holding up requests. The kernel lets a thread that has a core keep it for
 * milliseconds, which is many requests' worth, so while requests keep coming these threads take short turns.
 * They do not once writers are waiting for them. */
#include <unistd.h>

#include "base/clock.h"
#include "store/internal.h"

enum { NEXT_BATCH_US = 500000 };

void store_watch_traffic(struct store *store, const struct operations *registry) {
    store->traffic = registry;
}

void store_give_way(struct store *store) {
    if (store->traffic != NULL && store->stalled_spaces <= 0) {
        operations_give_way(store->traffic);
    }
}

void store_note_bulk_removal(struct store *store) {
    store->compactions_wait_until_us = store_level0_is_crowded(store) ? 0 : clock_steady_us() + NEXT_BATCH_US;
}

void store_pace(void *context, bool is_compaction) {
    struct store *store = context;
    while (is_compaction && store->stalled_spaces <= 0 && clock_steady_us() < store->compactions_wait_until_us) {
        usleep(STORE_POLL_US);
    }
    store_give_way(store);
}
