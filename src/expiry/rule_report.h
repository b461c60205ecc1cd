/* expiry/rule_report.h: the state of expiry rules (data/schema/rules.h), from memory alone. Any thread may ask. */
#pragma once

#include "data/core/catalog.h"
#include "data/schema/rules.h"

struct rule_report {
    const char *ns;
    const char *name;
    enum expiry_rule_kind kind;
    const char *index_name; /* The TTL index that it names or keeps. NULL if it is lifted. */
    const char *target;     /* A collection's name in the same database, or NULL. */

    bool waits;          /* For that index. */
    bool is_lifted;      /* It or its collection is gone, but documents are still on their way. */
    bool scans_target;   /* A cascade has no index to find the children by. */
    bool is_over_budget; /* For evict. */

    int64_t documents; /* As in struct rule_activity, as is the next. */
    int64_t misfits;

    int64_t pending; /* Documents in the outbox. */
    int64_t pending_bytes;
    int64_t lag_ms;       /* Since the deadline of the oldest of them. */
    struct error failure; /* Of the last try to deliver them; its code is 0 if that did not fail. */
};

struct rule_reports {
    const struct rule_report *items; /* By collection, then in their order; the lifted ones last. */
    size_t count;
};

/* Of one collection, or if that is NULL of one database, or if that is NULL too of all. It lives in the arena. */
struct rule_reports rule_reports(struct engine *engine, const char *database, struct collection *collection,
                                 struct arena *arena);
