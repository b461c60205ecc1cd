/* How long a watch lasts. Each member has those renewed that its own streams use, so the stored time of the last
 * renewal is all that the primary needs to know. */
#include "base/clock.h"
#include "base/logger.h"
#include "data/history/watch.h"

enum {
    RENEWALS_AN_AGE = 8,
    GRACE_MS = 3000, /* For a secondary's renewal to arrive. */
    /* A server that has been down for longer than the history lasts gives its consumers this long to return. */
    UPTIME_GRACE_MS = 3600 * 1000,
};

static bool keeps_images(struct engine *engine, const char *scope) {
    struct collection *collection = catalog_find(engine, scope);
    const struct schema *schema = collection != NULL ? collection_schema(collection) : NULL;
    bool keeps = schema != NULL && schema->keeps_images;
    schema_release(schema);
    collection_release(collection);
    return keeps;
}

static bool end_unless_used(struct operation *op, struct engine *engine, const char *scope, int64_t renewed_ms,
                            struct error *err) {
    struct watches *watches = engine->watches;
    pthread_mutex_lock(&watches->storing_mutex);
    pthread_rwlock_wrlock(&watches->lock);
    struct watch *watch = watches_find(watches, slice_from_text(scope));
    bool ends = watch != NULL && !watch->is_used && watch->starters == 0 && watch->renewed_ms == renewed_ms;
    if (ends) {
        watch->is_ending = true;
    }
    pthread_rwlock_unlock(&watches->lock);
    bool ok = !ends || watches_commit(op, engine, slice_from_text(scope), NEVER_WATCHED, err);
    pthread_mutex_unlock(&watches->storing_mutex);
    if (ends && ok) {
        logger_write(LOGGER_INFO, "STREAMS", "nobody watches \"%s\" any more, so its changes are no longer recorded",
                     scope[0] != '\0' ? scope : "*");
    }
    return ok;
}

/* A watch to renew, or one that may be ended. */
struct due {
    const char *scope;
    int64_t renewed_ms;
    bool is_used;
};

static struct buffer list_due(struct engine *engine, int64_t age_ms, bool may_end, struct arena *arena) {
    struct buffer list = {.arena = arena};
    struct watches *watches = engine->watches;
    int64_t now_ms = horizon_clock_ms(engine->horizon);
    int64_t now_us = clock_steady_us();
    int64_t renewal_ms = age_ms / RENEWALS_AN_AGE;
    int64_t end_ms = age_ms + renewal_ms + GRACE_MS;
    pthread_rwlock_rdlock(&watches->lock);
    for (struct watch *watch = watches->by_scope; watch != NULL; watch = watch->hh.next) {
        int64_t known_ms = (now_us - watch->loaded_us) / 1000;
        int64_t idle_ms = max_int64(now_ms - watch->renewed_ms, known_ms);
        if (watch->since == NEVER_WATCHED || idle_ms < renewal_ms) {
            continue;
        }
        bool is_used = atomic_exchange(&watch->is_used, false);
        if (is_used || (may_end && idle_ms >= end_ms && known_ms >= min_int64(end_ms, UPTIME_GRACE_MS))) {
            *BUFFER_PUSH(&list, struct due) =
                (struct due){arena_copy_text(arena, slice_from_text(watch->scope)), watch->renewed_ms, is_used};
        }
    }
    pthread_rwlock_unlock(&watches->lock);
    return list;
}

bool history_tend_watches(struct operation *op, struct engine *engine, int64_t age_ms, struct error *err) {
    struct buffer list = list_due(engine, age_ms, may_store_watches(op, engine), &op->arena);
    bool ok = true;
    for (size_t i = 0; i < BUFFER_COUNT(&list, struct due); i++) {
        const struct due *due = &BUFFER_ITEMS(&list, struct due)[i];
        ok = ok && operation_check(op, err) &&
             (due->is_used || keeps_images(engine, due->scope)
                  ? watches_renew(op, engine, due->scope, err)
                  : end_unless_used(op, engine, due->scope, due->renewed_ms, err));
        if (!ok && due->is_used) {
            watches_use(engine, due->scope);
        }
    }
    return ok;
}
