#include "data/write/writer.h"

bool writer_flush(struct writer *writer, struct error *err) {
    retry_stage(writer->options.retry, writer->commit.batch, writer->committed.documents,
                writer->staged.documents - writer->committed.documents);
    bool ok = commit_flush(&writer->commit, err);
    if (ok) {
        writer->committed = writer->staged;
    } else {
        writer->staged = writer->committed;
    }
    return ok;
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

bool writer_touch(struct writer *writer, int64_t deadline_ms) {
    if (lock_try_touch(&writer->commit.collection->locks, &writer->commit.lock, deadline_ms)) {
        return true;
    }
    writer->wants.touches_ms = min_int64(writer->wants.touches_ms, deadline_ms);
    return false;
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

bool writer_sees_expired(const struct writer *writer, int64_t deadline_ms) {
    return deadline_ms != DEADLINE_NEVER &&
           deadline_has_passed(deadline_ms, collection_horizon(writer->commit.collection));
}
