/* data/history/watch.h: the watches in memory. watch.c begins them, and tend.c ends them. */
#pragma once

#include "data/history/internal.h"

struct watch {
    char *scope;
    uint64_t since; /* NEVER_WATCHED while it is not stored. */
    int64_t renewed_ms;
    int64_t loaded_us; /* On the steady clock. */
    int starters;      /* Calls of watches_store() under way. */
    bool is_ending;
    atomic_bool is_used; /* Since this member last had it renewed. */
    UT_hash_handle hh;
};

struct watches {
    _Atomic int64_t count;
    _Atomic int64_t waiters; /* In history_await(). */
    struct alarm alarm;
    pthread_mutex_t storing_mutex; /* Held while a watch is stored or removed. */
    pthread_rwlock_t lock;         /* Guards the table. */
    struct watch *by_scope;
};

static inline bool may_store_watches(const struct operation *op, const struct engine *engine) {
    return engine->replica == NULL || op->term != 0;
}

/* NULL if there is none. The caller holds the lock. */
struct watch *watches_find(struct watches *watches, struct slice scope);
/* Stores the watch, or removes it if `since` is NEVER_WATCHED. The caller holds storing_mutex. */
MUST_USE bool watches_commit(struct operation *op, struct engine *engine, struct slice scope, uint64_t since,
                             struct error *err);
/* watches_store(), here or on the primary. */
MUST_USE bool watches_renew(struct operation *op, struct engine *engine, const char *scope, struct error *err);
