/* data/rules/roll_up.h: adds expired documents to the groups of a rollUp rule's target.
 *
 * A group's document has a field for each of the rule's. Under ROLL_UP_STATE_FIELD it keeps, by the same names, the
 * {sum, count} of each $avg and the date that each $first and $last goes by.
 *
 * Invariant:
 *   ROLL-UP-1  No document can stop a roll-up. An expression that fails on it, or gives what cannot be stored, counts
 *              as null, and the document as a *misfit*. */
#pragma once

#include "data/ttl/delivery.h"

enum { ROLL_UP_VALUE_SIZE_MAX = 64 * KIB, ROLL_UP_VALUE_DEPTH_MAX = 100 };

/* It writes in one transaction, or in several if the groups are too large for one. Each commit also stores how far the
 * messages have got (OUTBOX-2). */
MUST_USE bool roll_up_write(struct delivery *delivery, struct collection *target, struct error *err);

/* ROLL-UP-1, for a dry run. The arena is for scratch. */
bool roll_up_is_misfit(const struct expiry_rule *rule, struct slice document, struct arena *arena,
                       struct operation *op);
