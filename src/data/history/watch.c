/* The watches, and their copy in memory, which every commit consults.
 *
 * HISTORY-2: a new watch is first put in memory, so that commits which begin later are recorded. Then the commits in
 * flight are waited for, and only then is its time taken and the watch stored. */
#include "data/history/watch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/commit.h"
#include "log/log.h"
#include "log/replica.h"

enum {
    STORED_SIZE = 2 * sizeof(uint64_t),
    PRIMARY_PATIENCE_US = 10 * 1000 * 1000,
    PRIMARY_RETRY_US = 100 * 1000,
};

/* The caller of these two holds the lock for writing. */
static struct watch *find_or_add(struct watches *watches, struct slice scope) {
    struct watch *watch = watches_find(watches, scope);
    if (watch == NULL) {
        watch = memory_zeroed(sizeof *watch);
        watch->scope = memcpy(memory_zeroed(scope.size + 1), scope.data, scope.size);
        watch->since = NEVER_WATCHED;
        HASH_ADD_KEYPTR(hh, watches->by_scope, watch->scope, scope.size, watch);
        watches->count++;
    }
    return watch;
}

static void free_if_over(struct watches *watches, struct watch *watch) {
    if (watch->since == NEVER_WATCHED && watch->starters == 0) {
        ASSERT(watches->by_scope != NULL);
        HASH_DEL(watches->by_scope, watch);
        watches->count--;
        free(watch->scope);
        free(watch);
    }
}

/* Marks the scope's own watch as used. False unless it is stored, and is sure to stay. */
static bool use(struct watches *watches, const char *scope, uint64_t *since) {
    pthread_rwlock_rdlock(&watches->lock);
    struct watch *watch = watches_find(watches, slice_from_text(scope));
    if (watch != NULL) {
        watch->is_used = true;
    }
    bool stays = watch != NULL && watch->since != NEVER_WATCHED && !watch->is_ending;
    watches_find_covering(watches, scope, since);
    pthread_rwlock_unlock(&watches->lock);
    return stays;
}

uint64_t watches_use(struct engine *engine, const char *scope) {
    uint64_t since = 0;
    use(engine->watches, scope, &since);
    return since;
}

int64_t watches_count(struct engine *engine) {
    return engine->watches->count;
}

struct alarm *history_alarm(struct engine *engine) {
    return &engine->watches->alarm;
}

/* The store is read under the lock, so that of two reloads the later one counts. */
bool watches_reload(struct engine *engine, struct slice scope, struct error *err) {
    struct watches *watches = engine->watches;
    struct arena arena = {0};
    struct slice stored;
    pthread_rwlock_wrlock(&watches->lock);
    bool ok = store_get(store_latest(engine->store), META_TABLE(META_WATCHES), scope, &arena, &stored, err);
    if (ok) {
        struct watch *watch = find_or_add(watches, scope);
        watch->since = stored.size == STORED_SIZE ? load_le64(stored.data) : NEVER_WATCHED;
        watch->renewed_ms = stored.size == STORED_SIZE ? (int64_t)load_le64(stored.data + sizeof(uint64_t)) : 0;
        watch->loaded_us = clock_steady_us();
        watch->is_ending = false;
        free_if_over(watches, watch);
    }
    pthread_rwlock_unlock(&watches->lock);
    arena_free(&arena);
    alarm_set(&watches->alarm, ALARM_NOW);
    return ok;
}

