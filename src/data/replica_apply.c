#include "data/replica_apply.h"

#include "base/memory.h"
#include "data/clock/horizon.h"
#include "data/core/garbage_note.h"
#include "data/core/schema_lock.h"
#include "data/erasure/erasure.h"
#include "data/history/internal.h"
#include "data/recover.h"
#include "data/ttl/held.h"
#include "data/txn/past.h"
#include "store/replay.h"

struct replica_apply {
    struct engine *engine;
    struct operations *registry; /* Its own, so that neither killOp nor a shutdown stops a committed write. */
    struct operation op;
};

/* What the writes do to a collection's documents, counters and definition, or to the entries of one index. */
struct effect {
    uint32_t id;
    bool is_index;
    bool has_put;
    int64_t writes;
    struct extent removed;
    struct store_counters counters;
    bool is_dropped;
    struct slice definition; /* Empty unless there is a new one. */
    struct commit *commit;   /* NULL unless it is a collection that exists. */
};

struct effects {
    struct buffer list;
    struct effect *latest;
    bool drops_tables;
    struct buffer watches; /* The scopes of those that change. */
};

static struct effect *find_effect(const struct effects *effects, uint32_t id) {
    for (size_t i = 0; i < BUFFER_COUNT(&effects->list, struct effect); i++) {
        if (BUFFER_ITEMS(&effects->list, struct effect)[i].id == id) {
            return &BUFFER_ITEMS(&effects->list, struct effect)[i];
        }
    }
    return NULL;
}

static struct effect *effect_on(struct effects *effects, uint32_t id) {
    if (effects->latest == NULL || effects->latest->id != id) {
        effects->latest = find_effect(effects, id);
    }
    if (effects->latest == NULL) {
        effects->latest = BUFFER_PUSH(&effects->list, struct effect);
        *effects->latest = (struct effect){.id = id, .removed = extent_in(effects->list.arena)};
    }
    return effects->latest;
}

/* It copies what it keeps, since writing a batch may move its bytes. */
static void note_meta_change(struct effects *effects, const struct store_change *change) {
    if (change->table.id == META_CATALOG) {
        struct effect *effect = effect_on(effects, load_be32(change->key.data));
        effect->is_dropped = change->kind == STORE_DELETE;
        effect->definition = arena_copy(effects->list.arena, change->value);
    } else if (change->table.id == META_COUNTERS && change->kind == STORE_ADD) {
        struct effect *effect = effect_on(effects, load_be32(change->key.data));
        struct store_counters amounts = store_counters_decode(change->value);
        for (size_t i = 0; i < STORE_COUNTER_COUNT; i++) {
            effect->counters.values[i] += amounts.values[i];
        }
    } else if (change->table.id == META_WATCHES) {
        *BUFFER_PUSH(&effects->watches, struct slice) = arena_copy(effects->list.arena, change->key);
    }
    effects->drops_tables |= change->table.id == META_DROPPED;
}

static void note_change(void *context, const struct store_change *change) {
    struct effects *effects = context;
    if (change->table.space == STORE_META) {
        note_meta_change(effects, change);
    }
    if (change->table.space == STORE_META || change->table.space == STORE_HISTORY) {
        return;
    }
    struct effect *effect = effect_on(effects, change->table.id);
    effect->is_index = change->table.space == STORE_ENTRIES;
    effect->writes++;
    effect->has_put |= change->kind == STORE_PUT;
    if (change->kind != STORE_PUT && change->kind != STORE_PATCH && change->key.size > 0) {
        extent_add(&effect->removed, change->key);
    }
    if (change->kind == STORE_DELETE_RANGE && change->value.size > 0) {
        extent_add(&effect->removed, change->value);
    }
}

/* Forgets what writers and sweeps have cached about the stored keys, which another member's write makes stale. They
 * read it again if this member becomes primary. */
static void forget_shortcuts(const struct commit *commit) {
    struct collection *collection = commit->collection;
    pthread_mutex_lock(&collection->mutex);
    collection->knows_highest = false;
    collection->oldest.size = 0;
    pthread_mutex_unlock(&collection->mutex);
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        index_runtime(&commit->schema->indexes[i])->frontier.written_ms = INT64_MIN;
    }
}

