/* data/read/gains.h: the entries that the due documents (data/read/due.h) will add to a range of an index once they are
 * trimmed, in the order of a scan.
 *
 * They are worked out for one *window* of the range at a time. A window that leaves out null has none. Otherwise they
 * come from the fewer of two sets of documents: all that are due, or those that are stored beside the window. Windows
 * start small and double, so a short scan pays little however many are due, and one that outgrows its memory is halved.
 * Where a gained key can lie anywhere, nothing is beside a window, and each takes all that are due. */
#pragma once

#include "data/read/due.h"
#include "data/schema/entry.h"

struct gains;

/* NULL if the index can have none. The range is copied. */
struct gains *gains_open(struct read *read, const struct index *index, struct scan_range range);
void gains_close(struct gains *gains); /* Accepts NULL. */

/* The next one, borrowed until the next call of this. NULL at the end, and perhaps if none comes before `stored`: the
 * scan's next stored key, or no key at the end of those. */
MUST_USE bool gains_peek(struct gains *gains, struct slice stored, const struct entry **out, struct error *err);
void gains_pass(struct gains *gains);
/* Like scan_seek(). */
void gains_seek(struct gains *gains, struct slice position);
