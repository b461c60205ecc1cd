/* data/series/blocks.h: stages blocks with their index entries and counters, and reads those entries.
 *
 * An index on the time field that is the collection's own, or has a lifetime, has an entry for each block whose label
 * passes its filter. The key is the block's first time and the block's key, so the earliest entry tells the earliest
 * deadline, as in any TTL index. The value tells the block's count, size and last time. An index inside the meta field
 * has an entry for each block and each value of its first field, with no collation.
 *
 * Invariant:
 *   BLOCKS-1  Inserts only add blocks, and run side by side. Whatever removes or rewrites one holds a sweep's lock,
 *             which keeps out everybody else of its kind. */
#pragma once

#include "data/core/commit.h"
#include "data/series/keys.h"

/* What an entry of an index on the time field says. */
struct block_entry {
    struct slice key; /* Of the block. */
    int64_t first_ms, last_ms;
    int64_t count;
    int64_t document_bytes;
    int64_t stored_bytes;
};

/* It borrows the item's key. */
struct block_entry block_entry_decode(struct store_item item);
/* The entries of a stored block, in the arena. */
MUST_USE bool block_entries(const struct schema *schema, const struct index *index, struct store_item block,
                            struct arena *arena, struct entries *out, struct error *err);
/* The first of the ready indexes that give a series its least lifetime, or NULL; and that lifetime, or -1. */
const struct index *label_deciding_index(const struct schema *schema, struct slice label, struct arena *scratch);
int64_t label_lifetime_ms(const struct schema *schema, struct slice label, struct arena *scratch);

struct block_totals {
    int64_t count;
    int64_t mean_bytes; /* As stored. */
};

/* Of a collection's blocks. It reads a bounded number of entries, and estimates the rest from the readings in those. */
struct block_totals blocks_count(struct collection *collection, const struct schema *schema);

/* Opens the block that an entry names, in the arena. */
MUST_USE bool blocks_get(const struct collection *collection, struct store_view *view, struct slice key,
                         struct codec *codec, struct arena *arena, struct block *out, struct error *err);
/* Over the blocks of a segment in one region, whose keys have this instant or a later one. */
struct store_iterator *blocks_iterate(const struct commit *commit, uint8_t region, struct slice segment,
                                      struct instant from, enum store_walk walk, struct arena *scratch);

/* Between commit_init() and commit_begin(): asks for the lock of BLOCKS-1. */
void blocks_request_lock(struct commit *commit);
/* commit_flush() for changes that leave less stored than there was, which a full disk must not stop. */
MUST_USE bool blocks_flush(struct commit *commit, struct error *err);

/* Stages measurements of one segment, which are in order, as new blocks: packed ones, or rows if `codec` is NULL. */
MUST_USE bool blocks_put(struct commit *commit, struct codec *codec, struct slice segment, struct slice label,
                         const struct measurement *items, size_t count, struct error *err);
/* Stages the removal of a stored block. It must come before the blocks_put() that replaces it. */
MUST_USE bool blocks_remove(struct commit *commit, struct store_item block, struct error *err);
/* The same without reading the block, if the entry's index is the only one that has entries. */
bool blocks_remove_unread(struct commit *commit, const struct index *index, struct store_item entry);

/* Adds a stored block's measurements to an array of them, and gives its label. All of that is in the arena. */
MUST_USE bool blocks_unpack(struct slice stored, struct codec *codec, struct arena *arena, struct buffer *list,
                            struct slice *label, struct error *err);

/* Decodes all of a stored block, and tells whether it is whole, in order, and under the key that it should have. */
bool blocks_verify(const struct timeseries *series, struct slice key, struct block *block);
