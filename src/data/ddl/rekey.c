/* The steps of a rekey. Each walks the documents in commits of bounded size.
 *
 *   1. The stale indexes are replaced by empty ones. If record keys are collated, that is every index.
 *   2. Each document whose record key has changed is *parked*, under PARKED, its new key and a tie-breaker. It cannot
 *      go straight to its new key, which may still be the old key of another.
 *   3. Each parked document moves to its new key. If that is taken, it keeps the tie-breaker (see ids_collide).
 *   4. The indexes are filled, and then name the libraries. */
#include "data/ddl/rekey.h"

#include "base/logger.h"
#include "data/core/bulk.h"
#include "data/core/schema_lock.h"
#include "data/ddl/duplicate_search.h"
#include "doc/key.h"

enum { PARKED = 0x00 }; /* No key starts with it. */

struct rekey {
    struct operation *op;
    struct collection *collection;
    bool moves_documents;
    bool rebuilds[INDEXES_MAX];
    uint32_t multikey[INDEXES_MAX];
    uint64_t parked;
    struct buffer placed; /* The last key that step 3 has given out, which may not be committed yet. */
    bool ids_collide;
    int64_t unfit; /* Times that an index has refused a document. */
};

/* One commit of a walk. */
struct step {
    struct rekey *rekey;
    struct commit commit;
    struct bulk_entries entries;
};

typedef bool (*step_visit)(struct step *step, struct store_item item, struct error *err);

/* Visits the documents from *resume on, and moves that past them. It leaves it empty at the end. */
static bool visit_some(struct step *step, struct buffer *resume, struct slice end, step_visit visit,
                       struct error *err) {
    struct commit *commit = &step->commit;
    struct store_range range = {documents_table(commit->collection), buffer_slice(resume), end};
    struct store_iterator *iterator = store_iterate(commit->view, range, STORE_FORWARD_ONCE);
    struct bulk_limits limits = bulk_limits(commit->collection->engine);
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    for (size_t count = 0, bytes = 0; ok && item.key.data != NULL && count + step->entries.count < limits.writes &&
                                      bytes + commit->arena.size < limits.bytes;
         count++) {
        bytes += item.value.size;
        ok = visit(step, item, err) && store_next(iterator, &item, err);
    }
    resume->size = 0;
    if (ok && item.key.data != NULL) {
        buffer_add(resume, item.key);
    }
    store_iterator_close(iterator);
    return ok;
}

/* `end` is exclusive, or empty for all the documents. */
static bool walk(struct rekey *rekey, struct slice end, step_visit visit, struct error *err) {
    struct buffer resume = {0};
    bool ok = true;
    do {
        struct step step = {.rekey = rekey};
        ok = schema_lock_acquire(&step.commit, rekey->op, rekey->collection, err) &&
             operation_check_now(rekey->op, err) && visit_some(&step, &resume, end, visit, err);
        if (ok) {
            bulk_stage_puts(&step.entries, &step.commit);
            ok = commit_flush(&step.commit, err);
        }
        bulk_free(&step.entries);
        commit_end(&step.commit);
    } while (ok && resume.size > 0);
    buffer_free(&resume);
    return ok;
}

/* PARKED, then the record key that the document should have. */
static struct buffer parking_prefix(struct commit *commit, struct store_item item) {
    struct buffer key = {.arena = &commit->arena};
    buffer_add_byte(&key, PARKED);
    key_add(&key, document_get(record_decode(item.value).document, "_id"), commit->schema->collation);
    return key;
}

static void move_document(struct commit *commit, struct store_item item, struct slice key) {
    commit_delete_key(commit, NULL, item.key);
    store_batch_put(commit->batch, documents_table(commit->collection), key, item.value);
}

static bool park(struct step *step, struct store_item item, UNUSED struct error *err) {
    struct commit *commit = &step->commit;
    struct buffer key = parking_prefix(commit, item);
    if (!slice_equal(item.key, slice_after(buffer_slice(&key), 1)) &&
        !slice_starts_with(item.key, buffer_slice(&key))) {
        /* The index's id is new for each attempt, so the tie-breaker differs from those that an earlier one left. */
        store_be32(buffer_extend(&key, sizeof(uint32_t)), commit->schema->indexes[0].id);
        store_be64(buffer_extend(&key, sizeof(uint64_t)), step->rekey->parked++);
        move_document(commit, item, buffer_slice(&key));
    }
    return true;
}

