/* data/internal.h: what the files of data/ share.
 *
 * Collections and indexes draw their ids from one sequence. A collection's documents are the table of its id in
 * STORE_DOCUMENTS, and an index's entries the table of its id in STORE_ENTRIES. */
#pragma once

#include <uthash.h>

#include "base/alarm.h"
#include "base/bytes.h"
#include "data/catalog.h"
#include "data/extent.h"
#include "data/latch.h"
#include "store/directory.h"
#include "store/store.h"

/* The tables of STORE_META. */
#define CATALOG_TABLE ((struct store_table){STORE_META, 0})  /* Collection id: its definition. */
#define COUNTERS_TABLE ((struct store_table){STORE_META, 1}) /* Collection id: its counters. */
#define DROPPED_TABLE ((struct store_table){STORE_META, 2})  /* Id of a table yet to be compacted away: its space. */
#define STATE_TABLE ((struct store_table){STORE_META, 3})    /* A name: a fact about this copy of the data. */

#define RECEIPTS_TABLE ((struct store_table){STORE_META, 5}) /* See receipt.c. Table 4 is log/'s. */
#define FLOORS_TABLE ((struct store_table){STORE_META, 6})   /* Collection id: its floor at the last clean stop. */
/* Tables 8 and 9 are history/'s. */

enum counter { COUNTER_DOCUMENTS, COUNTER_BYTES, COUNTER_GARBAGE_BYTES };

struct id_key {
    uint8_t bytes[sizeof(uint32_t)];
};

static inline struct slice id_key_set(struct id_key *key, uint32_t id) {
    store_be32(key->bytes, id);
    return slice_of(key->bytes, sizeof key->bytes);
}

#define ID_KEY(id) id_key_set(&(struct id_key){0}, id)

enum { OPEN_RECEIPT_LISTS = 16 };

struct open_receipts {
    pthread_mutex_t mutex;
    pthread_cond_t closed;
    struct receipt *list;
};

struct engine {
    struct directory directory;
    struct store *store;
    struct log *log;
    struct replica *replica; /* NULL on a single server, as is the next. */
    struct follower *follower;
    struct open_receipts open_receipts[OPEN_RECEIPT_LISTS];
    struct operations *operations;
    struct clock_guard *clock;
    struct horizon *horizon;
    struct watches *watches;
    size_t memory_bytes;
    _Atomic int64_t client_wrote_us; /* On the steady clock. */
    struct alarm reaper_alarm;
    struct alarm reclaimer_alarm;

    pthread_mutex_t naming_mutex; /* Held while a name is given, moved or freed; taken before any latch. */
    pthread_rwlock_t catalog_lock;
    struct collection *collections; /* By ns. */
    struct collection *collections_by_id;
    int64_t collections_max;
    _Atomic uint32_t last_id;

    _Atomic int64_t expired_documents;
    _Atomic int64_t expired_keys;
    _Atomic int64_t range_deletes;
    atomic_bool has_dropped_tables;
    _Atomic int64_t warning_period; /* For ledger.c, as is the next. */
    _Atomic int64_t warnings;
};

/* Removed documents whose bytes are still in the files. */
struct garbage {
    int64_t bytes;
    int64_t since_us;
    bool anywhere; /* The extents are not known, as after a restart. */
    struct extent records;
};

struct collection {
    struct engine *engine;
    uint32_t id;
    atomic_int references;
    char *ns; /* The catalog's key, under catalog_lock. */
    UT_hash_handle hh;
    UT_hash_handle by_id;

    _Atomic int64_t documents;
    _Atomic int64_t bytes;
    _Atomic int64_t floor_ms; /* See data/held.h. HORIZON_NONE for none. */

    /* Its mutex also guards the four fields after it. The first two change only behind the gate (data/gate.h), so
     * the holder of any claim may read them without it. */
    struct latches latches;
    const struct schema *schema;
    bool dropped;
    struct operation *changer;
    _Atomic uint64_t insert_count; /* Kept for capped collections only. */

    pthread_mutex_t mutex; /* Guards the rest, and each index's `removed`. */
    bool knows_highest;
    struct buffer highest; /* No stored record key is greater. */
    struct buffer oldest;  /* In a capped collection, no stored record key is less. */
    struct garbage garbage;
};

/* Where the sweeps of a TTL index have got to, so that they never walk over their own tombstones.
 * No stored entry is dated before the lesser of the two dates. */
struct frontier {
    _Atomic int64_t written_ms; /* The earliest date written since the last sweep began. */
    _Atomic int64_t resume_ms;
    /* For the sweep that holds the latch: */
    struct buffer resume; /* The key, dated resume_ms, to go on from; or empty for the first of that date. */
    struct buffer ranged; /* The end of the last range delete. */
    size_t step_keys;     /* The entries of the last large step, */
    size_t step_writes;   /* and the writes that removing them took. */
};

/* What a cap on the rate of removal still allows; see steering.c. */
struct rate_credit {
    int64_t amount;
    _Atomic int64_t counted_ms;
};

struct index_runtime {
    struct index_activity activity; /* First, so that index->activity leads here. */
    atomic_int references;
    struct frontier frontier;
    struct extent removed;
    struct rate_credit credit;
    _Atomic int64_t wrong_type_quiet_until_us; /* For ledger.c, as is the next. */
    _Atomic int64_t displaced_quiet_until_us;
};

static inline struct index_runtime *index_runtime(const struct index *index) {
    return (struct index_runtime *)index->activity;
}

static inline struct store_table documents_table(const struct collection *collection) {
    return (struct store_table){STORE_DOCUMENTS, collection->id};
}

/* `index` may be NULL, for the documents. */
static inline struct store_table index_table(const struct collection *collection, const struct index *index) {
    return index == NULL || index->primary ? documents_table(collection)
                                           : (struct store_table){STORE_ENTRIES, index->id};
}

static inline void atomic_lower(_Atomic int64_t *value, int64_t bound) {
    int64_t seen = *value;
    while (seen > bound && !atomic_compare_exchange_weak(value, &seen, bound)) {
    }
}

/* collection.c. It takes over the reference to the schema. */
struct collection *collection_new(struct engine *engine, uint32_t id, const struct schema *schema);
MUST_USE bool collection_fail_dropped(const struct collection *collection, struct error *err);

/* catalog.c */
MUST_USE bool catalog_take_id(struct engine *engine, uint32_t *out, struct error *err);
void catalog_add(struct engine *engine, struct collection *collection); /* Takes over the reference. */
void catalog_release_all(struct engine *engine);
/* NULL if there is none. The caller releases the result. */
struct collection *catalog_find_id(struct engine *engine, uint32_t id);
/* Keeps the ids of a collection and its indexes from being taken again. */
void catalog_note_ids(struct engine *engine, uint32_t id, const struct schema *schema);
/* Frees the name of a dropped collection and gives `renamed` its new one, as one step. Either may be NULL. */
void catalog_move_names(struct engine *engine, struct collection *dropped, struct collection *renamed);

/* recover.c */
MUST_USE bool recover_catalog(struct engine *engine, struct error *err);
MUST_USE bool recover_undo_unfinished(struct engine *engine, struct error *err);
