#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <mutex>
#include <utility>

#include <rocksdb/advanced_cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/file_system.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/perf_context.h>
#include <rocksdb/perf_level.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/sst_partitioner.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>
#include <rocksdb/wal_filter.h>

extern "C" {
#include "base/adopt.h"
#include "base/bytes.h"
#include "store/rocks.h"
}

using namespace rocksdb;

struct rocks_snapshot {
    const Snapshot *taken;
    mutable std::atomic<int> references{1};
};

namespace {

Slice to_rocks(slice bytes) {
    return bytes.size > 0 ? Slice(reinterpret_cast<const char *>(bytes.data), bytes.size) : Slice();
}

slice from_rocks(const Slice &bytes) {
    return slice_of(bytes.data(), bytes.size());
}

bool check(const Status &status, const char *doing, error *err) {
    if (status.ok()) {
        return true;
    }
    if (status.IsNoSpace()) {
        return error_set(err, ERROR_OUT_OF_DISK_SPACE,
                         "could not %s: the disk has no space for it (%s); free some space", doing,
                         status.ToString().c_str());
    }
    return error_set(err,
                     status.IsCorruption() || status.IsPathNotFound() ? ERROR_DATA_CORRUPTION_DETECTED : ERROR_INTERNAL,
                     "could not %s: %s; check the data disk", doing, status.ToString().c_str());
}

/* The rocks_rewrite() that this thread is in. */
thread_local const rocks_rewriting *current_rewrite = nullptr;

void report_progress(const rocks_config &config, bool is_compaction) {
    if (current_rewrite != nullptr && current_rewrite->on_progress != nullptr) {
        current_rewrite->on_progress(current_rewrite->context);
    } else if (config.on_progress != nullptr) {
        config.on_progress(config.context, is_compaction);
    }
}

/* Repeats an attempt for as long as it finds no space and the disk can make some. */
template <typename Attempt> IOStatus with_space(disk *disk, disk_purpose use, Attempt attempt) {
    for (;;) {
        errno = 0;
        IOStatus status = attempt();
        if (status.IsIOError() && errno == EDQUOT) { /* RocksDB has no code for a quota. */
            status = IOStatus::NoSpace(status.ToString());
        }
        if (!status.IsNoSpace() || !disk_make_space(disk, use)) {
            return status;
        }
    }
}

class PatientFile : public FSWritableFileOwnerWrapper {
  public:
    PatientFile(std::unique_ptr<FSWritableFile> file, std::string file_path, disk *its_disk, disk_purpose its_use)
        : FSWritableFileOwnerWrapper(std::move(file)), path(std::move(file_path)), space(its_disk), use(its_use) {
    }

    IOStatus Append(const Slice &data, const IOOptions &options, IODebugContext *debug) override {
        /* A compaction also writes to the MANIFEST, where a failure would stop the whole store. */
        bool is_compaction = options.io_activity == Env::IOActivity::kCompaction && Slice(path).ends_with(".sst");
        if (is_compaction && disk_pauses_compactions(space)) {
            return IOStatus::NoSpace("the disk is full", path);
        }
        uint64_t start = GetFileSize(options, debug);
        bool is_retry = false;
        return with_space(space, is_compaction ? DISK_TO_REWRITE : use, [&] {
            Slice rest = data;
            if (std::exchange(is_retry, true)) {
                /* The failed attempt may have written a part. Truncating to the real size tells the file of that. */
                uint64_t size = 0;
                IOStatus status = FileSystem::Default()->GetFileSize(path, options, &size, debug);
                if (!status.ok() || !(status = Truncate(size, options, debug)).ok()) {
                    return status;
                }
                rest.remove_prefix(size - start);
            }
            return target()->Append(rest, options, debug);
        });
    }

    IOStatus Append(const Slice &data, const IOOptions &options, const DataVerificationInfo &,
                    IODebugContext *debug) override {
        return Append(data, options, debug);
    }

  private:
    std::string path;
    disk *space;
    disk_purpose use;
};

class ObservedFile : public FSSequentialFileOwnerWrapper {
  public:
    ObservedFile(std::unique_ptr<FSSequentialFile> file, std::string file_path, const rocks_observer *its_observer)
        : FSSequentialFileOwnerWrapper(std::move(file)), path(std::move(file_path)), observer(its_observer) {
    }

