#include "expiry/packer.h"

#include "base/clock.h"
#include "data/series/pack.h"

enum {
    NEW_BYTES_MIN = MIB, /* For a pass while inserts go on. */
    QUIET_US = 500000,
    REST_FACTOR = 20, /* After packing everything for a second, it does not do so again for this many. */
    LOOK_AGAIN_MS = 250,
};

struct alarm *packer_alarm(struct engine *engine) {
    return &engine->packer_alarm;
}

static bool serve(struct operation *op, struct collection *collection, struct error *err) {
    struct unpacked_rows *rows = &collection->rows;
    int64_t now_us = clock_steady_us();
    if (now_us - rows->written_us >= QUIET_US && now_us >= rows->rest_ends_us) {
        bool ok = pack_collection(op, collection, PACK_QUIET, err);
        rows->rest_ends_us = now_us + (clock_steady_us() - now_us) * REST_FACTOR;
        return ok;
    }
    /* A pass reads the rows that the last one left, so it waits until about as many are new. */
    return rows->new_bytes < max_int64(NEW_BYTES_MIN, rows->left_bytes / 2) ||
           pack_collection(op, collection, PACK_RIPE, err);
}

static bool has_rows(const struct collection *collection) {
    return collection->rows.new_bytes > 0 || collection->rows.has_left_unripe;
}

bool packer_round(struct engine *engine, struct operation *op, struct error *err) {
    operation_begin(op, "none", "", (struct slice){0});
    struct collection_list all = catalog_list_unsorted(engine, &op->arena);
    bool ok = true;
    for (size_t i = 0; i < all.count; i++) {
        if (has_rows(all.items[i]) && engine_is_writable(engine)) {
            ok = serve(op, all.items[i], err) && ok;
        }
        if (has_rows(all.items[i])) {
            alarm_set(packer_alarm(engine), clock_wall_ms() + LOOK_AGAIN_MS);
        }
    }
    operation_end(op);
    return ok;
}
