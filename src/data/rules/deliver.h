/* data/rules/deliver.h: carries out archive, rollUp and cascade rules on the messages of the outbox
 * (data/core/outbox.h). */
#pragma once

#include "data/ttl/delivery.h"

/* A deliver_function for every kind. */
MUST_USE bool deliver_by_rule(struct delivery *delivery, struct error *err);

/* Delivers what the outbox holds now, of one collection or, if that is NULL, of all. Under the brake, cascades wait.
 * A target that cannot be written does not fail it. */
MUST_USE bool deliver_pending(struct operation *op, struct engine *engine, const struct collection *source,
                              struct error *err);

/* Before a collection is dropped or replaced: removes what has expired in it, whatever its steering says, so that its
 * rules get that. What cannot be delivered at once stays in the outbox. The collection need not exist. */
MUST_USE bool deliver_before_drop(struct operation *op, struct engine *engine, const char *ns, struct error *err);

/* For a database that is being dropped, once its collections with such rules are gone: throws its messages away, or
 * they would create their targets again. */
MUST_USE bool deliver_cancel_database(struct operation *op, struct engine *engine, const char *database,
                                      struct error *err);
