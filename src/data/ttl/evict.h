/* data/ttl/evict.h: keeps a collection within the budget of its evict rule, by sweeping the rule's index ahead of time.
 *
 * The budget is held against the collection's `documents` and `bytes`; commit_publish() wakes the reaper once they are
 * over it. Blocks of readings are cut at an estimated time, so there EVICT-1 holds to within the slack of EVICT-2.
 *
 * Invariants:
 *   EVICT-1  Documents go in the order of their deadlines in the index. One that has none there stays.
 *   EVICT-2  None goes that would leave less than 95% of the budget, unless the collection is still over it. */
#pragma once

#include "data/schema/rules.h"
#include "data/ttl/sweep.h"

/* Which limits have been found exceeded. It starts zeroed, and lasts from one step to the next. */
struct eviction {
    bool for_bytes;
    bool for_documents;
    int64_t until_ms, readings_left; /* In a time-series collection: where blocks are cut, and how many may yet go. */
    bool purges;                     /* Set by the caller: whatever the steering says. */
};

/* The evict rule, if there is one that does not wait and the collection is over its budget. */
const struct expiry_rule *evict_rule_exceeded(const struct schema *schema, struct collection_size size);

/* One commit, as far as the brake and the index's steering allow. The budget goes before keepSeconds. The caller holds
 * no lock. */
MUST_USE bool evict_step(struct operation *op, struct collection *collection, struct eviction *eviction,
                         struct sweep_result *out, struct error *err);
/* Steps until it is done, whatever the steering says, if the rule names this index. It adds to *removed. */
MUST_USE bool evict_purge(struct operation *op, struct collection *collection, uint32_t index_id, int64_t *removed,
                          struct error *err);

/* For a dry run: takes off *size what the rule would evict from a collection of that size, which has no date in the
 * index before from_ms. */
MUST_USE bool evict_foresee(struct operation *op, struct collection *collection, const struct expiry_rule *rule,
                            int64_t from_ms, struct collection_size *size, struct error *err);
