/* Makes chosen documents on the target what they are on the source, and reads them back.
 *
 * It deletes and inserts, and does not replace. That works for any document that can be stored, and lets two of them
 * swap a unique key. If the key's old owner has not been mended yet, the insert is refused, and the new owner stays
 * stale until a later round. */
#include "base/hash.h"
#include "bin/ebb/migrate/migration.h"

enum { REFUSED_MAX = 100000 };

/* Some stale documents that have been written. */
struct mended {
    struct collection *collection;
    struct key_entry *first, *end;
    struct value filter;
    struct tally written;
};

/* A reading's fields come back in an order that depends on its bucket. */
static uint64_t hash_of_reading(struct slice reading) {
    uint64_t sum = 0;
    struct fields fields = fields_of(reading);
    struct field field;
    for (const uint8_t *start = fields.next; fields_next(&fields, &field); start = fields.next) {
        sum += hash_of(slice_of(start, (size_t)(fields.next - start)));
    }
    return hash_of(slice_of(&sum, sizeof sum));
}

void tally_add(struct tally *tally, struct slice document, enum collection_kind kind) {
    tally->count++;
    if (kind == KIND_CAPPED) { /* There the order counts. */
        tally->hash = hash_of(slice_of(&tally->hash, sizeof tally->hash));
    }
    tally->hash += kind == KIND_SERIES ? hash_of_reading(document) : hash_of(document);
}

bool tally_equal(struct tally a, struct tally b) {
    return a.count == b.count && a.hash == b.hash;
}

/* A `find` by _id would slide the deadlines of what it returns. */
static struct scan scan_matching(struct migration *migration, const struct collection *collection,
                                 const struct side *side, struct value filter) {
    struct arena *arena = &migration->scratch;
    struct value match = DOCUMENT(arena, {"$match", value_document(filter.bytes)});
    return scan_aggregate(side, collection->definition.database, collection->definition.name, ARRAY(arena, match),
                          arena);
}

bool tally_target(struct migration *migration, const struct collection *collection, struct value filter,
                  struct tally *out, struct error *err) {
    struct scan scan = scan_matching(migration, collection, &migration->target, filter);
    struct slice document;
    bool ok = true;
    *out = (struct tally){0};
    while ((ok = scan_next(&scan, &document, err)) && document.size > 0) {
        tally_add(out, document, collection->definition.kind);
    }
    scan_close(&scan);
    return ok;
}

static bool insert_batch(struct migration *migration, const struct definition *definition, struct slice batch,
                         struct id_set *refused, struct tally *written, struct arena *arena, struct error *err) {
    struct slice refusals = {0};
    if (!side_insert(&migration->target, definition->database, definition->name, batch, arena,
                     refused != NULL ? &refusals : NULL, err)) {
        return false;
    }
    bool *is_refused = ARENA_ARRAY(arena, bool, BATCH_DOCUMENTS);
    FOR_EACH_FIELD (refusal, refusals) {
        is_refused[reply_number(refusal.value.bytes, "index") % BATCH_DOCUMENTS] = true;
        UNUSED bool ok = side_fail_with(&migration->target, refusal.value.bytes, arena, &migration->refusal);
    }
    size_t position = 0;
    FOR_EACH_FIELD (document, batch) {
        if (is_refused[position++ % BATCH_DOCUMENTS] && refused != NULL) {
            id_set_add(refused, id_of(arena, document.value.bytes));
        } else {
            tally_add(written, document.value.bytes, definition->kind);
        }
    }
    return true;
}

bool mend_matching(struct migration *migration, const struct collection *collection, struct value filter,
                   struct id_set *refused, struct tally *written, struct error *err) {
    const struct definition *definition = &collection->definition;
    struct scan scan = scan_matching(migration, collection, &migration->source, filter);
    struct arena arena = {0};
    bool ok = side_delete(&migration->target, definition->database, definition->name, filter, &arena, err);
    *written = (struct tally){0};
    while (ok && scan_has_more(&scan)) {
        struct slice batch;
        arena_reset(&arena);
        ok = scan_batch(&scan, &arena, &batch, err) &&
             insert_batch(migration, definition, batch, refused, written, &arena, err);
    }
    scan_close(&scan);
    arena_free(&arena);
    return ok;
}

