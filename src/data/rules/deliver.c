#include "data/rules/deliver.h"

#include "data/ddl/names.h"
#include "data/rules/archive.h"
#include "data/rules/roll_up.h"
#include "data/ttl/sweep.h"
#include "data/write/cascade.h"
#include "doc/builder.h"
#include "doc/update/update.h"

static bool deliver_to_target(struct delivery *delivery, struct error *err) {
    struct slice collation = delivery->route.collation;
    struct slice options =
        collation.size > 0 ? document_with(&delivery->arena, document_empty(), "collation", value_document(collation))
                           : collation;
    struct collection *target = NULL;
    bool ok = catalog_ensure(delivery->engine, delivery->route.target_ns, options, &target, NULL, err) &&
              (delivery->route.kind == RULE_ARCHIVE ? archive_write : roll_up_write)(delivery, target, err);
    collection_release(target);
    return ok;
}

bool deliver_by_rule(struct delivery *delivery, struct error *err) {
    return (delivery->route.kind == RULE_CASCADE ? cascade_deliver : deliver_to_target)(delivery, err);
}

/* It fails only if the operation is stopped. The report shows a target's failure. */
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
