#include "data/rules/deliver.h"

#include "data/ddl/names.h"
#include "data/rules/roll_up.h"
#include "data/ttl/sweep.h"
#include "data/txn/transaction.h"
#include "data/write/cascade.h"
#include "data/write/write.h"
#include "doc/builder.h"
#include "doc/update/update.h"

enum { CONFLICTS_MAX = 4 };

/* One that has been through this before has its first _id there already. */
static struct slice with_new_id(struct slice document, struct arena *arena) {
    struct value id = document_get(document, "_id");
    document = document_with(arena, document, "_id", value_new_oid(arena));
    return value_is_missing(document_get(document, ARCHIVED_ID_FIELD))
               ? document_with(arena, document, ARCHIVED_ID_FIELD, id)
               : document;
}

/* write_insert() prepares all that it is given before it meets a duplicate. So after one, it is given few at first. */
static bool archive_write(const struct delivery *delivery, struct collection *target, struct error *err) {
    struct arena *arena = &delivery->op->transaction->arena;
    struct slice *documents = ARENA_ARRAY(arena, struct slice, delivery->count);
    for (size_t i = 0; i < delivery->count; i++) {
        /* A reading may have no _id, or one that is not first or not permitted. */
        struct slice document = delivery->items[i].document;
        if (!document_prepare_for_insert(document, true, arena, &documents[i], err) &&
            !document_prepare_for_insert(with_new_id(document, arena), true, arena, &documents[i], err)) {
            return false;
        }
    }
    size_t renamed = SIZE_MAX;
    for (size_t done = 0, window = delivery->count; done < delivery->count;) {
        size_t inserted = 0;
        bool ok = write_insert(delivery->op, target, (struct write_options){0}, documents + done,
                               min_size(window, delivery->count - done), &inserted, err);
        done += inserted;
        window = ok ? 2 * window : 1;
        if (!ok && (err->code != ERROR_DUPLICATE_KEY || renamed == done)) {
            return false;
        }
        if (!ok) {
            documents[renamed = done] = with_new_id(documents[done], arena);
        }
    }
    return true;
}

static void stage_done(void *delivery, struct store_batch *batch) {
    delivery_stage_done(delivery, batch);
}

static bool write_target(struct delivery *delivery, int64_t *misfits, struct error *err) {
    struct collection *target = catalog_find_for(delivery->op, delivery->engine, delivery->route.target_ns);
    if (target == NULL) {
        return transaction_check(delivery->op->transaction, err) &&
               error_set(err, ERROR_WRITE_CONFLICT, "\"%s\" has been dropped meanwhile", delivery->route.target_ns);
    }
    bool ok = rule_check_target(delivery->rule, target->schema, err) &&
              (delivery->route.kind == RULE_ARCHIVE ? archive_write(delivery, target, err)
                                                    : roll_up_write(delivery, target, misfits, err));
    collection_release(target);
    return ok;
}

static bool try_transaction(struct delivery *delivery, struct conflict *conflict, struct error *err) {
    struct operation *op = delivery->op;
    struct collection *target = NULL;
    struct transaction *transaction = NULL;
    struct slice collation = delivery->route.collation;
    struct slice options =
        collation.size > 0 ? document_with(&delivery->arena, document_empty(), "collation", value_document(collation))
                           : collation;
    bool exists = catalog_ensure(delivery->engine, delivery->route.target_ns, options, &target, NULL, err);
    collection_release(target);
    if (!exists || !transaction_begin(op, delivery->engine, NULL, conflict, &transaction, err)) {
        return false;
    }
    int64_t misfits = 0;
    op->transaction = transaction;
    bool ok = write_target(delivery, &misfits, err);
    op->transaction = NULL;
    ok = ok && transaction_commit_with(op, transaction, (struct event_transaction){0}, stage_done, delivery, err);
    transaction_end(transaction);
    if (ok) {
        delivery->documents = (int64_t)delivery->count;
        delivery->misfits = misfits;
    }
    return ok;
}

bool deliver_by_rule(struct delivery *delivery, struct error *err) {
    if (delivery->route.kind == RULE_CASCADE) {
        return cascade_deliver(delivery, err);
    }
    struct conflict conflict = {0};
    bool ok = try_transaction(delivery, &conflict, err);
    for (int conflicts = 1; !ok && err->code == ERROR_WRITE_CONFLICT && conflicts < CONFLICTS_MAX; conflicts++) {
        ok = try_transaction(delivery, &conflict, err);
    }
    buffer_free(&conflict.key);
    return ok;
}

/* A target's failure is left to the report. */
static bool deliver_chosen(struct operation *op, struct engine *engine, struct outbox_choice choice,
                           deliver_function deliver, struct error *err) {
    struct error reported;
    return delivery_run_all(op, engine, choice, deliver, &reported) || operation_check_now(op, err);
}

bool deliver_pending(struct operation *op, struct engine *engine, const struct collection *source, struct error *err) {
    struct outbox_choice choice = outbox_choose_all(engine);
    choice.source = source != NULL ? source->id : 0;
    if (horizon_mode(engine->horizon) == HORIZON_BRAKE) {
        choice.kinds &= ~RULE_BIT(RULE_CASCADE);
    }
    return deliver_chosen(op, engine, choice, deliver_by_rule, err);
}

static bool deliver_despite_brake(struct delivery *delivery, struct error *err) {
    return (delivery->route.kind == RULE_CASCADE ? cascade_deliver_despite_brake : deliver_by_rule)(delivery, err);
}

static bool sweep_before_drop(struct operation *op, struct collection *collection, const struct schema *schema,
                              struct error *err) {
    struct sweep_order order = {collection_horizon(collection), .purges = true};
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        if (index_expires(index) && !sweep_index(op, collection, index->id, order, NULL, err)) {
            return error_set(err, err->code,
                             "what has expired in \"%s\" cannot be handed to its expiry rules, so only dropDatabase "
                             "can drop it now: %s",
                             schema->ns, err->message);
        }
    }
    return true;
}

bool deliver_before_drop(struct operation *op, struct engine *engine, const char *ns, struct error *err) {
    struct collection *collection = catalog_find(engine, ns);
    const struct schema *schema = collection != NULL ? collection_schema(collection) : NULL;
    bool ok = true;
    if (schema != NULL && rules_include(schema, RULES_WITH_TARGETS)) {
        ok = sweep_before_drop(op, collection, schema, err);
        struct outbox_choice choice = outbox_choose_all(engine);
        choice.source = collection->id;
        ok = ok && deliver_chosen(op, engine, choice, deliver_despite_brake, err);
    }
    schema_release(schema);
    collection_release(collection);
    return ok;
}

bool deliver_cancel_database(struct operation *op, struct engine *engine, const char *database, struct error *err) {
    struct outbox_choice choice = outbox_choose_all(engine);
    choice.database = database;
    choice.failures = UINT64_MAX;
    return delivery_run_all(op, engine, choice, delivery_commit_done, err);
}
