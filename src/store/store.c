#include "base/bytes.h"
#include "base/logger.h"
#include "base/memory.h"
#include "store/inspect.h"
#include "store/internal.h"

enum {
    /* Every read of a memtable pays for the range deletes in it: about 1 ms for 1,000. */
    MEMTABLE_RANGE_DELETES_MAX = 100,
    /* Sorted keys enter an empty memtable with no search. So a batch this large, which is likely to be followed by
     * another, gets a file of its own. */
    BULK_WRITES_MIN = 65536,
};

static const char *const space_names[STORE_SPACE_COUNT] = {
    [STORE_META] = "default",
    [STORE_DOCUMENTS] = "documents",
    [STORE_ENTRIES] = "entries",
    [STORE_HISTORY] = "history",
};

bool store_check(char *failure, const char *doing, struct error *err) {
    if (failure == NULL) {
        return true;
    }
    int code = ERROR_INTERNAL;
    if (strstr(failure, "Corruption") != NULL) {
        code = ERROR_DATA_CORRUPTION_DETECTED;
    } else if (strstr(failure, "No space left") != NULL) {
        code = ERROR_OUT_OF_DISK_SPACE;
    }
    char *old_suffix = strstr(failure, ".ldb: ");
    if (old_suffix != NULL) {
        memcpy(old_suffix, (char[]){'.', 's', 's', 't'}, 4); /* RocksDB names a missing file as LevelDB would have. */
    }
    error_fill(err, code, "could not %s: %s; check the data disk", doing, failure);
    rocksdb_free(failure);
    return false;
}

void store_set_key(struct buffer *out, struct store_table table, struct slice key) {
    out->size = 0;
    store_be32(buffer_extend(out, TABLE_ID_SIZE), table.id);
    buffer_add(out, key);
}

void store_set_upper_key(struct buffer *out, struct store_range range) {
    range.table.id += range.upper.size == 0;
    store_set_key(out, range.table, range.upper);
}

static bool open_database(struct store *store, const char *path, struct error *err) {
    rocksdb_options_t *options[STORE_SPACE_COUNT] = {0};
    bool ok = true;
    for (int space = 0; ok && space < STORE_SPACE_COUNT; space++) {
        ok = store_options_new(store, space, &options[space], err);
    }
    if (ok) {
        char *failure = NULL;
        store->db = rocksdb_open_column_families(options[STORE_META], path, STORE_SPACE_COUNT, space_names,
                                                 (const rocksdb_options_t *const *)options, store->spaces, &failure);
        ok = store_check(failure, "open the store", err);
    }
    for (int space = 0; space < STORE_SPACE_COUNT && options[space] != NULL; space++) {
        rocksdb_options_destroy(options[space]);
    }
    return ok;
}

static rocksdb_cache_t *cache_new(size_t bytes) {
    rocksdb_lru_cache_options_t *options = rocksdb_lru_cache_options_create();
    rocksdb_lru_cache_options_set_capacity(options, bytes);
    rocksdb_lru_cache_options_set_num_shard_bits(options, 4);
    rocksdb_cache_t *cache = rocksdb_cache_create_lru_opts(options);
    rocksdb_lru_cache_options_destroy(options);
    return cache;
}

bool store_open(const struct directory *directory, size_t memory_bytes, struct store **out, struct error *err) {
    struct store *store = memory_zeroed(sizeof *store);
    pthread_mutex_init(&store->failure_mutex, NULL);
    store->directory = directory;
    store->memory_bytes = memory_bytes;
    store->cache = cache_new(store_cache_share(memory_bytes));
    store->write_options = rocksdb_writeoptions_create();
    store->latest = (struct store_view){.store = store, .options = rocksdb_readoptions_create()};
    struct testimony testimony;
    if (!witness_hear(directory->witness_path, &testimony, err) ||
        !store_inspect(directory->store_path, testimony, err) || !open_database(store, directory->store_path, err) ||
        !syncer_start(store->db, directory, &store->syncer, err)) {
        store_close(store);
        *out = NULL;
        return false;
    }
    *out = store;
    return true;
}

