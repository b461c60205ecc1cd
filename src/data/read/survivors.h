/* data/read/survivors.h: which of a due document's stored entries in one index outlast its trimming.
 *
 * A walk over the index meets the entries of many documents in turn, and must remember this for each of them, or it
 * would work a document out again for every element of its arrays. So only the shorter list is kept: of the entries
 * that stay, or of those that go. */
#pragma once

#include "data/read/due.h"
#include "data/schema/entry.h"

struct survivors;

/* Works in `scratch`, and gives a result in `arena`: NULL if the document is not due. */
MUST_USE bool survivors_find(const struct index *index, struct slice record, struct due_document document,
                             struct arena *scratch, struct arena *arena, const struct survivors **out,
                             struct error *err);

/* Whether the stored entry stays. If so its value is brought up to date, as far as a scan reads it, and may then be
 * borrowed from `survivors`. With NULL, every entry stays. */
bool survivors_admit(const struct survivors *survivors, struct store_item *stored);
