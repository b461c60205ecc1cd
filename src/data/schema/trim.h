/* data/schema/trim.h: what the rules `unset` and `pull` take out of a document. That is called *trimming* it.
 *
 * A rule's paths are followed through arrays. Readers and writers trim what is stored by their horizon, and a sweep
 * (data/ttl/trim_sweep.h) later stores the result. Each rule acts through its own index (data/schema/rule_index.h).
 *
 * Invariants:
 *   TRIM-1  No rule removes what another reads. So trimming in steps, in any order, gives what trimming at once does.
 *   TRIM-2  Trimming changes neither a document's deadline nor its _id, and gives it no new key in a unique index. */
#pragma once

#include "data/schema/rules.h"

static inline bool schema_trims(const struct schema *schema) {
    return rules_include(schema, RULES_THAT_TRIM);
}

/* Gets the date of something that a rule will remove, and the bytes of its values. */
typedef void (*trim_visitor)(void *context, int64_t date_ms, size_t size);
/* Visits the fields of an unset rule, as one, or each element of a pull rule. What has no date is passed over. */
void trim_visit(const struct expiry_rule *rule, struct slice document, trim_visitor visit, void *context);

/* Gets the type of the first value where the date should be, or VALUE_MISSING. */
typedef void (*undated_visitor)(void *context, bson_type_t type);
/* Visits what trim_visit() passes over, which will never expire. */
void trim_visit_undated(const struct expiry_rule *rule, struct slice document, undated_visitor visit, void *context);

/* When the document next loses a field or an element, or DEADLINE_NEVER. */
int64_t trim_deadline(const struct schema *schema, struct slice document);

/* The earlier of that and the document's own deadline, which the caller has worked out. */
static inline int64_t trim_first_deadline(const struct schema *schema, struct slice document, int64_t deadline_ms) {
    return schema_trims(schema) ? min_int64(deadline_ms, trim_deadline(schema, document)) : deadline_ms;
}

/* The document without what has expired by the horizon, in the arena. If nothing has, it is the same slice. */
struct slice trim_document(const struct schema *schema, struct slice document, int64_t horizon_ms, struct arena *arena);
/* The same for the one rule that has this index. */
struct slice trim_through(const struct index *index, struct slice document, int64_t horizon_ms, struct arena *arena);
