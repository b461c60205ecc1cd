#include "data/core/watched.h"

struct watch *watches_find(struct watches *watches, struct slice scope) {
    struct watch *watch = NULL;
    HASH_FIND(hh, watches->by_scope, scope.data, scope.size, watch);
    return watch;
}

bool watches_find_covering(struct watches *watches, const char *scope, uint64_t *since) {
    const size_t sizes[] = {0, strcspn(scope, "."), strlen(scope)};
    bool found = false;
    *since = NEVER_WATCHED;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const struct watch *watch = watches_find(watches, slice_of(scope, sizes[i]));
        found |= watch != NULL;
        *since = watch != NULL && watch->since < *since ? watch->since : *since;
    }
    return found;
}

bool history_hides(const char *ns) {
    struct slice database = slice_of(ns, strcspn(ns, "."));
    return slice_is(database, "admin") || slice_is(database, "config") || slice_is(database, "local") ||
           strncmp(ns + database.size, ".system.", strlen(".system.")) == 0;
}

bool watches_cover(struct engine *engine, const char *ns) {
    struct watches *watches = engine->watches;
    if (watches->count == 0 || history_hides(ns)) {
        return false;
    }
    uint64_t since = 0;
    pthread_rwlock_rdlock(&watches->lock);
    bool found = watches_find_covering(watches, ns, &since);
    pthread_rwlock_unlock(&watches->lock);
    return found;
}
