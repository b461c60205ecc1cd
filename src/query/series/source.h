/* query/series/source.h: the source at the bottom of a find in a time-series collection.
 *
 * Its natural order is by partition, then series, then time. It never gives a sort, but where only the first few rows
 * of a sort by time are wanted, or one of each series, it leaves out those that cannot be among them. For a sort that
 * begins with the time, each partition is a run (query/sorter.h). */
#pragma once

#include "data/series/segments.h"
#include "query/find.h"
#include "query/plan/plan.h"

/* Like plan_source_open(), for a collection that is not NULL. */
MUST_USE bool series_source_open(struct operation *op, struct collection *collection, struct query *query,
                                 const struct find_spec *spec, struct source **out, struct error *err);

struct series_source;

/* NULL unless it is such a source itself; and unless one is at the end of the chain. */
struct series_source *series_source_of(struct source *source);
struct series_source *series_source_under(const struct source *chain);

/* For the sort above a source from series_source_open(), after an end of its rows. */
bool series_source_has_next_run(const struct source *source);

/* For a sort that refills. After a rewind it gives every reading that matches, whatever the query's limit. */
bool series_source_gives_records(const struct series_source *self);
void series_source_rewind(struct series_source *self);

/* For the functions of query/find.h with these names. */
const char *series_source_summary(const struct series_source *self, struct arena *arena);
struct operation_counts series_source_work(const struct series_source *self);
void series_source_forbid_repeats(struct series_source *self);
bool series_source_keeps_wanted_snapshot(const struct series_source *self);

/* Readings of one series in order of time, for a reader that works on the columns. */
struct reading_batch {
    const struct field_choice *choice; /* The fields that the reader has said it needs. */
    struct block_range range;          /* Its block is NULL at the end. At most BLOCK_READINGS_MAX readings. */
    const bool *passes;                /* Whether the reading at range.first + i matches; NULL if all do. */
};

const struct timeseries *series_source_options(const struct series_source *self);
/* Whether it can give batches in place of rows. */
bool series_source_has_batches(const struct series_source *self);
/* The batch is borrowed until the next call. Check its block (block_check()) after decoding from it. */
MUST_USE bool series_source_next_batch(struct series_source *self, struct operation *op, struct reading_batch *out,
                                       struct error *err);
