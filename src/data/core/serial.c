#include "data/core/serial.h"

#include "store/view.h"

enum { HEADROOM = 4096 };

bool serial_load(const struct commit *commit, struct error *err) {
    struct collection *collection = commit->collection;
    struct slice stored;
    if (!store_get(commit->view, META_TABLE(META_SERIAL_LIMITS), ID_KEY(collection->id), &commit->op->arena, &stored,
                   err)) {
        return false;
    }
    collection->last_serial = collection->serial_limit = store_counters_decode(stored).values[0];
    return true;
}

uint64_t serial_take(struct commit *commit) {
    if (commit->schema->capped || commit->schema->clustered) {
        return 0;
    }
    commit->tally.last_serial = ++commit->collection->last_serial;
    return (uint64_t)commit->tally.last_serial;
}

int64_t serial_take_above(struct commit *commit, int64_t highest) {
    struct collection *collection = commit->collection;
    collection->last_serial = commit->tally.last_serial = max_int64(collection->last_serial, highest) + 1;
    return commit->tally.last_serial;
}

int64_t serial_stage_limit(const struct commit *commit) {
    int64_t excess = commit->tally.last_serial - commit->collection->serial_limit;
    if (excess <= 0) {
        return 0;
    }
    struct store_counters raise = {{excess + HEADROOM}};
    store_batch_add(commit->batch, META_TABLE(META_SERIAL_LIMITS), ID_KEY(commit->collection->id), &raise);
    return raise.values[0];
}
