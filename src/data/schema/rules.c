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
        const struct index *index =
            rule->index_name != NULL ? schema_index_named(schema, slice_from_text(rule->index_name)) : NULL;
        rule->index = index != NULL && index_expires(index) && index->rule == NULL ? index : NULL;
        share_activity(rule, previous, arena);
    }
    schema->rules = rules;
    return true;
}
