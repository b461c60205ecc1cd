#include "data/txn/transaction.h"

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/schema_lock.h"
#include "data/ddl/names.h"
#include "data/schema/rules.h"
#include "store/overlay.h"

enum { TURN_WAIT_US = 250 * 1000 };

static struct transaction *transaction_new(struct engine *engine) {
    struct transaction *transaction = memory_zeroed(sizeof *transaction);
    transaction->engine = engine;
    transaction->parts.arena = transaction->writes.arena = &transaction->arena;
    return transaction;
}

static void adopt_snapshot(struct transaction *transaction, struct snapshot *snapshot) {
    transaction->snapshot = snapshot;
    transaction->overlay = store_overlay_new(snapshot->view, &transaction->arena);
}

struct transaction *transaction_begin_reading(struct snapshot *snapshot) {
    struct transaction *transaction = transaction_new(snapshot->engine);
    adopt_snapshot(transaction, snapshot_retain(snapshot));
    return transaction;
}

/* Reserves the key, then lets the writes of it that are in flight end, so that the snapshot has the last of them. */
static bool await_turn(struct operation *op, struct transaction *transaction, const struct conflict *conflict,
                       struct error *err) {
    struct engine *engine = transaction->engine;
    struct collection *collection = catalog_find_id(engine, conflict->collection);
    if (collection == NULL) {
        return true;
    }
    struct span key = {conflict->table, buffer_slice(&conflict->key), buffer_slice(&conflict->key)};
    struct lock_request lock = lock_request_new(&op->arena);
    lock_request_add(&lock, key);
    intents_open(&engine->intents, &transaction->owner);
    bool ok = intents_reserve(&engine->intents, &transaction->owner, op, key, clock_steady_us() + TURN_WAIT_US, err) &&
              lock_acquire(&collection->locks, &lock, op, err);
    lock_release(&collection->locks, &lock);
    collection_release(collection);
    return ok;
}

bool transaction_begin(struct operation *op, struct engine *engine, struct snapshot *snapshot,
                       struct conflict *conflict, struct transaction **out, struct error *err) {
    struct transaction *transaction = transaction_new(engine);
    transaction->conflict = conflict;
    bool ok = conflict->collection == 0 || await_turn(op, transaction, conflict, err);
    conflict->collection = 0;
    buffer_free(&conflict->key);
    intents_open(&engine->intents, &transaction->owner);
    if (ok && snapshot != NULL) {
        adopt_snapshot(transaction, snapshot_retain(snapshot));
    } else if (ok && (ok = snapshot_take(op, engine, "transaction", &snapshot, err))) {
        adopt_snapshot(transaction, snapshot);
    } else {
        transaction_end(transaction);
    }
    *out = ok ? transaction : NULL;
    return ok;
}

void transaction_end(struct transaction *transaction) {
    if (transaction == NULL) {
        return;
    }
    if (transaction->conflict != NULL) {
        intents_release(&transaction->engine->intents, &transaction->owner, false);
    }
    arena_free(&transaction->arena);
    snapshot_release(transaction->snapshot);
    free(transaction);
}

bool transaction_check(const struct transaction *transaction, struct error *err) {
    if (transaction->failure.code != 0) {
        *err = transaction->failure;
    }
    return transaction->failure.code == 0;
}

static bool create(struct transaction *transaction, struct part *part, const char *ns, struct slice options,
                   struct error *err) {
    if (!value_is_missing(document_get(options, "viewOn")) || !value_is_missing(document_get(options, "timeseries"))) {
        return error_set(err, ERROR_OPERATION_NOT_SUPPORTED_IN_TRANSACTION,
                         "a transaction cannot create a view or a time-series collection");
    }
    if (transaction->new_count == TRANSACTION_NEW_COLLECTIONS_MAX) {
        return error_set(err, ERROR_TRANSACTION_TOO_LARGE, "a transaction may create at most %d collections",
                         TRANSACTION_NEW_COLLECTIONS_MAX);
    }
    uint32_t id = 0;
    const struct schema *schema = NULL;
    if (!workspace_check_name(ns, err) || !catalog_define(transaction->engine, ns, options, &id, &schema, err)) {
        return false;
    }
    workspace_copy(transaction, part, id, schema);
    part->is_new = true;
    transaction->new_count++;
    return true;
}

bool transaction_ensure(struct operation *op, struct engine *engine, const char *ns, struct slice options,
                        struct collection **out, bool *created, struct error *err) {
    if (op == NULL || op->transaction == NULL) {
        return catalog_ensure(engine, ns, options, out, created, err);
    }
    struct part *part = workspace_part(op->transaction, ns);
    if (created != NULL) {
        *created = part->copy == NULL;
    }
    bool ok = part->copy != NULL || create(op->transaction, part, ns, options, err);
    *out = ok ? collection_retain(part->copy) : NULL;
    return ok;
}

bool transaction_add_indexes(struct collection *copy, const struct slice *specs, size_t count, struct error *err) {
    if (!copy->part->is_new || copy->part->keys.size > 0) {
        return error_set(
            err, ERROR_OPERATION_NOT_SUPPORTED_IN_TRANSACTION,
            "a transaction can index only a collection that it has made and not yet written, unlike \"%s\"",
            copy->schema->ns);
    }
    struct definition definition;
    definition_from_schema(copy->schema, &definition);
    for (size_t i = 0; i < count; i++) {
        struct index_definition *index = &definition.indexes[definition.index_count++];
        *index = (struct index_definition){.state = INDEX_READY, .spec = specs[i]};
        if (!catalog_take_id(copy->engine, &index->id, err)) {
            return false;
        }
    }
    const struct schema *schema = NULL;
    if (!schema_new(&definition, copy->schema, &schema, err)) {
        return false;
    }
    if (!rules_check(copy->schema, schema, err)) {
        schema_release(schema);
        return false;
    }
    schema_lock_install(copy, schema);
    return true;
}
