/* store/replay.h: carrying writes, or all the data, to another copy of the store.
 *
 * *Packed* writes are the bytes of a RocksDB write batch, or no bytes for no writes. Raft's log stores them. */
#pragma once

#include "base/buffer.h"
#include "store/batch.h"

/* Adds the writes and events of `other`, in their order. */
void store_batch_join(struct store_batch *batch, const struct store_batch *other);
/* Borrowed until the batch changes. */
struct slice store_batch_pack(const struct store_batch *batch);
/* Whether bytes from elsewhere are packed writes. The next function takes that on trust. */
bool store_packed_is_sound(struct slice packed);
/* A batch of those writes, in their order. The caller frees it. */
struct store_batch *store_batch_unpack(struct store *store, struct slice packed);

/* Its bytes are borrowed until the batch changes. */
struct store_change {
    enum store_change_kind kind;
    struct store_table table;
    struct slice key;
    struct slice value; /* Of a range: its upper bound, or empty for the end of the table. */
};

/* Visits the writes in order. */
void store_batch_visit(const struct store_batch *batch, void (*visit)(void *context, const struct store_change *change),
                       void *context);

/* Makes a new folder that opens as a store with every earlier write. Table files are shared, not copied. */
MUST_USE bool store_checkpoint(struct store *store, const char *path, struct error *err);
/* Fails if that checkpoint would not open. Its table files are left to the next function. */
MUST_USE bool store_check_checkpoint(struct store *store, const char *path, struct error *err);
/* Reads the whole of a table file, and fails if it is damaged. It passes any other kind of file. */
MUST_USE bool store_check_file(const char *path, struct error *err);
/* Whether a file of this name has the same bytes in every checkpoint of one open store. */
bool store_file_is_immutable(const char *name);
