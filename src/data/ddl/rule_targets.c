#include "data/ddl/rule_targets.h"

#include "base/key_table.h"
#include "data/core/workspace.h"
#include "data/schema/rules.h"

/* A breadth-first walk from one rule's target. */
struct walk {
    struct engine *engine;
    const struct schema *origin;
    struct arena arena;
    struct key_table reached; /* By ns with its NUL: the name of the collection that leads there. */
};

/* NULL if there is none, or if that is the origin under a name that it is giving up. */
static const struct schema *look_up(struct walk *walk, const char *ns) {
    struct collection *collection = catalog_find(walk->engine, ns);
    if (collection == NULL) {
        return NULL;
    }
    const struct schema *schema = collection_schema(collection);
    collection_release(collection);
    schema_keep(schema, &walk->arena);
    schema_release(schema);
    return memcmp(schema->uuid, walk->origin->uuid, SCHEMA_UUID_SIZE) != 0 ? schema : NULL;
}

static const char *reach(struct walk *walk, const char *from, const struct expiry_rule *rule) {
    const char *ns = arena_format(&walk->arena, "%s.%s", walk->origin->database, rule->target);
    struct slice key = slice_of(ns, strlen(ns) + 1);
    if (key_table_find(&walk->reached, key) == NULL) {
        key_table_add(&walk->reached, key, (void *)from);
    }
    return ns;
}

static bool check_rule(struct walk *walk, const char *ns, const struct expiry_rule *rule, struct error *err) {
    walk->reached = (struct key_table){.arena = &walk->arena};
    const char *target_ns = reach(walk, ns, rule);
    for (const struct key_entry *entry = walk->reached.first; entry != NULL; entry = entry->next) {
        const char *next_ns = (const char *)entry->key;
        if (strcmp(next_ns, ns) == 0) {
            return error_set(err, ERROR_INVALID_OPTIONS,
                             "expiry rule \"%s\" would make a loop: it ends in a rule of \"%s\" that writes to \"%s\"",
                             rule->name, (const char *)entry->value, ns);
        }
        const struct schema *next = look_up(walk, next_ns);
        const struct expiry_rules *rules = next != NULL ? next->rules : NULL;
        FOR_EACH_RULE (onward, rules) {
            if (onward->target != NULL) {
                reach(walk, next_ns, onward);
            }
        }
    }
    const struct schema *target = look_up(walk, target_ns);
    if (!workspace_check_name(target_ns, err)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "expiry rule \"%s\" cannot write to \"%s\", which is the server's own", rule->name, target_ns);
    }
    return target == NULL || rule_check_target(rule, target, err);
}

bool rule_targets_check(struct engine *engine, const struct schema *schema, const char *ns, struct error *err) {
    if (!rules_include(schema, RULES_WITH_TARGETS)) {
        return true;
    }
    if (!slice_is(catalog_database_of(ns), schema->database)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "the expiry rules of \"%s\" write to other collections of its database, so it cannot move to "
                         "another; first lift them with collMod",
                         schema->ns);
    }
    struct walk walk = {engine, schema};
    bool ok = true;
    FOR_EACH_RULE (rule, schema->rules) {
        ok = ok && (rule->target == NULL || check_rule(&walk, ns, rule, err));
    }
    arena_free(&walk.arena);
    return ok;
}
