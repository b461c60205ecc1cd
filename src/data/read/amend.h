/* data/read/amend.h: the entries that an index would have if all that is due had been trimmed (data/schema/trim.h).
 *
 * Until a sweep has rewritten a document, an index holds keys of its expired fields, and lacks the nulls that take
 * their place. A scan of such an index passes through here, which leaves out the first and merges in the second
 * (data/read/gains.h). So no plan has to know of trimming.
 *
 * The rules' own indexes name the documents that are due. As in data/read/overdue.h, that list grows by a few for each
 * document that had to be fetched, and nearly always turns out empty at once. */
#pragma once

#include "data/read/read.h"
#include "store/view.h"

struct amender;

static inline bool amender_is_needed(const struct read *read, const struct index *index) {
    return index != NULL && index->trimmed.kind != TRIM_SPARES && read_may_meet_expired(read);
}

/* `stored` walks that range of the index. It is borrowed, and from now on only the amender moves it. */
struct amender *amender_open(struct read *read, const struct index *index, struct scan_range range,
                             struct store_iterator *stored);
void amender_close(struct amender *amender); /* Accepts NULL. */

/* Like store_next() and store_seek(). */
MUST_USE bool amender_next(struct amender *amender, struct store_item *out, struct error *err);
void amender_seek(struct amender *amender, struct slice position);
