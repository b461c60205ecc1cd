/* Single table files: noting which tables each holds, and listing, rewriting and checking them. */
#include <algorithm>
#include <map>

#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/sst_partitioner.h>
#include <rocksdb/table.h>

#include "store/rocks/shared.h"

extern "C" {
#include "base/bytes.h"
}

namespace {

/* The rocks_rewrite() that this thread is in. */
thread_local const rocks_rewriting *current_rewrite = nullptr;

/* Part of the data format: for each table its id (4 bytes), first_put (8) and first_removal (8). */
const char *const TABLES_PROPERTY = "ebb.tables";
constexpr size_t TABLE_RECORD_SIZE = 20;

class TableLister : public TablePropertiesCollector {
  public:
    TableLister(const rocks_config &its_config, uint32_t its_space) : config(its_config), space(its_space) {
    }

    const char *Name() const override {
        return TABLES_PROPERTY;
    }

    Status AddUserKey(const Slice &key, const Slice &value, EntryType type, SequenceNumber sequence,
                      uint64_t) override {
        uint32_t id = load_be32(from_rocks(key).data);
        if (table == nullptr || table->id != id) {
            table = &tables.try_emplace(id, rocks_table{id, UINT64_MAX, UINT64_MAX}).first->second;
        }
        if (type != kEntryPut && (type != kEntryMerge || space == STORE_DOCUMENTS)) {
            table->first_removal = std::min(table->first_removal, sequence);
        } else if (type == kEntryPut && sequence != 0) { /* RocksDB gives 0 to what has nothing beneath it. */
            table->first_put = std::min(table->first_put, sequence);
        }
        if (type != kEntryRangeDeletion) {
            if (key == previous_key) {
                table->first_removal = std::min(table->first_removal, previous_put);
            }
            previous_key.assign(key.data(), key.size());
            previous_put = type == kEntryPut ? sequence : UINT64_MAX;
        }
        if ((unreported += key.size() + value.size()) >= 8 * KIB) {
            unreported = 0;
            report_progress(config, /*is_compaction=*/false); /* It may be one, but then its reads say so. */
        }
        return Status::OK();
    }

    Status Finish(UserCollectedProperties *properties) override {
        std::string &text = (*properties)[TABLES_PROPERTY];
        text.assign(tables.size() * TABLE_RECORD_SIZE, '\0');
        auto *record = reinterpret_cast<uint8_t *>(text.data());
        for (const auto &[id, listed] : tables) {
            store_be32(record, id);
            store_le64(record + 4, listed.first_put);
            store_le64(record + 12, listed.first_removal);
            record += TABLE_RECORD_SIZE;
        }
        return Status::OK();
    }

    UserCollectedProperties GetReadableProperties() const override {
        return {};
    }

  private:
    const rocks_config &config;
    uint32_t space;
    std::map<uint32_t, rocks_table> tables;
    rocks_table *table = nullptr;
    std::string previous_key;
    uint64_t previous_put = UINT64_MAX;
    size_t unreported = 0;
};

class TableListers : public TablePropertiesCollectorFactory {
  public:
    explicit TableListers(const rocks_config &its_config) : config(its_config) {
    }

    const char *Name() const override {
        return TABLES_PROPERTY;
    }

    TablePropertiesCollector *CreateTablePropertiesCollector(Context context) override {
        return new TableLister(config, context.column_family_id);
    }

  private:
    const rocks_config &config;
};

void read_tables(const TableProperties &properties, arena *arena, rocks_file *file) {
    auto found = properties.user_collected_properties.find(TABLES_PROPERTY);
    file->lists_tables = found != properties.user_collected_properties.end();
    slice records = file->lists_tables ? from_rocks(found->second) : slice{};
    file->table_count = records.size / TABLE_RECORD_SIZE;
    auto *tables = static_cast<rocks_table *>(arena_alloc(arena, file->table_count * sizeof(rocks_table)));
    for (size_t i = 0; i < file->table_count; i++) {
        const uint8_t *record = records.data + i * TABLE_RECORD_SIZE;
        tables[i] = {load_be32(record), load_le64(record + 4), load_le64(record + 12)};
    }
    file->tables = tables;
}

/* Ends a rewrite's output file at each of its cuts. */
class Cutter : public SstPartitioner {
  public:
    const char *Name() const override {
        return "ebb.cuts";
    }

    PartitionerResult ShouldPartition(const PartitionerRequest &request) override {
        while (is_at_or_past_cut(*request.prev_user_key)) {
            next++;
        }
        return is_at_or_past_cut(*request.current_user_key) ? kRequired : kNotRequired;
    }

