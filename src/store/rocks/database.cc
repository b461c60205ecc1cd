/* The database as a whole: opening it, its figures, and syncs, flushes, compactions and checkpoints. */
#include <algorithm>

#include <rocksdb/advanced_cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/checkpoint.h>

#include "store/rocks/shared.h"

namespace {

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

/* Counts the writes that a start replays from the write-ahead logs, and stops at replay_writes_max. */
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

} // namespace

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
        add_table_file_hooks(rocks->config, &options);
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
    rocks *self = *out = new rocks{*config};
    self->replay = std::make_unique<Replay>(self->config);
    self->env = NewCompositeEnv(wrap_file_system(self->config));
    self->cache = NewLRUCache(config->cache_bytes, shard_bits(config->cache_bytes));
    DBOptions options;
    std::vector<ColumnFamilyDescriptor> spaces;
    if (!check(describe_spaces(self, &options, &spaces), "configure the store", err)) {
        return false;
    }
    options.env = self->env.get();
    options.wal_filter = self->replay.get();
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
