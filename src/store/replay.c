/* Packed writes are a RocksDB write batch, in the form that its write-ahead log has and so every version keeps:
 * a header that ends in the count of records, then the records. The C API cannot list them with their spaces. */
#include "store/replay.h"

#include "base/bytes.h"
#include "store/internal.h"

enum { COUNT_OFFSET = 8, HEADER_SIZE = 12 };

/* By a record's first byte. */
static const struct record_type {
    bool is_known;
    bool names_space;
    enum store_change_kind kind;
} record_types[] = {
    [0x0] = {true, false, STORE_DELETE},      [0x1] = {true, false, STORE_PUT},
    [0x2] = {true, false, STORE_ADD},         [0x4] = {true, true, STORE_DELETE},
    [0x5] = {true, true, STORE_PUT},          [0x6] = {true, true, STORE_ADD},
    [0x7] = {true, false, STORE_DELETE},      [0x8] = {true, true, STORE_DELETE},
    [0xe] = {true, true, STORE_DELETE_RANGE}, [0xf] = {true, false, STORE_DELETE_RANGE},
};

void store_batch_pack(const struct store_batch *batch, struct buffer *packed) {
    struct slice writes;
    writes.data = (const uint8_t *)rocksdb_writebatch_data(batch->writes, &writes.size);
    if (packed->size == 0) {
        buffer_add(packed, writes);
        return;
    }
    store_le32(packed->data + COUNT_OFFSET,
               load_le32(packed->data + COUNT_OFFSET) + load_le32(writes.data + COUNT_OFFSET));
    buffer_add(packed, slice_after(writes, HEADER_SIZE));
}

struct store_batch *store_batch_unpack(struct store *store, struct slice packed) {
    struct store_batch *batch = store_batch_new(store);
    if (packed.size > 0) {
        rocksdb_writebatch_destroy(batch->writes);
        batch->writes = rocksdb_writebatch_create_from(ROCKSDB_ARGS(packed));
    }
    struct store_change change;
    for (size_t offset = 0; store_next_change(packed, &offset, &change);) {
        batch->range_deletes[change.table.space] += change.kind == STORE_DELETE_RANGE;
        batch->single_writes[change.table.space] += change.kind == STORE_PUT || change.kind == STORE_DELETE;
    }
    return batch;
}

static bool read_number(struct slice packed, size_t *offset, uint32_t *out) {
    *out = 0;
    for (int shift = 0; *offset < packed.size && shift < 32; shift += 7) {
        uint8_t byte = packed.data[(*offset)++];
        *out |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return true;
        }
    }
    return false;
}

static bool read_bytes(struct slice packed, size_t *offset, size_t size_min, struct slice *out) {
    uint32_t size = 0;
    if (!read_number(packed, offset, &size) || size < size_min || size > packed.size - *offset) {
        return false;
    }
    *out = slice_of(packed.data + *offset, size);
    *offset += size;
    return true;
}

/* False if the bytes at *offset are no record. */
static bool read_change(struct slice packed, size_t *offset, struct store_change *out) {
    uint8_t tag = packed.data[(*offset)++];
    /* RocksDB numbers the spaces in the order of their creation, which is that of the enum. */
    uint32_t space = STORE_META;
    struct slice key;
    if (tag >= COUNT_OF(record_types) || !record_types[tag].is_known ||
        (record_types[tag].names_space && !read_number(packed, offset, &space)) || space >= STORE_SPACE_COUNT ||
        !read_bytes(packed, offset, TABLE_ID_SIZE, &key)) {
        return false;
    }
    *out = (struct store_change){
        .kind = record_types[tag].kind, .table = {space, load_be32(key.data)}, .key = slice_after(key, TABLE_ID_SIZE)};
    size_t prefix_size = out->kind == STORE_DELETE_RANGE ? TABLE_ID_SIZE : 0;
    if (out->kind != STORE_DELETE && !read_bytes(packed, offset, prefix_size, &out->value)) {
        return false;
    }
    out->value = prefix_size > 0 ? slice_after(out->value, prefix_size) : out->value;
    return true;
}

bool store_packed_is_sound(struct slice packed) {
    if (packed.size < HEADER_SIZE) {
        return packed.size == 0;
    }
    size_t count = 0;
    struct store_change change;
    for (size_t offset = HEADER_SIZE; offset < packed.size; count++) {
        if (!read_change(packed, &offset, &change)) {
            return false;
        }
    }
    return count == load_le32(packed.data + COUNT_OFFSET);
}

bool store_next_change(struct slice packed, size_t *offset, struct store_change *out) {
    *offset = max_size(*offset, HEADER_SIZE);
    if (*offset >= packed.size) {
        return false;
    }
    bool is_sound = read_change(packed, offset, out);
    ASSERT(is_sound);
    return true;
}

bool store_checkpoint(struct store *store, const char *path, struct error *err) {
    if (!disk_check(store_disk(store), DISK_TO_REWRITE, DISK_SMALL_BYTES, err)) {
        return false;
    }
    char *failure = NULL;
    rocksdb_checkpoint_t *checkpoint = rocksdb_checkpoint_object_create(store->db, &failure);
    if (failure == NULL) {
        rocksdb_checkpoint_create(checkpoint, path, 0, &failure);
        rocksdb_checkpoint_object_destroy(checkpoint);
    }
    return store_check(failure, "make a checkpoint", err);
}

bool store_file_is_immutable(const char *name) {
    const char *extension = strrchr(name, '.');
    return extension != NULL && strcmp(extension, ".sst") == 0;
}
