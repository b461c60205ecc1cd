#include "data/catalog.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/uuid.h"
#include "data/gate.h"
#include "data/history/internal.h"
#include "doc/builder.h"
#include "log/log.h"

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

static struct slice database_of(const char *ns) {
    return slice_of(ns, strcspn(ns, "."));
}

static int compare_names(const void *left, const void *right) {
    const char *a = (*(struct collection *const *)left)->ns;
    const char *b = (*(struct collection *const *)right)->ns;
    int order = slice_compare(database_of(a), database_of(b));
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
        if (database == NULL || slice_is(database_of(collection->ns), database)) {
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

/* MongoDB refuses such names, and a dump of them could not be restored there. The caller holds naming_mutex. */
static bool check_database_case(const struct engine *engine, const char *ns, struct error *err) {
    size_t size = database_of(ns).size + 1;
    for (const struct collection *other = engine->collections; other != NULL; other = other->hh.next) {
        if (strncasecmp(other->ns, ns, size) == 0) {
            return strncmp(other->ns, ns, size) == 0 ||
                   error_set(err, ERROR_DATABASE_DIFFER_CASE,
                             "database \"%.*s\" differs only in case from \"%.*s\", which exists",
                             SLICE_ARGS(database_of(ns)), SLICE_ARGS(database_of(other->ns)));
        }
    }
    return true;
}

/* In MongoDB it belongs to one member. Here every commit goes to all of them. */
static bool check_not_local(const struct engine *engine, const char *ns, struct error *err) {
    return engine->replica == NULL || !slice_is(database_of(ns), "local") ||
           error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support the database \"local\" in a replica set");
}

/* Each collection's schema stays in memory. The caller holds naming_mutex. */
static bool check_room(const struct engine *engine, struct error *err) {
    return engine->collections_max == 0 || HASH_COUNT(engine->collections) < engine->collections_max ||
           error_set(err, ERROR_OPERATION_FAILED,
                     "there are %" PRId64 " collections already; drop some, or raise the parameter maxCollections",
                     engine->collections_max);
}

static bool create(struct engine *engine, const char *ns, struct slice options, struct collection **out,
                   struct error *err) {
    struct arena arena = {0};
    struct store_batch *batch = store_batch_new(engine->store);
    struct definition definition = {.ns = ns, .options = options};
    struct index_definition *id_index = &definition.indexes[0];
    *id_index = (struct index_definition){.state = INDEX_READY, .spec = definition_id_index_spec(options, &arena)};
    definition.index_count = value_is_missing(document_get(options, "viewOn")) ? 1 : 0;
    uuid_draw(definition.uuid);

    uint32_t id = 0;
    const struct schema *schema = NULL;
    bool ok = check_not_local(engine, ns, err) && check_database_case(engine, ns, err) && check_room(engine, err) &&
              disk_check(engine->directory.disk, DISK_TO_GROW, 0, err) && catalog_take_id(engine, &id, err) &&
              catalog_take_id(engine, &id_index->id, err) && schema_new(&definition, NULL, &schema, err);
    if (ok) {
        store_batch_put(batch, CATALOG_TABLE, ID_KEY(id), definition_encode(&definition, &arena));
        note_creation(recorder_for(engine, schema, batch, &arena), schema);
        /* It depends on nothing that the caller read before taking naming_mutex. */
        struct operation now = {.term = operations_term(engine->operations)};
        ok = log_commit(engine->log, &now, batch, err);
    }
    if (ok) {
        *out = collection_new(engine, id, schema);
        (*out)->knows_highest = true;
        catalog_add(engine, collection_retain(*out));
        if (schema->expires) {
            alarm_set(&engine->reaper_alarm, ALARM_NOW);
        }
    } else {
        schema_release(schema);
    }
    store_batch_free(batch);
    arena_free(&arena);
    return ok;
}

bool catalog_ensure(struct engine *engine, const char *ns, struct slice options, struct collection **out, bool *created,
                    struct error *err) {
    bool ok = true;
    bool is_new = false;
    *out = catalog_find(engine, ns);
    if (*out == NULL) {
        pthread_mutex_lock(&engine->naming_mutex);
        *out = catalog_find(engine, ns);
        is_new = *out == NULL;
        ok = !is_new || create(engine, ns, options, out, err);
        pthread_mutex_unlock(&engine->naming_mutex);
    }
    if (created != NULL) {
        *created = ok && is_new;
    }
    return ok;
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

bool catalog_drop(struct operation *op, struct collection *collection, struct error *err) {
    struct engine *engine = collection->engine;
    pthread_mutex_lock(&engine->naming_mutex);
    struct commit gate;
    bool ok = gate_close(&gate, op, collection, err);
    if (ok) {
        gate_stage_drop(&gate, gate.batch);
        note_drop(gate.recorder);
        ok = commit_flush(&gate, err);
    }
    if (ok) {
        gate_mark_dropped(&gate);
        catalog_move_names(engine, collection, NULL);
    }
    commit_end(&gate);
    pthread_mutex_unlock(&engine->naming_mutex);
    return ok;
}

/* `replaced` is the closed gate of the collection that has the name now, or NULL. */
static bool rename_over(struct operation *op, struct collection *collection, const char *ns, struct commit *replaced,
                        struct error *err) {
    struct commit gate;
    bool ok = gate_close(&gate, op, collection, err);
    if (ok) {
        struct definition definition;
        definition_from_schema(gate.schema, &definition);
        definition.ns = ns;
        definition.options = document_with(&gate.arena, definition.options, "temp", value_missing());
        if (replaced != NULL) {
            gate_stage_drop(replaced, gate.batch);
        }
        note_rename(collection->engine, gate.batch, gate.schema, ns, replaced != NULL ? replaced->schema : NULL);
        ok = gate_publish(&gate, &definition, err);
    }
    if (ok && replaced != NULL) {
        gate_mark_dropped(replaced);
    }
    if (ok) {
        catalog_move_names(collection->engine, replaced != NULL ? replaced->collection : NULL, collection);
    }
    commit_end(&gate);
    return ok;
}

bool catalog_rename(struct operation *op, struct collection *collection, const char *ns, bool drop_target,
                    struct error *err) {
    struct engine *engine = collection->engine;
    pthread_mutex_lock(&engine->naming_mutex); /* Only its holder closes two gates, so that cannot deadlock. */
    struct collection *target = catalog_find(engine, ns);
    bool ok = false;
    if (target == NULL) {
        ok = check_not_local(engine, ns, err) && check_database_case(engine, ns, err) &&
             rename_over(op, collection, ns, NULL, err);
    } else if (target == collection) {
        error_fill(err, ERROR_ILLEGAL_OPERATION, "collection \"%s\" cannot be renamed to its own name", ns);
    } else if (!drop_target) {
        error_fill(err, ERROR_NAMESPACE_EXISTS, "collection \"%s\" exists; set dropTarget to replace it", ns);
    } else {
        struct commit replaced;
        ok = gate_close(&replaced, op, target, err) && rename_over(op, collection, ns, &replaced, err);
        commit_end(&replaced);
    }
    collection_release(target);
    pthread_mutex_unlock(&engine->naming_mutex);
    return ok;
}
