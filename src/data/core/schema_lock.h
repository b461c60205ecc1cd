/* data/core/schema_lock.h: the exclusive lock under which a collection's schema changes. While it is held no write or
 * sweep is in flight and no read begins, so every reader's schema, horizon and snapshot agree with each other. */
#pragma once

#include "data/core/commit.h"
#include "data/schema/definition.h"

/* commit_init() and commit_begin() with a lock on everything. commit_end() releases it, and must be called
 * whether or not this succeeds. */
MUST_USE bool schema_lock_acquire(struct commit *locked, struct operation *op, struct collection *collection,
                                  struct error *err);
/* The first of those two steps alone. */
void schema_lock_init(struct commit *locked, struct operation *op, struct collection *collection);

/* Commits the definition, with whatever else is staged, and makes it the schema. The entries of indexes that it no
 * longer has are dropped. Nothing may be staged afterwards. */
MUST_USE bool schema_lock_publish(struct commit *locked, const struct definition *definition, struct error *err);

/* The last step of that, for a definition that is stored already. It takes over the reference to the schema. */
void schema_lock_install(struct collection *collection, const struct schema *schema);

/* Stages, in any batch, the end of the locked collection. Once that is committed, call schema_lock_mark_dropped(). */
void schema_lock_stage_drop(const struct commit *locked, struct store_batch *batch);
void schema_lock_mark_dropped(struct commit *locked);

/* Adds to an index's multikey bits, which must precede the first entry that needs them. The caller holds no lock. */
MUST_USE bool schema_lock_mark_multikey(struct operation *op, struct collection *collection, uint32_t index_id,
                                        uint32_t fields, struct error *err);
/* Drops the indexes that are not ready. It goes on even if the operation that was building them has been killed. */
MUST_USE bool schema_lock_undo_build(struct collection *collection, struct error *err);
