#include "data/core/catalog.h"

#include <inttypes.h>

#include "base/memory.h"
#include "data/core/state.h"

struct collection *catalog_find(struct engine *engine, const char *ns) {
    struct collection *collection = NULL;
    pthread_rwlock_rdlock(&engine->catalog_lock);
    HASH_FIND_STR(engine->collections, ns, collection);
    if (collection != NULL) {
        collection_retain(collection);
    }
    pthread_rwlock_unlock(&engine->catalog_lock);
    return collection;
}

struct collection *catalog_find_id(struct engine *engine, uint32_t id) {
    struct collection *collection = NULL;
    pthread_rwlock_rdlock(&engine->catalog_lock);
    HASH_FIND(by_id, engine->collections_by_id, &id, sizeof id, collection);
    if (collection != NULL) {
        collection_retain(collection);
    }
    pthread_rwlock_unlock(&engine->catalog_lock);
    return collection;
}

/* The caller of these two holds catalog_lock for writing. */
static void link_name(struct engine *engine, struct collection *collection) {
    HASH_ADD_KEYPTR(hh, engine->collections, collection->ns, strlen(collection->ns), collection);
    HASH_ADD(by_id, engine->collections_by_id, id, sizeof collection->id, collection);
}

static void unlink_name(struct engine *engine, struct collection *collection) {
    ASSERT(engine->collections != NULL && engine->collections_by_id != NULL);
    HASH_DEL(engine->collections, collection);
    HASH_DELETE(by_id, engine->collections_by_id, collection);
}

void catalog_add(struct engine *engine, struct collection *collection) {
    collection_note_change(collection);
    pthread_rwlock_wrlock(&engine->catalog_lock);
    link_name(engine, collection);
    pthread_rwlock_unlock(&engine->catalog_lock);
}

void catalog_release_all(struct engine *engine) {
    struct collection *collection = engine->collections;
    HASH_CLEAR(hh, engine->collections);
    HASH_CLEAR(by_id, engine->collections_by_id);
    while (collection != NULL) {
        struct collection *next = collection->hh.next;
        ASSERT(collection->references == 1);
        collection_release(collection);
        collection = next;
    }
}

static int compare_names(const void *left, const void *right) {
    const char *a = (*(struct collection *const *)left)->ns;
    const char *b = (*(struct collection *const *)right)->ns;
    int order = slice_compare(catalog_database_of(a), catalog_database_of(b));
    return order != 0 ? order : strcmp(a, b);
}

static void release_list(void *resource) {
    const struct collection_list *list = resource;
    for (size_t i = 0; i < list->count; i++) {
        collection_release(list->items[i]);
    }
}

static struct collection_list list_where(struct engine *engine, const char *database, bool sorted,
                                         struct arena *arena) {
    struct collection_list *list = ARENA_NEW(arena, struct collection_list);
    pthread_rwlock_rdlock(&engine->catalog_lock);
    list->items = arena_alloc(arena, HASH_COUNT(engine->collections) * sizeof(struct collection *));
    for (struct collection *collection = engine->collections; collection != NULL; collection = collection->hh.next) {
        if (database == NULL || slice_is(catalog_database_of(collection->ns), database)) {
            list->items[list->count++] = collection_retain(collection);
        }
    }
    if (sorted) {
        qsort(list->items, list->count, sizeof(struct collection *), compare_names);
    }
    pthread_rwlock_unlock(&engine->catalog_lock);
    arena_defer(arena, release_list, list);
    return *list;
}

struct collection_list catalog_list(struct engine *engine, const char *database, struct arena *arena) {
    return list_where(engine, database, true, arena);
}

struct collection_list catalog_list_unsorted(struct engine *engine, struct arena *arena) {
    return list_where(engine, NULL, false, arena);
}

bool catalog_visit(struct operation *op, struct engine *engine, catalog_visitor visit, struct error *err) {
    struct arena arena = {0};
    struct collection_list all = catalog_list_unsorted(engine, &arena);
    bool ok = true;
    for (size_t i = 0; ok && i < all.count; i++) {
        ok = visit(op, all.items[i], err) || err->code == ERROR_NAMESPACE_NOT_FOUND;
    }
    arena_free(&arena);
    return ok;
}

void catalog_note_ids(struct engine *engine, uint32_t id, const struct schema *schema) {
    for (size_t i = 0; schema != NULL && i < schema->index_count; i++) {
        id = schema->indexes[i].id > id ? schema->indexes[i].id : id;
    }
    uint32_t last = engine->last_id;
    while (last < id && !atomic_compare_exchange_weak(&engine->last_id, &last, id)) {
    }
}

bool catalog_take_id(struct engine *engine, uint32_t *out, struct error *err) {
    enum { ID_MAX = INT32_MAX };
    if (engine->last_id >= ID_MAX) {
        return error_set(err, ERROR_OVERFLOW, "this data directory has used all %d ids for collections and indexes",
                         ID_MAX);
    }
    *out = ++engine->last_id;
    return true;
}

void catalog_move_names(struct engine *engine, struct collection *dropped, struct collection *renamed) {
    pthread_rwlock_wrlock(&engine->catalog_lock);
    if (dropped != NULL) {
        unlink_name(engine, dropped);
    }
    if (renamed != NULL) {
        unlink_name(engine, renamed);
        free(renamed->ns);
        renamed->ns = memory_copy_text(renamed->schema->ns);
        link_name(engine, renamed);
    }
    pthread_rwlock_unlock(&engine->catalog_lock);
    collection_release(dropped);
}
