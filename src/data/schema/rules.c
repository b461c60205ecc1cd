#include "data/schema/rules.h"

#include "base/memory.h"

const struct expiry_rule *rules_find(const struct expiry_rules *rules, const char *name) {
    FOR_EACH_RULE (rule, rules) {
        if (strcmp(rule->name, name) == 0) {
            return rule;
        }
    }
    return NULL;
}

const struct index *rule_find_index(const struct expiry_rule *rule, const struct schema *schema) {
    const struct index *index =
        rule->index_name != NULL ? schema_index_named(schema, slice_from_text(rule->index_name)) : NULL;
    return index != NULL && index_expires(index) && index->rule == NULL ? index : NULL;
}

const struct expiry_rule *rules_find_budget(const struct schema *schema) {
    FOR_EACH_RULE (rule, schema->rules) {
        if (rule->kind == RULE_EVICT && rule->index != NULL) {
            return rule;
        }
    }
    return NULL;
}

/* The notAfter of a rule that slides the index counts as the index's own deadline. */
static int64_t deadline_under(const struct schema *schema, const struct index *index, struct slice document) {
    int64_t deadline_ms = index_deadline(index, document);
    for (const struct index *other = schema->indexes; other < schema->indexes + schema->index_count; other++) {
        if (other->rule != NULL && index_expires(other) && strcmp(other->rule->index_name, index->name) == 0) {
            deadline_ms = min_int64(deadline_ms, index_deadline(other, document));
        }
    }
    return deadline_ms;
}

/* Two indexes may both have expired a document, and have a rule each with the same target. */
static bool repeats(const struct expiry_rules *rules, uint32_t chosen, const struct expiry_rule *rule) {
    for (size_t i = 0; rule->kind != RULE_CASCADE && chosen >> i != 0; i++) {
        if ((chosen >> i & 1U) != 0 && strcmp(rules->items[i].target, rule->target) == 0) {
            return true;
        }
    }
    return false;
}

uint32_t rules_receiving(const struct schema *schema, struct slice document, int64_t until_ms) {
    size_t ttl_count = 0;
    for (size_t i = 0; i < schema->index_count; i++) {
        ttl_count += index_expires(&schema->indexes[i]);
    }
    until_ms = ttl_count > 1 ? max_int64(until_ms, schema_deadline(schema, document)) : until_ms;
    uint32_t chosen = 0;
    FOR_EACH_RULE (rule, schema->rules) {
        if (rule_is(rule, RULES_WITH_TARGETS) && rule->index != NULL && !repeats(schema->rules, chosen, rule) &&
            (ttl_count == 1 || deadline_under(schema, rule->index, document) <= until_ms)) {
            chosen |= 1U << (rule - schema->rules->items);
        }
    }
    return chosen;
}

static bool has_targets_of(const struct schema *schema, const struct schema *other) {
    FOR_EACH_RULE (rule, other->rules) {
        const struct expiry_rule *twin = rules_find(schema->rules, rule->name);
        if (rule_is(rule, RULES_WITH_TARGETS) && (twin == NULL || !slice_equal(twin->spec, rule->spec))) {
            return false;
        }
    }
    return true;
}

bool rules_have_same_targets(const struct schema *a, const struct schema *b) {
    return has_targets_of(a, b) && has_targets_of(b, a);
}

static void release_activity(void *resource) {
    struct rule_activity *activity = resource;
    if (--activity->references == 0) {
        free(activity);
    }
}

static void share_activity(struct expiry_rule *rule, const struct schema *previous, struct arena *arena) {
    const struct expiry_rule *before = previous != NULL ? rules_find(previous->rules, rule->name) : NULL;
    rule->activity =
        before != NULL && before->kind == rule->kind ? before->activity : memory_zeroed(sizeof *rule->activity);
    rule->activity->references++;
    arena_defer(arena, release_activity, rule->activity);
}

bool rules_attach(struct schema *schema, const struct schema *previous, struct arena *arena, struct error *err) {
    struct value list = document_get(schema->options, RULES_OPTION);
    struct expiry_rules *rules = NULL;
    if (list.type == BSON_TYPE_ARRAY && !rules_parse(list.bytes, schema->collation, arena, &rules, err)) {
        return false;
    }
    for (size_t i = 0; rules != NULL && i < rules->count; i++) {
        struct expiry_rule *rule = &rules->items[i];
        rule->index = rule_find_index(rule, schema);
        share_activity(rule, previous, arena);
    }
    schema->rules = rules;
    return true;
}
