/* data/core/bulk.h: what sweeps and index builds share, since both write many keys in one commit.
 *
 * The store takes keys several times faster in one large sorted batch than in many small ones, but other writers wait
 * while it does. So batches are small while clients write, and grow with the time since one last did. */
#pragma once

#include "data/core/commit.h"

enum {
    BULK_BYTES_A_KEY = 128,    /* About what a key takes while its commit is prepared. */
    BULK_RANGE_KEYS_MIN = 256, /* Fewer go one by one: a range delete slows every read until the next flush. */
};

struct bulk_limits {
    size_t writes; /* Single puts and deletes in a commit. */
    size_t bytes;  /* Of memory, for preparing it. */
};

struct bulk_limits bulk_limits(const struct engine *engine);

/* Index entries that wait to be staged in key order. They borrow their bytes. A zeroed list is empty. */
struct bulk_entries {
    struct buffer lists[INDEXES_MAX]; /* Of struct entry, for each of the schema's indexes. */
    size_t count;
};

void bulk_add(struct bulk_entries *entries, size_t index_position, const struct entry *entry);
void bulk_stage_puts(struct bulk_entries *entries, struct commit *commit);
void bulk_free(struct bulk_entries *entries);

/* Stages the deletes of sorted items that each begin with a struct slice, their key. The table must have no other key
 * among them. A long run goes by one range delete, but those at either end go singly, as *fences*: RocksDB walks over
 * the keys under a range delete without counting them, so only a fence makes a scan give up and leap (store/gaps.h). */
void bulk_delete_run(struct commit *commit, const struct index *index, const void *items, size_t count,
                     size_t item_size);
