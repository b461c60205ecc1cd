/* data/schema/rule_index.h: the indexes that expiry rules keep for themselves.
 *
 * An unset or pull rule has an index of the dates at which it will remove something, with the rule's seconds as its
 * lifetime. A slide rule with notAfter has a TTL index on that date. So they are built, swept, steered, reported and
 * erased like any TTL index. They follow the option `expiryRules`; users neither list nor drop them, and no plan uses
 * them. The spec of each holds its rule. */
#pragma once

#include "data/schema/definition.h"

/* The name of such an index is this and then the rule's. */
#define RULE_INDEX_PREFIX "expiryRules."

/* For schema_new(): sets `rule` and `trims` from the index's spec. */
MUST_USE bool rule_index_parse(struct index *index, struct arena *arena, struct error *err);

/* For schema_new(), once all indexes are parsed: takes the lifetime from that of a notAfter whose rule waits (RULES-1).
 * Otherwise a restore would remove documents before the rules of the index that slides could get them. */
void rule_index_await(struct index *index, const struct schema *schema);

/* For the spec of a notAfter's index, the name of the index that its rule slides, borrowed; for any other, NULL. */
const char *rule_index_slides(struct slice spec);
/* The spec of a plain TTL index on the same date. */
struct slice rule_index_without_rule(struct slice spec, struct arena *arena);

/* Makes the definition's indexes those that its options ask for, all ready. Any that it adds has the id 0, and is yet
 * to be built. */
MUST_USE bool rule_indexes_follow(struct definition *definition, struct arena *arena, struct error *err);
