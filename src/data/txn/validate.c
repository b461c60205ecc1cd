#include "data/txn/validate.h"

#include "data/schema/trim.h"
#include "doc/key.h"

/* Trimming is a write that somebody else commits at the deadline. What had expired before the snapshot makes no
 * difference, whether or not it has been swept since. */
static bool validate_trimming(struct part *part, struct record stored, struct rewrite *rewrite, bool *is_same,
                              struct error *err) {
    struct commit *commit = part->commit;
    struct slice seen = rewrite_seen(rewrite);
    int64_t deadline_ms = trim_deadline(commit->schema, seen);
    commit_announce_rescue(commit, deadline_ms);
    if (collection_has_expired(commit->collection, deadline_ms)) {
        return error_set(err, ERROR_WRITE_CONFLICT,
                         "Write conflict: part of a document that the transaction changes in \"%s\" has expired "
                         "meanwhile; run the transaction again",
                         commit->schema->ns);
    }
    if (!*is_same && rewrite->trimmed.size > 0 && stored.serial == rewrite->serial) {
        *is_same =
            slice_equal(trim_document(commit->schema, stored.document, part->copy->frozen_ms, &commit->arena), seen) &&
            lock_try_touch(&commit->collection->locks, &commit->lock, trim_deadline(commit->schema, stored.document));
        rewrite->before = stored.document;
    }
    return true;
}

bool validate_first_write(struct transaction *transaction, struct part *part, struct rewrite *rewrite,
                          struct error *err) {
    struct commit *commit = part->commit;
    struct collection *collection = commit->collection;
    struct span key = {collection->id, rewrite->record, rewrite->record};
    struct record stored;
    if (!collection_get(collection, commit->view, rewrite->record, &commit->arena, &stored, err)) {
        return false;
    }
    if (rewrite->before.size == 0 || rewrite->before_expired) {
        rewrite->before = stored.document;
        rewrite->before_expired = stored.document.size > 0;
        int64_t deadline_ms = rewrite->before_expired ? schema_deadline(commit->schema, stored.document) : 0;
        return !rewrite->before_expired ||
               (collection_has_expired(commit->collection, deadline_ms) &&
                lock_try_touch(&collection->locks, &commit->lock,
                               trim_first_deadline(commit->schema, stored.document, deadline_ms))) ||
               workspace_fail_conflict(transaction, part, key, err);
    }
    int64_t deadline_ms = schema_deadline(commit->schema, rewrite->before);
    commit_announce_rescue(commit, deadline_ms);
    bool is_same = stored.serial == rewrite->serial && slice_equal(stored.document, rewrite->before);
    if (schema_trims(commit->schema) && !validate_trimming(part, stored, rewrite, &is_same, err)) {
        return false;
    }
    if ((is_same || stored.document.size == 0) && collection_has_expired(commit->collection, deadline_ms)) {
        return error_set(err, ERROR_WRITE_CONFLICT,
                         "Write conflict: a document that the transaction changes in \"%s\" has expired meanwhile; run "
                         "the transaction again",
                         commit->schema->ns);
    }
    return is_same || workspace_fail_conflict(transaction, part, key, err);
}

/* If a pinned horizon would hide the document early, the commit fails, and the next try first lets the horizon fall. */
bool validate_deadline(const struct part *part, struct slice document, struct error *err) {
    const struct commit *commit = part->commit;
    bool is_early = collection_hides_early(commit->collection, schema_deadline(commit->schema, document));
    if (!is_early && schema_trims(commit->schema)) {
        struct arena arena = {0};
        document =
            trim_document(commit->schema, document, horizon_clock_ms(commit->collection->engine->horizon), &arena);
        is_early = collection_hides_early(commit->collection, trim_deadline(commit->schema, document));
        arena_free(&arena);
    }
    return !is_early || workspace_fail_clock(err);
}

/* What the transaction has written itself was checked as it went. Any other holder has come since the snapshot. */
static bool validate_unique_key(struct transaction *transaction, struct part *part, struct span key,
                                struct error *err) {
    struct commit *commit = part->commit;
    struct buffer upper = {.arena = &commit->arena};
    buffer_add(&upper, key.first);
    buffer_add_byte(&upper, KEY_AFTER);
    struct store_range range = {{STORE_ENTRIES, key.table}, key.first, buffer_slice(&upper)};
    struct store_iterator *iterator = store_iterate(commit->view, range, STORE_FORWARD);
    struct store_item item;
    bool ok = true;
    while (ok && (ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        ok = key_table_find(&part->serials, slice_after(item.key, key.first.size)) != NULL ||
             workspace_fail_conflict(transaction, part, key, err);
    }
    store_iterator_close(iterator);
    return ok;
}

bool validate_unique_keys(struct transaction *transaction, struct part *part, struct error *err) {
    for (size_t i = 0; i < BUFFER_COUNT(&part->keys, struct span); i++) {
        struct span key = BUFFER_ITEMS(&part->keys, struct span)[i];
        if (key.table != part->copy->id &&
            !(operation_check(part->commit->op, err) && validate_unique_key(transaction, part, key, err))) {
            return false;
        }
    }
    return true;
}