bool watches_open(struct engine *engine, uint64_t *latest_time, struct error *err) {
    struct watches *watches = engine->watches = memory_zeroed(sizeof *watches);
    alarm_init(&watches->alarm);
    pthread_mutex_init(&watches->storing_mutex, NULL);
    pthread_rwlock_init(&watches->lock, NULL);

    struct store_view *view = store_latest(engine->store);
    struct store_iterator *iterator =
        store_iterate(view, (struct store_range){.table = META_TABLE(META_WATCHES)}, STORE_FORWARD);
    struct store_item item;
    bool ok = history_last_time(view, latest_time, err);
    while (ok && (ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        uint64_t since = item.value.size == STORED_SIZE ? load_le64(item.value.data) : 0;
        *latest_time = since > *latest_time ? since : *latest_time;
        ok = watches_reload(engine, item.key, err);
    }
    store_iterator_close(iterator);
    return ok;
}

void watches_close(struct watches *watches) {
    if (watches == NULL) {
        return;
    }
    struct watch *watch = watches->by_scope;
    HASH_CLEAR(hh, watches->by_scope);
    while (watch != NULL) {
        struct watch *next = watch->hh.next;
        free(watch->scope);
        free(watch);
        watch = next;
    }
    free(watches);
}

bool watches_commit(struct operation *op, struct engine *engine, struct slice scope, uint64_t since,
                    struct error *err) {
    struct store_batch *batch = store_batch_new(engine->store);
    uint8_t stored[STORED_SIZE];
    store_le64(stored, since);
    store_le64(stored + sizeof since, (uint64_t)horizon_clock_ms(engine->horizon));
    if (since == NEVER_WATCHED) {
        store_batch_delete(batch, META_TABLE(META_WATCHES), scope);
    } else {
        store_batch_put(batch, META_TABLE(META_WATCHES), scope, slice_of(stored, sizeof stored));
    }
    bool ok = log_commit(engine->log, op, batch, err) && log_sync(engine->log, err);
    store_batch_free(batch);
    struct error later;
    return watches_reload(engine, scope, ok ? err : &later) && ok;
}

static bool await_commits(struct operation *op, struct engine *engine, const char *scope, struct error *err) {
    struct arena arena = {0};
    pthread_mutex_lock(&engine->naming_mutex);
    struct collection_list collections = catalog_list_unsorted(engine, &arena);
    pthread_mutex_unlock(&engine->naming_mutex);
    bool ok = true;
    for (size_t i = 0; ok && i < collections.count; i++) {
        const struct schema *schema = collection_schema(collections.items[i]);
        if (scope_holds(scope, schema->ns)) {
            struct commit commit;
            commit_init(&commit, op, collections.items[i]);
            commit.lock.whole = true;
            ok = commit_begin(&commit, err) || err->code == ERROR_NAMESPACE_NOT_FOUND;
            commit_end(&commit);
        }
        schema_release(schema);
    }
    arena_free(&arena);
    return ok;
}

bool watches_store(struct operation *op, struct engine *engine, const char *scope, struct error *err) {
    struct watches *watches = engine->watches;
    uint64_t since = 0;
    pthread_rwlock_wrlock(&watches->lock);
    struct watch *watch = find_or_add(watches, slice_from_text(scope));
    watch->starters++;
    bool ok = watch->since != NEVER_WATCHED || watches->count <= HISTORY_WATCHES_MAX ||
              error_set(err, ERROR_OPERATION_FAILED,
                        "%d collections and databases are watched already; watch whole databases instead",
                        HISTORY_WATCHES_MAX);
    watches_find_covering(watches, scope, &since);
    pthread_rwlock_unlock(&watches->lock);

    ok = ok && (since != NEVER_WATCHED || await_commits(op, engine, scope, err));
    if (ok) {
        pthread_mutex_lock(&watches->storing_mutex);
        uint64_t meanwhile = 0;
        pthread_rwlock_rdlock(&watches->lock);
        watches_find_covering(watches, scope, &meanwhile);
        pthread_rwlock_unlock(&watches->lock);
        since = meanwhile < since ? meanwhile : since;
        ok = watches_commit(op, engine, slice_from_text(scope),
                            since != NEVER_WATCHED ? since : log_advance(engine->log), err);
        pthread_mutex_unlock(&watches->storing_mutex);
    }
    pthread_rwlock_wrlock(&watches->lock);
    watch->starters--;
    free_if_over(watches, watch);
    pthread_rwlock_unlock(&watches->lock);
    return ok;
}

bool watches_renew(struct operation *op, struct engine *engine, const char *scope, struct error *err) {
    return may_store_watches(op, engine) ? watches_store(op, engine, scope, err)
                                         : replica_ask_to_watch(engine->replica, op, scope, err);
}

bool history_watch(struct operation *op, struct engine *engine, const char *scope, struct error *err) {
    int64_t until_us = clock_steady_us() + PRIMARY_PATIENCE_US;
    uint64_t since = 0;
    while (!use(engine->watches, scope, &since) && !watches_renew(op, engine, scope, err)) {
        int64_t now_us = clock_steady_us();
        if (may_store_watches(op, engine) || err->code != ERROR_NOT_PRIMARY_OR_SECONDARY || now_us >= until_us ||
            !log_await(engine->log, op, log_time(engine->log), now_us + PRIMARY_RETRY_US, err)) {
            return false;
        }
    }
    return true;
}

bool history_follow_rename(struct operation *op, struct engine *engine, const char *from, const char *to,
                           struct error *err) {
    pthread_rwlock_rdlock(&engine->watches->lock);
    bool is_watched = watches_find(engine->watches, slice_from_text(from)) != NULL;
    pthread_rwlock_unlock(&engine->watches->lock);
    return !is_watched || history_hides(to) || history_watch(op, engine, to, err);
}
