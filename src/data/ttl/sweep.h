/* data/ttl/sweep.h: removes expired documents, in batches, by walking a TTL index. When and how fast is the reaper's
 * business (expiry/reaper.h); schema changes and writers sweep too, when they must.
 *
 * Invariants:
 *   SWEEP-1  A document and all its index entries leave in one commit.
 *   SWEEP-2  A step locks every deadline up to its limit before it reads the index. No writer can then change or add a
 *            document with such a deadline, so what the index says is true without reading the documents.
 *   SWEEP-3  Documents go by one range delete only if their whole span is locked and was then read and found to hold
 *            nothing else. */
#pragma once

#include "data/core/catalog.h"

struct sweep_result {
    int64_t documents;
    bool more; /* The step stopped at its size, not at a document that must stay. */
};

/* What to remove: all that has expired by until_ms, as far as the index's steering allows. */
struct sweep_order {
    int64_t until_ms;
    bool purges;      /* Whatever its steering says. */
    size_t displaces; /* Unless 0: ignore steering for this many documents only, whose room a write needs. */
    size_t evicts;    /* Unless 0: at most this many documents, which need not have expired (data/ttl/evict.h). */
};

/* Carries out as much of the order as data/core/bulk.h allows in one commit, through one index. It does nothing if the
 * index is gone, and removes nothing past sweep_limit(). The caller holds no lock. */
MUST_USE bool sweep_step(struct operation *op, struct collection *collection, uint32_t index_id,
                         struct sweep_order order, struct sweep_result *out, struct error *err);
/* Steps until it is done, with its progress in currentOp. It adds to *removed, unless that is NULL. */
MUST_USE bool sweep_index(struct operation *op, struct collection *collection, uint32_t index_id,
                          struct sweep_order order, int64_t *removed, struct error *err);
MUST_USE bool sweep_collection(struct operation *op, struct collection *collection, int64_t until_ms,
                               struct error *err);

/* The latest deadline that may be removed now. */
int64_t sweep_limit(struct collection *collection);

/* How long after the index's earliest deadline the reaper may wait. It is 0 except in a time-series collection, where
 * a block would otherwise be rewritten for each of its readings. */
int64_t sweep_slack_ms(const struct collection *collection, const struct index *index);
/* Erasure says how much of its deadline it can spare for that. */
void sweep_limit_slack(struct engine *engine, int64_t limit_ms);

/* Waits for the removals that are in flight. */
MUST_USE bool sweep_await_idle(struct operation *op, struct engine *engine, struct error *err);

/* Set for the earliest deadline that is written, and whenever the rules change. */
struct alarm *sweep_alarm(struct engine *engine);

/* Since the engine opened, by whoever removed them. */
struct sweep_totals {
    int64_t documents;
    int64_t keys;
    int64_t range_deletes;
};
struct sweep_totals sweep_totals(const struct engine *engine);
