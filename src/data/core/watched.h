/* data/core/watched.h: which collections change streams are watching, as every commit must know.
 * data/history/watch.c fills this table, and stores it. */
#pragma once

#include "data/core/state.h"

#define NEVER_WATCHED UINT64_MAX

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

/* NULL if there is none. The caller holds the lock. */
struct watch *watches_find(struct watches *watches, struct slice scope);
/* Whether the scope or a wider one has a watch. *since is the earliest of their times. The caller holds the lock. */
bool watches_find_covering(struct watches *watches, const char *scope, uint64_t *since);

/* Whether this is a database or collection of the server's own, such as that of the users. None is ever recorded. */
bool history_hides(const char *ns);
/* Whether a change to this collection or database must be recorded. The answer holds as long as the caller's lock
 * on the collection, or its hold on naming_mutex. */
bool watches_cover(struct engine *engine, const char *ns);
