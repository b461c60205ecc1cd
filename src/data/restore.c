#include "data/restore.h"

#include "data/erasure/marks.h"
#include "log/redo/redo.h"
#include "store/meta_tables.h"
#include "store/replay.h"
#include "store/view.h"

enum { MEMORY_BYTES = 512 * MIB };

bool restore_open(const char *path, struct restore *out, struct error *err) {
    struct redo *redo = NULL;
    *out = (struct restore){0};
    bool ok = directory_open(path, &out->directory, err) &&
              store_open(&out->directory, MEMORY_BYTES, &out->store, err) && redo_open(out->store, &redo, err);
    if (ok) {
        struct redo_view view = redo_view(redo);
        out->log = view.state.id;
        out->place = view.head;
    }
    redo_close(redo);
    return ok;
}

void restore_close(struct restore *restore) {
    store_close(restore->store);
    directory_close(&restore->directory);
}

bool restore_apply(struct restore *restore, const struct redo_record *record, struct error *err) {
    ASSERT(redo_place_equal(record->header.before, restore->place));
    struct store_batch *batch = store_batch_unpack(restore->store, record->writes);
    bool ok = store_write(restore->store, batch, err);
    store_batch_free(batch);
    restore->place = record->header.after;
    return ok;
}

/* Marks and hiding limits are not commits, so no record has brought them up to date. So the store is erased as a whole,
 * since a collection without a TTL may have lost documents to a cascade, or have had one. Hiding limits belong to a
 * clock that the copy has left behind. */
bool restore_finish(struct restore *restore, struct error *err) {
    bool ok = true;
    if (restore->log != 0) {
        const struct redo_state off = {0};
        struct store_batch *batch = store_batch_new(restore->store);
        redo_stage_state(batch, &off, &off);
        store_batch_put(batch, META_TABLE(META_STATE), KEEPS_MARKS_KEY, slice_from_text(MARKS_OUTDATED));
        store_batch_delete_range(batch, (struct store_range){.table = META_TABLE(META_HIDDEN_UNTIL)});
        ok = store_write(restore->store, batch, err);
        store_batch_free(batch);
    }
    return ok && store_flush(restore->store, err);
}

bool restore_visit_catalog(struct restore *restore, void (*visit)(void *context, struct slice definition),
                           void *context, struct error *err) {
    struct store_iterator *iterator = store_iterate(
        store_latest(restore->store), (struct store_range){.table = META_TABLE(META_CATALOG)}, STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = true;
    while ((ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        visit(context, item.value);
    }
    store_iterator_close(iterator);
    return ok;
}
