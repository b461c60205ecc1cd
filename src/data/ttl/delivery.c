#include "data/ttl/delivery.h"

#include "base/logger.h"
#include "data/core/state.h"
#include "log/log.h"
#include "store/events.h"

static bool read_messages(struct delivery *delivery, struct error *err) {
    struct arena *arena = &delivery->arena;
    struct buffer items = {.arena = arena};
    for (size_t i = 0; i < delivery->turn->count; i++) {
        const struct outbox_part *part = &delivery->turn->messages[i];
        struct slice value;
        if (!store_get(store_latest(delivery->engine->store), STORE_OUTBOX_TABLE,
                       OUTBOX_KEY(OUTBOX_MESSAGE, part->number), arena, &value, err)) {
            return false;
        }
        if (value.data == NULL) {
            return error_set(err, ERROR_NOT_WRITABLE_PRIMARY, "another member has delivered these documents");
        }
        struct outbox_message message = delivery->last_message = outbox_message_decode(value);
        if (i == 0) {
            delivery->route = outbox_route_decode(message.route);
        }
        for (uint32_t passed = 0; passed < part->delivered; passed++) {
            outbox_item_take(&message.items);
        }
        while (message.items.size > 0) {
            *BUFFER_PUSH(&items, struct outbox_item) = outbox_item_take(&message.items);
        }
    }
    delivery->items = BUFFER_ITEMS(&items, struct outbox_item);
    delivery->count = BUFFER_COUNT(&items, struct outbox_item);
    return true;
}

static bool read_rule(struct delivery *delivery, struct error *err) {
    struct expiry_rules *rules = NULL;
    if (!collation_parse(delivery->route.collation, &delivery->arena, &delivery->collation, err) ||
        !rules_parse(delivery->route.rules, delivery->collation, &delivery->arena, &rules, err)) {
        return false;
    }
    delivery->rule = &rules->items[0];
    return true;
}

void delivery_stage_progress(const struct delivery *delivery, struct store_batch *batch, size_t from, size_t to) {
    const struct outbox_part *part = delivery->turn->messages;
    for (size_t start = 0; start < to; start += part->count, part++) {
        size_t end = start + part->count;
        if (end > to) {
            uint8_t value[sizeof(uint32_t)];
            store_le32(value, part->delivered + (uint32_t)(to - start));
            store_batch_put(batch, STORE_OUTBOX_TABLE, OUTBOX_KEY(OUTBOX_PROGRESS, part->number),
                            slice_of(value, sizeof value));
        } else if (end > from) {
            store_batch_delete(batch, STORE_OUTBOX_TABLE, OUTBOX_KEY(OUTBOX_MESSAGE, part->number));
            if (part->delivered > 0 || from > start) {
                store_batch_delete(batch, STORE_OUTBOX_TABLE, OUTBOX_KEY(OUTBOX_PROGRESS, part->number));
            }
        }
    }
}

bool delivery_commit_done(struct delivery *delivery, struct error *err) {
    struct store_batch *batch = store_batch_new(delivery->engine->store);
    for (size_t i = 0; delivery->route.kind == RULE_CASCADE && i < delivery->count; i++) {
        store_batch_delete(batch, STORE_OUTBOX_TABLE,
                           value_binary_bytes(document_get(delivery->items[i].document, OUTBOX_MARKER_FIELD)));
    }
    delivery_stage_progress(delivery, batch, 0, delivery->count);
    bool ok = log_commit(delivery->engine->log, delivery->op, batch, err);
    store_batch_free(batch);
    return ok;
}

/* The message keeps its number, so whoever has chosen it, as dropDatabase does, still finds it. */
bool delivery_set_last_aside(struct delivery *delivery, struct error *err) {
    uint64_t number = delivery->turn->messages[delivery->turn->count - 1].number;
    struct store_batch *batch = store_batch_new(delivery->engine->store);
    store_batch_delete(batch, STORE_OUTBOX_TABLE, OUTBOX_KEY(OUTBOX_PROGRESS, number));
    store_batch_put(batch, STORE_OUTBOX_TABLE, OUTBOX_KEY(OUTBOX_MESSAGE, number),
                    outbox_message_set_aside(delivery->last_message, &delivery->arena));
    bool ok = log_commit(delivery->engine->log, delivery->op, batch, err);
    store_batch_free(batch);
    return ok;
}

static void count_activity(const struct delivery *delivery) {
    struct collection *source = catalog_find_id(delivery->engine, delivery->route.source);
    const struct schema *schema = source != NULL ? collection_schema(source) : NULL;
    const struct expiry_rule *rule = schema != NULL ? rules_find(schema->rules, delivery->route.rule_name) : NULL;
    if (rule != NULL && rule->kind == delivery->route.kind) {
        rule->activity->documents += delivery->documents;
        rule->activity->misfits += delivery->misfits;
    }
    schema_release(schema);
    collection_release(source);
}

/* The error's text may quote a document, so only the report shows it. */
static void log_failure(const struct outbox_route *route, int code) {
    logger_write(LOGGER_WARNING, "EXPIRY",
                 "expiry rule \"%s\" of \"%s\" cannot write to \"%s\" (%s); it loses nothing and goes on trying; see "
                 "expiryReport",
                 route->rule_name, route->ns, route->target_ns, error_code_name(code));
}

/* Whether the operation has been stopped, or this member is no longer primary. Neither is the target's fault. */
static bool is_interrupted(struct operation *op, struct engine *engine) {
    struct error ignored;
    return !operation_check_now(op, &ignored) || !engine_is_writable(engine) ||
           op->term != operations_term(op->registry);
}

bool delivery_run(struct operation *op, struct engine *engine, const struct outbox_turn *turn, deliver_function deliver,
                  struct error *err) {
    struct delivery delivery = {.op = op, .engine = engine, .turn = turn};
    bool ok = read_messages(&delivery, err) && read_rule(&delivery, err) && deliver(&delivery, err);
    count_activity(&delivery);
    if (outbox_end_turn(engine, turn, ok || is_interrupted(op, engine) ? NULL : err) && delivery.rule != NULL &&
        !outbox_is_transient(err)) {
        log_failure(&delivery.route, err->code);
    }
    err->details = (struct slice){0};
    arena_free(&delivery.arena);
    return ok;
}

bool delivery_run_all(struct operation *op, struct engine *engine, struct outbox_choice choice,
                      deliver_function deliver, struct error *err) {
    struct outbox_turn turn;
    bool has_failed = false;
    while (operation_check_now(op, err) && outbox_await_turn(op, engine, &choice, &turn, err)) {
        struct error failure;
        if (turn.queue == NULL) {
            return !has_failed;
        }
        if (!delivery_run(op, engine, &turn, deliver, &failure)) {
            has_failed = true;
            *err = failure;
            if (is_interrupted(op, engine) || choice.failures == UINT64_MAX) {
                break;
            }
        }
    }
    return false;
}