static bool lock_collection(struct replica_apply *apply, struct effect *effect, struct error *err) {
    struct collection *collection = effect->is_index ? NULL : catalog_find_id(apply->engine, effect->id);
    if (collection == NULL) {
        return true;
    }
    effect->commit = ARENA_NEW(&apply->op.arena, struct commit);
    bool ok = true;
    if (effect->is_dropped || effect->definition.size > 0) {
        ok = schema_lock_acquire(effect->commit, &apply->op, collection, err);
    } else {
        commit_init(effect->commit, &apply->op, collection);
        effect->commit->lock.whole = true;
        ok = commit_begin(effect->commit, err);
    }
    if (ok) {
        forget_shortcuts(effect->commit);
    }
    return ok;
}

static void release(struct effect *effect) {
    if (effect->commit != NULL) {
        commit_end(effect->commit);
        collection_release(effect->commit->collection);
    }
}

static void count_changes(const struct effects *effects, const struct effect *effect) {
    struct commit *commit = effect->commit;
    struct collection *collection = commit->collection;
    collection->documents += effect->counters.values[COUNTER_DOCUMENTS];
    collection->bytes += effect->counters.values[COUNTER_BYTES];
    collection->changes += llabs(effect->counters.values[COUNTER_DOCUMENTS]);
    collection->insert_count += commit->schema->capped && effect->has_put;
    commit->tally.counters = effect->counters;
    extent_join(&commit->removed_records, &effect->removed);
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        const struct effect *entries = find_effect(effects, commit->schema->indexes[i].id);
        if (entries != NULL) {
            extent_join(&commit->effects[i].removed, &entries->removed);
            collection->changes += entries->writes;
        }
    }
    garbage_note(commit);
}

/* `replaced` is the collection that the same writes drop, as a rename may, or NULL. */
static bool define(struct engine *engine, const struct effect *effect, struct collection **replaced,
                   struct error *err) {
    const struct schema *before = effect->commit != NULL ? effect->commit->schema : NULL;
    struct definition definition;
    const struct schema *schema = NULL;
    if (!definition_decode(effect->definition, &definition, err) || !schema_new(&definition, before, &schema, err)) {
        return false;
    }
    catalog_note_ids(engine, effect->id, schema);
    if (before == NULL) {
        struct collection *collection = collection_new(engine, effect->id, schema);
        collection->documents = effect->counters.values[COUNTER_DOCUMENTS]; /* A transaction fills what it makes. */
        collection->bytes = effect->counters.values[COUNTER_BYTES];
        catalog_add(engine, collection);
        return true;
    }
    schema_lock_install(effect->commit->collection, schema);
    collection_note_change(effect->commit->collection);
    if (strcmp(before->ns, schema->ns) != 0) {
        catalog_move_names(engine, *replaced, effect->commit->collection);
        *replaced = NULL;
    }
    return true;
}

/* The primary changes names one at a time, so an entry drops at most one collection. */
static bool bring_into_line(struct engine *engine, const struct effects *effects, struct error *err) {
    const struct effect *items = BUFFER_ITEMS(&effects->list, struct effect);
    size_t count = BUFFER_COUNT(&effects->list, struct effect);
    struct collection *dropped = NULL;
    for (size_t i = 0; i < count; i++) {
        if (items[i].commit != NULL && items[i].is_dropped) {
            ASSERT(dropped == NULL);
            schema_lock_mark_dropped(items[i].commit);
            dropped = items[i].commit->collection;
        } else if (items[i].commit != NULL) {
            count_changes(effects, &items[i]);
        }
    }
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = items[i].definition.size == 0 || define(engine, &items[i], &dropped, err);
    }
    if (dropped != NULL) {
        catalog_move_names(engine, dropped, NULL);
    }
    if (effects->drops_tables) {
        garbage_note_drop(engine);
    }
    for (size_t i = 0; ok && i < BUFFER_COUNT(&effects->watches, struct slice); i++) {
        ok = watches_reload(engine, BUFFER_ITEMS(&effects->watches, struct slice)[i], err);
    }
    return ok;
}

static int compare_effects(const void *left, const void *right) {
    uint32_t a = ((const struct effect *)left)->id;
    uint32_t b = ((const struct effect *)right)->id;
    return (a > b) - (a < b);
}

