/* data/write/readings.h: the attempts of the write path in a time-series collection, for write.c.
 *
 * An insert stores blocks of rows, and reads nothing. A change or a removal rewrites the block that holds the reading,
 * under the lock of BLOCKS-1. Neither is recorded for change streams, as in MongoDB. */
#pragma once

#include "data/write/writer.h"

/* Both take the whole call's work, and go on after writer->committed.documents. */
enum step readings_insert(struct writer *writer, const struct slice *documents, size_t count, struct error *err);
enum step readings_modify(struct writer *writer, const struct slice *records, size_t count, write_decide decide,
                          void *context, struct error *err);
