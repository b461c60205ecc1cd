/* data/schema/rules.h: a collection's expiry rules, as read from its option `expiryRules` (docs/rules.md).
 *
 * Ownership: they are immutable, but for `activity`, and live as long as the schema that holds them. schema->rules is
 * NULL for a collection that has none, which is all that such a collection pays.
 * Invariant:
 *   RULES-1  A rule that names an index does nothing until that index is ready and has a lifetime: it *waits*. */
#pragma once

#include <stdatomic.h>

#include "data/schema/schema.h"

enum {
    RULES_MAX = 16, /* Of one collection. */
    RULE_NAME_MAX = 64,
    RULE_PATHS_MAX = 32,
    RULE_GROUP_FIELDS_MAX = 64,
    RULES_SIZE_MAX = 64 * KIB,
};

#define RULES_OPTION "expiryRules"
/* The field of a roll-up's target that holds what $avg, $first and $last need in order to go on. */
#define ROLL_UP_STATE_FIELD "_rollUp"

enum expiry_rule_kind { RULE_UNSET, RULE_PULL, RULE_SLIDE, RULE_ARCHIVE, RULE_ROLL_UP, RULE_CASCADE, RULE_EVICT };

#define RULE_BIT(kind) (1U << (kind))
enum {
    RULES_THAT_TRIM = RULE_BIT(RULE_UNSET) | RULE_BIT(RULE_PULL),
    RULES_WITH_TARGETS = RULE_BIT(RULE_ARCHIVE) | RULE_BIT(RULE_ROLL_UP) | RULE_BIT(RULE_CASCADE),
};

enum roll_up_operator { ROLL_UP_SUM, ROLL_UP_MIN, ROLL_UP_MAX, ROLL_UP_AVG, ROLL_UP_FIRST, ROLL_UP_LAST };

/* One output of a group. $count is a sum of ones. */
struct roll_up_field {
    const char *name;
    enum roll_up_operator op;
    const struct expr *argument;
};

/* What a rule has done on this server. It is not stored, and every version of the rule shares it. */
struct rule_activity {
    /* Documents that were trimmed, slid, archived, rolled up, removed by a cascade, or evicted. Add to it once the
     * commit has succeeded. The report, the page and the metrics show it. */
    _Atomic int64_t documents;
    _Atomic int64_t misfits; /* See data/rules/roll_up.h. */
    atomic_int references;
};

struct expiry_rule {
    const char *name;
    enum expiry_rule_kind kind;
    struct slice spec; /* As listCollections shows it. */
    struct rule_activity *activity;

    /* unset and pull. */
    const struct path *paths; /* The fields, or the one array. */
    size_t path_count;
    struct path at; /* The date: for pull, inside an element, with a count of 0 if the elements are the dates. */
    int64_t after_ms;

    /* The other kinds. */
    const char *index_name;
    const struct index *index; /* NULL while the rule waits. */

    struct path not_after; /* slide: its count is 0 if there is none. */

    const char *target;          /* archive, rollUp and cascade: a collection's name, in the same database. */
    const struct expr *group_id; /* rollUp, as are the next six. */
    const char *group_id_field; /* If the _id is a document of one field: $group makes that null where it is missing. */
    const struct roll_up_field *group_fields;
    size_t group_field_count;
    const struct slice *group_reads; /* The top-level fields that the group reads, */
    size_t group_read_count;
    bool group_reads_all;      /* unless it needs the whole document. */
    struct path foreign_field; /* cascade. */

    int64_t max_bytes; /* evict: these two are INT64_MAX if they are not set. */
    int64_t max_documents;
};

struct expiry_rules {
    struct expiry_rule *items;
    size_t count;
    uint32_t kinds; /* A RULE_BIT() for each, whether or not it waits. */
};

/* Whether the schema has a rule of any of these kinds, given as RULE_BIT()s. */
static inline bool rules_include(const struct schema *schema, uint32_t kinds) {
    return schema->rules != NULL && (schema->rules->kinds & kinds) != 0;
}

static inline bool rule_is(const struct expiry_rule *rule, uint32_t kinds) {
    return (RULE_BIT(rule->kind) & kinds) != 0;
}

/* `FOR_EACH_RULE (rule, schema->rules) { ... }`. The rules may be NULL. */
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name being declared.
#define FOR_EACH_RULE(rule, rules)                                                                                     \
    for (const struct expiry_rule *rule = (rules) != NULL ? (rules)->items : NULL;                                     \
         rule != NULL && rule < (rules)->items + (rules)->count; rule++)
// NOLINTEND(bugprone-macro-parentheses)

/* As users write it: "unset", "rollUp", ... */
const char *rule_kind_name(enum expiry_rule_kind kind);
/* NULL if there is none. `rules` may be NULL. */
const struct expiry_rule *rules_find(const struct expiry_rules *rules, const char *name);
/* The TTL index that the rule names; NULL if it names none, or waits. */
const struct index *rule_find_index(const struct expiry_rule *rule, const struct schema *schema);

/* Those of the archive, rollUp and cascade rules that get this document as it is removed: bit i for rules->items[i].
 * They are the rules of each index that has expired it by until_ms, or that would be the first to. A document without a
 * deadline, which only a cascade can expire, falls under all that do not wait. */
uint32_t rules_receiving(const struct schema *schema, struct slice document, int64_t until_ms);
/* Whether the two have the same such rules. */
bool rules_have_same_targets(const struct schema *a, const struct schema *b);
/* Fails if the rule cannot write to this collection. */
MUST_USE bool rule_check_target(const struct expiry_rule *rule, const struct schema *target, struct error *err);

/* The evict rule, or NULL if there is none or it waits. */
const struct expiry_rule *rules_find_budget(const struct schema *schema);

static inline bool rule_is_exceeded(const struct expiry_rule *budget, int64_t documents, int64_t bytes) {
    return documents > budget->max_documents || bytes > budget->max_bytes;
}

/* Reads the option's array, and checks each rule by itself. *out is NULL for an empty one. It borrows the bytes and the
 * collation, which may be NULL, and its rules have no index or activity. */
MUST_USE bool rules_parse(struct slice list, const struct collation *collation, struct arena *arena,
                          struct expiry_rules **out, struct error *err);
/* For schema_new(), once the schema has its options and indexes. Rules that `previous` (which may be NULL) also has
 * keep their activity. */
MUST_USE bool rules_attach(struct schema *schema, const struct schema *previous, struct arena *arena,
                           struct error *err);

/* Fails if the rules of `next` conflict with each other, or with its indexes or options. Call it before a schema is
 * made or altered; `before` is NULL for a new collection, whose rules alone may name an index that is absent. */
MUST_USE bool rules_check(const struct schema *before, const struct schema *next, struct error *err);
