/* Unique indexes. A key's lock is taken by whoever adds it; giving a key up needs none. A key's *holder* is the stored
 * document that has it. */
#include "data/core/outbox_post.h"
#include "data/schema/duplicate.h"
#include "data/schema/trim.h"
#include "data/write/writer.h"
#include "doc/key.h"
#include "store/view.h"

/* A document that vanishes between the read of its entry and its own was swept meanwhile. If that keeps happening the
 * entry has no document, so the tries are counted. */
enum { VANISHED_HOLDERS_MAX = 100 };

/* The record key of another document with an entry under these fields, or an empty slice. */
static bool find_holder(struct commit *commit, const struct index *index, struct slice fields, struct slice own_record,
                        struct slice *holder, struct error *err) {
    struct buffer upper = {.arena = &commit->arena};
    buffer_add(&upper, fields);
    buffer_add_byte(&upper, KEY_AFTER);
    struct store_range range = {index_table(commit->collection, index), fields, buffer_slice(&upper)};
    struct store_iterator *iterator = store_iterate(commit->view, range, STORE_FORWARD);
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    if (ok && item.key.data != NULL && slice_equal(slice_after(item.key, fields.size), own_record)) {
        ok = store_next(iterator, &item, err);
    }
    *holder = item.key.data != NULL ? arena_copy(&commit->arena, slice_after(item.key, fields.size)) : item.key;
    store_iterator_close(iterator);
    return ok;
}

enum holder_state { HOLDER_LIVE, HOLDER_VANISHED, HOLDER_CHANGED };

/* Commits the removal or the trimming of a holder. */
static enum step free_key(struct writer *writer, struct rewrite *holder, struct error *err) {
    enum step step = writer_remove(writer, holder, err);
    return step != STEP_DONE || writer_flush(writer, err) ? step : STEP_FAILED;
}

/* For a live holder, in an index whose keys can expire: trims it, if that takes the key away. */
static enum step examine_key(struct writer *writer, const struct index *index, struct slice fields,
                             struct rewrite *holder, enum holder_state *state, struct error *err) {
    struct commit *commit = &writer->commit;
    struct slice now =
        trim_document(commit->schema, holder->before, collection_horizon(commit->collection), &commit->arena);
    struct entries entries;
    if (!entries_of(index, holder->record, now, &commit->arena, &entries, err)) {
        return STEP_FAILED;
    }
    size_t at = entries_count_below(entries, fields);
    if (at < entries.count && slice_starts_with(entries.items[at].key, fields)) {
        return STEP_DONE;
    }
    if (now.data == holder->before.data) {
        *state = HOLDER_VANISHED; /* A sweep has trimmed it since its entry was read. */
        return STEP_DONE;
    }
    if (!writer_touch_stored(writer, holder, schema_deadline(commit->schema, now))) {
        return STEP_RETRY;
    }
    *state = HOLDER_CHANGED;
    holder->after = holder->trimmed = now;
    return free_key(writer, holder, err);
}

/* Removes the holder if it has expired. HOLDER_CHANGED means that the index must be read again. */
static enum step examine_holder(struct writer *writer, const struct index *index, struct slice fields,
                                struct slice holder, enum holder_state *state, struct error *err) {
    struct commit *commit = &writer->commit;
    *state = HOLDER_CHANGED;
    if (!store_batch_is_empty(commit->batch)) {
        return writer_flush(writer, err) ? STEP_DONE : STEP_FAILED; /* What is staged may free the key. */
    }
    if (!commit->schema->expires) {
        *state = HOLDER_LIVE;
        return STEP_DONE;
    }
    enum lock_outcome outcome = writer_lock_key(writer, commit->collection->id, holder);
    if (outcome != LOCK_ALREADY_HELD) {
        return outcome == LOCK_BUSY ? STEP_RETRY : STEP_DONE;
    }
    struct rewrite found = {.record = holder};
    int64_t deadline_ms = 0;
    if (!writer_read(writer, &found, &deadline_ms, err)) {
        return STEP_FAILED;
    }
    if (!collection_has_expired(commit->collection, deadline_ms) || outbox_is_closed_to(commit->schema)) {
        *state = found.before.size > 0 ? HOLDER_LIVE : HOLDER_VANISHED;
        return *state == HOLDER_LIVE && index->trimmed.kind != TRIM_SPARES
                   ? examine_key(writer, index, fields, &found, state, err)
                   : STEP_DONE;
    }
    if (!writer_touch_stored(writer, &found, deadline_ms)) {
        return STEP_RETRY;
    }
    found.before_expired = true;
    return free_key(writer, &found, err);
}

