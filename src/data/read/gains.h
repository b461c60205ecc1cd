/* data/read/gains.h: the entries that the due documents (data/read/due.h) will add to a range of an index once they are
 * trimmed, in the order of a scan.
 *
 * A range that leaves out null has none. Otherwise they are worked out from the fewer of two sets of documents: all
 * that are due, or those that the index has beside the range. If they outgrow their memory, only the nearest are kept,
 * and the rest are worked out again when the scan gets there. */
#pragma once

#include "data/read/due.h"
#include "data/schema/entry.h"

struct gains;

/* NULL if the range can have none. It is copied. */
struct gains *gains_open(struct read *read, const struct index *index, struct scan_range range);
void gains_close(struct gains *gains); /* Accepts NULL. */

/* The next one, or NULL at the end. It is borrowed until the next call of this. */
MUST_USE bool gains_peek(struct gains *gains, const struct entry **out, struct error *err);
void gains_pass(struct gains *gains);
/* Like scan_seek(). */
void gains_seek(struct gains *gains, struct slice position);
