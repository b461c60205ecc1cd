/* How RocksDB is tuned. docs/architecture.md gives the measurements behind these choices. */
#include "store/internal.h"

enum { BLOOM_BITS_PER_KEY = 10, MEMTABLE_BYTES_MAX = 64 * MIB, HISTORY_MEMTABLE_BYTES_MAX = 8 * MIB };

/* Some of these have no setter in the C API. */
static const char *const common_options =
    "create_if_missing=true;create_missing_column_families=true;"
    "max_background_jobs=4;bytes_per_sync=4194304;"
    /* Spinning takes the core that the thread being waited for needs. */
    "enable_write_thread_adaptive_yield=false;"
    /* Otherwise an empty write-ahead log occupies a memtable's worth of disk. */
    "allow_fallocate=false;"
    "info_log_level=WARN_LEVEL;keep_log_file_num=2;"
    /* An idle server must not wake up. */
    "stats_dump_period_sec=0;stats_persist_period_sec=0;"
    "level_compaction_dynamic_level_bytes=true;max_write_buffer_number=3;"
    /* Never add memtable_insert_with_hint_prefix_extractor: in RocksDB 7.8 a range delete then corrupts the memtable.
     */
    "compression=kLZ4Compression";

/* The rest is for memtables, which in the worst case are three for each of the two large spaces. */
size_t store_cache_share(size_t memory_bytes) {
    return memory_bytes - 6 * min_size(memory_bytes / 16, MEMTABLE_BYTES_MAX);
}

static void set_table_options(rocksdb_options_t *options, const struct store *store, enum store_space space) {
    rocksdb_block_based_table_options_t *table = rocksdb_block_based_options_create();
    /* Pinned, so that files written with any supported RocksDB open with any other. */
    rocksdb_block_based_options_set_format_version(table, 5);
    rocksdb_block_based_options_set_block_cache(table, store->cache);
    rocksdb_block_based_options_set_block_size(table, space == STORE_DOCUMENTS ? 8 * KIB : 16 * KIB);
    /* Indexes and filters live in the cache, in small pieces, so memory does not grow with the data. */
    rocksdb_block_based_options_set_cache_index_and_filter_blocks(table, true);
    rocksdb_block_based_options_set_pin_l0_filter_and_index_blocks_in_cache(table, true);
    rocksdb_block_based_options_set_index_type(table, rocksdb_block_based_table_index_type_two_level_index_search);
    if (space == STORE_DOCUMENTS) {
        rocksdb_block_based_options_set_filter_policy(table,
                                                      rocksdb_filterpolicy_create_bloom_full(BLOOM_BITS_PER_KEY));
        rocksdb_block_based_options_set_partition_filters(table, true);
        rocksdb_block_based_options_set_data_block_index_type(
            table, rocksdb_block_based_table_data_block_index_type_binary_search_and_hash);
    }
    rocksdb_options_set_block_based_table_factory(options, table);
    rocksdb_block_based_options_destroy(table);
}

/* On a small disk the files are smaller, so that a flush or a compaction fits in its reserves (store/disk.h). */
static void set_sizes(rocksdb_options_t *options, const struct disk *disk, size_t memtable_bytes) {
    rocksdb_options_set_write_buffer_size(options, disk_fit(disk, memtable_bytes, DISK_STEP_PARTS));
    rocksdb_options_set_target_file_size_base(options, disk_fit(disk, 32 * (size_t)MIB, DISK_STEP_PARTS));
    rocksdb_options_set_max_bytes_for_level_base(options, disk_fit(disk, 256 * (size_t)MIB, 64));
    rocksdb_options_set_max_compaction_bytes(options, disk_fit(disk, 800 * (size_t)MIB, 32));
    rocksdb_options_set_max_total_wal_size(options, disk_fit(disk, 256 * (size_t)MIB, 32));
    rocksdb_options_set_max_manifest_file_size(options, disk_fit(disk, 4 * (size_t)MIB, DISK_STEP_PARTS));
    rocksdb_options_set_max_log_file_size(options, disk_fit(disk, MIB, 1024));
}

bool store_options_new(const struct store *store, enum store_space space, rocksdb_options_t **out, struct error *err) {
    char *failure = NULL;
    rocksdb_options_t *defaults = rocksdb_options_create();
    rocksdb_options_t *options = *out = rocksdb_options_create();
    rocksdb_get_options_from_string(defaults, common_options, options, &failure);
    rocksdb_options_destroy(defaults);

    size_t memtable_bytes = (store->memory_bytes - store_cache_share(store->memory_bytes)) / 6;
    if (space == STORE_HISTORY) {
        memtable_bytes = min_size(memtable_bytes, HISTORY_MEMTABLE_BYTES_MAX);
    }
    set_sizes(options, store->directory->disk, space == STORE_META ? 2 * (size_t)MIB : memtable_bytes);
    set_table_options(options, store, space);
    if (space == STORE_META) {
        rocksdb_options_set_merge_operator(options, store_counter_merger_new());
    }
    if (space == STORE_DOCUMENTS) {
        rocksdb_options_set_memtable_whole_key_filtering(options, true);
        rocksdb_options_set_memtable_prefix_bloom_size_ratio(options, 0.02);
    }
    return store_check(failure, "configure the store", err);
}
