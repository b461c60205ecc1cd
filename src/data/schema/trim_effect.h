/* data/schema/trim_effect.h: what trimming (data/schema/trim.h) can do to the entries of an index, and the indexes and
 * validators that a rule therefore cannot stand beside. */
#pragma once

#include "data/schema/rules.h"

/* For schema_new(): the index's `trimmed`, by the schema's rules that are in force. */
struct trim_effect trim_effect_on(const struct schema *schema, const struct index *index);

/* For rules_check(): TRIM-2, and that a document which passed the validator still does. */
MUST_USE bool trim_check(const struct schema *schema, const struct expiry_rule *rule, struct error *err);
/* Likewise for a slide rule: moving its date must not be able to fail. */
MUST_USE bool slide_check(const struct schema *schema, const struct expiry_rule *rule, struct error *err);
