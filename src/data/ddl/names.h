/* data/ddl/names.h: creating, dropping and renaming collections and views.
 *
 * Callers pass names and options that are already checked and in their listed form. */
#pragma once

#include "data/core/catalog.h"

/* Finds the collection, or makes it with these options (empty for none) and its _id index. The caller releases
 * *out. `created` may be NULL. A collection whose options hold `temp: true` is dropped at the next start. */
MUST_USE bool catalog_ensure(struct engine *engine, const char *ns, struct slice options, struct collection **out,
                             bool *created, struct error *err);
/* Two of its steps, for a transaction. The first gives a new collection its ids and a schema, which the caller
 * releases. The second, under naming_mutex, fails if a collection of that name may not be added. */
MUST_USE bool catalog_define(struct engine *engine, const char *ns, struct slice options, uint32_t *id,
                             const struct schema **out, struct error *err);
MUST_USE bool catalog_check_new(const struct engine *engine, const char *ns, struct error *err);

/* Ends an index build on the collection, if there is one. */
MUST_USE bool catalog_drop(struct operation *op, struct collection *collection, struct error *err);
/* One atomic step, also across databases; it clears `temp`. Fails with NamespaceExists if `ns` is taken, unless
 * drop_target is set. */
MUST_USE bool catalog_rename(struct operation *op, struct collection *collection, const char *ns, bool drop_target,
                             struct error *err);

/* To rebuild a collection and lose no write. The first holds up its writers and sweeps, though not its readers, until
 * commit_end(), which must be called even if it fails. The second then gives its name to a successor that is newer. */
struct commit;
MUST_USE bool catalog_stop_writes(struct commit *stopped, struct operation *op, struct collection *collection,
                                  struct error *err);
MUST_USE bool catalog_replace(struct commit *stopped, struct collection *successor, struct error *err);

/* Tells change streams of the end of a database whose collections have been dropped. */
MUST_USE bool catalog_note_dropped_database(struct operation *op, struct engine *engine, const char *database,
                                            struct error *err);
