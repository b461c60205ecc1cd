/* data/txn/validate.h: whether a transaction may still commit. Each part's commit has begun, so its keys are locked.
 *
 * The first to commit wins, and expiry counts as a delete that somebody else commits at the deadline. So these fail
 * with WriteConflict if a document that the transaction has changed is no longer as its snapshot had it, or has
 * expired, whether or not it has been swept; or if somebody else has taken an _id or unique key that it adds. */
#pragma once

#include "data/core/workspace.h"

/* For the first write of a record. Sets the rewrite's `before` to what is stored now, which differs only where an
 * expired document has come or gone. */
MUST_USE bool validate_first_write(struct transaction *transaction, struct part *part, struct rewrite *rewrite,
                                   struct error *err);
/* For each new version of a document. */
MUST_USE bool validate_deadline(const struct part *part, struct slice document, struct error *err);
/* Once every write is staged. */
MUST_USE bool validate_unique_keys(struct transaction *transaction, struct part *part, struct error *err);
