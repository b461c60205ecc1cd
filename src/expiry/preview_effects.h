/* expiry/preview_effects.h: a dry run (expiry/preview.h) that also tells what the archive, rollUp, cascade and evict
 * rules of its index would do. */
#pragma once

#include "data/schema/rules.h"
#include "expiry/preview.h"

struct rule_effect {
    const struct expiry_rule *rule;
    /* What it would archive, roll up or evict at once; or for a cascade, the children of what the lifetime expires. */
    int64_t documents;
    int64_t misfits;   /* Among all with a deadline: those that would fail the target's validator, or the group. */
    bool scans_target; /* A cascade has no index to find the children by, so they have not been counted. */
};

struct rule_effects {
    struct rule_effect items[RULES_MAX];
    size_t count;
};

/* Like preview_rule(), for the rules of `schema` that name the index. What would be evicted counts as due. `schema` is
 * the collection's, or one with other rules, and must outlive *effects. */
MUST_USE bool preview_with_effects(struct operation *op, struct collection *collection, const struct schema *schema,
                                   struct slice spec, struct preview *out, struct rule_effects *effects,
                                   struct error *err);
