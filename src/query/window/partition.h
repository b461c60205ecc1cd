/* query/window/partition.h: the input of $setWindowFields, one partition at a time, read no further than is asked.
 *
 * Rows are numbered from the start of the input, not of their partition. */
#pragma once

#include "query/pipeline/stage.h"
#include "query/window/tape.h"

struct partitions {
    struct stage *stage;   /* Whose input it reads. */
    const struct expr *by; /* NULL if all is one partition. */
    struct sort_spec order;
    struct sorter *sorter; /* NULL if a $sort before the stage gives the order. */
    bool is_sorted;

    struct tape rows;
    int64_t end; /* The first row of the next partition, or INT64_MAX until that has been read. */
    bool is_drained;
    struct buffer key;     /* Of the partition of the last row that was read. */
    struct buffer new_key; /* Scratch. */
};

/* Parses partitionBy and sortBy, which may be missing, and adds the $sort stage that they need, if one can do it. */
MUST_USE bool partitions_parse(struct parser *parser, struct value by, struct value sort_by, struct partitions *out,
                               struct error *err);
void partitions_free(struct partitions *partitions);

/* Moves the head on to a row of the present partition, whose metadata $meta then reads. *out is the end if the
 * partition has no such row. */
MUST_USE bool partition_read(struct partitions *partitions, struct tape_head *head, int64_t index, struct operation *op,
                             struct row *out, struct error *err);
/* Once the partition has ended: makes the next the present one. False if there is none. */
bool partition_next(struct partitions *partitions);

/* For partitionByFields, an array of strings: an expression's spec that makes a document of just those fields. */
MUST_USE bool partition_spec_of_fields(const struct parser *parser, struct slice names, struct value *out,
                                       struct error *err);
