#include "store/replay.h"

#include "base/bytes.h"
#include "store/freeze.h"
#include "store/inspect.h"
#include "store/internal.h"

static bool tally(void *batch, const struct rocks_write *write) {
    store_batch_tally(batch, write);
    return true;
}

static bool copy_write(void *context, const struct rocks_write *write) {
    struct store_batch *batch = context;
    rocks_batch_add(batch->store->rocks, batch->writes, write);
    return tally(batch, write);
}

void store_batch_join(struct store_batch *batch, const struct store_batch *other) {
    bool is_sound = rocks_batch_visit(other->writes, copy_write, batch);
    ASSERT(is_sound);
    buffer_add(&batch->events, buffer_slice(&other->events));
    batch->event_count += other->event_count;
}

struct slice store_batch_pack(const struct store_batch *batch) {
    ASSERT(batch->event_count == 0);
    return store_batch_is_empty(batch) ? (struct slice){0} : rocks_batch_bytes(batch->writes);
}

static bool names_table(UNUSED void *context, const struct rocks_write *write) {
    return write->key.size >= TABLE_ID_SIZE &&
           (write->kind != STORE_DELETE_RANGE || write->value.size >= TABLE_ID_SIZE);
}

bool store_packed_is_sound(struct slice packed) {
    struct rocks_batch *writes = rocks_batch_new();
    rocks_batch_set_bytes(writes, packed);
    bool is_sound = packed.size == 0 || rocks_batch_visit(writes, names_table, NULL);
    rocks_batch_free(writes);
    return is_sound;
}

struct store_batch *store_batch_unpack(struct store *store, struct slice packed) {
    struct store_batch *batch = store_batch_new(store);
    if (packed.size > 0) {
        rocks_batch_set_bytes(batch->writes, packed);
    }
    bool is_sound = rocks_batch_visit(batch->writes, tally, batch);
    ASSERT(is_sound);
    return batch;
}

struct visitor {
    void (*visit)(void *context, const struct store_change *change);
    void *context;
};

static bool visit_change(void *context, const struct rocks_write *write) {
    const struct visitor *visitor = context;
    struct store_change change = {
        .kind = write->kind,
        .table = {write->space, load_be32(write->key.data)},
        .key = slice_after(write->key, TABLE_ID_SIZE),
        .value = slice_after(write->value, write->kind == STORE_DELETE_RANGE ? TABLE_ID_SIZE : 0),
    };
    visitor->visit(visitor->context, &change);
    return true;
}

void store_batch_visit(const struct store_batch *batch, void (*visit)(void *context, const struct store_change *change),
                       void *context) {
    bool is_sound = rocks_batch_visit(batch->writes, visit_change, &(struct visitor){visit, context});
    ASSERT(is_sound);
}

bool store_checkpoint(struct store *store, const char *path, struct error *err) {
    if (store_is_frozen(store)) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "the server is locked by fsync; run db.fsyncUnlock() first");
    }
    gate_enter(&store->changes);
    bool ok = disk_check(store_disk(store), DISK_TO_REWRITE, DISK_SMALL_BYTES, err) &&
              rocks_checkpoint(store->rocks, path, err);
    gate_leave(&store->changes);
    return ok;
}

bool store_check_checkpoint(struct store *store, const char *path, struct error *err) {
    struct rocks_config config = store->config;
    config.path = path;
    return store_inspect(&config, (struct sync_mark){0}, err);
}

bool store_check_file(const char *path, struct error *err) {
    return !store_file_is_immutable(path) || rocks_check_table_file(path, err);
}

bool store_file_is_immutable(const char *name) {
    const char *extension = strrchr(name, '.');
    return extension != NULL && strcmp(extension, ".sst") == 0;
}
