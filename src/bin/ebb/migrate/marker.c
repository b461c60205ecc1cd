/* The marker: a collection in the target's `admin` that lasts as long as the migration. One document names the source,
 * the run that is at work and the target's own accounts. Each of the others names a collection that has been made. */
#include "bin/ebb/migrate/migration.h"

#define HEAD_ID "source" /* No namespace, since it has no dot. */

static bool read_matching(struct migration *migration, const struct side *side, struct value filter,
                          struct slice *documents, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct value options = DOCUMENT(arena, {"filter", filter});
    return scan_all(scan_find(side, "admin", MARKER_COLLECTION, options, arena), arena, documents, err);
}

static bool put(struct migration *migration, const char *id, struct value fields, struct error *err) {
    struct arena *arena = &migration->scratch;
    struct value update =
        DOCUMENT(arena, {"q", DOCUMENT(arena, {"_id", value_text(id)})}, {"u", fields}, {"upsert", value_bool(true)});
    struct value command =
        DOCUMENT(arena, {"update", value_text(MARKER_COLLECTION)}, {"updates", ARRAY(arena, update)});
    return side_write(&migration->target, "admin", command, arena, NULL, err);
}

static bool check_empty(struct migration *migration, struct error *err) {
    struct key_table found;
    if (!catalog_list(&migration->target, &migration->scratch, &found, err)) {
        return false;
    }
    return found.first == NULL ||
           error_set(err, ERROR_NAMESPACE_EXISTS, "the target has data, such as \"%.*s\"; it must have no collection",
                     SLICE_ARGS(key_of(found.first)));
}

bool marker_read(struct migration *migration, bool *is_resuming, struct error *err) {
    struct slice documents;
    struct slice head = {0};
    if (!read_matching(migration, &migration->target, value_missing(), &documents, err)) {
        return false;
    }
    FOR_EACH_FIELD (document, documents) {
        const char *id = reply_text(&migration->scratch, document.value.bytes, "_id");
        if (strcmp(id, HEAD_ID) == 0) {
            head = document.value.bytes;
        } else {
            collection_get(migration, id)->is_marked = true;
        }
    }
    *is_resuming = head.size > 0;
    if (!*is_resuming) {
        return check_empty(migration, err);
    }
    struct value own = reply_get(head, "ownAccounts");
    migration->own_accounts =
        own.type == BSON_TYPE_DOCUMENT ? arena_copy(&migration->arena, own.bytes) : (struct slice){0};
    return side_has_host_of(&migration->source, reply_part(head, "hosts")) ||
           error_set(err, ERROR_NAMESPACE_EXISTS, "the target has data: an unfinished copy of another source, %s",
                     reply_text(&migration->scratch, head, "hosts.0"));
}

bool marker_write(struct migration *migration, struct error *err) {
    struct value own = migration->own_accounts.size > 0 ? value_document(migration->own_accounts) : value_missing();
    migration->run_id = value_new_oid(&migration->arena);
    return put(migration, HEAD_ID,
               DOCUMENT(&migration->scratch, {"hosts", value_array(migration->source.hosts)},
                        {"run", migration->run_id}, {"ownAccounts", own}),
               err);
}

bool marker_is_on(struct migration *migration, const struct side *side, bool *out, struct error *err) {
    struct slice heads;
    if (!read_matching(migration, side, DOCUMENT(&migration->scratch, {"_id", value_text(HEAD_ID)}), &heads, err)) {
        return false;
    }
    *out = value_identical(reply_get(heads, "0.run"), migration->run_id);
    return true;
}

bool marker_check(struct migration *migration, struct error *err) {
    bool is_ours = false;
    return marker_is_on(migration, &migration->target, &is_ours, err) &&
           (is_ours ||
            error_set(err, ERROR_CONFLICTING_OPERATION_IN_PROGRESS, "another ebb migrate has taken the target over"));
}

bool marker_add(struct migration *migration, struct collection *collection, struct error *err) {
    collection->is_marked =
        collection->is_marked || put(migration, collection->definition.ns, value_document(document_empty()), err);
    return collection->is_marked;
}

bool marker_remove(struct migration *migration, struct error *err) {
    return side_drop(&migration->target, "admin", MARKER_COLLECTION, &migration->scratch, err);
}
