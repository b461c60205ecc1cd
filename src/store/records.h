/* store/records.h: values that are keyed by the order of their commits.
 *
 * A record is staged without a key. Whoever decides the order of batches then *stamps* them: each record gets the time
 * of the commit, and its number among that commit's records. */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"
#include "store/batch.h"

#define STORE_RECORDS_TABLE ((struct store_table){STORE_HISTORY, 0})

struct store_record_key {
    uint8_t bytes[sizeof(uint64_t) + sizeof(uint32_t)];
};

static inline struct slice store_record_key_set(struct store_record_key *key, uint64_t time, uint32_t number) {
    store_be64(key->bytes, time);
    store_be32(key->bytes + sizeof time, number);
    return slice_of(key->bytes, sizeof key->bytes);
}

#define STORE_RECORD_KEY(time, number) store_record_key_set(&(struct store_record_key){{0}}, time, number)

void store_batch_append(struct store_batch *batch, struct slice record);
bool store_batch_has_records(const struct store_batch *batch);

void store_batch_stamp(struct store_batch *batch, uint64_t time);
/* The same for packed writes (store/replay.h). */
void store_stamp_packed(struct buffer *packed, uint64_t time);
