#include "data/change.h"

#include "data/gate.h"
#include "data/sweep_step.h"

bool change_begin(struct operation *op, struct collection *collection, struct change *out, struct error *err) {
    struct latches *latches = &collection->latches;
    bool ok = true;
    pthread_mutex_lock(&latches->mutex);
    while (ok && collection->changer != NULL && !collection->dropped) {
        ok = operation_wait(op, &latches->released, &latches->mutex, err);
    }
    ok = ok && (!collection->dropped || collection_fail_dropped(collection, err));
    if (ok) {
        collection->changer = op;
        *out = (struct change){.op = op, .collection = collection, .schema = schema_retain(collection->schema)};
    }
    pthread_mutex_unlock(&latches->mutex);
    return ok;
}

void change_end(struct change *change) {
    struct latches *latches = &change->collection->latches;
    pthread_mutex_lock(&latches->mutex);
    change->collection->changer = NULL;
    pthread_cond_broadcast(&latches->released);
    pthread_mutex_unlock(&latches->mutex);
    schema_release(change->schema);
}

void change_refresh(struct change *change) {
    schema_release(change->schema);
    change->schema = collection_schema(change->collection);
}

bool change_abort_build(struct collection *collection, struct slice index_name) {
    bool found = false;
    pthread_mutex_lock(&collection->latches.mutex);
    const struct schema *schema = collection->schema;
    for (size_t i = 0; collection->changer != NULL && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        found |= index->state != INDEX_READY && (index_name.size == 0 || slice_is(index_name, index->name));
    }
    if (found) {
        operation_kill(collection->changer, ERROR_INDEX_BUILD_ABORTED);
    }
    pthread_mutex_unlock(&collection->latches.mutex);
    return found;
}

static void edit_definition(const struct schema *schema, struct slice options, const struct index_edit *edits,
                            size_t count, struct arena *arena, struct definition *out) {
    definition_from_schema(schema, out);
    if (options.size > 0) {
        out->options = options;
        if (schema->clustered) {
            out->indexes[0].spec = definition_id_index_spec(options, arena);
        }
    }
    for (size_t i = 0; i < count; i++) {
        struct index_definition *index = definition_find_index(out, edits[i].id);
        if (index != NULL && edits[i].spec.size > 0) {
            index->spec = edits[i].spec;
        } else if (index != NULL) {
            ASSERT(index != &out->indexes[0]);
            definition_remove_index(out, index);
        }
    }
}

static bool would_revive(const struct index *index, const struct schema *next) {
    const struct index *successor = schema_index_with_id(next, index->id);
    return index_expires(index) &&
           (successor == NULL || !index_expires(successor) || successor->lifetime_s > index->lifetime_s);
}

/* C1, first part: the bulk, with the gate open. */
static bool sweep_ahead(struct change *change, const struct schema *next, struct error *err) {
    struct horizon *horizon = change->collection->engine->horizon;
    bool ok = true;
    for (size_t i = 0; ok && i < change->schema->index_count; i++) {
        const struct index *index = &change->schema->indexes[i];
        /* Twice, because more expires while a long backlog is cleared. */
        for (int round = 0; ok && round < 2 && would_revive(index, next); round++) {
            ok = sweep_index(change->op, change->collection, index->id, horizon_now(horizon), err);
        }
    }
    return ok;
}

/* C1, second part: what has expired since. No reader can begin, so none sees a later horizon than this one. */
static bool sweep_remainder(struct commit *gate, const struct schema *next, struct error *err) {
    int64_t horizon_ms = horizon_now(gate->collection->engine->horizon);
    bool ok = true;
    for (size_t i = 0; ok && i < gate->schema->index_count; i++) {
        const struct index *index = &gate->schema->indexes[i];
        ok = !would_revive(index, next) || sweep_all_latched(gate, index, horizon_ms, err);
    }
    return ok;
}

bool change_apply(struct change *change, struct slice options, const struct index_edit *edits, size_t count,
                  struct error *err) {
    struct operation *op = change->op;
    struct definition definition;
    edit_definition(change->schema, options, edits, count, &op->arena, &definition);
    const struct schema *next = NULL;
    /* A shorter lifetime must not be measured against a horizon that is held ahead of the clock. */
    bool ok = schema_new(&definition, NULL, &next, err) && sweep_settle(op, change->collection->engine, err) &&
              sweep_ahead(change, next, err);
    if (ok) {
        struct commit gate;
        ok = gate_close(&gate, op, change->collection, err) && sweep_remainder(&gate, next, err);
        if (ok) {
            /* Edited afresh: a rename or a first array may have come between. */
            edit_definition(gate.schema, options, edits, count, &op->arena, &definition);
            ok = gate_publish(&gate, &definition, err);
        }
        commit_end(&gate);
    }
    schema_release(next);
    if (ok) {
        change_refresh(change);
    }
    return ok;
}
