/* data/core/tables.h: keys and values that several files use in the tables of store/meta_tables.h. */
#pragma once

#include "base/bytes.h"
#include "store/meta_tables.h"

enum counter { COUNTER_DOCUMENTS, COUNTER_BYTES, COUNTER_GARBAGE_BYTES };

struct id_key {
    uint8_t bytes[sizeof(uint32_t)];
};

static inline struct slice id_key_set(struct id_key *key, uint32_t id) {
    store_be32(key->bytes, id);
    return slice_of(key->bytes, sizeof key->bytes);
}

#define ID_KEY(id) id_key_set(&(struct id_key){0}, id)

#define HISTORY_SIZE_KEY slice_from_text("size")       /* Counters. */
#define HISTORY_TRIMMED_KEY slice_from_text("trimmed") /* The time of the last record that was removed. */

enum history_counter { HISTORY_KEPT_BYTES, HISTORY_TRIMMED_BYTES };
