/* query/target.h: the collection that a command names, which may not exist yet and may be dropped at any moment. */
#pragma once

#include "data/write/write.h"

struct target {
    struct operation *op; /* Whose transaction it is looked up in, or NULL. */
    struct engine *engine;
    const char *ns;                /* Borrowed. */
    struct collection *collection; /* NULL if there is none. */
    const struct schema *schema;   /* Its schema when it was looked up, or NULL. */
};

/* Fails for the name of MongoDB's oplog, which would otherwise read as empty, unless a collection has that name. */
MUST_USE bool target_refuse_oplog(struct engine *engine, const char *ns, struct error *err);

/* With a NULL `op` it is the collection of now, also in a transaction. The caller ends it with target_close(). */
struct target target_open(struct operation *op, struct engine *engine, const char *ns);
void target_close(struct target *target);
/* Looks the name up again, after a NamespaceNotFound. */
void target_reopen(struct target *target);

static inline bool target_is_view(const struct target *target) {
    return target->schema != NULL && target->schema->view_on != NULL;
}

MUST_USE bool target_refuse_view(const struct target *target, struct error *err);

/* Like write_insert(), and creates the collection if need be. */
MUST_USE bool target_insert(struct operation *op, struct target *target, struct write_options options,
                            const struct slice *documents, size_t count, size_t *inserted, struct error *err);
