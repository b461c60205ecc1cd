/* data/write/cascade.h: removes the documents that refer to an expired one, for a cascade rule.
 *
 * Invariant:
 *   CASCADE-1  An _id is not stored again until the cascade of the document that last had it is complete.
 *              Otherwise that would take the new document's children too. */
#pragma once

#include "data/core/commit.h"
#include "data/core/seen.h"
#include "data/core/workspace.h"
#include "data/ttl/delivery.h"

/* Two deliver_functions. The first stops if the brake is pulled. The second is for one who needs the _ids free. */
MUST_USE bool cascade_deliver(struct delivery *delivery, struct error *err);
MUST_USE bool cascade_deliver_despite_brake(struct delivery *delivery, struct error *err);

/* For a dry run: adds the children to parents->documents. It uses only op, arena, rule, collation and items. `counted`
 * goes from call to call, so that a child of several parents counts once, as long as that can remember it. */
MUST_USE bool cascade_count(struct delivery *parents, struct collection *target, struct seen *counted,
                            struct error *err);

/* The index through which the rule finds documents in this target, or NULL if it must read them all. `collation` is the
 * source's, under which ids are compared. */
const struct index *cascade_index(const struct expiry_rule *rule, const struct collation *collation,
                                  const struct schema *target);

/* False for a collection whose inserts need not call the next function. */
static inline bool cascade_may_be_pending(const struct commit *commit) {
    const struct collection *collection = commit->collection;
    const struct collection *real = collection->part != NULL ? collection->part->real : collection;
    return real != NULL && (rules_include(commit->schema, RULE_BIT(RULE_CASCADE)) || real->has_cascaded);
}

/* CASCADE-1, for an insert that has read its record: whether cascade_complete() must come first. The rewrite's `before`
 * is empty or has expired. */
MUST_USE bool cascade_is_pending(struct commit *commit, const struct rewrite *rewrite, bool *pending,
                                 struct error *err);
/* Removes the record if it has expired, and completes the collection's cascades, also under the brake. The caller holds
 * no lock request. In a transaction it then fails with WriteConflict, since its snapshot still has the children. */
MUST_USE bool cascade_complete(struct operation *op, struct collection *collection, struct slice record,
                               struct error *err);