    IOStatus Read(size_t size, const IOOptions &options, Slice *out, char *scratch, IODebugContext *debug) override {
        observer->on_read(observer->context, path.c_str(), offset);
        offset += static_cast<int64_t>(size);
        return target()->Read(size, options, out, scratch, debug);
    }

  private:
    std::string path;
    const rocks_observer *observer;
    int64_t offset = 0;
};

/* A compaction that drops all it reads shows its progress nowhere else. */
class TableFile : public FSRandomAccessFileOwnerWrapper {
  public:
    TableFile(std::unique_ptr<FSRandomAccessFile> file, const rocks_config &its_config)
        : FSRandomAccessFileOwnerWrapper(std::move(file)), config(its_config) {
    }

    IOStatus Read(uint64_t offset, size_t size, const IOOptions &options, Slice *out, char *scratch,
                  IODebugContext *debug) const override {
        if (options.io_activity == Env::IOActivity::kCompaction) {
            report_progress(config, /*is_compaction=*/true);
        }
        return target()->Read(offset, size, options, out, scratch, debug);
    }

  private:
    const rocks_config &config;
};

/* Gives RocksDB's writes the ballast (store/disk.h), and shows its reads to the observer. The info log is not wrapped:
 * RocksDB writes it while it holds a lock that readers need, and drops a line that finds no space. */
class Files : public FileSystemWrapper {
  public:
    explicit Files(const rocks_config &its_config) : FileSystemWrapper(FileSystem::Default()), config(its_config) {
    }

    const char *Name() const override {
        return "ebb.files";
    }

    IOStatus NewWritableFile(const std::string &path, const FileOptions &options, std::unique_ptr<FSWritableFile> *out,
                             IODebugContext *debug) override {
        IOStatus status =
            with_space(config.disk, use_of(path), [&] { return target()->NewWritableFile(path, options, out, debug); });
        if (status.ok()) {
            *out = std::make_unique<PatientFile>(std::move(*out), path, config.disk, use_of(path));
        }
        return status;
    }

    IOStatus NewRandomAccessFile(const std::string &path, const FileOptions &options,
                                 std::unique_ptr<FSRandomAccessFile> *out, IODebugContext *debug) override {
        IOStatus status = target()->NewRandomAccessFile(path, options, out, debug);
        if (status.ok()) {
            *out = std::make_unique<TableFile>(std::move(*out), config);
        }
        return status;
    }

    IOStatus RenameFile(const std::string &from, const std::string &to, const IOOptions &options,
                        IODebugContext *debug) override {
        return with_space(config.disk, use_of(to), [&] { return target()->RenameFile(from, to, options, debug); });
    }

    IOStatus NewSequentialFile(const std::string &path, const FileOptions &options,
                               std::unique_ptr<FSSequentialFile> *out, IODebugContext *debug) override {
        IOStatus status = target()->NewSequentialFile(path, options, out, debug);
        if (status.ok() && config.observer != nullptr) {
            *out = std::make_unique<ObservedFile>(std::move(*out), path, config.observer);
        }
        return status;
    }

  private:
    /* What RocksDB writes outside its own folder is a checkpoint. */
    disk_purpose use_of(const std::string &path) const {
        return Slice(path).starts_with(std::string(config.path) + "/") ? DISK_TO_FINISH : DISK_TO_REWRITE;
    }

    const rocks_config &config;
};

/* Left to itself after a lack of space, RocksDB would start no compaction until twice its input is free, though one of
 * expired data writes next to nothing. So that error is cleared, and RocksDB tries the compaction again. */
class SpaceErrors : public EventListener {
  public:
    explicit SpaceErrors(disk *its_disk) : space(its_disk) {
    }

    void OnBackgroundError(BackgroundErrorReason reason, Status *error) override {
        if (reason == BackgroundErrorReason::kCompaction && error->IsNoSpace()) {
            /* A hard error fails the writes and flushes that are waiting for compactions. */
            *error = disk_stop_is_overdue(space) ? Status(*error, Status::Severity::kHardError) : Status::OK();
        }
    }

