#include "store/freeze.h"

#include "store/internal.h"

bool store_freeze(struct store *store, struct operation *op, struct error *err) {
    gate_close(&store->changes);
    bool ok = gate_await_empty(&store->changes, op, INT64_MAX, err) && store_sync(store, err);
    for (int space = 0; ok && space < STORE_SPACE_COUNT; space++) {
        ok = rocks_flush(store->rocks, space, err);
    }
    if (!ok || !rocks_pause(store->rocks, err)) {
        gate_open(&store->changes);
        return false;
    }
    store->is_paused = true;
    return true;
}

void store_thaw(struct store *store) {
    if (atomic_exchange(&store->is_paused, false)) {
        rocks_continue(store->rocks);
        gate_open(&store->changes);
    }
}

bool store_is_frozen(const struct store *store) {
    return store->changes.is_closed;
}

bool store_await_thaw(struct store *store, struct operation *op, struct error *err) {
    if (op == NULL || !store_is_frozen(store)) {
        return true;
    }
    bool ok = gate_enter_as(&store->changes, op, err);
    if (ok) {
        gate_leave(&store->changes);
    }
    return ok;
}
