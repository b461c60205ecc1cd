/* data/schema/timeseries.h: what the options of a time-series collection say, and which of its indexes are stored.
 *
 * Its documents are *readings*. A reading's *label* is the document of its meta field alone, and the readings with one
 * label are a *series*. The schema's first index is not on _id but on the time field. It carries the collection's
 * expireAfterSeconds, and is not listed. */
#pragma once

#include "data/schema/index.h"

#define INDEX_TIME_NAME "_time_"

struct timeseries {
    struct slice time_field; /* Each is followed by a NUL. */
    struct slice meta_field; /* Its `data` is NULL if there is none. */
    int64_t partition_ms;    /* No block crosses a multiple of this. It is fixed when the collection is made. */
};

/* NULL unless the options are those of a time-series collection. The result borrows them. */
const struct timeseries *timeseries_parse(struct slice options, struct slice time_index_spec, struct arena *arena);
/* The spec of the first index. `earlier` is the one that it had, or an empty slice for a new collection. */
struct slice timeseries_time_index_spec(struct slice options, struct slice earlier, struct arena *arena);

static inline bool timeseries_is_meta(const struct timeseries *series, struct slice name) {
    return series->meta_field.data != NULL && slice_equal(name, series->meta_field);
}

/* Whether the filter looks at nothing but the meta field, and has no operator that can fail or go by chance. */
bool timeseries_matches_labels(const struct timeseries *series, const struct match *filter);

/* Whether the index has an entry for each block under its first field, which lies inside the meta field. Other indexes
 * that have no lifetime need none: blocks are stored by meta field and time, and know the range of each column. */
bool timeseries_indexes_labels(const struct timeseries *series, const struct index *index);

/* Splits a document into its time, its label and the document of its other fields. Those two are added to the buffers.
 * As in MongoDB, the fields inside the meta field are sorted by name if `sorts_label`. */
MUST_USE bool timeseries_split(const struct timeseries *series, struct slice document, bool sorts_label,
                               int64_t *time_ms, struct buffer *label, struct buffer *fields, struct error *err);
/* Adds the start of a reading's BSON: room for the length, the time if `time_ms` is not NULL, and the label's field. */
void timeseries_begin_reading(const struct timeseries *series, const int64_t *time_ms, struct slice label,
                              struct buffer *out);
/* Ends the document that began at this offset. */
void timeseries_end_document(struct buffer *out, size_t start);
/* The BSON of the time and the label alone, in place of the buffer's contents. */
struct slice timeseries_stub(const struct timeseries *series, int64_t time_ms, struct slice label, struct buffer *out);
