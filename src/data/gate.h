/* data/gate.h: the short moment in which a schema changes. Behind the closed gate no write or sweep is in flight and
 * no read begins, so every reader's schema, horizon and snapshot agree with each other. */
#pragma once

#include "data/commit.h"
#include "data/definition.h"

/* commit_init() and commit_begin() with a claim on everything. commit_end() opens the gate, and must be called
 * whether or not this succeeds. */
MUST_USE bool gate_close(struct commit *gate, struct operation *op, struct collection *collection, struct error *err);

/* Commits the definition, with whatever else is staged, and makes it the schema. The entries of indexes that it no
 * longer has are dropped. Nothing may be staged afterwards. */
MUST_USE bool gate_publish(struct commit *gate, const struct definition *definition, struct error *err);

/* The last step of that, for a definition that is stored already. It takes over the reference to the schema. */
void gate_install(struct collection *collection, const struct schema *schema);

/* Stages, in any batch, the end of the gate's collection. Once that is committed, call gate_mark_dropped(). */
void gate_stage_drop(const struct commit *gate, struct store_batch *batch);
void gate_mark_dropped(struct commit *gate);

/* Adds to an index's multikey bits, which must precede the first entry that needs them. The caller holds no claim. */
MUST_USE bool gate_mark_multikey(struct operation *op, struct collection *collection, uint32_t index_id,
                                 uint32_t fields, struct error *err);
/* Drops the indexes that are not ready. It goes on even if the operation that was building them has been killed. */
MUST_USE bool gate_undo_build(struct collection *collection, struct error *err);