    void OnErrorRecoveryBegin(BackgroundErrorReason, Status error, bool *is_automatic) override {
        *is_automatic = !error.IsNoSpace(); /* See rocks::resuming(). */
    }

  private:
    disk *space;
};

class Stalls : public EventListener {
  public:
    explicit Stalls(const rocks_config &its_config) : config(its_config) {
    }

    void OnStallConditionsChanged(const WriteStallInfo &info) override {
        config.on_stall(config.context, int(info.condition.cur != WriteStallCondition::kNormal) -
                                            int(info.condition.prev != WriteStallCondition::kNormal));
    }

  private:
    const rocks_config &config;
};

class Adder : public MergeOperator {
  public:
    explicit Adder(const rocks_config &its_config) : config(its_config) {
    }

    const char *Name() const override {
        return "ebb.counters";
    }

    bool FullMergeV2(const MergeOperationInput &in, MergeOperationOutput *out) const override {
        sum(in.existing_value != nullptr ? *in.existing_value : Slice(), in.operand_list, &out->new_value);
        return true;
    }

    bool PartialMergeMulti(const Slice &, const std::deque<Slice> &operands, std::string *out,
                           Logger *) const override {
        sum(Slice(), operands, out);
        return true;
    }

  private:
    template <typename List> void sum(const Slice &first, const List &operands, std::string *out) const {
        out->assign(config.sum_size, '\0');
        auto *total = reinterpret_cast<uint8_t *>(out->data());
        config.add(total, from_rocks(first));
        for (const Slice &operand : operands) {
            config.add(total, from_rocks(operand));
        }
    }

    const rocks_config &config;
};

class Patcher : public MergeOperator {
  public:
    explicit Patcher(const rocks_config &its_config) : config(its_config) {
    }

    const char *Name() const override {
        return "ebb.patches";
    }

    bool FullMergeV2(const MergeOperationInput &in, MergeOperationOutput *out) const override {
        if (in.existing_value == nullptr) {
            return false;
        }
        size_t size = in.existing_value->size();
        size_t room = size;
        for (const Slice &patch : in.operand_list) {
            room += patch.size();
        }
        std::string &value = out->new_value;
        value.reserve(room);
        value.assign(in.existing_value->data(), size).resize(room);
        bool ok = std::all_of(in.operand_list.begin(), in.operand_list.end(), [&](const Slice &patch) {
            return config.patch(reinterpret_cast<uint8_t *>(value.data()), &size, from_rocks(patch));
        });
        value.resize(size);
        return ok;
    }

  private:
    const rocks_config &config;
};

class Replay : public WalFilter {
  public:
    explicit Replay(const rocks_config &its_config) : config(its_config) {
    }

    const char *Name() const override {
        return "ebb.replay";
    }

    WalProcessingOption LogRecordFound(unsigned long long, const std::string &, const WriteBatch &batch, WriteBatch *,
                                       bool *) override {
        if ((writes += batch.Count()) > config.replay_writes_max) {
            return WalProcessingOption::kStopReplay;
        }
        if (config.observer != nullptr) {
            config.observer->on_batch(config.observer->context, batch.Count());
        }
        return WalProcessingOption::kContinueProcessing;
    }

  private:
    const rocks_config &config;
    uint64_t writes = 0;
};

/* The kinds of write that it leaves out are refused by its base. */
struct Visitor : WriteBatch::Handler {
    bool (*visit)(void *context, const rocks_write *write) = nullptr;
    void *context = nullptr;

    Status pass(store_change_kind kind, uint32_t space, const Slice &key, const Slice &value) const {
        if (space >= STORE_SPACE_COUNT) {
            return Status::InvalidArgument();
        }
        rocks_write write = {kind, static_cast<store_space>(space), from_rocks(key), from_rocks(value)};
        return visit(context, &write) ? Status::OK() : Status::InvalidArgument();
    }

    Status PutCF(uint32_t space, const Slice &key, const Slice &value) override {
        return pass(STORE_PUT, space, key, value);
    }

