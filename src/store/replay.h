/* store/replay.h: carrying writes, or all the data, to another copy of the store. */
#pragma once

#include "base/buffer.h"
#include "store/batch.h"

/* Adds the batch's writes to `packed`, which is empty or holds only what this function has put there. */
void store_batch_pack(const struct store_batch *batch, struct buffer *packed);
/* Whether bytes from elsewhere have the form of packed writes, which the functions below take on trust. */
bool store_packed_is_sound(struct slice packed);
/* A batch of those writes, in their order. The caller frees it. */
struct store_batch *store_batch_unpack(struct store *store, struct slice packed);

enum store_change_kind { STORE_PUT, STORE_DELETE, STORE_DELETE_RANGE, STORE_ADD };

/* It borrows the packed bytes. */
struct store_change {
    enum store_change_kind kind;
    struct store_table table;
    struct slice key;
    struct slice value; /* Of a range: its upper bound, or empty for the end of the table. */
};

/* Reads packed writes in order. *offset starts at 0. False at the end. */
bool store_next_change(struct slice packed, size_t *offset, struct store_change *out);

/* Makes a new folder that opens as a store with every earlier write. Table files are shared, not copied. */
MUST_USE bool store_checkpoint(struct store *store, const char *path, struct error *err);
/* Whether a file of this name has the same bytes in every checkpoint of one open store. */
bool store_file_is_immutable(const char *name);
