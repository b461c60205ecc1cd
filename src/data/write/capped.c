/* Capped collections. Their writers take turns, so documents become visible in the order of their numbers, which
 * tailable cursors rely on. No number is used twice, even if the newest documents have gone before an election: a
 * cursor on a secondary outlasts that, and would take another document for its place. */
#include "data/core/event.h"
#include "data/core/serial.h"
#include "data/ttl/sweep_step.h"
#include "data/write/writer.h"
#include "doc/key.h"
#include "doc/number.h"
#include "store/view.h"

/* Of events in one commit: a cap that was lowered may push out any number of pre-images. */
enum { RECORDED_BYTES_MAX = 4 * MIB };

struct slice capped_next_record(struct writer *writer) {
    struct commit *commit = &writer->commit;
    struct collection *collection = commit->collection;
    pthread_mutex_lock(&collection->mutex);
    struct slice highest = buffer_slice(&collection->highest);
    int64_t last = highest.size > 0 ? number_to_saturated_int64(key_decode(highest, false, &commit->arena)) : 0;
    collection->highest.size = 0;
    key_add(&collection->highest, value_int64(serial_take_above(commit, last)), NULL);
    struct slice record = arena_copy(&commit->arena, buffer_slice(&collection->highest));
    pthread_mutex_unlock(&collection->mutex);
    return record;
}

static bool fits(const struct commit *commit, size_t size) {
    const struct schema *schema = commit->schema;
    const int64_t *staged = commit->tally.counters.values;
    return commit->collection->bytes + staged[COUNTER_BYTES] + (int64_t)size <= schema->capped_bytes &&
           (schema->capped_count == 0 ||
            commit->collection->documents + staged[COUNTER_DOCUMENTS] < schema->capped_count);
}

/* Expired documents go first: they must not cost a live one its place. Of those that are held back, only about as
 * many go as must. */
static bool remove_expired(struct commit *commit, size_t size, struct error *err) {
    enum { GROWTH = 8 };
    struct sweep_order order = {collection_horizon(commit->collection)};
    bool ok = sweep_all_locked(commit, NULL, order, err);
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        struct sweep_result step = {.documents = 1};
        for (size_t gone = 0; ok && step.documents > 0 && !fits(commit, size); gone += (size_t)step.documents) {
            order.displaces = 1 + gone / GROWTH;
            ok = sweep_locked(commit, &commit->schema->indexes[i], order, &step, err);
        }
    }
    return ok;
}

bool capped_make_room(struct writer *writer, size_t size, struct error *err) {
    struct commit *commit = &writer->commit;
    struct collection *collection = commit->collection;
    if (!fits(commit, size) && commit->schema->expires && !remove_expired(commit, size, err)) {
        return false;
    }
    if (fits(commit, size)) {
        return true;
    }
    struct store_range range = {.table = documents_table(collection), .lower = buffer_slice(&collection->oldest)};
    struct store_iterator *iterator = store_iterate(commit->view, range, STORE_FORWARD);
    struct arena scratch = {0};
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    if (ok && item.key.data != NULL) {
        buffer_set(&collection->oldest, item.key);
    }
    while (ok && item.key.data != NULL && !fits(commit, size)) {
        ok = commit_stage_removal(commit, item.key, record_decode(item.value).document, false, &scratch, err) &&
             (commit->recorder == NULL || commit->recorder->staged_bytes < RECORDED_BYTES_MAX ||
              commit_flush(commit, err)) &&
             store_next(iterator, &item, err);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    store_iterator_close(iterator);
    return ok;
}