    Status DeleteCF(uint32_t space, const Slice &key) override {
        return pass(STORE_DELETE, space, key, Slice());
    }

    Status DeleteRangeCF(uint32_t space, const Slice &lower, const Slice &upper) override {
        return pass(STORE_DELETE_RANGE, space, lower, upper);
    }

    Status MergeCF(uint32_t space, const Slice &key, const Slice &value) override {
        return pass(space == STORE_DOCUMENTS ? STORE_PATCH : STORE_ADD, space, key, value);
    }

    Status SingleDeleteCF(uint32_t, const Slice &) override {
        return Status::InvalidArgument();
    }
};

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

/* RocksDB counts every comparison unless each thread tells it not to. Only rocks_keys_skipped() has a use for that. */
thread_local PerfLevel counting = kDisable;

ReadOptions reading(const rocks_snapshot *snapshot) {
    SetPerfLevel(counting);
    ReadOptions options;
    options.snapshot = snapshot != nullptr ? snapshot->taken : nullptr;
    return options;
}

} // namespace

struct rocks {
    explicit rocks(const rocks_config &its_config) : config(its_config), replay(config) {
    }

    /* After a write, sync or flush has failed for space, RocksDB refuses all others until it is told to resume. It then
     * flushes and leaves the old write-ahead log behind, so a failed write can be repeated. */
    template <typename Attempt> Status resuming(Attempt attempt) {
        Status status = attempt();
        if (status.IsNoSpace()) {
            std::unique_lock lock(resume_mutex);
            bool has_resumed = db->Resume().ok();
            lock.unlock();
            return has_resumed ? attempt() : status;
        }
        return status;
    }

    rocks_config config;
    Replay replay;
    std::unique_ptr<Env> env;
    std::shared_ptr<Cache> cache;
    std::vector<ColumnFamilyHandle *> spaces;
    DB *db = nullptr;
    std::mutex resume_mutex;
};

struct rocks_batch {
    WriteBatch writes;
};

struct rocks_iterator {
    Slice lower, upper;
    std::unique_ptr<Iterator> position;
};

static Status describe_spaces(rocks *rocks, DBOptions *whole, std::vector<ColumnFamilyDescriptor> *out) {
    for (const auto &space : rocks->config.spaces) {
        BlockBasedTableOptions table;
        table.block_cache = rocks->cache;
        Options base;
        base.table_factory.reset(NewBlockBasedTableFactory(table));
        Options options;
        Status status = GetOptionsFromString(base, space.options, &options);
        if (!status.ok()) {
            return status;
        }
        if (out->empty()) {
            *whole = options;
            options.merge_operator = std::make_shared<Adder>(rocks->config);
        } else if (out->size() == STORE_DOCUMENTS) {
            options.merge_operator = std::make_shared<Patcher>(rocks->config);
        }
        options.table_properties_collector_factories.push_back(std::make_shared<TableListers>(rocks->config));
        options.sst_partitioner_factory = std::make_shared<Cutters>();
        out->emplace_back(space.name, options);
    }
    return Status::OK();
}

static Status open_read_only(rocks *rocks, DBOptions options, std::vector<ColumnFamilyDescriptor> spaces) {
    options.create_if_missing = false;
    options.max_open_files = 20; /* The least there is. With no limit it would open every table file. */
    options.skip_stats_update_on_db_open = true;
    options.paranoid_checks = rocks->config.access == ROCKS_READ_ONLY;
    options.wal_recovery_mode = options.paranoid_checks ? WALRecoveryMode::kTolerateCorruptedTailRecords
                                                        : WALRecoveryMode::kSkipAnyCorruptedRecords;
    std::vector<std::string> names; /* A first start that was cut short has not made them all. */
    Status status = DB::ListColumnFamilies(options, rocks->config.path, &names);
    spaces.resize(std::min(spaces.size(), names.size()));
    return status.ok() ? DB::OpenForReadOnly(options, rocks->config.path, spaces, &rocks->spaces, &rocks->db) : status;
}

/* A block stays in the cache only if it fits in one shard, and the largest document is one block. */
static int shard_bits(size_t cache_bytes) {
    int bits = 0;
    while (bits < 6 && cache_bytes >> (bits + 1) >= 24 * size_t(MIB)) {
        bits++;
    }
    return bits;
}

