#include "data/core/workspace.h"

#include <utlist.h>

#include "base/budget.h"
#include "data/schema/definition.h"
#include "data/schema/trim.h"
#include "doc/key.h"
#include "store/overlay.h"

/* Until the commit gives them their own, new documents come after all that are stored. */
#define PRIVATE_SERIALS_START (INT64_MAX / 2)

void workspace_copy(struct transaction *transaction, struct part *part, uint32_t id, const struct schema *schema) {
    struct collection *copy = part->copy = collection_new(transaction->engine, id, schema);
    int64_t horizon_ms = transaction->snapshot->horizon_ms;
    copy->frozen_ms = part->real != NULL ? collection_horizon_at(part->real, horizon_ms) : horizon_ms;
    copy->part = part;
    copy->last_serial = PRIVATE_SERIALS_START;
    copy->knows_highest = true;
    buffer_add_byte(&copy->highest, KEY_AFTER);
}

/* The schema of the real collection, if that is sure to be the snapshot's but for more multikey bits. Else NULL. */
static const struct schema *unchanged_schema(const struct snapshot *snapshot, struct collection *real, const char *ns) {
    pthread_mutex_lock(&real->locks.mutex);
    bool is_same = real->last_change <= snapshot->schema_changes && !lock_blocks_reader(&real->locks, INT64_MIN) &&
                   strcmp(real->schema->ns, ns) == 0;
    const struct schema *schema = is_same ? schema_retain(real->schema) : NULL;
    pthread_mutex_unlock(&real->locks.mutex);
    return schema;
}

static bool was_surely_absent(const struct snapshot *snapshot, const char *ns) {
    struct engine *engine = snapshot->engine;
    if (pthread_mutex_trylock(&engine->naming_mutex) != 0) {
        return false;
    }
    struct collection *found = catalog_find(engine, ns);
    bool was_absent = found == NULL && engine->schema_changes == snapshot->schema_changes;
    pthread_mutex_unlock(&engine->naming_mutex);
    collection_release(found);
    return was_absent;
}

