#include "data/ddl/alter.h"

#include "data/core/recorder.h"
#include "data/core/schema_lock.h"
#include "data/core/workspace.h"
#include "data/ddl/rule_targets.h"
#include "data/schema/rule_index.h"
#include "data/schema/rules.h"
#include "data/schema/timeseries.h"
#include "data/ttl/dates.h"
#include "data/ttl/held.h"
#include "data/ttl/sweep_step.h"

bool alter_begin(struct operation *op, struct collection *collection, struct alter *out, struct error *err) {
    struct lock_table *locks = &collection->locks;
    bool ok = true;
    pthread_mutex_lock(&locks->mutex);
    while (ok && collection->alterer != NULL && !collection->dropped) {
        ok = operation_wait(op, &locks->released, &locks->mutex, err);
    }
    ok = ok && (!collection->dropped || collection_fail_dropped(collection, err));
    if (ok) {
        collection->alterer = op;
        *out = (struct alter){.op = op, .collection = collection, .schema = schema_retain(collection->schema)};
    }
    pthread_mutex_unlock(&locks->mutex);
    return ok;
}

void alter_end(struct alter *alter) {
    struct lock_table *locks = &alter->collection->locks;
    pthread_mutex_lock(&locks->mutex);
    alter->collection->alterer = NULL;
    pthread_cond_broadcast(&locks->released);
    pthread_mutex_unlock(&locks->mutex);
    schema_release(alter->schema);
}

void alter_refresh(struct alter *alter) {
    schema_release(alter->schema);
    alter->schema = collection_schema(alter->collection);
}

bool alter_abort_build(struct collection *collection, struct slice index_name) {
    bool found = false;
    pthread_mutex_lock(&collection->locks.mutex);
    const struct schema *schema = collection->schema;
    for (size_t i = 0; collection->alterer != NULL && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        found |= index->state != INDEX_READY && (index_name.size == 0 || slice_is(index_name, index->name));
    }
    if (found) {
        operation_kill(collection->alterer, ERROR_INDEX_BUILD_ABORTED);
    }
    pthread_mutex_unlock(&collection->locks.mutex);
    return found;
}

/* As alter_apply() takes it. */
struct change {
    struct slice options;
    const struct index_edit *edits;
    size_t count;
};

static bool edit_definition(const struct schema *schema, const struct change *change, struct arena *arena,
                            struct definition *out, struct error *err) {
    const struct index_edit *edits = change->edits;
    struct slice options = change->options;
    definition_from_schema(schema, out);
    for (size_t i = 0; i < change->count; i++) {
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
        if (schema->clustered || schema->series != NULL) {
            out->indexes[0].spec = schema->clustered
                                       ? definition_id_index_spec(options, arena)
                                       : timeseries_time_index_spec(options, schema->indexes[0].spec, arena);
            if (value_is_missing(document_get(out->indexes[0].spec, "expireAfterSeconds"))) {
                out->indexes[0].removal = (struct slice){0};
            }
        }
    }
    return options.size == 0 || rule_indexes_follow(out, arena, err);
}

/* Whether the index expires anything sooner than its version in `other` does. */
static bool is_stricter(const struct index *index, const struct schema *other) {
    const struct index *version = schema_index_with_id(other, index->id);
    return index_is_swept(index) &&
           (version == NULL || !index_is_swept(version) || version->lifetime_s > index->lifetime_s);
}

static bool admit_if_shorter(struct alter *alter, const struct schema *next, struct error *err) {
    for (size_t i = 0; i < next->index_count; i++) {
        if (is_stricter(&next->indexes[i], alter->schema)) {
            return held_admit_lifetime(alter->op, alter->collection, err);
        }
    }
    return true;
}

/* What has expired must leave under the old lifetime, and go where the old rules send it. */
static bool must_sweep(const struct index *index, const struct schema *before, const struct schema *next) {
    return is_stricter(index, next) || (index_expires(index) && !rules_have_same_targets(before, next));
}

/* ALTER-1, first part: removes most of what has expired, without the schema lock, so that clients are not held up. */
static bool sweep_ahead(struct alter *alter, const struct schema *next, struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < alter->schema->index_count; i++) {
        const struct index *index = &alter->schema->indexes[i];
        /* Twice, because more expires while a long backlog is cleared. */
        for (int round = 0; ok && round < 2 && must_sweep(index, alter->schema, next); round++) {
            struct sweep_order order = {collection_horizon(alter->collection), alter->purges};
            ok = sweep_index(alter->op, alter->collection, index->id, order, NULL, err);
        }
    }
    return ok;
}

/* ALTER-1, second part: removes what has expired since, under the schema lock. No read can begin meanwhile, so nobody
 * sees more expire under the old rule. */
static bool sweep_remainder(struct commit *locked, const struct schema *next, bool purges, struct error *err) {
    struct sweep_order order = {collection_horizon(locked->collection), purges};
    bool ok = true;
    for (size_t i = 0; ok && i < locked->schema->index_count; i++) {
        const struct index *index = &locked->schema->indexes[i];
        ok = !must_sweep(index, locked->schema, next) ||
             (sweep_all_locked(locked, index, order, err) &&
              (!steering_is_set(&index->steering) || held_check_change(locked, index, next, order.until_ms, err)));
    }
    return ok;
}

