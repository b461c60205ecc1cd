/* data/core/catalog.h: the collections and views of an engine, by name. A database exists while it holds one of them.
 *
 * A struct collection is a counted handle that any thread may use. It follows its collection through a rename.
 * After a drop, reading, writing or changing through it fails with NamespaceNotFound. */
#pragma once

#include "base/buffer.h"
#include "data/clock/horizon.h"
#include "data/core/engine.h"
#include "data/schema/schema.h"

struct collection;

static inline struct slice catalog_database_of(const char *ns) {
    return slice_of(ns, strcspn(ns, "."));
}

/* NULL if there is none. The caller releases the result. */
struct collection *catalog_find(struct engine *engine, const char *ns);
/* The same as the operation sees it, which in a transaction is as of its snapshot. `op` may be NULL. */
struct collection *catalog_find_for(const struct operation *op, struct engine *engine, const char *ns);
struct collection *collection_retain(struct collection *collection);
void collection_release(struct collection *collection); /* Accepts NULL. */

struct collection_list {
    struct collection **items; /* Sorted by database, then name. */
    size_t count;
};
/* The collections of one database, or of all if it is NULL. Resetting the arena releases them. */
struct collection_list catalog_list(struct engine *engine, const char *database, struct arena *arena);
/* All of them, in no order, which is quicker. */
struct collection_list catalog_list_unsorted(struct engine *engine, struct arena *arena);

struct engine *collection_engine(const struct collection *collection);
/* Whether it is a time-series collection. Accepts NULL. */
bool collection_is_series(const struct collection *collection);
/* The current schema. The caller releases it. */
const struct schema *collection_schema(struct collection *collection);

/* These include expired documents that the reaper has yet to remove. In a transaction they are only what it has added.
 */
struct collection_size {
    int64_t documents;
    int64_t bytes;
};
struct collection_size collection_size(const struct collection *collection);
/* Whether some stored document may be expired, and so be counted in that size. */
bool collection_has_backlog(struct collection *collection);
/* An estimate of the bytes in table files and, until they get there, in the write-ahead log: of one index, or of the
 * documents if it is NULL. */
int64_t collection_disk_bytes(struct collection *collection, const struct index *index);
/* The same for the documents and all the indexes. */
int64_t collection_total_disk_bytes(struct collection *collection, const struct schema *schema);

/* For tailable cursors on a capped collection: note the count, read, and if nothing was new, wait for it to move.
 * Running out of time is not a failure. */
uint64_t collection_insert_count(struct collection *collection);
MUST_USE bool collection_await_insert(struct operation *op, struct collection *collection, uint64_t seen,
                                      int64_t timeout_ms, struct error *err);
