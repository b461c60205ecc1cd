/* store/batch.h: writes that are applied together, in order. One thread at a time may use a batch. */
#pragma once

#include "store/disk.h"
#include "store/store.h"

/* A value that writers add to without reading it. An absent one is all zeros. */
enum { STORE_COUNTER_COUNT = 3 };
struct store_counters {
    int64_t values[STORE_COUNTER_COUNT];
};
struct store_counters store_counters_decode(struct slice value);

struct store_batch *store_batch_new(struct store *store);
void store_batch_free(struct store_batch *batch); /* Accepts NULL. */
void store_batch_clear(struct store_batch *batch);
bool store_batch_is_empty(const struct store_batch *batch);
size_t store_batch_count(const struct store_batch *batch); /* A range delete counts as one write. */
size_t store_batch_size(const struct store_batch *batch);
enum disk_purpose store_batch_purpose(const struct store_batch *batch);
/* What it puts takes the place of as much or more, so until it is cleared it may use the disk as deletes do. */
void store_batch_mark_as_no_growth(struct store_batch *batch);

/* What is known of a batch without going through it. */
struct store_outline {
    uint32_t document_table; /* The last table of STORE_DOCUMENTS that it writes to, */
    bool has_other_table;    /* and whether it writes to another. */
    bool deletes[STORE_SPACE_COUNT];
    bool changes_outbox;
    int64_t document_puts;     /* With the patches. */
    int64_t counted_documents; /* What it adds to the first counters of META_COUNTERS. */
    uint32_t meta_tables;      /* A bit for each that it writes to. */
};
const struct store_outline *store_batch_outline(const struct store_batch *batch);

void store_batch_put(struct store_batch *batch, struct store_table table, struct slice key, struct slice value);
/* The value is the two parts, one after the other. */
void store_batch_put_parts(struct store_batch *batch, struct store_table table, struct slice key, struct slice value,
                           struct slice tail);
/* For a value in STORE_DOCUMENTS that begins with `before` when the write is applied: stages a small write that turns
 * those bytes into `after`. False if it has staged nothing, because a put would cost less. An overlay takes none. */
MUST_USE bool store_batch_patch(struct store_batch *batch, struct store_table table, struct slice key,
                                struct slice before, struct slice after);
void store_batch_delete(struct store_batch *batch, struct store_table table, struct slice key);
/* Costs as little as one delete, but every read pays a little for it until the next flush. */
void store_batch_delete_range(struct store_batch *batch, struct store_range range);
/* `table` is in STORE_META. */
void store_batch_add(struct store_batch *batch, struct store_table table, struct slice key,
                     const struct store_counters *amounts);