bool rocks_open(const rocks_config *config, rocks **out, error *err) {
    rocks *self = *out = new rocks(*config);
    self->env = NewCompositeEnv(std::make_shared<Files>(self->config));
    self->cache = NewLRUCache(config->cache_bytes, shard_bits(config->cache_bytes));
    DBOptions options;
    std::vector<ColumnFamilyDescriptor> spaces;
    if (!check(describe_spaces(self, &options, &spaces), "configure the store", err)) {
        return false;
    }
    options.env = self->env.get();
    options.wal_filter = &self->replay;
    options.listeners.push_back(std::make_shared<SpaceErrors>(config->disk));
    if (config->on_stall != nullptr && config->access == ROCKS_READ_WRITE) {
        options.listeners.push_back(std::make_shared<Stalls>(self->config));
    }
    return check(config->access == ROCKS_READ_WRITE ? DB::Open(options, config->path, spaces, &self->spaces, &self->db)
                                                    : open_read_only(self, options, spaces),
                 "open the store", err);
}

void rocks_close(rocks *rocks) {
    if (rocks != nullptr) {
        for (ColumnFamilyHandle *space : rocks->spaces) {
            delete space;
        }
        delete rocks->db;
        delete rocks;
    }
}

uint64_t rocks_last_sequence(rocks *rocks) {
    return rocks->db->GetLatestSequenceNumber();
}

bool rocks_follow_logs(rocks *rocks, uint64_t log, uint64_t *first, uint64_t *last, error *err) {
    VectorWalPtr files;
    Status status = rocks->db->GetSortedWalFiles(files);
    *first = 1;
    for (const auto &file : files) {
        *first = file->LogNumber() == log ? file->StartSequence() : *first;
    }
    *last = *first - 1;
    std::unique_ptr<TransactionLogIterator> batches;
    if (status.ok() && *first <= rocks_last_sequence(rocks)) {
        status = rocks->db->GetUpdatesSince(*first, &batches);
    }
    for (; status.ok() && batches != nullptr && batches->Valid(); batches->Next()) {
        BatchResult batch = batches->GetBatch();
        if (batch.sequence != *last + 1) {
            break;
        }
        *last += batch.writeBatchPtr->Count();
    }
    return check(status, "read the write-ahead logs", err);
}

uint64_t rocks_property(rocks *rocks, store_space space, const char *name) {
    std::string value;
    ASSERT(rocks->db->GetProperty(rocks->spaces[space], name, &value));
    return strtoull(value.c_str(), nullptr, 10);
}

size_t rocks_cache_usage(rocks *rocks) {
    return rocks->cache->GetUsage();
}

int64_t rocks_estimate_bytes(rocks *rocks, store_space space, slice lower, slice upper) {
    Range range(to_rocks(lower), to_rocks(upper));
    uint64_t bytes = 0;
    return rocks->db->GetApproximateSizes(rocks->spaces[space], &range, 1, &bytes).ok() ? int64_t(bytes) : 0;
}

int64_t rocks_estimate_unflushed(rocks *rocks, store_space space, slice lower, slice upper, int64_t *keys) {
    uint64_t count = 0;
    uint64_t bytes = 0;
    rocks->db->GetApproximateMemTableStats(rocks->spaces[space], Range(to_rocks(lower), to_rocks(upper)), &count,
                                           &bytes);
    *keys = int64_t(count);
    return int64_t(bytes);
}

rocks_batch *rocks_batch_new() {
    return new rocks_batch;
}

void rocks_batch_free(rocks_batch *batch) {
    delete batch;
}

void rocks_batch_clear(rocks_batch *batch) {
    batch->writes.Clear();
}

void rocks_batch_add(rocks *rocks, rocks_batch *batch, const rocks_write *write) {
    ColumnFamilyHandle *space = rocks->spaces[write->space];
    Slice key = to_rocks(write->key);
    Slice value = to_rocks(write->value);
    Status status = write->kind == STORE_PUT            ? batch->writes.Put(space, key, value)
                    : write->kind == STORE_DELETE       ? batch->writes.Delete(space, key)
                    : write->kind == STORE_DELETE_RANGE ? batch->writes.DeleteRange(space, key, value)
                                                        : batch->writes.Merge(space, key, value);
    ASSERT(status.ok());
}

