#include "data/change.h"

#include "data/dates.h"
#include "data/gate.h"
#include "data/held.h"
#include "data/history/internal.h"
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
    for (size_t i = 0; i < count; i++) {
        struct index_definition *index = definition_find_index(out, edits[i].id);
        if (index != NULL && edits[i].spec.size > 0) {
            index->spec = edits[i].spec;
            index->removal = edits[i].removal.size > 0 ? edits[i].removal : index->removal;
        } else if (index != NULL) {
            ASSERT(index != &out->indexes[0]);
            definition_remove_index(out, index);
        }
    }
    if (options.size > 0) {
        out->options = options;
        if (schema->clustered) {
            out->indexes[0].spec = definition_id_index_spec(options, arena);
            if (value_is_missing(document_get(out->indexes[0].spec, "expireAfterSeconds"))) {
                out->indexes[0].removal = (struct slice){0};
            }
        }
    }
}

/* Whether the index expires anything sooner than its version in `other` does. */
static bool is_stricter(const struct index *index, const struct schema *other) {
    const struct index *version = schema_index_with_id(other, index->id);
    return index_expires(index) &&
           (version == NULL || !index_expires(version) || version->lifetime_s > index->lifetime_s);
}

static bool settle_if_shorter(struct change *change, const struct schema *next, struct error *err) {
    for (size_t i = 0; i < next->index_count; i++) {
        if (is_stricter(&next->indexes[i], change->schema)) {
            return held_admit_lifetime(change->op, change->collection, err);
        }
    }
    return true;
}

/* C1, first part: the bulk, with the gate open. */
static bool sweep_ahead(struct change *change, const struct schema *next, struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < change->schema->index_count; i++) {
        const struct index *index = &change->schema->indexes[i];
        /* Twice, because more expires while a long backlog is cleared. */
        for (int round = 0; ok && round < 2 && is_stricter(index, next); round++) {
            struct sweep_order order = {collection_horizon(change->collection), change->purges};
            ok = sweep_index(change->op, change->collection, index->id, order, NULL, err);
        }
    }
    return ok;
}

/* C1, second part: what has expired since. No reader can begin, so none sees a later horizon than this one. */
static bool sweep_remainder(struct commit *gate, const struct schema *next, bool purges, struct error *err) {
    struct sweep_order order = {collection_horizon(gate->collection), purges};
    bool ok = true;
    for (size_t i = 0; ok && i < gate->schema->index_count; i++) {
        const struct index *index = &gate->schema->indexes[i];
        ok = !is_stricter(index, next) ||
             (sweep_all_latched(gate, index, order, err) &&
              (!steering_is_set(&index->steering) || held_check_change(gate, index, next, order.until_ms, err)));
    }
    return ok;
}

/* S3 of data/steering.h, for an index that `shorter` is about to replace. It is noted with or without keepSeconds,
 * which may yet be set to save what is left. */
static bool note_shortening(struct commit *gate, const struct index *shorter, struct shortening *shortening,
                            struct error *err) {
    const struct index *before = schema_index_with_id(gate->schema, shorter->id);
    int64_t now_ms = horizon_clock_ms(gate->collection->engine->horizon);
    int64_t live_from_ms = index_expires(before) ? index_date_of_deadline(before, now_ms) + 1 : INT64_MIN;
    struct store_range range = index_deadlines_between(
        gate->collection, shorter,
        index_deadline_of_date(shorter, shorter->primary ? max_int64(live_from_ms, 0) : live_from_ms), now_ms,
        &gate->arena);
    struct store_iterator *iterator = store_iterate(gate->view, range, STORE_FORWARD_ONCE);
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = store_next(iterator, &item, err);
    if (ok && key_read_date(item.key, &date_ms)) {
        bool still_keeps = shortening->happened && shortening->at_ms + shorter->steering.keep_ms > now_ms;
        *shortening = (struct shortening){.happened = true,
                                          .from_ms = still_keeps ? min_int64(shortening->from_ms, date_ms) : date_ms,
                                          .at_ms = now_ms};
    }
    store_iterator_close(iterator);
    return ok;
}

static bool note_shortenings(struct commit *gate, const struct schema *next, struct definition *definition,
                             struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < next->index_count; i++) {
        const struct index *index = &next->indexes[i];
        struct index_definition *stored = definition_find_index(definition, index->id);
        ok = stored == NULL || !is_stricter(index, gate->schema) ||
             note_shortening(gate, index, &stored->shortening, err);
    }
    return ok;
}

bool change_apply(struct change *change, struct slice options, const struct index_edit *edits, size_t count,
                  struct error *err) {
    struct operation *op = change->op;
    struct definition definition;
    edit_definition(change->schema, options, edits, count, &op->arena, &definition);
    const struct schema *next = NULL;
    bool ok = schema_new(&definition, NULL, &next, err) && settle_if_shorter(change, next, err) &&
              sweep_ahead(change, next, err);
    if (ok) {
        struct commit gate;
        ok = gate_close(&gate, op, change->collection, err) && sweep_remainder(&gate, next, change->purges, err);
        if (ok) {
            /* Edited afresh: a rename or a first array may have come between. */
            edit_definition(gate.schema, options, edits, count, &op->arena, &definition);
            note_modification(gate.recorder, gate.schema, next);
            ok = note_shortenings(&gate, next, &definition, err) && gate_publish(&gate, &definition, err);
        }
        commit_end(&gate);
    }
    schema_release(next);
    if (ok) {
        change_refresh(change);
    }
    return ok;
}
