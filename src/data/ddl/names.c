#include "data/ddl/names.h"

#include <inttypes.h>

#include "base/uuid.h"
#include "data/core/recorder.h"
#include "data/core/schema_lock.h"
#include "data/core/watched.h"
#include "data/core/workspace.h"
#include "data/ddl/rule_targets.h"
#include "data/schema/rule_index.h"
#include "data/schema/rules.h"
#include "data/schema/timeseries.h"
#include "data/schema/timeseries_options.h"
#include "doc/builder.h"
#include "log/log.h"

/* MongoDB refuses such names, and a dump of them could not be restored there. The caller holds naming_mutex. */
static bool check_database_case(const struct engine *engine, const char *ns, struct error *err) {
    size_t size = catalog_database_of(ns).size + 1;
    for (const struct collection *other = engine->collections; other != NULL; other = other->hh.next) {
        if (strncasecmp(other->ns, ns, size) == 0) {
            return strncmp(other->ns, ns, size) == 0 ||
                   error_set(err, ERROR_DATABASE_DIFFER_CASE,
                             "database \"%.*s\" differs only in case from \"%.*s\", which exists",
                             SLICE_ARGS(catalog_database_of(ns)), SLICE_ARGS(catalog_database_of(other->ns)));
        }
    }
    return true;
}

/* In MongoDB the database `local` is not replicated. Here every commit goes to all members, so it can hold nothing. */
static bool check_not_local(const struct engine *engine, const char *ns, struct error *err) {
    return engine->replica == NULL || !slice_is(catalog_database_of(ns), "local") ||
           error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support the database \"local\" in a replica set");
}

/* Each collection's schema stays in memory. The caller holds naming_mutex. */
static bool check_room(const struct engine *engine, struct error *err) {
    return engine->collections_max == 0 || HASH_COUNT(engine->collections) < engine->collections_max ||
           error_set(err, ERROR_OPERATION_FAILED,
                     "there are %" PRId64 " collections already; drop some, or raise the parameter maxCollections",
                     engine->collections_max);
}

bool catalog_check_new(const struct engine *engine, const char *ns, struct error *err) {
    return check_not_local(engine, ns, err) && check_database_case(engine, ns, err) && check_room(engine, err) &&
           disk_check(engine->directory.disk, DISK_TO_GROW, 0, err);
}

/* A temporary collection is given its indexes by whoever fills it. */
static void define_series_indexes(struct definition *definition, struct arena *arena) {
    if (value_is_missing(document_get(definition->options, "timeseries"))) {
        return;
    }
    definition->indexes[0].spec = timeseries_time_index_spec(definition->options, (struct slice){0}, arena);
    struct slice spec = timeseries_default_index_spec(definition->options, arena);
    if (spec.size > 0 && !value_is_true(document_get(definition->options, "temp"))) {
        definition->indexes[definition->index_count++] = (struct index_definition){.state = INDEX_READY, .spec = spec};
    }
}

bool catalog_define(struct engine *engine, const char *ns, struct slice options, uint32_t *id,
                    const struct schema **out, struct error *err) {
    struct arena arena = {0};
    struct definition definition = {.ns = ns, .options = options};
    struct index_definition *id_index = &definition.indexes[0];
    *id_index = (struct index_definition){.state = INDEX_READY, .spec = definition_id_index_spec(options, &arena)};
    definition.index_count = value_is_missing(document_get(options, "viewOn")) ? 1 : 0;
    uuid_draw(definition.uuid);
    bool ok = catalog_take_id(engine, id, err) && catalog_take_id(engine, &id_index->id, err) &&
              rule_indexes_follow(&definition, &arena, err);
    define_series_indexes(&definition, &arena);
    for (size_t i = 1; ok && i < definition.index_count; i++) {
        ok = catalog_take_id(engine, &definition.indexes[i].id, err);
    }
    ok = ok && schema_new(&definition, NULL, out, err);
    if (ok && !(rules_check(NULL, *out, err) && rule_targets_check(engine, *out, ns, err))) {
        schema_release(*out);
        *out = NULL;
        ok = false;
    }
    arena_free(&arena);
    return ok;
}