/* STEER-3 of data/schema/steering.h, for an index that `shorter` is about to replace. It is noted with or without
 * keepSeconds, which may yet be set to save what is left. */
static bool note_shortening(struct commit *locked, const struct index *shorter, struct shortening *shortening,
                            struct error *err) {
    const struct index *before = schema_index_with_id(locked->schema, shorter->id);
    int64_t now_ms = horizon_clock_ms(locked->collection->engine->horizon);
    int64_t live_from_ms = index_is_swept(before) ? index_date_of_deadline(before, now_ms) + 1 : INT64_MIN;
    /* A block of readings that begins earlier may hold live ones too. */
    int64_t first_ms = locked->collection->is_series ? INT64_MIN
                       : shorter->clustered          ? max_int64(live_from_ms, 0)
                                                     : live_from_ms;
    struct store_range range = index_deadlines_between(
        locked->collection, shorter, index_deadline_of_date(shorter, first_ms), now_ms, &locked->arena);
    struct store_iterator *iterator = store_iterate(locked->view, range, STORE_FORWARD_ONCE);
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = store_next(iterator, &item, err);
    if (ok && key_read_date(item.key, &date_ms)) {
        date_ms = max_int64(date_ms, live_from_ms);
        bool still_keeps = shortening->happened && shortening->at_ms + shorter->steering.keep_ms > now_ms;
        *shortening = (struct shortening){.happened = true,
                                          .from_ms = still_keeps ? min_int64(shortening->from_ms, date_ms) : date_ms,
                                          .at_ms = now_ms};
    }
    store_iterator_close(iterator);
    return ok;
}

static bool note_shortenings(struct commit *locked, const struct schema *next, struct definition *definition,
                             struct error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < next->index_count; i++) {
        const struct index *index = &next->indexes[i];
        struct index_definition *stored = definition_find_index(definition, index->id);
        ok = stored == NULL || !is_stricter(index, locked->schema) ||
             note_shortening(locked, index, &stored->shortening, err);
    }
    return ok;
}

/* The schema that the change would give. The caller releases *next, also after a failure. */
static bool foresee(struct alter *alter, const struct change *change, const struct schema **next, struct error *err) {
    struct definition definition;
    schema_release(*next);
    *next = NULL;
    return edit_definition(alter->schema, change, &alter->op->arena, &definition, err) &&
           schema_new(&definition, NULL, next, err) && rules_check(alter->schema, *next, err) &&
           (rules_have_same_targets(alter->schema, *next) ||
            rule_targets_check(alter->collection->engine, *next, (*next)->ns, err));
}

/* Fills the indexes that new rules need. They hide nothing until the change is published. */
static bool fill_rule_indexes(struct alter *alter, const struct schema *next, bool *has_filled, struct error *err) {
    struct slice specs[INDEXES_MAX];
    size_t count = 0;
    for (size_t i = 0; i < next->index_count; i++) {
        if (next->indexes[i].id == 0) {
            specs[count++] = next->indexes[i].spec;
        }
    }
    *has_filled = count > 0 && alter_fill_indexes(alter, specs, count, err);
    return count == 0 || *has_filled;
}

static bool publish(struct alter *alter, const struct change *change, const struct schema *next, struct error *err) {
    struct commit locked;
    struct definition definition;
    struct engine *engine = alter->collection->engine;
    bool retargets = !rules_have_same_targets(alter->schema, next);
    if (retargets) {
        pthread_mutex_lock(&engine->naming_mutex);
    }
    /* The definition is edited again under the lock: a rename or a new multikey bit may have changed it. */
    bool ok = schema_lock_acquire(&locked, alter->op, alter->collection, err) &&
              (!retargets || rule_targets_check(engine, next, locked.schema->ns, err)) &&
              sweep_remainder(&locked, next, alter->purges, err) &&
              edit_definition(locked.schema, change, &alter->op->arena, &definition, err);
    if (ok) {
        recorder_note_modification(locked.recorder, locked.schema, next);
        ok = note_shortenings(&locked, next, &definition, err) && schema_lock_publish(&locked, &definition, err);
    }
    commit_end(&locked);
    if (retargets) {
        pthread_mutex_unlock(&engine->naming_mutex);
    }
    return ok;
}

bool alter_apply(struct alter *alter, struct slice options, const struct index_edit *edits, size_t count,
                 struct error *err) {
    struct change change = {options, edits, count};
    const struct schema *next = NULL;
    bool has_filled = false;
    bool steers = count == 1 && edits[0].removal.size > 0; /* An order to pause must not wait. */
    bool ok = foresee(alter, &change, &next, err) && fill_rule_indexes(alter, next, &has_filled, err) &&
              (!has_filled || foresee(alter, &change, &next, err)) &&
              (steers || workspace_await_writers(alter->op, alter->collection, err)) &&
              admit_if_shorter(alter, next, err) && sweep_ahead(alter, next, err) && publish(alter, &change, next, err);
    schema_release(next);
    if (!ok && has_filled) {
        alter_undo_build(alter->collection);
    }
    if (ok) {
        alter_refresh(alter);
    }
    return ok;
}
