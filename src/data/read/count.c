/* Counts the live documents without visiting them: the stored number, less those that the TTL indexes show expired. */
#include "data/read/read.h"
#include "data/read/readings.h"
#include "data/schema/entry.h"
#include "data/ttl/dates.h"
#include "doc/key.h"
#include "store/batch.h"
#include "store/view.h"

/* A document may have several due entries. It is counted at the earliest, in the first index that has that deadline. */
static bool is_deciding(const struct schema *schema, const struct index *index, int64_t deadline_ms,
                        struct slice document) {
    const struct index *first = schema->indexes;
    while (first < index && !(index_expires(first) && index_deadline(first, document) == deadline_ms)) {
        first++;
    }
    return first == index && schema_deadline(schema, document) == deadline_ms;
}

/* Whether another TTL index has an expired entry, and so may have expired the same documents. */
static bool find_rivals(struct read *read, const struct index *index, bool *out, struct error *err) {
    bool ok = true;
    *out = false;
    for (size_t i = 0; ok && !*out && i < read->schema->index_count; i++) {
        const struct index *other = &read->schema->indexes[i];
        if (other != index && index_expires(other)) {
            struct store_range due =
                index_deadlines_between(read->collection, other, read->frontier_ms, read->horizon_ms, &read->op->arena);
            struct store_iterator *iterator = store_iterate(read->view, due, STORE_FORWARD);
            struct store_item item;
            ok = store_next(iterator, &item, err);
            *out = ok && item.key.data != NULL;
            store_iterator_close(iterator);
        }
    }
    return ok;
}

static bool subtract_expired(struct read *read, const struct index *index, int64_t *count, struct error *err) {
    struct arena arena = {0};
    struct store_range range =
        index_dates_from(read->collection, index, index_date_of_deadline(index, read->frontier_ms), &read->op->arena);
    struct store_iterator *iterator = store_iterate(read->view, range, STORE_FORWARD_ONCE);
    bool has_rivals = false;
    struct seen seen = {0};
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = find_rivals(read, index, &has_rivals, err);
    while (ok && (ok = operation_check(read->op, err) && store_next(iterator, &item, err)) &&
           key_read_date(item.key, &date_ms) &&
           deadline_has_passed(index_deadline_of_date(index, date_ms), read->horizon_ms)) {
        if (dated_is_repeat(index, item, &seen)) {
            continue;
        }
        if (!has_rivals && (!seen.has_forgotten || !entry_is_multikey(item.value))) {
            --*count;
            continue;
        }
        struct record stored;
        arena_reset(&arena);
        ok = collection_get(read->collection, read->view, dated_record(index, item), &arena, &stored, err);
        *count -= ok && is_deciding(read->schema, index, index_deadline_of_date(index, date_ms), stored.document);
    }
    store_iterator_close(iterator);
    seen_free(&seen);
    arena_free(&arena);
    return ok;
}

bool read_count(struct read *read, int64_t *count, struct error *err) {
    struct slice stored;
    bool ok =
        store_get(read->view, META_TABLE(META_COUNTERS), ID_KEY(read->collection->id), &read->op->arena, &stored, err);
    *count = store_counters_decode(stored).values[COUNTER_DOCUMENTS];
    if (read->collection->part != NULL) {
        *count += read->collection->documents; /* A copy counts what its transaction has added. */
    }
    for (size_t i = 0; ok && read_may_meet_expired(read) && i < read->schema->index_count; i++) {
        ok = !index_expires(&read->schema->indexes[i]) ||
             (read->schema->series != NULL ? readings_subtract_expired
                                           : subtract_expired)(read, &read->schema->indexes[i], count, err);
    }
    return ok;
}
