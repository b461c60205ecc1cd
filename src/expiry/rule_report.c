#include "expiry/rule_report.h"

#include "base/key_table.h"
#include "data/core/outbox.h"
#include "data/core/state.h"
#include "data/schema/rule_index.h"
#include "data/ttl/evict.h"
#include "data/write/cascade.h"

/* Lasts as long as the arena. NULL for no collection. */
static const struct schema *schema_in(struct collection *collection, struct arena *arena) {
    const struct schema *schema = collection != NULL ? collection_schema(collection) : NULL;
    if (schema != NULL) {
        schema_keep(schema, arena);
    }
    schema_release(schema);
    return schema;
}

/* Adds it as a lifted one, unless it is there. */
static struct rule_report *report_for(struct key_table *reports, const char *ns, const char *name) {
    struct buffer key = {.arena = reports->arena};
    buffer_add(&key, slice_of(ns, strlen(ns) + 1));
    buffer_add(&key, slice_from_text(name));
    const struct key_entry *known = key_table_find(reports, buffer_slice(&key));
    if (known != NULL) {
        return known->value;
    }
    struct rule_report *report = ARENA_NEW(reports->arena, struct rule_report);
    *report = (struct rule_report){.ns = ns, .name = name, .is_lifted = true};
    key_table_add(reports, buffer_slice(&key), report);
    return report;
}

static bool scans_target(struct engine *engine, const struct schema *schema, const struct expiry_rule *rule,
                         struct arena *arena) {
    struct collection *found = catalog_find(engine, arena_format(arena, "%s.%s", schema->database, rule->target));
    const struct schema *target = schema_in(found, arena);
    collection_release(found);
    return target != NULL && cascade_index(rule, schema->collation, target) == NULL;
}

static void add_rules(struct key_table *reports, struct collection *collection) {
    struct arena *arena = reports->arena;
    const struct schema *schema = schema_in(collection, arena);
    FOR_EACH_RULE (rule, schema->rules) {
        bool names_index = rule->index_name != NULL;
        *report_for(reports, schema->ns, rule->name) = (struct rule_report){
            .ns = schema->ns,
            .name = rule->name,
            .kind = rule->kind,
            .index_name = names_index ? rule->index_name : arena_format(arena, RULE_INDEX_PREFIX "%s", rule->name),
            .target = rule->target,
            .waits = names_index && rule->index == NULL,
            .scans_target = rule->kind == RULE_CASCADE && scans_target(collection->engine, schema, rule, arena),
            .is_over_budget = rule == evict_rule_exceeded(schema, collection_size(collection)),
            .documents = rule->activity->documents,
            .misfits = rule->activity->misfits,
        };
    }
}

static void add_queue(struct rule_report *report, const struct outbox_status *queue, int64_t now_ms) {
    if (report->is_lifted) {
        report->kind = queue->route.kind;
        report->target = queue->route.target_ns + catalog_database_of(queue->route.target_ns).size + 1;
    }
    report->pending += queue->documents;
    report->pending_bytes += queue->bytes;
    report->lag_ms = max_int64(report->lag_ms, add_saturating(now_ms, -max_int64(queue->since_ms, -INT64_MAX)));
    if (queue->failure.code != 0) {
        report->failure = queue->failure;
    }
}

struct rule_reports rule_reports(struct engine *engine, const char *database, struct collection *collection,
                                 struct arena *arena) {
    struct key_table reports = {.arena = arena};
    struct collection_list list =
        collection != NULL ? (struct collection_list){&collection, 1} : catalog_list(engine, database, arena);
    for (size_t i = 0; i < list.count; i++) {
        add_rules(&reports, list.items[i]);
    }
    struct outbox_listing queues = outbox_list(engine, arena);
    for (const struct outbox_status *queue = queues.items; queues.count-- > 0; queue++) {
        struct collection *source = catalog_find_id(engine, queue->route.source);
        const char *ns = source != NULL ? schema_in(source, arena)->ns : queue->route.ns;
        if (collection != NULL ? source == collection
                               : database == NULL || slice_is(catalog_database_of(ns), database)) {
            add_queue(report_for(&reports, ns, queue->route.rule_name), queue, horizon_clock_ms(engine->horizon));
        }
        collection_release(source);
    }
    struct rule_report *items = ARENA_ARRAY(arena, struct rule_report, reports.count);
    size_t count = 0;
    for (const struct key_entry *entry = reports.first; entry != NULL; entry = entry->next) {
        items[count++] = *(const struct rule_report *)entry->value;
    }
    return (struct rule_reports){items, count};
}