static bool write_stale(struct migration *migration, struct collection *collection, struct id_set *refused,
                        struct buffer *all, struct error *err) {
    for (struct key_entry *next = collection->stale.table.first; next != NULL;) {
        struct mended *mended = BUFFER_PUSH(all, struct mended);
        *mended = (struct mended){.collection = collection, .first = next};
        mended->filter = id_filter(&next, &migration->scratch);
        mended->end = next;
        if (!mend_matching(migration, collection, mended->filter, refused, &mended->written, err)) {
            return false;
        }
    }
    return refused->count <= REFUSED_MAX || error_set(err, migration->refusal.code, "%s", migration->refusal.message);
}

static bool read_back(struct migration *migration, const struct mended *mended, struct error *err) {
    struct collection *collection = mended->collection;
    struct tally found;
    if (collection->stale.count == 0) {
        return true; /* The target's stream has told of its drop. */
    }
    if (!tally_target(migration, collection, mended->filter, &found, err)) {
        return false;
    }
    for (const struct key_entry *entry = mended->first; entry != mended->end; entry = entry->next) {
        if (tally_equal(found, mended->written)) {
            id_set_remove(&collection->suspects, key_of(entry));
        } else {
            id_set_add(&collection->suspects, key_of(entry));
        }
    }
    return true;
}

static bool mend_collection(struct migration *migration, struct collection *collection, struct error *err) {
    struct buffer all = {.arena = &migration->scratch};
    struct id_set refused = {0};
    bool ok = write_stale(migration, collection, &refused, &all, err) && follow_target(migration, err);
    for (size_t i = 0; ok && i < BUFFER_COUNT(&all, struct mended); i++) {
        ok = read_back(migration, &BUFFER_ITEMS(&all, struct mended)[i], err);
    }
    if (ok) {
        id_set_clear(&collection->stale);
        FOR_EACH_ENTRY (entry, &refused.table) {
            id_set_add(&collection->stale, key_of(entry));
        }
    }
    id_set_clear(&refused);
    return ok || error_set(err, err->code, "%s: %s", collection->definition.ns, err->message);
}

bool mend_stale(struct migration *migration, struct error *err) {
    FOR_EACH_ENTRY (entry, &migration->collections) {
        struct collection *collection = entry->value;
        if (collection->stale.count > 0 && !mend_collection(migration, collection, err)) {
            return false;
        }
    }
    return true;
}

/* From each {_id} to the sum of its document's hash on the source, and the negative of that on the target. */
static bool add_hashes(struct migration *migration, const struct collection *collection, const struct side *side,
                       struct value filter, struct key_table *hashes, struct error *err) {
    struct scan scan = scan_matching(migration, collection, side, filter);
    struct slice document;
    bool ok = true;
    while ((ok = scan_next(&scan, &document, err)) && document.size > 0) {
        struct slice id = id_of(hashes->arena, document);
        if (key_table_find(hashes, id) == NULL) {
            key_table_add(hashes, id, ARENA_NEW(hashes->arena, uint64_t));
        }
        *(uint64_t *)key_table_find(hashes, id)->value +=
            side == &migration->source ? hash_of(document) : -hash_of(document);
    }
    scan_close(&scan);
    return ok;
}

static bool list_differences(struct migration *migration, const struct collection *collection, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct key_table hashes = {.arena = arena};
    FOR_EACH_ENTRY (entry, &collection->stale.table) {
        progress_add_difference(migration, "%s: the document %s was refused by %s", collection->definition.ns,
                                value_describe(arena, value_document(key_of(entry))), migration->refusal.message);
    }
    for (struct key_entry *next = collection->suspects.table.first; next != NULL;) {
        struct value filter = id_filter(&next, arena);
        if (!add_hashes(migration, collection, &migration->source, filter, &hashes, err) ||
            !add_hashes(migration, collection, &migration->target, filter, &hashes, err)) {
            return false;
        }
    }
    FOR_EACH_ENTRY (entry, &hashes) {
        if (*(uint64_t *)entry->value != 0) {
            progress_add_difference(migration, "%s: the document %s has been changed on the target",
                                    collection->definition.ns, value_describe(arena, value_document(key_of(entry))));
        }
    }
    return true;
}

bool mend_list_differences(struct migration *migration, struct error *err) {
    FOR_EACH_ENTRY (entry, &migration->collections) {
        if (!list_differences(migration, entry->value, err)) {
            return false;
        }
    }
    return true;
}
