/* data/ttl/expire_early.h: removes given documents as expired, whatever their deadlines. It is to a cascade what a
 * sweep is to a TTL: neighbours are read in one walk and go by one range delete (SWEEP-3), and a transaction that has
 * written one of them fails at its commit. */
#pragma once

#include "data/core/catalog.h"

struct early_expiry {
    const struct slice *records; /* Sorted, no two alike. Absent ones are passed over. */
    size_t count;
    /* Says whether a document, which is now locked, is to go. The arena is for scratch. */
    bool (*confirm)(void *context, struct slice document, struct arena *arena, bool *goes, struct error *err);
    void *context;
};

/* Commits as often as data/core/bulk.h says, and adds to *removed each time. The caller holds no lock. */
MUST_USE bool expire_early(struct operation *op, struct collection *collection, struct early_expiry order,
                           int64_t *removed, struct error *err);
