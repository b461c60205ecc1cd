#include "data/core/engine.h"

#include "data/core/state.h"
#include "log/log.h"
#include "store/freeze.h"

struct operations *engine_operations(struct engine *engine) {
    return engine->operations;
}

struct horizon *engine_horizon(struct engine *engine) {
    return engine->horizon;
}

struct clock_guard *engine_clock(struct engine *engine) {
    return engine->clock;
}

struct replica *engine_replica(struct engine *engine) {
    return engine->replica;
}

bool engine_is_writable(const struct engine *engine) {
    return engine->replica == NULL || operations_term(engine->operations) != 0;
}

const char *engine_scratch_path(const struct engine *engine) {
    return engine->directory.scratch_path;
}

bool engine_disk_is_full(struct engine *engine) {
    return disk_report(engine->directory.disk).is_full;
}

bool engine_check_store(struct engine *engine, struct error *err) {
    return store_check_health(engine->store, err);
}

bool engine_sync(struct engine *engine, struct error *err) {
    return log_sync(engine->log, err);
}

bool engine_flush(struct engine *engine, struct error *err) {
    return store_flush(engine->store, err);
}

bool engine_freeze(struct engine *engine, struct operation *op, struct error *err) {
    return store_freeze(engine->store, op, err);
}

void engine_thaw(struct engine *engine) {
    store_thaw(engine->store);
}

bool engine_is_frozen(const struct engine *engine) {
    return store_is_frozen(engine->store);
}

struct engine_stats engine_stats(struct engine *engine) {
    struct store_stats store = store_stats(engine->store);
    struct disk_state disk = disk_report(engine->directory.disk);
    return (struct engine_stats){
        .cache_bytes_max = store.memory_bytes_max,
        .cache_bytes = store.cache_bytes,
        .memtable_bytes = store.memtable_bytes,
        .table_file_bytes = store.table_file_bytes,
        .log_bytes = store.log_bytes,
        .compaction_debt_bytes = store.compaction_debt_bytes,
        .disk_total_bytes = disk.total_bytes,
        .disk_free_bytes = disk.free_bytes,
        .disk_floor_bytes = disk.floor_bytes,
        .ballast_bytes = disk.ballast_bytes,
        .is_disk_full = disk.is_full,
    };
}

uint64_t engine_write_count(struct engine *engine) {
    return store_write_count(engine->store);
}

int64_t engine_disk_bytes(struct engine *engine) {
    struct store_stats store = store_stats(engine->store);
    return store.table_file_bytes + store.log_bytes;
}