/* Looks for the name among the snapshot's own definitions, from that id on. *schema stays NULL if it is not there. */
static bool load_schema(const struct snapshot *snapshot, const char *ns, uint32_t *id, const struct schema **schema,
                        struct error *err) {
    struct slice first = ID_KEY(*id);
    struct store_range range = {META_TABLE(META_CATALOG), first};
    struct store_iterator *iterator = store_iterate(snapshot->view, range, STORE_FORWARD);
    struct store_item item;
    struct definition definition;
    bool ok = true;
    while (ok && *schema == NULL && (ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        ok = definition_decode(item.value, &definition, err);
        if (ok && strcmp(definition.ns, ns) == 0) {
            *id = load_be32(item.key.data);
            ok = schema_new(&definition, NULL, schema, err);
        }
    }
    store_iterator_close(iterator);
    return ok;
}

static void resolve(struct transaction *transaction, struct part *part, const char *ns) {
    const struct snapshot *snapshot = transaction->snapshot;
    struct collection *real = catalog_find(transaction->engine, ns);
    const struct schema *schema = real != NULL ? unchanged_schema(snapshot, real, ns) : NULL;
    uint32_t id = real != NULL ? real->id : 0;
    bool ok = schema != NULL || real == NULL || load_schema(snapshot, ns, &id, &schema, &transaction->failure);
    if (ok && schema == NULL && !was_surely_absent(snapshot, ns)) {
        id = 0;
        ok = load_schema(snapshot, ns, &id, &schema, &transaction->failure);
    }
    if (ok && schema != NULL) {
        part->real = real != NULL && real->id == id ? collection_retain(real) : NULL;
        workspace_copy(transaction, part, id, schema);
    }
    collection_release(real);
}

static void join_writers(struct part *part) {
    struct collection *real = part->real;
    pthread_mutex_lock(&real->locks.mutex);
    part->ticket = ++real->writers_begun;
    DL_APPEND(real->writers, part);
    pthread_mutex_unlock(&real->locks.mutex);
}

static void leave_writers(struct part *part) {
    struct collection *real = part->real;
    pthread_mutex_lock(&real->locks.mutex);
    DL_DELETE(real->writers, part);
    pthread_cond_broadcast(&real->locks.released);
    pthread_mutex_unlock(&real->locks.mutex);
}

bool workspace_await_writers(struct operation *op, struct collection *collection, struct error *err) {
    struct lock_table *locks = &collection->locks;
    bool ok = true;
    pthread_mutex_lock(&locks->mutex);
    uint64_t last = collection->writers_begun;
    while (ok && collection->writers != NULL && collection->writers->ticket <= last) {
        ok = operation_wait(op, &locks->released, &locks->mutex, err);
    }
    pthread_mutex_unlock(&locks->mutex);
    return ok;
}

static void release_part(void *resource) {
    struct part *part = resource;
    if (part->ticket != 0) {
        leave_writers(part);
    }
    collection_release(part->copy);
    collection_release(part->real);
}

struct part *workspace_part(struct transaction *transaction, const char *ns) {
    const struct key_entry *known = key_table_find(&transaction->parts, slice_from_text(ns));
    if (known != NULL) {
        return known->value;
    }
    struct arena *arena = &transaction->arena;
    struct part *part = ARENA_NEW(arena, struct part);
    *part = (struct part){.keys.arena = arena, .touches_ms = DEADLINE_NEVER, .serials.arena = arena};
    key_table_add(&transaction->parts, slice_from_text(ns), part);
    arena_defer(arena, release_part, part);
    resolve(transaction, part, ns);
    return part;
}

struct collection *catalog_find_for(const struct operation *op, struct engine *engine, const char *ns) {
    if (op == NULL || op->transaction == NULL) {
        return catalog_find(engine, ns);
    }
    struct collection *copy = workspace_part(op->transaction, ns)->copy;
    return copy != NULL ? collection_retain(copy) : NULL;
}

bool workspace_check_name(const char *ns, struct error *err) {
    struct slice database = catalog_database_of(ns);
    bool is_system = slice_starts_with(slice_from_text(ns + database.size), slice_from_text(".system."));
    return !(is_system || slice_is(database, "config") || slice_is(database, "local")) ||
           error_set(err, is_system ? ERROR_WRITES_SYSTEM_COLLECTION : ERROR_OPERATION_NOT_SUPPORTED_IN_TRANSACTION,
                     "a transaction cannot write to \"%s\"", ns);
}

bool workspace_check_writable(const struct transaction *transaction, const struct part *part, struct error *err) {
    const struct schema *schema = part->copy->schema;
    if (!workspace_check_name(schema->ns, err)) {
        return false;
    }
    if (schema->capped || schema->series != NULL) {
        return error_set(err, ERROR_OPERATION_NOT_SUPPORTED_IN_TRANSACTION,
                         "a transaction cannot write to the %s collection \"%s\"",
                         schema->capped ? "capped" : "time-series", schema->ns);
    }
    return part->is_new || (part->real != NULL && part->real->last_change <= transaction->snapshot->schema_changes) ||
           error_set(err, ERROR_WRITE_CONFLICT,
                     "Write conflict: \"%s\" has been altered, renamed or dropped since the transaction began; run the "
                     "transaction again",
                     schema->ns);
}

bool workspace_fail_conflict(struct transaction *transaction, const struct part *part, struct span key,
                             struct error *err) {
    transaction->conflict->collection = part->copy->id;
    transaction->conflict->table = key.table;
    buffer_set(&transaction->conflict->key, key.first);
    return error_set(err, ERROR_WRITE_CONFLICT,
                     "Write conflict: another operation has written the same document or unique key in \"%s\"; run the "
                     "transaction again",
                     part->copy->schema->ns);
}

bool workspace_take_key(struct transaction *transaction, struct part *part, struct span key, struct error *err) {
    bool is_new = false;
    if (!intents_take(&transaction->engine->intents, &transaction->owner, key, &is_new)) {
        return workspace_fail_conflict(transaction, part, key, err);
    }
    if (is_new) {
        key.first = key.last = arena_copy(&transaction->arena, key.first);
        *BUFFER_PUSH(&part->keys, struct span) = key;
    }
    if (part->ticket == 0 && part->real != NULL) {
        join_writers(part);
    }
    return true;
}

static struct slice keep_document(struct transaction *transaction, struct part *part, struct slice document) {
    if (document.size > 0) {
        const struct schema *schema = part->copy->schema;
        int64_t deadline_ms = trim_first_deadline(schema, document, schema_deadline(schema, document));
        part->touches_ms = min_int64(part->touches_ms, deadline_ms);
    }
    return arena_copy(&transaction->arena, document);
}

void workspace_note_write(struct transaction *transaction, struct part *part, const struct rewrite *rewrite) {
    struct rewrite kept = {.record = arena_copy(&transaction->arena, rewrite->record),
                           .before = keep_document(transaction, part, rewrite->before),
                           .after = keep_document(transaction, part, rewrite->after),
                           .serial = rewrite->serial,
                           .before_expired = rewrite->before_expired,
                           .trimmed = arena_copy(&transaction->arena, rewrite->trimmed),
                           .description = arena_copy(&transaction->arena, rewrite->description)};
    *BUFFER_PUSH(&transaction->writes, struct logical_write) = (struct logical_write){part, kept};
}

bool workspace_apply(struct transaction *transaction, const struct store_batch *batch, struct error *err) {
    store_overlay_apply(transaction->overlay, batch);
    if (budget_is_overdrawn && transaction->arena.size > BUDGET_SMALL_WORK_SIZE) {
        return budget_refuse(err);
    }
    return transaction->arena.size <= TRANSACTION_BYTES_MAX ||
           error_set(err, ERROR_TRANSACTION_TOO_LARGE,
                     "the transaction's writes take more than %d MiB of memory; split it into smaller ones",
                     TRANSACTION_BYTES_MAX / MIB);
}

bool workspace_fail_clock(struct error *err) {
    return error_set(err, ERROR_WRITE_CONFLICT,
                     "Write conflict: the clock has stepped back behind a deadline that the transaction sets; run the "
                     "transaction again");
}
