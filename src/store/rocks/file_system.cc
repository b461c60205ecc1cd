/* RocksDB's file system, wrapped so that a write that finds no space can use the ballast (store/disk.h), and so that
 * reads are reported. */
#include <cerrno>
#include <utility>

#include <rocksdb/file_system.h>

#include "store/rocks/shared.h"

namespace {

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

/* A file whose writes try again when they find no space. */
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

/* Reports a compaction's reads as progress: one that drops all it reads writes nothing to report. */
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

/* The info log is not wrapped: RocksDB writes it while it holds a lock that readers need, and drops a line that finds
 * no space. */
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

} // namespace

std::shared_ptr<FileSystem> wrap_file_system(const rocks_config &config) {
    return std::make_shared<Files>(config);
}
