/* Keeps flushes and compactions from holding up requests. The kernel lets a thread that has a core keep it for
 * milliseconds, which is many requests' worth, so while requests keep coming these threads take short turns.
 * They do not once writers are waiting for them. */
#include <unistd.h>

#include "base/clock.h"
#include "store/internal.h"

enum { TURN_US = 250, PAUSE_US = 100, NEXT_BATCH_US = 500000 };

void store_watch_traffic(struct store *store, const struct operations *registry) {
    store->traffic = registry;
}

void store_give_way(struct store *store) {
    static _Thread_local int64_t turn_began_us;
    static _Thread_local uint32_t begun_before_turn;
    const struct operations *traffic = store->traffic;
    if (traffic == NULL || store->stalled_spaces > 0 || clock_steady_us() - turn_began_us < TURN_US) {
        return;
    }
    if (operations_begun(traffic) - begun_before_turn > 1) { /* A single operation may be just a monitor's poll. */
        usleep(PAUSE_US);
    }
    turn_began_us = clock_steady_us();
    begun_before_turn = operations_begun(traffic);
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
