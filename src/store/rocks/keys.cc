/* Writing and reading keys: batches, snapshots, look-ups and iterators. */
#include <atomic>

#include <rocksdb/perf_context.h>
#include <rocksdb/perf_level.h>

#include "store/rocks/shared.h"

extern "C" {
#include "base/adopt.h"
}

struct rocks_snapshot {
    const Snapshot *taken;
    mutable std::atomic<int> references{1};
};

struct rocks_batch {
    WriteBatch writes;
};

struct rocks_iterator {
    Slice lower, upper;
    std::unique_ptr<Iterator> position;
};

namespace {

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

/* RocksDB counts every comparison unless each thread tells it not to. Only rocks_keys_skipped() has a use for that. */
thread_local PerfLevel counting = kDisable;

ReadOptions reading(const rocks_snapshot *snapshot) {
    SetPerfLevel(counting);
    ReadOptions options;
    options.snapshot = snapshot != nullptr ? snapshot->taken : nullptr;
    return options;
}

} // namespace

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
