/* data/read/readings.h: the read path of a time-series collection. No expired reading comes out of it.
 *
 * A reading's deadline is its time plus the lifetime of its series, so the expired ones are the first of each segment,
 * and hiding them only narrows the range that is read. A record key is that of data/series/keys.h. */
#pragma once

#include "data/read/read.h"
#include "data/series/segments.h"

/* Move through the segments with the functions of data/series/segments.h, and read each with those below. */
struct readings {
    struct read *read;
    struct segments segments;
    int64_t lifetime_ms; /* Of the current series, or -1. */
    struct arena scratch;
};

/* It must not be moved. The caller ends it with readings_close(), which accepts a zeroed one. */
void readings_open(struct readings *out, struct read *read, bool backward);
void readings_close(struct readings *readings);

/* No live reading of any series is earlier. */
int64_t readings_earliest_ms(const struct read *read);

/* Begins on the current segment: segments_read() then gives its live readings from `from` to `to`. */
void readings_enter(struct readings *readings, struct instant from, struct instant to);
int64_t readings_deadline(const struct readings *readings, int64_t time_ms);
/* The record key of a reading of the current segment, in place of the buffer's contents. */
struct slice readings_record(const struct readings *readings, struct instant at, struct buffer *out);

/* For read.c: what read_stored() and read_count() do in such a collection. The second lowers the stored count. */
MUST_USE bool readings_get(struct read *read, struct slice record, struct arena *arena, struct slice *document,
                           struct error *err);
MUST_USE bool readings_subtract_expired(struct read *read, const struct index *index, int64_t *count,
                                        struct error *err);

/* And a forward scan of the documents, from a position on. It gives expired readings too, as empty documents. */
struct readings_scan;
struct readings_scan *readings_scan_open(struct read *read, struct slice lower);
void readings_scan_close(struct readings_scan *scan); /* Accepts NULL. */
/* *record is empty at the end. Both are borrowed until the next call. */
MUST_USE bool readings_scan_next(struct readings_scan *scan, struct slice *record, struct slice *document,
                                 struct error *err);