static enum step check_key(struct writer *writer, const struct index *index, const struct rewrite *rewrite,
                           struct slice fields, struct error *err) {
    struct commit *commit = &writer->commit;
    enum lock_outcome outcome = writer_lock_key(writer, index->id, fields);
    if (outcome == LOCK_BUSY) {
        return STEP_RETRY;
    }
    /* If the lock was ours already, a staged document may have this key. */
    if (outcome == LOCK_ALREADY_HELD && !writer_flush(writer, err)) {
        return STEP_FAILED;
    }
    for (int vanished = 0; vanished < VANISHED_HOLDERS_MAX;) {
        struct slice holder;
        if (!find_holder(commit, index, fields, rewrite->record, &holder, err)) {
            return STEP_FAILED;
        }
        if (holder.size == 0) {
            return writer_declare(writer, index->id, fields, err);
        }
        enum holder_state state;
        enum step step = examine_holder(writer, index, fields, holder, &state, err);
        if (step != STEP_DONE) {
            return step;
        }
        if (state == HOLDER_LIVE) {
            duplicate_fill_error(commit->schema, index, rewrite->after, fields, &commit->op->arena, err);
            return STEP_FAILED;
        }
        vanished += state == HOLDER_VANISHED;
    }
    error_fill(err, ERROR_DATA_CORRUPTION_DETECTED,
               "index \"%s\" of \"%s\" has an entry with no document; run validate, then rebuild the index",
               index->name, commit->schema->ns);
    return STEP_FAILED;
}

/* The entries that the document had, as its writer saw it. Expired ones do not count: a transaction may find them in
 * its snapshot after a sweep has freed their keys, and another document has taken those. */
static bool find_own_entries(struct commit *commit, size_t position, const struct rewrite *rewrite, struct entries *out,
                             struct error *err) {
    const struct index *index = &commit->schema->indexes[position];
    *out = rewrite->before_expired ? (struct entries){0} : rewrite->old_entries[position];
    return rewrite->trimmed.size == 0 || index->trimmed.kind == TRIM_SPARES ||
           entries_of(index, rewrite->record, rewrite->trimmed, &commit->arena, out, err);
}

static enum step check_index(struct writer *writer, size_t position, const struct rewrite *rewrite, struct error *err) {
    struct entries old;
    if (!find_own_entries(&writer->commit, position, rewrite, &old, err)) {
        return STEP_FAILED;
    }
    struct entries new = rewrite->new_entries[position];
    for (size_t o = 0, n = 0; n < new.count; n++) {
        const struct entry *entry = &new.items[n];
        while (o < old.count && slice_compare(old.items[o].key, entry->key) < 0) {
            o++;
        }
        if (o < old.count && slice_equal(old.items[o].key, entry->key)) {
            continue;
        }
        const struct index *index = &writer->commit.schema->indexes[position];
        enum step step = check_key(writer, index, rewrite, slice_of(entry->key.data, entry->fields_size), err);
        if (step != STEP_DONE) {
            return step;
        }
    }
    return STEP_DONE;
}

enum step unique_check(struct writer *writer, const struct rewrite *rewrite, struct error *err) {
    const struct schema *schema = writer->commit.schema;
    enum step step = STEP_DONE;
    for (size_t i = 0; step == STEP_DONE && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        if ((index->unique || index->prepares_unique) && index->state != INDEX_FILLING) {
            step = check_index(writer, i, rewrite, err);
        }
    }
    return step;
}
