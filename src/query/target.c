#include "query/target.h"

#include "data/txn/transaction.h"

bool target_refuse_oplog(struct engine *engine, const char *ns, struct error *err) {
    if (strcmp(ns, "local.oplog.rs") != 0 && strcmp(ns, "local.oplog.$main") != 0) {
        return true;
    }
    struct collection *stored = catalog_find(engine, ns); /* Release 0.1.0 let a collection take this name. */
    bool exists = stored != NULL;
    collection_release(stored);
    return exists || error_set(err, ERROR_NOT_IMPLEMENTED,
                               "Ebb has no oplog, so it does not support \"%s\"; follow changes with a change stream, "
                               "and back up with ebb backup",
                               ns);
}

struct target target_open(struct operation *op, struct engine *engine, const char *ns) {
    struct collection *collection = catalog_find_for(op, engine, ns);
    return (struct target){.op = op,
                           .engine = engine,
                           .ns = ns,
                           .collection = collection,
                           .schema = collection != NULL ? collection_schema(collection) : NULL};
}

void target_close(struct target *target) {
    schema_release(target->schema);
    collection_release(target->collection);
    target->schema = NULL;
    target->collection = NULL;
}

void target_reopen(struct target *target) {
    target_close(target);
    *target = target_open(target->op, target->engine, target->ns);
}

bool target_refuse_view(const struct target *target, struct error *err) {
    return !target_is_view(target) ||
           error_set(err, ERROR_COMMAND_NOT_SUPPORTED_ON_VIEW, "%s is a view; write to collection \"%s\" instead",
                     target->ns, target->schema->view_on);
}

static bool target_ensure(struct target *target, struct error *err) {
    if (target->collection == NULL) {
        if (!transaction_ensure(target->op, target->engine, target->ns, (struct slice){0}, &target->collection, NULL,
                                err)) {
            return false;
        }
        target->schema = collection_schema(target->collection);
    }
    return target_refuse_view(target, err);
}

bool target_insert(struct operation *op, struct target *target, struct write_options options,
                   const struct slice *documents, size_t count, size_t *inserted, struct error *err) {
    *inserted = 0;
    while (target_ensure(target, err)) {
        size_t done = 0;
        bool ok = write_insert(op, target->collection, options, documents + *inserted, count - *inserted, &done, err);
        *inserted += done;
        /* Readings are not fit for the plain collection that would be made. */
        if (ok || err->code != ERROR_NAMESPACE_NOT_FOUND || target->schema->series != NULL ||
            !operation_check_now(op, err)) {
            return ok;
        }
        target_reopen(target);
    }
    return false;
}
