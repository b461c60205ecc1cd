#include "data/writer.h"

#include "data/held.h"
#include "store/view.h"

bool writer_flush(struct writer *writer, struct error *err) {
    receipt_stage(writer->options.receipt, writer->commit.batch, writer->committed.documents,
                  writer->staged.documents - writer->committed.documents);
    bool ok = commit_flush(&writer->commit, err);
    if (ok) {
        writer->committed = writer->staged;
    } else {
        writer->staged = writer->committed;
    }
    return ok;
}

enum latch_outcome writer_latch_key(struct writer *writer, uint32_t table, struct slice key) {
    struct commit *commit = &writer->commit;
    enum latch_outcome outcome =
        latch_try_span(&commit->collection->latches, &commit->claim, (struct span){table, key, key});
    if (outcome == LATCH_BUSY) {
        key = arena_copy(&commit->op->arena, key);
        *BUFFER_PUSH(&writer->wants.spans, struct span) = (struct span){table, key, key};
    }
    return outcome;
}

bool writer_touch(struct writer *writer, int64_t deadline_ms) {
    if (latch_try_touch(&writer->commit.collection->latches, &writer->commit.claim, deadline_ms)) {
        return true;
    }
    writer->wants.touches_ms = min_int64(writer->wants.touches_ms, deadline_ms);
    return false;
}

bool writer_read(struct writer *writer, struct slice record, struct slice *document, int64_t *deadline_ms,
                 struct error *err) {
    struct commit *commit = &writer->commit;
    bool ok = store_get(commit->view, documents_table(commit->collection), record, &commit->arena, document, err);
    *deadline_ms = document->size > 0 ? schema_deadline(commit->schema, *document) : DEADLINE_NEVER;
    return ok;
}

bool writer_sees_expired(const struct writer *writer, int64_t deadline_ms) {
    return deadline_ms != DEADLINE_NEVER &&
           deadline_has_passed(deadline_ms, collection_horizon(writer->commit.collection));
}
