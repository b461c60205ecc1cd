#include "data/core/schema_lock.h"

#include "data/core/garbage_note.h"
#include "data/core/recorder.h"
#include "data/schema/rules.h"

void schema_lock_init(struct commit *locked, struct operation *op, struct collection *collection) {
    commit_init(locked, op, collection);
    locked->lock.whole = true;
    locked->lock.rescues_ms = INT64_MIN;
}

bool schema_lock_acquire(struct commit *locked, struct operation *op, struct collection *collection,
                         struct error *err) {
    schema_lock_init(locked, op, collection);
    return commit_begin(locked, err);
}

void schema_lock_install(struct collection *collection, const struct schema *schema) {
    pthread_mutex_lock(&collection->locks.mutex);
    const struct schema *old = collection->schema;
    collection->schema = schema;
    pthread_mutex_unlock(&collection->locks.mutex);

    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        const struct index *before = schema_index_with_id(old, index->id);
        if (index_is_swept(index) && (before == NULL || !index_is_swept(before))) {
            /* Writers note dates only in an index that expires, so this one may hold any. */
            index_runtime(index)->frontier.written_ms = INT64_MIN;
        }
    }
    if (schema->expires) {
        horizon_note_deadline(collection->engine->horizon, INT64_MIN);
    }
    schema_release(old);
}

static bool publish(struct commit *locked, const struct definition *definition, struct error *err) {
    struct collection *collection = locked->collection;
    const struct schema *schema = NULL;
    if (!schema_new(definition, locked->schema, &schema, err)) {
        return false;
    }
    /* Every way of adding an index passes here. */
    if (schema->index_count > locked->schema->index_count && !rules_check(locked->schema, schema, err)) {
        schema_release(schema);
        return false;
    }
    bool drops = false;
    for (size_t i = 0; i < locked->schema->index_count; i++) {
        const struct index *index = &locked->schema->indexes[i];
        if (!index->primary && schema_index_with_id(schema, index->id) == NULL) {
            garbage_stage_drop(locked->batch, index_table(collection, index));
            drops = true;
        }
    }
    recorder_note_indexes(locked->recorder, locked->schema, schema);
    store_batch_put(locked->batch, META_TABLE(META_CATALOG), ID_KEY(collection->id),
                    definition_encode(schema, &locked->arena));
    if (!commit_flush(locked, err)) {
        schema_release(schema);
        return false;
    }
    schema_lock_install(collection, schema);
    if (drops) {
        garbage_note_drop(collection->engine);
    }
    return true;
}

bool schema_lock_publish(struct commit *locked, const struct definition *definition, struct error *err) {
    bool ok = publish(locked, definition, err);
    if (ok) {
        collection_note_change(locked->collection);
    }
    return ok;
}

void schema_lock_stage_drop(const struct commit *locked, struct store_batch *batch) {
    const struct collection *collection = locked->collection;
    store_batch_delete(batch, META_TABLE(META_CATALOG), ID_KEY(collection->id));
    store_batch_delete(batch, META_TABLE(META_COUNTERS), ID_KEY(collection->id));
    store_batch_delete(batch, META_TABLE(META_SERIAL_LIMITS), ID_KEY(collection->id));
    garbage_stage_drop(batch, documents_table(collection));
    for (size_t i = 0; i < locked->schema->index_count; i++) {
        if (!locked->schema->indexes[i].primary) {
            garbage_stage_drop(batch, index_table(collection, &locked->schema->indexes[i]));
        }
    }
}

void schema_lock_mark_dropped(struct commit *locked) {
    struct collection *collection = locked->collection;
    pthread_mutex_lock(&collection->locks.mutex);
    collection->dropped = true;
    collection_note_change(collection);
    pthread_mutex_unlock(&collection->locks.mutex);
    garbage_note_drop(collection->engine);
}

bool schema_lock_mark_multikey(struct operation *op, struct collection *collection, uint32_t index_id, uint32_t fields,
                               struct error *err) {
    struct commit locked;
    bool ok = schema_lock_acquire(&locked, op, collection, err);
    if (ok) {
        struct definition definition;
        definition_from_schema(locked.schema, &definition);
        struct index_definition *index = definition_find_index(&definition, index_id);
        if (index != NULL && (fields & ~index->multikey) != 0) {
            index->multikey |= fields;
            ok = publish(&locked, &definition, err);
        }
    }
    commit_end(&locked);
    return ok;
}

bool schema_lock_undo_build(struct collection *collection, struct error *err) {
    struct operation op;
    operation_attach(&op, collection->engine->operations, "IndexBuildUndo", NULL);
    struct commit locked;
    bool ok = schema_lock_acquire(&locked, &op, collection, err);
    if (ok) {
        struct definition definition;
        definition_from_schema(locked.schema, &definition);
        for (size_t i = definition.index_count; i-- > 0;) {
            if (definition.indexes[i].state != INDEX_READY) {
                definition_remove_index(&definition, &definition.indexes[i]);
            }
        }
        ok = schema_lock_publish(&locked, &definition, err);
    }
    commit_end(&locked);
    operation_detach(&op);
    return ok;
}
