#include "doc/match/removal.h"

#include "doc/match/schema.h"

enum { VERDICT_UNKNOWN = VERDICT_MAY_FAIL | VERDICT_MAY_PASS };

/* `path` starts where the site's first `depth` parts end. */
static enum removal_reach reach_from(struct removal_site site, size_t depth, const struct path *path) {
    bool by_position = false;
    bool goes_inside = false;
    for (const struct path_part *part = path->parts; part < path->parts + path->count; part++) {
        if (depth < site.path->count && slice_equal(part->name, site.path->parts[depth].name)) {
            depth++;
            continue;
        }
        if (depth < site.path->count && (part->position < 0 || depth == 0)) {
            return REACH_APART;
        }
        by_position |= part->position >= 0;
        goes_inside = true;
    }
    if (depth < site.path->count) {
        return REACH_AROUND;
    }
    return by_position ? REACH_BY_POSITION : goes_inside ? REACH_INSIDE : REACH_AT;
}

enum removal_reach removal_reach(struct removal_site site, const struct path *path) {
    return reach_from(site, 0, path);
}

static unsigned negated(unsigned verdict) {
    unsigned fails = verdict & (VERDICT_MAY_FAIL | VERDICT_THEN_FAILS);
    return fails << 1 | (verdict & ~fails) >> 1;
}

/* In of_schema() and its helpers, the schema is about the value to which the site's first `depth` parts lead. */
static unsigned of_schema(struct removal_site site, size_t depth, const struct json_schema *schema);

static unsigned of_branches(struct removal_site site, size_t depth, const struct schema_rule *rule) {
    unsigned verdict = 0;
    for (size_t i = 0; i < rule->branch_count; i++) {
        verdict |= of_schema(site, depth, rule->branches[i].schema);
    }
    return verdict;
}

/* For required, properties and dependencies. Only a dotted name can cross an array. */
static unsigned of_named_fields(struct removal_site site, size_t depth, const struct schema_rule *rule) {
    unsigned verdict = rule->kind == RULE_DEPENDENCIES ? of_branches(site, depth, rule) : 0;
    for (const struct schema_branch *branch = rule->branches; branch < rule->branches + rule->branch_count; branch++) {
        enum removal_reach reach = reach_from(site, depth, &branch->path);
        if (reach >= REACH_AT && !site.of_elements) {
            verdict |= rule->kind == RULE_REQUIRED ? VERDICT_MAY_FAIL : VERDICT_MAY_PASS;
        } else if (branch->path.count > 1 &&
                   (reach > REACH_AT || (reach == REACH_AROUND && rule->kind == RULE_PROPERTIES))) {
            verdict |= VERDICT_UNKNOWN;
        } else if (rule->kind == RULE_PROPERTIES && (reach == REACH_AROUND || reach == REACH_AT)) {
            verdict |= of_schema(site, min_size(depth + branch->path.count, site.path->count), branch->schema);
        }
    }
    return verdict;
}

static unsigned of_keyword(struct removal_site site, size_t depth, const struct schema_rule *rule) {
    bool loses_elements = depth == site.path->count;
    bool loses_field = depth + 1 == site.path->count && !site.of_elements;
    bool shrinks = rule->subject == SUBJECT_ARRAY ? loses_elements : rule->subject == SUBJECT_DOCUMENT && loses_field;
    if (loses_elements && rule->subject == SUBJECT_DOCUMENT) {
        return 0;
    }
    switch (rule->kind) {
    case RULE_ENUM:
        return VERDICT_UNKNOWN;
    case RULE_ALL_OF:
    case RULE_ANY_OF:
        return of_branches(site, depth, rule);
    case RULE_ONE_OF:
        return of_branches(site, depth, rule) != 0 ? VERDICT_UNKNOWN : 0;
    case RULE_NOT:
        return negated(of_schema(site, depth, rule->schema));
    case RULE_MIN_COUNT:
        return shrinks && rule->count > 0 ? VERDICT_MAY_FAIL : 0;
    case RULE_MAX_COUNT:
        return shrinks ? VERDICT_MAY_PASS : 0;
    case RULE_UNIQUE_ITEMS:
        return shrinks ? VERDICT_MAY_PASS : VERDICT_UNKNOWN;
    case RULE_ITEMS:
    case RULE_ADDITIONAL_ITEMS:
        if (shrinks) {
            return rule->branch_count > 0 ? VERDICT_UNKNOWN : VERDICT_MAY_PASS; /* Elements change their positions. */
        }
        return of_branches(site, depth, rule) | of_schema(site, depth, rule->schema);
    case RULE_REQUIRED:
    case RULE_PROPERTIES:
    case RULE_DEPENDENCIES:
        return of_named_fields(site, depth, rule);
    case RULE_PATTERN_PROPERTIES:
    case RULE_ADDITIONAL_PROPERTIES:
        return shrinks ? VERDICT_MAY_PASS
                       : of_branches(site, depth + 1, rule) | of_schema(site, depth + 1, rule->schema);
    default:
        return 0;
    }
}

