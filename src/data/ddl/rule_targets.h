/* data/ddl/rule_targets.h: holds a collection's expiry rules against the collections that they write to. */
#pragma once

#include "data/core/catalog.h"

/* Fails if, with the collection named `ns`, a target is unfit or the rules would lead back to the collection. To keep
 * that true, the caller holds naming_mutex until it has published the schema. */
MUST_USE bool rule_targets_check(struct engine *engine, const struct schema *schema, const char *ns, struct error *err);
