#include "store/batch.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "store/events.h"
#include "store/internal.h"
#include "store/meta_tables.h"
#include "store/patch.h"

enum { SMALL_BATCH_BYTES = 4 * KIB, EVENT_KEY_BYTES = TABLE_ID_SIZE + sizeof(struct store_event_key) };

struct store_counters store_counters_decode(struct slice value) {
    struct store_counters counters = {0};
    for (size_t i = 0; i < STORE_COUNTER_COUNT && (i + 1) * sizeof(int64_t) <= value.size; i++) {
        counters.values[i] = (int64_t)load_le64(value.data + i * sizeof(int64_t));
    }
    return counters;
}

static void add_encoded(uint8_t *sum, struct store_counters amounts) {
    for (size_t i = 0; i < STORE_COUNTER_COUNT; i++, sum += sizeof(int64_t)) {
        store_le64(sum, load_le64(sum) + (uint64_t)amounts.values[i]);
    }
}

void store_counters_add(uint8_t *sum, struct slice operand) {
    add_encoded(sum, store_counters_decode(operand));
}

struct store_batch *store_batch_new(struct store *store) {
    struct store_batch *batch = memory_resize(NULL, sizeof *batch);
    *batch = (struct store_batch){.store = store, .writes = rocks_batch_new()};
    return batch;
}

void store_batch_free(struct store_batch *batch) {
    if (batch != NULL) {
        rocks_batch_free(batch->writes);
        buffer_free(&batch->key);
        buffer_free(&batch->events);
        free(batch);
    }
}

void store_batch_clear(struct store_batch *batch) {
    rocks_batch_clear(batch->writes);
    batch->events.size = 0;
    batch->event_count = 0;
    memset(batch->range_deletes, 0, sizeof batch->range_deletes);
    memset(batch->single_writes, 0, sizeof batch->single_writes);
    batch->adds_data = batch->is_no_growth = false;
    batch->outline = (struct store_outline){0};
}

bool store_batch_is_empty(const struct store_batch *batch) {
    return store_batch_count(batch) == 0;
}

size_t store_batch_count(const struct store_batch *batch) {
    return rocks_batch_count(batch->writes) + batch->event_count;
}

size_t store_batch_size(const struct store_batch *batch) {
    return rocks_batch_bytes(batch->writes).size + batch->events.size + batch->event_count * EVENT_KEY_BYTES;
}

enum disk_purpose store_batch_purpose(const struct store_batch *batch) {
    if (batch->adds_data && !batch->is_no_growth) {
        return DISK_TO_GROW;
    }
    bool deletes_singly = batch->single_writes[STORE_DOCUMENTS] + batch->single_writes[STORE_ENTRIES] > 0;
    /* A range delete is small, but its events and messages are not: they hold the _ids, or the whole documents. */
    bool adds_history =
        (batch->event_count > 0 || batch->outline.changes_outbox) && store_batch_size(batch) > SMALL_BATCH_BYTES;
    return deletes_singly || adds_history ? DISK_TO_REMOVE : DISK_TO_KEEP_UP;
}

void store_batch_mark_as_no_growth(struct store_batch *batch) {
    batch->is_no_growth = true;
}

const struct store_outline *store_batch_outline(const struct store_batch *batch) {
    return &batch->outline;
}

static void add_to_outline(struct store_outline *outline, const struct rocks_write *write) {
    uint32_t table = load_be32(write->key.data);
    if (write->space == STORE_DOCUMENTS) {
        bool is_first = outline->document_puts == 0 && !outline->deletes[STORE_DOCUMENTS];
        outline->has_other_table |= !is_first && table != outline->document_table;
        outline->document_table = table;
        outline->document_puts += write->kind == STORE_PUT || write->kind == STORE_PATCH;
    } else if (write->space == STORE_META) {
        outline->meta_tables |= META_TABLE_BIT(table);
        if (table == META_COUNTERS && write->kind == STORE_ADD) {
            outline->counted_documents += store_counters_decode(write->value).values[0];
        }
    }
    outline->changes_outbox |= store_is_outbox((struct store_table){write->space, table});
    outline->deletes[write->space] |= write->kind == STORE_DELETE || write->kind == STORE_DELETE_RANGE;
}

void store_batch_tally(struct store_batch *batch, const struct rocks_write *write) {
    add_to_outline(&batch->outline, write);
    batch->range_deletes[write->space] += write->kind == STORE_DELETE_RANGE;
    bool puts = write->kind == STORE_PUT || write->kind == STORE_PATCH;
    batch->single_writes[write->space] += puts || write->kind == STORE_DELETE;
    batch->adds_data |= puts && (write->space == STORE_DOCUMENTS || write->space == STORE_ENTRIES);
}

static void stage(struct store_batch *batch, enum store_change_kind kind, struct store_table table, struct slice key,
                  struct slice value) {
    store_set_key(&batch->key, table, key);
    struct rocks_write write = {kind, table.space, buffer_slice(&batch->key), value};
    rocks_batch_add(batch->store->rocks, batch->writes, &write);
    store_batch_tally(batch, &write);
}

void store_batch_put(struct store_batch *batch, struct store_table table, struct slice key, struct slice value) {
    stage(batch, STORE_PUT, table, key, value);
}

void store_batch_put_parts(struct store_batch *batch, struct store_table table, struct slice key, struct slice value,
                           struct slice tail) {
    store_set_key(&batch->key, table, key);
    struct rocks_write write = {STORE_PUT, table.space, buffer_slice(&batch->key), value};
    rocks_batch_put_parts(batch->store->rocks, batch->writes, &write, tail);
    store_batch_tally(batch, &write);
}

bool store_batch_patch(struct store_batch *batch, struct store_table table, struct slice key, struct slice before,
                       struct slice after) {
    ASSERT(table.space == STORE_DOCUMENTS);
    struct buffer patch = {0};
    bool is_made = patch_make(before, after, &patch);
    if (is_made) {
        stage(batch, STORE_PATCH, table, key, buffer_slice(&patch));
    }
    buffer_free(&patch);
    return is_made;
}

void store_batch_delete(struct store_batch *batch, struct store_table table, struct slice key) {
    stage(batch, STORE_DELETE, table, key, (struct slice){0});
}

void store_batch_delete_range(struct store_batch *batch, struct store_range range) {
    /* An empty range would take a sequence number that no table file keeps, and the next start would miss it. */
    if (range.upper.size == 0 || slice_compare(range.lower, range.upper) < 0) {
        struct buffer upper = {0};
        store_set_upper_key(&upper, range);
        stage(batch, STORE_DELETE_RANGE, range.table, range.lower, buffer_slice(&upper));
        buffer_free(&upper);
    }
}

void store_batch_add(struct store_batch *batch, struct store_table table, struct slice key,
                     const struct store_counters *amounts) {
    ASSERT(table.space == STORE_META);
    uint8_t operand[COUNTERS_SIZE] = {0};
    add_encoded(operand, *amounts);
    stage(batch, STORE_ADD, table, key, slice_of(operand, sizeof operand));
}
