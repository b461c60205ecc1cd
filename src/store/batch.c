#include "store/batch.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "store/internal.h"

enum { COUNTERS_SIZE = STORE_COUNTER_COUNT * sizeof(int64_t), SMALL_BATCH_BYTES = 4 * KIB };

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

static char *merge_fully(UNUSED void *state, UNUSED const char *key, UNUSED size_t key_size, const char *existing,
                         size_t existing_size, const char *const *operands, const size_t *operand_sizes, int count,
                         unsigned char *succeeded, size_t *size) {
    uint8_t *sum = memory_zeroed(COUNTERS_SIZE);
    add_encoded(sum, store_counters_decode(slice_of(existing, existing != NULL ? existing_size : 0)));
    for (int i = 0; i < count; i++) {
        add_encoded(sum, store_counters_decode(slice_of(operands[i], operand_sizes[i])));
    }
    *succeeded = true;
    *size = COUNTERS_SIZE;
    return (char *)sum;
}

static char *merge_partly(void *state, const char *key, size_t key_size, const char *const *operands,
                          const size_t *operand_sizes, int count, unsigned char *succeeded, size_t *size) {
    return merge_fully(state, key, key_size, NULL, 0, operands, operand_sizes, count, succeeded, size);
}

static const char *merger_name(UNUSED void *state) {
    return "ebb.counters";
}

rocksdb_mergeoperator_t *store_counter_merger_new(void) {
    return rocksdb_mergeoperator_create(NULL, free, merge_fully, merge_partly, NULL, merger_name);
}

struct store_batch *store_batch_new(struct store *store) {
    struct store_batch *batch = memory_resize(NULL, sizeof *batch);
    *batch = (struct store_batch){.store = store, .writes = rocksdb_writebatch_create()};
    return batch;
}

void store_batch_free(struct store_batch *batch) {
    if (batch != NULL) {
        rocksdb_writebatch_destroy(batch->writes);
        buffer_free(&batch->key);
        free(batch);
    }
}

void store_batch_clear(struct store_batch *batch) {
    rocksdb_writebatch_clear(batch->writes);
    memset(batch->range_deletes, 0, sizeof batch->range_deletes);
    memset(batch->single_writes, 0, sizeof batch->single_writes);
    batch->adds_data = false;
}

bool store_batch_is_empty(const struct store_batch *batch) {
    return store_batch_count(batch) == 0;
}

size_t store_batch_count(const struct store_batch *batch) {
    return (size_t)rocksdb_writebatch_count(batch->writes);
}

size_t store_batch_size(const struct store_batch *batch) {
    size_t size = 0;
    rocksdb_writebatch_data(batch->writes, &size);
    return size;
}

enum disk_purpose store_batch_purpose(const struct store_batch *batch) {
    if (batch->adds_data) {
        return DISK_TO_GROW;
    }
    bool deletes_singly = batch->single_writes[STORE_DOCUMENTS] + batch->single_writes[STORE_ENTRIES] > 0;
    /* Even a range delete takes room if the documents go into the history. */
    bool records_much = batch->single_writes[STORE_HISTORY] > 0 && store_batch_size(batch) > SMALL_BATCH_BYTES;
    return deletes_singly || records_much ? DISK_TO_REMOVE : DISK_TO_KEEP_UP;
}

void store_batch_put(struct store_batch *batch, struct store_table table, struct slice key, struct slice value) {
    store_set_key(&batch->key, table, key);
    rocksdb_writebatch_put_cf(batch->writes, batch->store->spaces[table.space], ROCKSDB_ARGS(batch->key),
                              value.size > 0 ? (const char *)value.data : "", value.size);
    batch->single_writes[table.space]++;
    batch->adds_data |= table.space == STORE_DOCUMENTS || table.space == STORE_ENTRIES;
}

void store_batch_delete(struct store_batch *batch, struct store_table table, struct slice key) {
    store_set_key(&batch->key, table, key);
    rocksdb_writebatch_delete_cf(batch->writes, batch->store->spaces[table.space], ROCKSDB_ARGS(batch->key));
    batch->single_writes[table.space]++;
}

void store_batch_delete_range(struct store_batch *batch, struct store_range range) {
    struct buffer upper = {0};
    store_set_key(&batch->key, range.table, range.lower);
    store_set_upper_key(&upper, range);
    /* An empty range would take a number that no table file keeps, and store/inspect.h would miss that write. */
    if (slice_compare(buffer_slice(&batch->key), buffer_slice(&upper)) < 0) {
        rocksdb_writebatch_delete_range_cf(batch->writes, batch->store->spaces[range.table.space],
                                           ROCKSDB_ARGS(batch->key), ROCKSDB_ARGS(upper));
        batch->range_deletes[range.table.space]++;
    }
    buffer_free(&upper);
}

void store_batch_add(struct store_batch *batch, struct store_table table, struct slice key,
                     const struct store_counters *amounts) {
    ASSERT(table.space == STORE_META);
    uint8_t operand[COUNTERS_SIZE] = {0};
    add_encoded(operand, *amounts);
    store_set_key(&batch->key, table, key);
    rocksdb_writebatch_merge_cf(batch->writes, batch->store->spaces[table.space], ROCKSDB_ARGS(batch->key),
                                (const char *)operand, sizeof operand);
}
