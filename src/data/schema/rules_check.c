/* Holds the rules of data/schema/rules.h against each other, and against their collection's indexes and options. */
#include "data/schema/rules.h"
#include "data/schema/trim_effect.h"
#include "doc/match/match.h"

static bool paths_overlap(const struct path *a, const struct path *b) {
    return a->count > 0 && b->count > 0 && (path_starts_with(a, b) || path_starts_with(b, a));
}

static bool filter_reads(const struct match *filter, const struct path *path) {
    if (filter->path.count > 0) {
        return paths_overlap(&filter->path, path);
    }
    for (size_t i = 0; i < filter->child_count; i++) {
        if (filter_reads(&filter->children[i], path)) {
            return true;
        }
    }
    return false;
}

/* A change at the path would move a document's deadline, or take it away. */
static bool check_spares_indexes(const struct schema *schema, const struct expiry_rule *rule, const struct path *path,
                                 struct error *err) {
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        if (index->lifetime_s >= 0 && index->rule == NULL &&
            (paths_overlap(&index->fields[0].path, path) ||
             (index->filter != NULL && filter_reads(index->filter, path)))) {
            return error_set(err, ERROR_INVALID_OPTIONS,
                             "expiry rule \"%s\" removes \"%s\", which the TTL index \"%s\" needs", rule->name,
                             path->text.data, index->name);
        }
    }
    return true;
}

/* An unset rule may remove its own date along with the fields. */
static bool check_spares_rules(const struct schema *schema, const struct expiry_rule *rule, const struct path *path,
                               struct error *err) {
    FOR_EACH_RULE (other, schema->rules) {
        for (size_t i = 0; i < other->path_count; i++) {
            if (&other->paths[i] != path && paths_overlap(&other->paths[i], path)) {
                return error_set(err, ERROR_INVALID_OPTIONS,
                                 "\"%s\" of expiry rule \"%s\" overlaps \"%s\" of expiry rule \"%s\"", path->text.data,
                                 rule->name, other->paths[i].text.data, other->name);
            }
        }
        if (other != rule && paths_overlap(other->kind == RULE_UNSET ? &other->at : &other->not_after, path)) {
            return error_set(err, ERROR_INVALID_OPTIONS,
                             "expiry rule \"%s\" removes \"%s\", which expiry rule \"%s\" needs for its date",
                             rule->name, path->text.data, other->name);
        }
    }
    return true;
}

static bool check_trimming(const struct schema *schema, const struct expiry_rule *rule, struct error *err) {
    for (size_t i = 0; i < rule->path_count; i++) {
        const struct path *path = &rule->paths[i];
        if (slice_is(path->parts[0].name, "_id")) {
            return error_set(err, ERROR_INVALID_OPTIONS, "expiry rule \"%s\" cannot change _id", rule->name);
        }
        if (!check_spares_indexes(schema, rule, path, err) || !check_spares_rules(schema, rule, path, err)) {
            return false;
        }
    }
    return trim_check(schema, rule, err);
}

/* RULES-1. Only mongorestore has a reason to give a rule before its index, and it uses create. */
static bool check_index(const struct schema *before, const struct expiry_rule *rule, const struct schema *next,
                        struct error *err) {
    const struct index *index = schema_index_named(next, slice_from_text(rule->index_name));
    const struct expiry_rule *was = before != NULL ? rules_find(before->rules, rule->name) : NULL;
    bool named_it = was != NULL && was->index_name != NULL && strcmp(was->index_name, rule->index_name) == 0;
    if (rule->kind == RULE_SLIDE && index != NULL && slice_is(index->fields[0].path.parts[0].name, "_id")) {
        return error_set(err, ERROR_INVALID_OPTIONS, "expiry rule \"%s\" cannot change _id", rule->name);
    }
    if (rule->index != NULL || (before == NULL && index == NULL) || (named_it && was->index == NULL)) {
        return true;
    }
    if (named_it) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "expiry rule \"%s\" needs the TTL index \"%s\"; first take the rule out of " RULES_OPTION
                         " with collMod",
                         rule->name, rule->index_name);
    }
    return error_set(err, index == NULL ? ERROR_INDEX_NOT_FOUND : ERROR_INVALID_OPTIONS,
                     "expiry rule \"%s\" names the index \"%s\", which %s", rule->name, rule->index_name,
                     index == NULL ? "does not exist; create it first" : "has no expireAfterSeconds");
}

static bool same_text(const char *a, const char *b) {
    return a != NULL && b != NULL && strcmp(a, b) == 0;
}

/* Why the two cannot stand together, or NULL. */
static const char *conflict_between(const struct expiry_rule *a, const struct expiry_rule *b) {
    bool same_index = same_text(a->index_name, b->index_name);
    if (same_text(a->target, b->target) && a->kind != b->kind) {
        return "put the same collection to different uses";
    }
    if (a->kind != b->kind) {
        return NULL;
    }
    switch (a->kind) {
    case RULE_EVICT:
        return "both set a budget for the collection";
    case RULE_SLIDE:
        return same_index ? "slide the same index" : NULL;
    case RULE_ARCHIVE:
    case RULE_ROLL_UP:
        return same_index && same_text(a->target, b->target) ? "would put each document into the target twice" : NULL;
    default:
        return NULL;
    }
}

static bool check_rule(const struct schema *before, const struct schema *next, const struct expiry_rule *rule,
                       struct error *err) {
    for (const struct expiry_rule *earlier = next->rules->items; earlier < rule; earlier++) {
        const char *conflict = conflict_between(earlier, rule);
        if (conflict != NULL) {
            return error_set(err, ERROR_INVALID_OPTIONS, "expiry rules \"%s\" and \"%s\" %s", earlier->name, rule->name,
                             conflict);
        }
    }
    if (next->series != NULL &&
        !rule_is(rule, RULE_BIT(RULE_ARCHIVE) | RULE_BIT(RULE_ROLL_UP) | RULE_BIT(RULE_EVICT))) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a time-series collection can have archive, rollUp and evict rules, but not \"%s\", which is "
                         "of the kind %s",
                         rule->name, rule_kind_name(rule->kind));
    }
    if (rule->kind == RULE_SLIDE && !slide_check(next, rule, err)) {
        return false;
    }
    return rule_is(rule, RULES_THAT_TRIM) ? check_trimming(next, rule, err) : check_index(before, rule, next, err);
}

bool rules_check(const struct schema *before, const struct schema *next, struct error *err) {
    if (next->rules != NULL && next->capped) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a capped collection cannot have " RULES_OPTION "; use an evict rule in place of the cap");
    }
    FOR_EACH_RULE (rule, next->rules) {
        if (!check_rule(before, next, rule, err)) {
            return false;
        }
    }
    return true;
}

bool rule_check_target(const struct expiry_rule *rule, const struct schema *target, struct error *err) {
    const char *unfit = target->view_on != NULL  ? "view"
                        : target->capped         ? "capped collection"
                        : target->series != NULL ? "time-series collection"
                                                 : NULL;
    return unfit == NULL || error_set(err, ERROR_INVALID_OPTIONS, "expiry rule \"%s\" cannot write to the %s \"%s\"",
                                      rule->name, unfit, target->ns);
}