    bool CanDoTrivialMove(const Slice &, const Slice &) override {
        return false;
    }

  private:
    bool is_at_or_past_cut(const Slice &key) const {
        return next < current_rewrite->cut_count && key.compare(to_rocks(current_rewrite->cuts[next])) >= 0;
    }

    size_t next = 0;
};

struct Cutters : SstPartitionerFactory {
    const char *Name() const override {
        return "ebb.cuts";
    }

    std::unique_ptr<SstPartitioner> CreatePartitioner(const SstPartitioner::Context &) const override {
        return current_rewrite != nullptr ? std::make_unique<Cutter>() : nullptr;
    }
};

} // namespace

void report_progress(const rocks_config &config, bool is_compaction) {
    if (current_rewrite != nullptr && current_rewrite->on_progress != nullptr) {
        current_rewrite->on_progress(current_rewrite->context);
    } else if (config.on_progress != nullptr) {
        config.on_progress(config.context, is_compaction);
    }
}

void add_table_file_hooks(const rocks_config &config, Options *options) {
    options->table_properties_collector_factories.push_back(std::make_shared<TableListers>(config));
    options->sst_partitioner_factory = std::make_shared<Cutters>();
}

/* False if a file has gone between the two calls that gave these. */
static bool describe_files(const ColumnFamilyMetaData &space, const TablePropertiesCollection &properties, arena *arena,
                           rocks_files *out) {
    auto *files = static_cast<rocks_file *>(arena_alloc(arena, space.file_count * sizeof(rocks_file)));
    size_t count = 0;
    for (const LevelMetaData &level : space.levels) {
        for (const SstFileMetaData &file : level.files) {
            auto found = properties.find(file.directory + "/" + file.relative_filename);
            if (found == properties.end()) {
                return false;
            }
            files[count].name = arena_copy_text(arena, from_rocks(file.relative_filename));
            files[count].level = level.level;
            files[count].smallest = arena_copy(arena, from_rocks(file.smallestkey));
            files[count].largest = arena_copy(arena, from_rocks(file.largestkey));
            read_tables(*found->second, arena, &files[count++]);
        }
    }
    *out = {files, count, space.levels.back().level};
    return true;
}

bool rocks_list_files(rocks *rocks, store_space space, arena *arena, rocks_files *out, error *err) {
    for (;;) {
        ColumnFamilyMetaData files;
        TablePropertiesCollection properties;
        rocks->db->GetColumnFamilyMetaData(rocks->spaces[space], &files);
        Status status = rocks->db->GetPropertiesOfAllTables(rocks->spaces[space], &properties);
        if (!status.ok() || describe_files(files, properties, arena, out)) {
            return check(status, "list the table files", err);
        }
    }
}

const char **rocks_live_names(rocks *rocks, arena *arena, size_t *count) {
    std::vector<LiveFileMetaData> files;
    rocks->db->GetLiveFilesMetaData(&files);
    auto **names = static_cast<const char **>(arena_alloc(arena, (files.size() + 1) * sizeof(const char *)));
    for (*count = 0; *count < files.size(); ++*count) {
        names[*count] = arena_copy_text(arena, from_rocks(files[*count].relative_filename));
    }
    return names;
}

bool rocks_rewrite(rocks *rocks, store_space space, rocks_rewriting *job, error *err) {
    CompactionOptions options;
    options.compression = kDisableCompressionOption; /* Which means the space's own. */
    options.output_file_size_limit = rocks->db->GetOptions(rocks->spaces[space]).target_file_size_base;
    CompactionJobInfo done;
    current_rewrite = job;
    Status status = rocks->db->CompactFiles(options, rocks->spaces[space], {job->name}, job->level, -1, nullptr, &done);
    current_rewrite = nullptr;
    job->written_bytes = status.ok() ? static_cast<int64_t>(done.stats.total_output_bytes) : 0;
    job->was_busy = status.IsAborted() || status.IsInvalidArgument();
    return job->was_busy || check(status, "rewrite a table file", err);
}

bool rocks_check_table_file(const char *path, error *err) {
    BlockBasedTableOptions table;
    table.filter_policy.reset(NewBloomFilterPolicy(1)); /* With any policy, opening the file reads all its filters. */
    Options options;
    options.table_factory.reset(NewBlockBasedTableFactory(table));
    SstFileReader reader(options);
    Status status = reader.Open(path);
    return check(status.ok() ? reader.VerifyChecksum() : status, "read", err);
}