/* A large value would fill the batch exactly, and the counters that follow it would then have it all copied. */
static void reserve_beyond(WriteBatch *writes, size_t value_size) {
    if (value_size >= MIB) {
        std::string bytes = writes->Release();
        bytes.reserve(bytes.size() + value_size + 64 * KIB);
        *writes = WriteBatch(std::move(bytes));
    }
}

void rocks_batch_put_parts(rocks *rocks, rocks_batch *batch, const rocks_write *write, slice tail) {
    reserve_beyond(&batch->writes, write->value.size);
    Slice key = to_rocks(write->key);
    Slice value[] = {to_rocks(write->value), to_rocks(tail)};
    Status status = batch->writes.Put(rocks->spaces[write->space], SliceParts(&key, 1), SliceParts(value, 2));
    ASSERT(status.ok());
}

size_t rocks_batch_count(const rocks_batch *batch) {
    return batch->writes.Count();
}

slice rocks_batch_bytes(const rocks_batch *batch) {
    return from_rocks(batch->writes.Data());
}

void rocks_batch_set_bytes(rocks_batch *batch, slice bytes) {
    batch->writes = WriteBatch(to_rocks(bytes).ToString());
}

bool rocks_batch_visit(const rocks_batch *batch, bool (*visit)(void *context, const rocks_write *write),
                       void *context) {
    Visitor visitor;
    visitor.visit = visit;
    visitor.context = context;
    return batch->writes.Iterate(&visitor).ok();
}

bool rocks_write_batch(rocks *rocks, rocks_batch *batch, error *err) {
    SetPerfLevel(kDisable);
    return check(rocks->resuming([&] { return rocks->db->Write(WriteOptions(), &batch->writes); }), "write", err);
}

bool rocks_sync(rocks *rocks, error *err) {
    return check(rocks->resuming([&] { return rocks->db->FlushWAL(/*sync=*/true); }), "sync the write-ahead log", err);
}

bool rocks_flush(rocks *rocks, store_space space, error *err) {
    FlushOptions options;
    /* Otherwise it first waits for compactions. On a full disk those may succeed only once the deletes are flushed. */
    options.allow_write_stall = disk_report(rocks->config.disk).is_full;
    return check(rocks->resuming([&] { return rocks->db->Flush(options, rocks->spaces[space]); }), "write a table file",
                 err);
}

bool rocks_start_flush(rocks *rocks, store_space space) {
    FlushOptions options;
    options.wait = false;
    options.allow_write_stall = true; /* Otherwise the call waits until compactions have caught up. */
    return rocks->db->Flush(options, rocks->spaces[space]).ok();
}

