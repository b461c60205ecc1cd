/* store/events.h: values that are keyed by the order of their commits. They are the events of change streams.
 *
 * An event is staged without a key. Whoever decides the order of batches then *stamps* them: each event gets the time
 * of the commit, and its number among that commit's events. */
#pragma once

#include "base/buffer.h"
#include "base/bytes.h"
#include "store/batch.h"

#define STORE_EVENTS_TABLE ((struct store_table){STORE_HISTORY, 0})
/* Its neighbours are also written in order and soon deleted: see data/core/outbox.h and log/redo/redo.h. */
#define STORE_OUTBOX_TABLE ((struct store_table){STORE_HISTORY, 1})
#define STORE_REDO_TABLE ((struct store_table){STORE_HISTORY, 2})

static inline bool store_is_outbox(struct store_table table) {
    return table.space == STORE_HISTORY && table.id == STORE_OUTBOX_TABLE.id;
}

struct store_event_key {
    uint8_t bytes[sizeof(uint64_t) + sizeof(uint32_t)];
};

static inline struct slice store_event_key_set(struct store_event_key *key, uint64_t time, uint32_t number) {
    store_be64(key->bytes, time);
    store_be32(key->bytes + sizeof time, number);
    return slice_of(key->bytes, sizeof key->bytes);
}

#define STORE_EVENT_KEY(time, number) store_event_key_set(&(struct store_event_key){{0}}, time, number)

void store_batch_append(struct store_batch *batch, struct slice event);
/* Whether it has events that are not stamped. Such a batch cannot be written or packed. */
bool store_batch_has_events(const struct store_batch *batch);
void store_batch_stamp(struct store_batch *batch, uint64_t time);