static bool create(struct engine *engine, const char *ns, struct slice options, struct collection **out,
                   struct error *err) {
    struct arena arena = {0};
    struct store_batch *batch = store_batch_new(engine->store);
    uint32_t id = 0;
    const struct schema *schema = NULL;
    bool ok = catalog_check_new(engine, ns, err) && catalog_define(engine, ns, options, &id, &schema, err);
    if (ok) {
        store_batch_put(batch, META_TABLE(META_CATALOG), ID_KEY(id), definition_encode(schema, &arena));
        recorder_note_creation(recorder_for(engine, schema, batch, &arena), schema);
        /* Commits in the present term, not the caller's: this batch depends on nothing that was read before
         * naming_mutex was taken, so REPLICA-3 holds. */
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

bool catalog_drop(struct operation *op, struct collection *collection, struct error *err) {
    struct engine *engine = collection->engine;
    if (!workspace_await_writers(op, collection, err)) {
        return false;
    }
    pthread_mutex_lock(&engine->naming_mutex);
    struct commit locked;
    bool ok = schema_lock_acquire(&locked, op, collection, err);
    if (ok) {
        schema_lock_stage_drop(&locked, locked.batch);
        recorder_note_drop(locked.recorder);
        ok = commit_flush(&locked, err);
    }
    if (ok) {
        schema_lock_mark_dropped(&locked);
        catalog_move_names(engine, collection, NULL);
    }
    commit_end(&locked);
    pthread_mutex_unlock(&engine->naming_mutex);
    return ok;
}

/* Both are under their schema locks. `replaced` is NULL if the name is free. */
static bool move_name(struct commit *locked, const char *ns, struct commit *replaced, struct error *err) {
    struct engine *engine = locked->collection->engine;
    struct definition definition;
    definition_from_schema(locked->schema, &definition);
    definition.ns = ns;
    definition.options = document_with(&locked->arena, definition.options, "temp", value_missing());
    if (replaced != NULL) {
        schema_lock_stage_drop(replaced, locked->batch);
    }
    recorder_note_rename(engine, locked->batch, locked->schema, ns, replaced != NULL ? replaced->schema : NULL);
    if (!schema_lock_publish(locked, &definition, err)) {
        return false;
    }
    if (replaced != NULL) {
        schema_lock_mark_dropped(replaced);
    }
    catalog_move_names(engine, replaced != NULL ? replaced->collection : NULL, locked->collection);
    return true;
}

/* `target` is the collection that has the name now, or NULL. */
static bool rename_over(struct operation *op, struct collection *collection, const char *ns, struct collection *target,
                        struct error *err) {
    struct commit locked;
    struct commit *replaced = target != NULL ? ARENA_NEW(&op->arena, struct commit) : NULL;
    schema_lock_init(&locked, op, collection);
    if (replaced != NULL) {
        schema_lock_init(replaced, op, target);
    }
    /* LOCK-5 */
    bool ok = replaced == NULL              ? commit_begin(&locked, err)
              : target->id < collection->id ? commit_begin(replaced, err) && commit_begin(&locked, err)
                                            : commit_begin(&locked, err) && commit_begin(replaced, err);
    ok = ok && rule_targets_check(collection->engine, locked.schema, ns, err) && move_name(&locked, ns, replaced, err);
    if (replaced != NULL) {
        commit_end(replaced);
    }
    commit_end(&locked);
    return ok;
}

static bool await_writers_of(struct operation *op, struct engine *engine, const char *ns, struct error *err) {
    struct collection *collection = catalog_find(engine, ns);
    bool ok = collection == NULL || workspace_await_writers(op, collection, err);
    collection_release(collection);
    return ok;
}

bool catalog_rename(struct operation *op, struct collection *collection, const char *ns, bool drop_target,
                    struct error *err) {
    struct engine *engine = collection->engine;
    if (!workspace_await_writers(op, collection, err) || (drop_target && !await_writers_of(op, engine, ns, err))) {
        return false;
    }
    pthread_mutex_lock(&engine->naming_mutex);
    struct collection *target = catalog_find(engine, ns);
    bool ok = false;
    if (target == NULL) {
        ok = check_not_local(engine, ns, err) && check_database_case(engine, ns, err) &&
             rename_over(op, collection, ns, NULL, err);
    } else if (target == collection) {
        error_fill(err, ERROR_ILLEGAL_OPERATION, "collection \"%s\" cannot be renamed to its own name", ns);
    } else if (!drop_target) {
        error_fill(err, ERROR_NAMESPACE_EXISTS, "target namespace exists: set dropTarget to replace \"%s\"", ns);
    } else {
        ok = rename_over(op, collection, ns, target, err);
    }
    collection_release(target);
    pthread_mutex_unlock(&engine->naming_mutex);
    return ok;
}

bool catalog_stop_writes(struct commit *stopped, struct operation *op, struct collection *collection,
                         struct error *err) {
    commit_init(stopped, op, collection);
    stopped->lock.whole = true;
    return workspace_await_writers(op, collection, err) && commit_begin(stopped, err);
}

/* naming_mutex is taken out of order, and its holder may be waiting for the lock that is held here. So the wait for it
 * has a limit, which ends such a deadlock. */
bool catalog_replace(struct commit *stopped, struct collection *successor, struct error *err) {
    enum { PATIENCE_S = 5 };
    struct collection *collection = stopped->collection;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += PATIENCE_S;
    if (pthread_mutex_timedlock(&collection->engine->naming_mutex, &until) != 0) {
        return error_set(err, ERROR_CONFLICTING_OPERATION_IN_PROGRESS, "\"%s\" is being dropped or renamed",
                         stopped->schema->ns);
    }
    lock_announce_rescue(&collection->locks, &stopped->lock, INT64_MIN); /* Now it is the schema lock. */
    struct commit locked;
    bool ok = schema_lock_acquire(&locked, stopped->op, successor, err) &&
              move_name(&locked, stopped->schema->ns, stopped, err);
    commit_end(&locked);
    pthread_mutex_unlock(&collection->engine->naming_mutex);
    return ok;
}

bool catalog_note_dropped_database(struct operation *op, struct engine *engine, const char *database,
                                   struct error *err) {
    bool ok = true;
    pthread_mutex_lock(&engine->naming_mutex);
    if (watches_cover(engine, database)) {
        struct recorder recorder = {store_batch_new(engine->store),
                                    {.ns = database, .wall_ms = horizon_clock_ms(engine->horizon)}};
        recorder_add(&recorder, &(struct event){.kind = EVENT_DROP_DATABASE});
        recorder_flush(&recorder);
        ok = log_commit(engine->log, op, recorder.batch, err);
        store_batch_free(recorder.batch);
    }
    pthread_mutex_unlock(&engine->naming_mutex);
    return ok;
}
