/* data/ttl/remains.h: the index entries of the documents that a step of a sweep removes, other than those that the step
 * has listed. Two threads may each fill one at once; the entries of both are then staged together, in key order.
 *
 * Invariant:
 *   REMAINS-1  Entries go by one range delete only if they have the same fields, and their documents lie in one run
 *              (SWEEP-3). Any key between them is then of a document in that run, so the index need not be read. */
#pragma once

#include "data/core/bulk.h"

/* Set the first three and zero the rest. */
struct remains {
    const struct schema *schema;
    struct span listed;    /* Of the entries that the step has listed, in the table of its index. */
    bool lists_everything; /* The documents have no other entries in that index. */

    struct buffer lists[INDEXES_MAX]; /* For each of the schema's indexes. */
    bool is_sorted;
    struct arena arena, scratch;
    size_t documents;
    int64_t bytes;
};

void remains_add(struct remains *remains, struct slice record, struct slice document);
/* remains_stage() sorts what is not yet sorted. This lets the thread that has filled it do so. */
void remains_sort(struct remains *remains);
/* Stages the deletes and counts the documents. `run` is of record keys, or empty. */
void remains_stage(struct remains halves[static 2], struct span run, struct commit *commit);
/* The memory that its entries take. */
size_t remains_size(const struct remains *remains);
/* Leaves it empty. */
void remains_clear(struct remains *remains);
