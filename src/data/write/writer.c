#include "data/write/writer.h"

#include "data/core/serial.h"
#include "data/core/workspace.h"
#include "data/schema/trim.h"

bool writer_flush(struct writer *writer, struct error *err) {
    retry_stage(writer->options.retry, writer->commit.batch, writer->committed.documents,
                writer->staged.documents - writer->committed.documents);
    if (writer->options.keeps_size) {
        store_batch_mark_as_no_growth(writer->commit.batch);
    }
    if (writer->options.stage_progress != NULL && writer->staged.documents > writer->committed.documents) {
        writer->options.stage_progress(writer->options.progress_context, writer->commit.batch,
                                       writer->committed.documents, writer->staged.documents);
    }
    bool ok = commit_flush(&writer->commit, err);
    if (ok) {
        writer->committed = writer->staged;
    } else {
        writer->staged = writer->committed;
    }
    return ok;
}

size_t writer_attempt_bytes(const struct writer *writer) {
    enum { ATTEMPT_BYTES_MAX = 4 * MIB };
    return disk_fit(writer->commit.collection->engine->directory.disk, ATTEMPT_BYTES_MAX, DISK_STEP_PARTS);
}

bool writer_check_limits(struct slice document, struct error *err) {
    if (document.size > DOCUMENT_SIZE_MAX) {
        return error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "the document would take %zu bytes; the limit is %d",
                         document.size, DOCUMENT_SIZE_MAX);
    }
    return !document_is_deeper_than(document, DOCUMENT_DEPTH_MAX) ||
           error_set(err, ERROR_OVERFLOW, "the document would nest more than %d levels", DOCUMENT_DEPTH_MAX);
}

enum lock_outcome writer_lock_key(struct writer *writer, uint32_t table, struct slice key) {
    struct commit *commit = &writer->commit;
    enum lock_outcome outcome =
        lock_try_span(&commit->collection->locks, &commit->lock, (struct span){table, key, key});
    if (outcome == LOCK_BUSY) {
        key = arena_copy(&commit->op->arena, key);
        *BUFFER_PUSH(&writer->wants.spans, struct span) = (struct span){table, key, key};
    }
    return outcome;
}

static bool touch(struct writer *writer, int64_t deadline_ms) {
    if (lock_try_touch(&writer->commit.collection->locks, &writer->commit.lock, deadline_ms)) {
        return true;
    }
    writer->wants.touches_ms = min_int64(writer->wants.touches_ms, deadline_ms);
    return false;
}

bool writer_touch_new(struct writer *writer, int64_t deadline_ms) {
    if (collection_hides_early(writer->commit.collection, deadline_ms)) {
        writer->wants.released_horizon = true;
        writer->wants.deadline_ms = deadline_ms;
        return false;
    }
    return touch(writer, deadline_ms);
}

enum step writer_declare(struct writer *writer, uint32_t table, struct slice key, struct error *err) {
    struct operation *op = writer->commit.op;
    struct collection *collection = writer->commit.collection;
    struct intents *intents = &collection->engine->intents;
    struct span span = {table, key, key};
    if (collection->part != NULL) {
        return workspace_take_key(op->transaction, collection->part, span, err) ? STEP_DONE : STEP_FAILED;
    }
    if (intents->open_count > 0 && !intents_allow(intents, &writer->owner, span)) {
        key = arena_copy(&op->arena, key);
        writer->wants.intent = (struct span){table, key, key};
        return STEP_RETRY;
    }
    *BUFFER_PUSH(&writer->declared, struct span) = span;
    return STEP_DONE;
}

enum step writer_remove(struct writer *writer, struct rewrite *rewrite, struct error *err) {
    struct commit *commit = &writer->commit;
    if (!rewrite_prepare(commit, rewrite, &commit->arena, err)) {
        return STEP_FAILED;
    }
    enum step step = writer_declare(writer, commit->collection->id, rewrite->record, err);
    if (step == STEP_DONE) {
        commit_stage(commit, rewrite);
    }
    return step;
}

bool writer_raise_highest(struct commit *commit, struct slice record, struct slice *before, struct error *err) {
    struct collection *collection = commit->collection;
    pthread_mutex_lock(&collection->mutex);
    if (!collection->knows_highest) {
        struct slice last = {0};
        collection->knows_highest =
            serial_load(commit, err) &&
            store_last_key(commit->view, documents_table(collection), &commit->arena, &last, err);
        buffer_set(&collection->highest, last);
    }
    bool ok = collection->knows_highest;
    if (before != NULL) {
        *before = arena_copy(&commit->arena, buffer_slice(&collection->highest));
    }
    if (slice_compare(record, buffer_slice(&collection->highest)) > 0) {
        buffer_set(&collection->highest, record);
    }
    pthread_mutex_unlock(&collection->mutex);
    return ok;
}

bool writer_read(struct writer *writer, struct rewrite *rewrite, int64_t *deadline_ms, struct error *err) {
    struct commit *commit = &writer->commit;
    struct record stored;
    bool ok = collection_get(commit->collection, commit->view, rewrite->record, &commit->arena, &stored, err);
    rewrite->before = stored.document;
    rewrite->serial = stored.serial;
    *deadline_ms = stored.document.size > 0 ? schema_deadline(commit->schema, stored.document) : DEADLINE_NEVER;
    return ok;
}

bool writer_touch_stored(struct writer *writer, const struct rewrite *rewrite, int64_t deadline_ms) {
    return touch(writer, trim_first_deadline(writer->commit.schema, rewrite->before, deadline_ms));
}

/* What has expired already cannot be rescued, so readers are told only of the first deadline after that. */
struct slice writer_trim_stored(struct writer *writer, struct rewrite *rewrite) {
    struct commit *commit = &writer->commit;
    const struct schema *schema = commit->schema;
    struct slice document = rewrite->before;
    if (schema_trims(schema)) {
        document = trim_document(schema, document, collection_horizon(commit->collection), &commit->arena);
        int64_t next_ms = trim_deadline(schema, document);
        commit_announce_rescue(commit, next_ms);
        if (collection_has_expired(commit->collection, next_ms)) {
            document = trim_document(schema, document, collection_horizon(commit->collection), &commit->arena);
        }
        rewrite->trimmed = document.data != rewrite->before.data ? document : (struct slice){0};
    }
    return document;
}