static bool apply_batch(void *context, struct store_batch *batch, struct error *err) {
    struct replica_apply *apply = context;
    struct engine *engine = apply->engine;
    struct effects effects = {.list = {.arena = &apply->op.arena}, .watches = {.arena = &apply->op.arena}};
    store_batch_visit(batch, note_change, &effects);
    struct effect *items = BUFFER_ITEMS(&effects.list, struct effect);
    size_t count = BUFFER_COUNT(&effects.list, struct effect);
    if (count > 1) {
        qsort(items, count, sizeof *items, compare_effects); /* LOCK-5 */
    }
    bool ok = true;
    pthread_mutex_lock(&engine->naming_mutex);
    for (size_t i = 0; ok && i < count; i++) {
        ok = lock_collection(apply, &items[i], err);
    }
    ok = ok && store_write(engine->store, batch, err) && bring_into_line(engine, &effects, err);
    for (size_t i = 0; i < count; i++) {
        release(&items[i]);
    }
    pthread_mutex_unlock(&engine->naming_mutex);
    arena_reset(&apply->op.arena);
    return ok;
}

/* Index builds and temporary collections die with the term of the primary that began them. */
static bool promote(void *context, struct error *err) {
    struct replica_apply *apply = context;
    horizon_note_deadline(apply->engine->horizon, INT64_MIN);
    return recover_undo_unfinished(apply->engine, err);
}

void replica_apply_forget_horizon(struct engine *engine) {
    if (!replica_is_alone(engine->replica)) {
        horizon_forget(engine->horizon);
        held_forget_limits(engine);
    }
}

static void open_term(void *context) {
    struct engine *engine = ((struct replica_apply *)context)->engine;
    replica_apply_forget_horizon(engine);
    horizon_set_pinning(engine->horizon, true);
}

static int64_t own_clock_ms(void *context) {
    return clock_guard_own_ms(((struct replica_apply *)context)->engine->clock);
}

static int64_t clock_ms(void *context) {
    return clock_guard_now_ms(((struct replica_apply *)context)->engine->clock);
}

static void majority_line(void *context, int64_t line_ms) {
    clock_guard_set_majority(((struct replica_apply *)context)->engine->clock, line_ms);
}

static void brake(void *context, bool acts) {
    struct engine *engine = ((struct replica_apply *)context)->engine;
    if (!acts) {
        held_forget_limits(engine);
    }
    horizon_set_shared_brake(engine->horizon, acts);
}

static int64_t erased_through_ms(void *context) {
    struct arena arena = {0};
    int64_t through_ms = erasure_state(((struct replica_apply *)context)->engine, &arena).through_ms;
    arena_free(&arena);
    return through_ms;
}

static bool has_data(void *context) {
    struct replica_apply *apply = context;
    pthread_rwlock_rdlock(&apply->engine->catalog_lock);
    bool has_collections = apply->engine->collections != NULL;
    pthread_rwlock_unlock(&apply->engine->catalog_lock);
    return has_collections;
}

static void make_entry(void *context, struct store_batch *batch) {
    past_stage_horizon(((struct replica_apply *)context)->engine->past, batch);
}

static void begin_entry(void *context, uint64_t time) {
    past_note_entry(((struct replica_apply *)context)->engine->past, time);
}

static bool commit_for(void *context, const char *scope, struct error *err) {
    struct engine *engine = ((struct replica_apply *)context)->engine;
    struct operation op;
    operation_attach(&op, engine->operations, "Historian", NULL);
    bool ok = op.term == 0    ? replica_fail_not_primary(err)
              : scope != NULL ? watches_store(&op, engine, scope, err)
                              : replica_commit(engine->replica, &op, NULL, err);
    operation_detach(&op);
    return ok;
}

struct replica_apply *replica_apply_new(struct engine *engine) {
    struct replica_apply *apply = memory_zeroed(sizeof *apply);
    apply->engine = engine;
    apply->registry = operations_new();
    operation_attach(&apply->op, apply->registry, "Follower", NULL);
    return apply;
}

void replica_apply_free(struct replica_apply *apply) {
    if (apply != NULL) {
        operation_detach(&apply->op);
        operations_free(apply->registry);
        free(apply);
    }
}

struct replica_hooks replica_apply_hooks(struct replica_apply *apply, void (*reopen)(void)) {
    return (struct replica_hooks){.context = apply,
                                  .apply = apply_batch,
                                  .open_term = open_term,
                                  .promote = promote,
                                  .has_data = has_data,
                                  .erased_through_ms = erased_through_ms,
                                  .make_entry = make_entry,
                                  .begin_entry = begin_entry,
                                  .commit_for = commit_for,
                                  .own_clock_ms = own_clock_ms,
                                  .clock_ms = clock_ms,
                                  .majority_line = majority_line,
                                  .brake = brake,
                                  .reopen = reopen};
}