void store_close(struct store *store) {
    if (store == NULL) {
        return;
    }
    syncer_stop(store->syncer);
    if (store->db != NULL) {
        for (int space = 0; space < STORE_SPACE_COUNT; space++) {
            rocksdb_column_family_handle_destroy(store->spaces[space]);
        }
        rocksdb_close(store->db);
    }
    rocksdb_readoptions_destroy(store->latest.options);
    rocksdb_writeoptions_destroy(store->write_options);
    rocksdb_cache_destroy(store->cache);
    free(store);
}

static bool flush_space(struct store *store, enum store_space space, bool wait, struct error *err) {
    char *failure = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flushoptions_set_wait(options, wait);
    rocksdb_flush_cf(store->db, options, store->spaces[space], &failure);
    rocksdb_flushoptions_destroy(options);
    return store_check(failure, "write a table file", err);
}

static void flush_if_due(struct store *store, enum store_space space, const struct store_batch *batch) {
    int ranges = batch->range_deletes[space];
    if ((ranges == 0 || atomic_fetch_add(&store->range_deletes[space], ranges) + ranges < MEMTABLE_RANGE_DELETES_MAX) &&
        batch->single_writes[space] < BULK_WRITES_MIN) {
        return;
    }
    store->range_deletes[space] = 0;
    struct error err;
    if (!flush_space(store, space, false, &err)) {
        logger_write(LOGGER_ERROR, "STORE", "%s", err.message); /* The write itself has succeeded. */
    }
}

struct disk *store_disk(const struct store *store) {
    return store->directory->disk;
}

static void note_failure(struct store *store, const struct error *err) {
    pthread_mutex_lock(&store->failure_mutex);
    store->failure = *err;
    if (!atomic_exchange(&store->is_failing, true)) {
        logger_write(LOGGER_ERROR, "STORE", "%s", err->message);
    }
    pthread_mutex_unlock(&store->failure_mutex);
}

bool store_check_health(struct store *store, struct error *err) {
    pthread_mutex_lock(&store->failure_mutex);
    bool is_failing = store->is_failing;
    *err = store->failure;
    pthread_mutex_unlock(&store->failure_mutex);
    return !is_failing;
}

bool store_write(struct store *store, struct store_batch *batch, struct error *err) {
    char *failure = NULL;
    rocksdb_write(store->db, store->write_options, batch->writes, &failure);
    if (!store_check(failure, "write", err)) {
        note_failure(store, err);
        return false;
    }
    if (store->is_failing) {
        store->is_failing = false;
    }
    syncer_note_write(store->syncer);
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        flush_if_due(store, space, batch);
    }
    return true;
}

bool store_sync(struct store *store, struct error *err) {
    return syncer_sync(store->syncer, err);
}

bool store_flush(struct store *store, struct error *err) {
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        if (!flush_space(store, space, true, err)) {
            return false;
        }
    }
    return true;
}

static int64_t property_total(struct store *store, const char *name) {
    uint64_t total = 0;
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        uint64_t value = 0;
        rocksdb_property_int_cf(store->db, store->spaces[space], name, &value);
        total += value;
    }
    return (int64_t)total;
}

struct store_stats store_stats(struct store *store) {
    return (struct store_stats){
        .memory_bytes_max = (int64_t)store->memory_bytes,
        .cache_bytes = (int64_t)rocksdb_cache_get_usage(store->cache),
        .memtable_bytes = property_total(store, "rocksdb.cur-size-all-mem-tables"),
        .table_file_bytes = property_total(store, "rocksdb.total-sst-files-size"),
        .compaction_debt_bytes = property_total(store, "rocksdb.estimate-pending-compaction-bytes"),
    };
}