static unsigned of_schema(struct removal_site site, size_t depth, const struct json_schema *schema) {
    unsigned verdict = 0;
    for (size_t i = 0; schema != NULL && i < schema->rule_count; i++) {
        verdict |= of_keyword(site, depth, &schema->rules[i]);
    }
    return verdict;
}

static bool passes_with(struct removal_site site, const struct match *leaf, struct value value) {
    struct arena arena = {0};
    struct error err;
    bool passes = false;
    bool ok =
        match_test(leaf, document_with_path(&arena, document_empty(), site.path, value), &arena, NULL, &passes, &err);
    arena_free(&arena);
    return passes || !ok;
}

/* Whether the condition can be about an array as a whole. */
static bool weighs_array(const struct match *leaf) {
    for (size_t i = 0; leaf->kind == MATCH_IN && i < leaf->value_count; i++) {
        if (leaf->values[i].type == BSON_TYPE_ARRAY) {
            return true;
        }
    }
    return leaf->kind == MATCH_SIZE || leaf->operand.type == BSON_TYPE_ARRAY;
}

static unsigned of_leaf(struct removal_site site, const struct match *leaf) {
    enum removal_reach reach = removal_reach(site, &leaf->path);
    bool stays = reach == REACH_AROUND || (reach == REACH_AT && site.of_elements);
    if (reach == REACH_APART || (stays && leaf->kind == MATCH_EXISTS) ||
        (stays && leaf->kind == MATCH_TYPE &&
         (reach == REACH_AROUND || (leaf->types & match_type_bit(BSON_TYPE_ARRAY)) != 0))) {
        return 0;
    }
    if (reach == REACH_AROUND || reach == REACH_BY_POSITION) {
        return VERDICT_UNKNOWN;
    }
    if (passes_with(site, leaf, value_missing())) {
        /* Across an array, a field that is missing does not always count as null. */
        return site.of_elements ? VERDICT_UNKNOWN
                                : VERDICT_MAY_PASS | (site.path->count == 1 ? VERDICT_THEN_PASSES : 0);
    }
    return site.of_elements && (weighs_array(leaf) || passes_with(site, leaf, value_array(document_empty())))
               ? VERDICT_UNKNOWN
               : VERDICT_MAY_FAIL | VERDICT_THEN_FAILS;
}

/* The children of an AND or, if each is negated first, of a NOR or a NOT. */
static unsigned of_all(struct removal_site site, const struct match *filter, bool negates) {
    unsigned any = 0;
    unsigned each = VERDICT_THEN_PASSES;
    for (size_t i = 0; i < filter->child_count; i++) {
        unsigned verdict = removal_verdict(site, &filter->children[i]);
        verdict = negates ? negated(verdict) : verdict;
        any |= verdict;
        each &= verdict;
    }
    bool cannot_pass = (any & VERDICT_THEN_FAILS) != 0 && !site.of_elements;
    return (any & ~VERDICT_THEN_PASSES & ~(cannot_pass ? VERDICT_MAY_PASS : 0)) | each;
}

static bool expr_reads(const struct expr *expr, struct slice name) {
    struct arena arena = {0};
    struct buffer names = {.arena = &arena};
    bool reads = !expr_add_fields_read(expr, &names);
    for (size_t i = 0; i < BUFFER_COUNT(&names, struct slice); i++) {
        reads |= slice_equal(BUFFER_ITEMS(&names, struct slice)[i], name);
    }
    arena_free(&arena);
    return reads;
}

unsigned removal_verdict(struct removal_site site, const struct match *filter) {
    switch (filter->kind) {
    case MATCH_AND:
        return of_all(site, filter, false);
    case MATCH_NOR:
    case MATCH_NOT:
        return of_all(site, filter, true);
    case MATCH_OR:
        return negated(of_all(site, filter, true));
    case MATCH_EXPR:
        return expr_reads(filter->expr, site.path->parts[0].name) ? VERDICT_UNKNOWN : 0;
    case MATCH_SCHEMA:
        return of_schema(site, 0, filter->schema);
    default:
        return filter->path.count > 0 ? of_leaf(site, filter) : 0;
    }
}

/* A $jsonSchema is taken not to compare dates: only its `enum` could, by listing every date that the field may have. */
bool removal_weighs_date(struct removal_site site, const struct match *filter) {
    if (filter->path.count > 0) {
        return filter->kind != MATCH_EXISTS && filter->kind != MATCH_TYPE && filter->kind != MATCH_SIZE &&
               !(filter->kind == MATCH_EQ && value_is_nullish(filter->operand)) &&
               removal_reach(site, &filter->path) != REACH_APART;
    }
    bool weighs = filter->kind == MATCH_EXPR && expr_reads(filter->expr, site.path->parts[0].name);
    for (size_t i = 0; i < filter->child_count; i++) {
        weighs |= removal_weighs_date(site, &filter->children[i]);
    }
    return weighs;
}
