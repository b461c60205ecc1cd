/* store/rocks/shared.h: what the C++ files behind store/rocks.h share. */
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <rocksdb/db.h>
#include <rocksdb/wal_filter.h>

extern "C" {
#include "store/rocks.h"
}

using namespace rocksdb;

struct rocks {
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
    std::unique_ptr<WalFilter> replay;
    std::unique_ptr<Env> env;
    std::shared_ptr<Cache> cache;
    std::vector<ColumnFamilyHandle *> spaces;
    DB *db = nullptr;
    std::mutex resume_mutex;
};

inline Slice to_rocks(slice bytes) {
    return bytes.size > 0 ? Slice(reinterpret_cast<const char *>(bytes.data), bytes.size) : Slice();
}

inline slice from_rocks(const Slice &bytes) {
    return slice_of(bytes.data(), bytes.size());
}

/* database.cc. Unless the status is good, fills err with "could not <doing>" and the cause. */
bool check(const Status &status, const char *doing, error *err);

/* file_system.cc. It borrows the config. */
std::shared_ptr<FileSystem> wrap_file_system(const rocks_config &config);

/* table_files.cc. The first borrows the config. The second calls the on_progress of the rewrite that this thread is in,
 * or else that of the config. */
void add_table_file_hooks(const rocks_config &config, Options *options);
void report_progress(const rocks_config &config, bool is_compaction);