bool rocks_compact(rocks *rocks, store_space space, slice lower, slice upper, error *err) {
    CompactRangeOptions options;
    options.allow_write_stall = disk_report(rocks->config.disk).is_full; /* As in rocks_flush(). */
    options.bottommost_level_compaction = BottommostLevelCompaction::kForceOptimized;
    Slice begin = to_rocks(lower);
    Slice end = to_rocks(upper);
    return check(rocks->db->CompactRange(options, rocks->spaces[space], &begin, &end), "compact", err);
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

void rocks_stop_compacting(rocks *rocks) {
    rocks->db->DisableManualCompaction();
}

bool rocks_pause(rocks *rocks, error *err) {
    Status status = rocks->db->PauseBackgroundWork();
    return check(status.ok() ? rocks->db->DisableFileDeletions() : status, "pause", err);
}

void rocks_continue(rocks *rocks) {
    rocks->db->EnableFileDeletions().PermitUncheckedError();
    rocks->db->ContinueBackgroundWork().PermitUncheckedError();
}

bool rocks_checkpoint(rocks *rocks, const char *path, error *err) {
    Checkpoint *checkpoint = nullptr;
    Status status = Checkpoint::Create(rocks->db, &checkpoint);
    std::unique_ptr<Checkpoint> owner(checkpoint);
    return check(status.ok() ? checkpoint->CreateCheckpoint(path) : status, "make a checkpoint", err);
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

const rocks_snapshot *rocks_snapshot_new(rocks *rocks) {
    return new rocks_snapshot{rocks->db->GetSnapshot()};
}

uint64_t rocks_snapshot_sequence(const rocks_snapshot *snapshot) {
    return snapshot->taken->GetSequenceNumber();
}

void rocks_snapshot_retain(const rocks_snapshot *snapshot) {
    snapshot->references++;
}

void rocks_snapshot_free(rocks *rocks, const rocks_snapshot *snapshot) {
    if (--snapshot->references == 0) {
        rocks->db->ReleaseSnapshot(snapshot->taken);
        delete snapshot;
    }
}

/* A large value that RocksDB has had to copy or patch is not copied again. */
static slice move_to_arena(PinnableSlice *value, arena *arena) {
    if (value->IsPinned() || value->size() < 64 * KIB) {
        return arena_copy(arena, from_rocks(*value));
    }
    auto *adopted = new std::string(std::move(*value->GetSelf()));
    arena_adopt(
        arena, [](void *bytes) { delete static_cast<std::string *>(bytes); }, adopted, adopted->size());
    return from_rocks(*adopted);
}

bool rocks_get(rocks *rocks, const rocks_snapshot *snapshot, store_space space, slice key, arena *arena, slice *value,
               error *err) {
    PinnableSlice pinned;
    Status status = rocks->db->Get(reading(snapshot), rocks->spaces[space], to_rocks(key), &pinned);
    *value = status.ok() ? move_to_arena(&pinned, arena) : slice{};
    return status.IsNotFound() || check(status, "read", err);
}

rocks_iterator *rocks_iterator_new(rocks *rocks, const rocks_snapshot *snapshot, store_space space, slice lower,
                                   slice upper, bool fills_cache, uint64_t skips_max) {
    auto *iterator = new rocks_iterator{to_rocks(lower), to_rocks(upper), nullptr};
    ReadOptions options = reading(snapshot);
    options.fill_cache = fills_cache;
    options.max_skippable_internal_keys = skips_max;
    options.auto_readahead_size = false; /* It would look up the blocks ahead in the cache, to trim each read. */
    options.iterate_lower_bound = &iterator->lower;
    options.iterate_upper_bound = &iterator->upper;
    iterator->position.reset(rocks->db->NewIterator(options, rocks->spaces[space]));
    return iterator;
}

void rocks_iterator_free(rocks_iterator *iterator) {
    delete iterator;
}

void rocks_iterator_seek(rocks_iterator *iterator, slice target, bool backward) {
    Iterator &position = *iterator->position;
    if (!backward) {
        position.Seek(to_rocks(target));
        return;
    }
    position.SeekForPrev(to_rocks(target));
    if (position.Valid() && position.key() == to_rocks(target)) {
        position.Prev();
    }
}

void rocks_iterator_step(rocks_iterator *iterator, bool backward) {
    Iterator &position = *iterator->position;
    if (position.Valid()) {
        backward ? position.Prev() : position.Next();
    }
}

bool rocks_iterator_advance(rocks_iterator *iterator, bool backward, slice *key, slice *value) {
    Iterator &position = *iterator->position;
    backward ? position.Prev() : position.Next();
    if (!position.Valid()) {
        return false;
    }
    *key = from_rocks(position.key());
    *value = from_rocks(position.value());
    return true;
}

bool rocks_iterator_gave_up(const rocks_iterator *iterator) {
    return !iterator->position->Valid() && iterator->position->status().IsIncomplete();
}

uint64_t rocks_keys_skipped() {
    SetPerfLevel(counting = kEnableCount);
    return get_perf_context()->internal_key_skipped_count + get_perf_context()->internal_delete_skipped_count;
}

bool rocks_iterator_read(rocks_iterator *iterator, slice *key, slice *value, error *err) {
    Iterator &position = *iterator->position;
    if (!position.Valid()) {
        return check(position.status(), "read", err);
    }
    *key = from_rocks(position.key());
    *value = from_rocks(position.value());
    return true;
}
