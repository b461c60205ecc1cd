/* Sorts a batch before it is written. A memtable finds the place of a key much sooner after its neighbour's. */
#include "base/sort.h"
#include "store/internal.h"

enum {
    WRITES_MIN = 128,
    WRITES_MAX = 16384,      /* Larger batches are those of sweeps and index builds, which come sorted. */
    MEAN_SIZE_MAX = 1 * KIB, /* Copying larger writes costs more than their order saves. */
};

struct listed_write {
    struct slice key;
    struct rocks_write write;
};

struct listing {
    struct buffer spaces[STORE_SPACE_COUNT]; /* Of struct listed_write. */
    struct slice last_keys[STORE_SPACE_COUNT];
    bool needs_sorting;
};

static bool list_write(void *context, const struct rocks_write *write) {
    struct listing *listing = context;
    *BUFFER_PUSH(&listing->spaces[write->space], struct listed_write) = (struct listed_write){write->key, *write};
    listing->needs_sorting |=
        write->space != STORE_META && slice_compare(write->key, listing->last_keys[write->space]) < 0;
    listing->last_keys[write->space] = write->key;
    return write->kind != STORE_DELETE_RANGE;
}

static void rewrite(struct store_batch *batch, const struct listing *listing) {
    struct rocks_batch *sorted = rocks_batch_new();
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        struct listed_write *writes = BUFFER_ITEMS(&listing->spaces[space], struct listed_write);
        size_t count = BUFFER_COUNT(&listing->spaces[space], struct listed_write);
        sort_by_key(writes, count, sizeof *writes);
        for (size_t i = 0; i < count; i++) {
            rocks_batch_add(batch->store->rocks, sorted, &writes[i].write);
        }
    }
    rocks_batch_free(batch->writes);
    batch->writes = sorted;
}

/* The writes of one key keep their order, and so the batch keeps its effect. With a range delete it might not. */
void store_batch_order(struct store_batch *batch) {
    size_t count = rocks_batch_count(batch->writes);
    if (count < WRITES_MIN || count > WRITES_MAX || rocks_batch_bytes(batch->writes).size > count * MEAN_SIZE_MAX) {
        return;
    }
    struct listing listing = {0};
    if (rocks_batch_visit(batch->writes, list_write, &listing) && listing.needs_sorting) {
        rewrite(batch, &listing);
    }
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        buffer_free(&listing.spaces[space]);
    }
}