/* Parked documents come in the order of their new keys, so those that collide with each other are neighbours. */
static bool place(struct step *step, struct store_item item, struct error *err) {
    struct commit *commit = &step->commit;
    struct rekey *rekey = step->rekey;
    struct buffer prefix = parking_prefix(commit, item);
    struct slice key = slice_after(buffer_slice(&prefix), 1);
    struct record holder;
    if (!collection_get(commit->collection, commit->view, key, &commit->arena, &holder, err)) {
        return false;
    }
    bool is_taken = holder.document.size > 0 || slice_equal(key, buffer_slice(&rekey->placed));
    move_document(commit, item, is_taken ? slice_after(item.key, 1) : key);
    buffer_set(&rekey->placed, key);
    rekey->ids_collide |= is_taken;
    return true;
}

static bool add_entries(struct step *step, struct store_item item, UNUSED struct error *err) {
    struct commit *commit = &step->commit;
    struct rekey *rekey = step->rekey;
    struct slice document = record_decode(item.value).document;
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        struct entries found = {0};
        struct error refusal; /* A partial filter may now take in a document that the index cannot hold. */
        rekey->unfit += rekey->rebuilds[i] &&
                        !entries_of(&commit->schema->indexes[i], item.key, document, &commit->arena, &found, &refusal);
        rekey->multikey[i] |= found.multikey;
        for (size_t e = 0; e < found.count; e++) {
            bulk_add(&step->entries, i, &found.items[e]);
        }
    }
    return true;
}

enum milestone { INDEXES_EMPTIED, DOCUMENTS_PLACED, INDEXES_FILLED };

static bool publish(struct rekey *rekey, enum milestone milestone, struct error *err) {
    struct commit locked;
    bool ok = schema_lock_acquire(&locked, rekey->op, rekey->collection, err);
    if (ok) {
        struct definition definition;
        definition_from_schema(locked.schema, &definition);
        definition.ids_collide = rekey->moves_documents ? rekey->ids_collide : definition.ids_collide;
        for (size_t i = 0; ok && i < definition.index_count; i++) {
            struct index_definition *index = &definition.indexes[i];
            if (rekey->rebuilds[i]) {
                index->libraries = milestone == INDEXES_FILLED ? NULL : "";
                index->multikey |= rekey->multikey[i];
                ok = milestone != INDEXES_EMPTIED || catalog_take_id(rekey->collection->engine, &index->id, err);
            }
        }
        locked.recorder = NULL; /* To a change stream, the indexes are the same as before. */
        ok = ok && schema_lock_publish(&locked, &definition, err);
    }
    commit_end(&locked);
    return ok;
}

static bool move_documents(struct rekey *rekey, struct error *err) {
    struct collection *collection = rekey->collection;
    pthread_mutex_lock(&collection->mutex);
    collection->knows_highest = false;
    pthread_mutex_unlock(&collection->mutex);
    const uint8_t parked_end = PARKED + 1;
    return walk(rekey, (struct slice){0}, park, err) && walk(rekey, slice_of(&parked_end, 1), place, err) &&
           publish(rekey, DOCUMENTS_PLACED, err);
}

static void report(const struct rekey *rekey) {
    const struct schema *schema = collection_schema(rekey->collection);
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        struct error found;
        if (rekey->rebuilds[i] && index->unique && !index->primary &&
            !duplicate_search(rekey->op, rekey->collection, schema, index, HORIZON_NONE, &found)) {
            logger_write(LOGGER_WARNING, "INDEX",
                         "unique index \"%s\" of \"%s\" keeps every document, but did not pass its check under the new "
                         "collator; run validate, and change or delete those that share a key: %s",
                         index->name, schema->ns, found.message);
        }
    }
    if (rekey->unfit > 0) {
        logger_write(LOGGER_WARNING, "INDEX",
                     "under the new collator, an index of \"%s\" lacks documents that it cannot hold; run validate",
                     schema->ns);
    }
    logger_write(LOGGER_INFO, "INDEX", "rekeyed \"%s\"", schema->ns);
    schema_release(schema);
}

bool rekey_collection(struct operation *op, struct collection *collection, struct error *err) {
    const struct schema *schema = collection_schema(collection);
    bool ok = true;
    if (schema->stale != NULL) {
        struct rekey rekey = {.op = op,
                              .collection = collection,
                              .moves_documents = !schema->capped && index_is_stale(&schema->indexes[0]),
                              .placed = {.arena = &op->arena}};
        for (size_t i = 0; i < schema->index_count; i++) {
            rekey.rebuilds[i] = rekey.moves_documents || index_is_stale(&schema->indexes[i]);
        }
        logger_write(LOGGER_INFO, "INDEX", "rekeying \"%s\" for %s", schema->ns, schema->stale->own_libraries);
        ok = publish(&rekey, INDEXES_EMPTIED, err) && (!rekey.moves_documents || move_documents(&rekey, err)) &&
             walk(&rekey, (struct slice){0}, add_entries, err) && publish(&rekey, INDEXES_FILLED, err);
        if (ok) {
            report(&rekey);
        }
    }
    schema_release(schema);
    return ok;
}
