#include "data/gate.h"

#include "data/garbage.h"
#include "data/history/internal.h"

bool gate_close(struct commit *gate, struct operation *op, struct collection *collection, struct error *err) {
    commit_init(gate, op, collection);
    gate->claim.whole = true;
    gate->claim.rescues_ms = INT64_MIN;
    return commit_begin(gate, err);
}

void gate_install(struct collection *collection, const struct schema *schema) {
    pthread_mutex_lock(&collection->latches.mutex);
    const struct schema *old = collection->schema;
    collection->schema = schema;
    pthread_mutex_unlock(&collection->latches.mutex);

    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        const struct index *before = schema_index_with_id(old, index->id);
        if (index_expires(index) && (before == NULL || !index_expires(before))) {
            index_runtime(index)->frontier.written_ms = INT64_MIN; /* Nobody has been noting its dates. */
        }
    }
    if (schema->expires) {
        alarm_set(&collection->engine->reaper_alarm, ALARM_NOW);
    }
    schema_release(old);
}

bool gate_publish(struct commit *gate, const struct definition *definition, struct error *err) {
    struct collection *collection = gate->collection;
    const struct schema *schema = NULL;
    if (!schema_new(definition, gate->schema, &schema, err)) {
        return false;
    }
    bool drops = false;
    for (size_t i = 0; i < gate->schema->index_count; i++) {
        const struct index *index = &gate->schema->indexes[i];
        if (schema_index_with_id(schema, index->id) == NULL) {
            garbage_stage_drop(gate->batch, index_table(collection, index));
            drops = true;
        }
    }
    note_indexes(gate->recorder, gate->schema, schema);
    store_batch_put(gate->batch, CATALOG_TABLE, ID_KEY(collection->id), definition_encode(definition, &gate->arena));
    if (!commit_flush(gate, err)) {
        schema_release(schema);
        return false;
    }
    gate_install(collection, schema);
    if (drops) {
        garbage_note_drop(collection->engine);
    }
    return true;
}

void gate_stage_drop(const struct commit *gate, struct store_batch *batch) {
    const struct collection *collection = gate->collection;
    store_batch_delete(batch, CATALOG_TABLE, ID_KEY(collection->id));
    store_batch_delete(batch, COUNTERS_TABLE, ID_KEY(collection->id));
    garbage_stage_drop(batch, documents_table(collection));
    for (size_t i = 0; i < gate->schema->index_count; i++) {
        if (!gate->schema->indexes[i].primary) {
            garbage_stage_drop(batch, index_table(collection, &gate->schema->indexes[i]));
        }
    }
}

void gate_mark_dropped(struct commit *gate) {
    struct collection *collection = gate->collection;
    pthread_mutex_lock(&collection->latches.mutex);
    collection->dropped = true;
    pthread_mutex_unlock(&collection->latches.mutex);
    garbage_note_drop(collection->engine);
}

bool gate_mark_multikey(struct operation *op, struct collection *collection, uint32_t index_id, uint32_t fields,
                        struct error *err) {
    struct commit gate;
    bool ok = gate_close(&gate, op, collection, err);
    if (ok) {
        struct definition definition;
        definition_from_schema(gate.schema, &definition);
        struct index_definition *index = definition_find_index(&definition, index_id);
        if (index != NULL && (fields & ~index->multikey) != 0) {
            index->multikey |= fields;
            ok = gate_publish(&gate, &definition, err);
        }
    }
    commit_end(&gate);
    return ok;
}

bool gate_undo_build(struct collection *collection, struct error *err) {
    struct operation op;
    operation_attach(&op, collection->engine->operations, "IndexBuildUndo", NULL);
    struct commit gate;
    bool ok = gate_close(&gate, &op, collection, err);
    if (ok) {
        struct definition definition;
        definition_from_schema(gate.schema, &definition);
        for (size_t i = definition.index_count; i-- > 0;) {
            if (definition.indexes[i].state != INDEX_READY) {
                definition_remove_index(&definition, &definition.indexes[i]);
            }
        }
        ok = gate_publish(&gate, &definition, err);
    }
    commit_end(&gate);
    operation_detach(&op);
    return ok;
}
