/* How RocksDB is tuned. docs/architecture.md gives the reasons for the larger choices. */
#include "store/internal.h"
#include "store/patch.h"

enum {
    MEMTABLE_BYTES_MAX = 64 * MIB,
    HISTORY_MEMTABLE_BYTES_MAX = 8 * MIB,
    META_MEMTABLE_BYTES = 2 * MIB,
    MEMTABLES_MAX = 3,         /* Of one space. With this many waiting for a flush, writes stop. */
    LEVEL0_FILES_TO_SLOW = 20, /* With this many waiting for a compaction, writes are slowed. */
};

static const char *const common_options =
    "create_if_missing=true;create_missing_column_families=true;"
    "max_background_jobs=4;bytes_per_sync=4194304;"
    /* Spinning takes the core that the thread being waited for needs. */
    "enable_write_thread_adaptive_yield=false;"
    /* A memtable begins its search where the table was last written, which suits sorted batches and growing keys. */
    "memtable_insert_with_hint_prefix_extractor=rocksdb.FixedPrefix.4;"
    /* Otherwise an empty write-ahead log occupies a memtable's worth of disk. */
    "allow_fallocate=false;"
    /* A MANIFEST names the first and last key of every file that it has known. Erasure needs a new one, and the only
       way to ask is to have one for each change. */
    "max_manifest_file_size=1;"
    "info_log_level=WARN_LEVEL;keep_log_file_num=2;"
    /* An idle server must not wake up. */
    "stats_dump_period_sec=0;stats_persist_period_sec=0;"
    /* Otherwise each released snapshot has the last level's new files rewritten, just to clear sequence numbers. */
    "bottommost_file_compaction_delay=86400;"
    "level_compaction_dynamic_level_bytes=true;compression=kLZ4Compression;";

static const char *const common_table_options =
    /* Pinned, so that files written with any supported RocksDB open with any other. */
    "format_version=5;"
    /* Indexes and filters live in the cache, in small pieces, so memory does not grow with the data. */
    "cache_index_and_filter_blocks=true;pin_l0_filter_and_index_blocks_in_cache=true;"
    "index_type=kTwoLevelIndexSearch;block_size=16384;";

/* What a space sets differently. Documents are looked up one by one, so they have filters and smaller blocks, and a
 * look-up steps over at most three others from where the block's hash table points. */
static const struct {
    const char *name, *options, *table_options;
    size_t memtable_bytes_max;
} spaces[STORE_SPACE_COUNT] = {
    [STORE_META] = {"default", "", "", META_MEMTABLE_BYTES},
    [STORE_DOCUMENTS] = {"documents", "memtable_whole_key_filtering=true;memtable_prefix_bloom_size_ratio=0.02;",
                         "block_size=8192;filter_policy=bloomfilter:10;partition_filters=true;"
                         "data_block_index_type=kDataBlockBinaryAndHash;block_restart_interval=4;",
                         MEMTABLE_BYTES_MAX},
    [STORE_ENTRIES] = {"entries", "", "", MEMTABLE_BYTES_MAX},
    [STORE_HISTORY] = {"history", "", "", HISTORY_MEMTABLE_BYTES_MAX},
};

/* On a small disk the files are smaller, so that a flush or a compaction fits in its reserves (store/disk.h). */
static const char *describe_sizes(const struct disk *disk, size_t memtable_bytes, struct arena *arena) {
    return arena_format(
        arena,
        "write_buffer_size=%zu;target_file_size_base=%zu;max_bytes_for_level_base=%zu;max_compaction_bytes=%zu;"
        "max_total_wal_size=%zu;max_log_file_size=%zu;"
        "max_write_buffer_number=%d;level0_slowdown_writes_trigger=%d;",
        disk_fit(disk, memtable_bytes, DISK_STEP_PARTS), disk_fit(disk, 32 * (size_t)MIB, DISK_STEP_PARTS),
        disk_fit(disk, 256 * (size_t)MIB, 64), disk_fit(disk, 800 * (size_t)MIB, 32),
        disk_fit(disk, 256 * (size_t)MIB, 32), disk_fit(disk, MIB, 1024), MEMTABLES_MAX, LEVEL0_FILES_TO_SLOW);
}

static size_t memtable_bytes_for(size_t memory_bytes) {
    return min_size(memory_bytes / 16, MEMTABLE_BYTES_MAX);
}

/* What the memtables of the two large spaces leave. */
static size_t caches_bytes_for(size_t memory_bytes) {
    return memory_bytes - memtable_bytes_for(memory_bytes) * 2 * MEMTABLES_MAX;
}

size_t store_cache_bytes(size_t memory_bytes) {
    return caches_bytes_for(memory_bytes) / 3;
}

struct rocks_config store_configure(const struct directory *directory, size_t memory_bytes, struct arena *arena) {
    size_t memtable_bytes = memtable_bytes_for(memory_bytes);
    struct rocks_config config = {
        .path = directory->store_path,
        .disk = directory->disk,
        .cache_bytes = caches_bytes_for(memory_bytes) - store_cache_bytes(memory_bytes),
        .sum_size = COUNTERS_SIZE,
        .add = store_counters_add,
        .patch = patch_apply,
        .replay_writes_max = UINT64_MAX,
    };
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        config.spaces[space].name = spaces[space].name;
        config.spaces[space].options = arena_format(
            arena, "%s%s%sblock_based_table_factory={%s%s}", common_options,
            describe_sizes(directory->disk, min_size(memtable_bytes, spaces[space].memtable_bytes_max), arena),
            spaces[space].options, common_table_options, spaces[space].table_options);
    }
    return config;
}

bool store_flush_would_stall(struct store *store, enum store_space space) {
    uint64_t waiting = rocks_property(store->rocks, space, "rocksdb.num-immutable-mem-table") + 1;
    return waiting >= MEMTABLES_MAX ||
           rocks_property(store->rocks, space, "rocksdb.num-files-at-level0") + waiting >= LEVEL0_FILES_TO_SLOW;
}

bool store_level0_is_crowded(struct store *store) {
    for (int space = 0; space < STORE_SPACE_COUNT; space++) {
        if (rocks_property(store->rocks, space, "rocksdb.num-files-at-level0") >= LEVEL0_FILES_TO_SLOW * 3 / 4) {
            return true;
        }
    }
    return false;
}
