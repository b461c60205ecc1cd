/* data/history/watch.h: the stored watches. watch.c begins them, and tend.c ends them. */
#pragma once

#include "data/history/internal.h"

static inline bool may_store_watches(const struct operation *op, const struct engine *engine) {
    return engine->replica == NULL || op->term != 0;
}

/* Stores the watch, or removes it if `since` is NEVER_WATCHED. The caller holds storing_mutex. */
MUST_USE bool watches_commit(struct operation *op, struct engine *engine, struct slice scope, uint64_t since,
                             struct error *err);
/* watches_store(), here or on the primary. */
MUST_USE bool watches_renew(struct operation *op, struct engine *engine, const char *scope, struct error *err);
