/* data/core/state.h: what the files of data/ share.
 *
 * Collections and indexes draw their ids from one sequence. A collection's documents are the table of its id in
 * STORE_DOCUMENTS, and an index's entries the table of its id in STORE_ENTRIES. */
#pragma once

#include <uthash.h>

#include "base/alarm.h"
#include "base/bytes.h"
#include "data/clock/horizon.h"
#include "data/core/catalog.h"
#include "data/core/deadline_moves.h"
#include "data/core/intent.h"
#include "data/core/lock.h"
#include "data/core/snapshot.h"
#include "data/core/tables.h"
#include "data/schema/extent.h"
#include "data/schema/record.h"
#include "data/schema/runtime.h"
#include "store/directory.h"
#include "store/view.h"

enum { OPEN_RETRY_LISTS = 16 };

struct open_retries {
    pthread_mutex_t mutex;
    pthread_cond_t closed;
    struct retry_record *list;
};

/* What the passes of data/ttl/statistics.h may still read. */
struct statistics_budget {
    pthread_mutex_t mutex;
    int64_t spent_until_us;
    int64_t waiter_ended_us; /* The ended_us of an index that has gone without. */
    int64_t waits_until_us;
};

struct engine {
    struct directory directory;
    struct store *store;
    struct log *log;
    struct redo *redo;
    struct followers *followers;
    struct replica *replica; /* NULL on a single server, as are the next two. */
    struct replica_apply *apply;
    struct past *past;
    struct open_retries open_retries[OPEN_RETRY_LISTS];
    struct intents intents;
    struct rescues rescues;
    struct operations *operations;
    struct clock_guard *clock;
    struct horizon *horizon;
    struct watches *watches;
    struct marks *marks;
    struct outbox *outbox;
    _Atomic int64_t erased_through_ms; /* As last worked out by data/erasure/erasure.h. */
    size_t memory_bytes;
    _Atomic int64_t client_wrote_us; /* On the steady clock. */
    struct alarm reaper_alarm;
    struct alarm reclaimer_alarm;
    struct alarm packer_alarm;
    _Atomic int64_t sweep_slack_max_ms;
    struct statistics_budget statistics;

    pthread_mutex_t naming_mutex; /* Held while a name is given, moved or freed; taken before any lock request. */
    pthread_rwlock_t catalog_lock;
    struct collection *collections; /* By ns. */
    struct collection *collections_by_id;
    int64_t collections_max;
    _Atomic uint32_t last_id;
    _Atomic uint64_t schema_changes; /* See collection_note_change(). */

    _Atomic int64_t expired_documents;
    _Atomic int64_t expired_keys;
    _Atomic int64_t range_deletes;
    atomic_bool has_dropped_tables;
    _Atomic int64_t warning_period; /* For ttl_stats.c, as is the next. */
    _Atomic int64_t warnings;
};

/* Removed documents whose bytes are still in the files. */
struct garbage {
    int64_t bytes;
    int64_t since_us;
    bool anywhere; /* The extents are not known, as after a restart. */
    struct extent records;
};

/* The readings of a time-series collection that are not yet packed (data/series/pack.h). All of it is only advice. */
struct unpacked_rows {
    _Atomic int64_t new_bytes;   /* Written since the last pass began. */
    _Atomic int64_t left_bytes;  /* Passed over by it. */
    atomic_bool has_left_unripe; /* Some of those are to be packed once the collection is quiet. */
    _Atomic int64_t written_us;
    int64_t rest_ends_us; /* The packer's own. */
};

struct collection {
    struct engine *engine;
    uint32_t id;
    atomic_int references;
    char *ns; /* The catalog's key, under catalog_lock. */
    UT_hash_handle hh;
    UT_hash_handle by_id;
    _Atomic uint64_t last_change; /* The engine's schema_changes at this collection's last change. */
    struct part *part;            /* NULL unless this is a transaction's copy (data/core/workspace.h). */
    int64_t frozen_ms;            /* The horizon of such a copy. */

    _Atomic int64_t documents;
    _Atomic int64_t bytes;
    _Atomic int64_t changes;     /* About how many documents and entries have come or gone since the start. */
    _Atomic int64_t last_serial; /* See data/core/serial.h. These two hold while knows_highest is set. */
    _Atomic int64_t serial_limit;
    _Atomic int64_t hidden_until_ms; /* See data/ttl/held.h. HORIZON_NONE for none. */
    atomic_bool has_cascaded; /* The outbox has held a cascade of it, perhaps under a rule that it no longer has. */

    bool is_series; /* It never changes. */
    struct unpacked_rows rows;

    /* locks.mutex also guards the next five fields. `schema` and `dropped` change only under the schema lock
     * (data/core/schema_lock.h), so the holder of any lock on the collection may read them without the mutex. */
    struct lock_table locks;
    const struct schema *schema;
    bool dropped;
    struct operation *alterer;
    struct part *writers; /* The open transactions that have written here, oldest first. */
    uint64_t writers_begun;
    _Atomic uint64_t insert_count; /* Kept for capped collections only. */

    pthread_mutex_t mutex; /* Guards the rest, and each index's `removed`. */
    bool knows_highest;
    struct buffer highest; /* No stored record key is greater. */
    struct buffer oldest;  /* In a capped collection, no stored record key is less. */
    struct garbage garbage;
    struct deadline_moves moves;
};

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
/* After a collection has been made, dropped or altered, other than by a multikey bit, and while it is still locked. */
void collection_note_change(struct collection *collection);

/* Reads one stored document, expired or not, into the arena. It is empty if there is none. */
MUST_USE bool collection_get(const struct collection *collection, struct store_view *view, struct slice key,
                             struct arena *arena, struct record *out, struct error *err);

/* catalog.c */
MUST_USE bool catalog_take_id(struct engine *engine, uint32_t *out, struct error *err);
void catalog_add(struct engine *engine, struct collection *collection); /* Takes over the reference. */
void catalog_release_all(struct engine *engine);
/* NULL if there is none. The caller releases the result. */
struct collection *catalog_find_id(struct engine *engine, uint32_t id);
/* Visits each collection, in no order, until a visit fails. One that is dropped meanwhile fails nothing. */
typedef bool (*catalog_visitor)(struct operation *op, struct collection *collection, struct error *err);
MUST_USE bool catalog_visit(struct operation *op, struct engine *engine, catalog_visitor visit, struct error *err);
/* Keeps the ids of a collection and its indexes from being taken again. */
void catalog_note_ids(struct engine *engine, uint32_t id, const struct schema *schema);
/* Frees the name of a dropped collection and gives `renamed` its new one, as one step. Either may be NULL. */
void catalog_move_names(struct engine *engine, struct collection *dropped, struct collection *renamed);

/* The horizon for this collection's documents, given the engine's, which must have been read first. */
static inline int64_t collection_horizon_at(struct collection *collection, int64_t now_ms) {
    struct horizon *horizon = collection->engine->horizon;
    /* Read after the horizon, since it is raised before that falls. */
    int64_t hidden_until_ms = collection->hidden_until_ms;
    return hidden_until_ms > now_ms && horizon_mode(horizon) != HORIZON_BRAKE ? hidden_until_ms : now_ms;
}

static inline int64_t collection_horizon(struct collection *collection) {
    return collection->part != NULL ? collection->frozen_ms
                                    : collection_horizon_at(collection, horizon_now(collection->engine->horizon));
}

/* Whether a document of the collection with this deadline has expired by now. */
static inline bool collection_has_expired(struct collection *collection, int64_t deadline_ms) {
    return deadline_ms != DEADLINE_NEVER && deadline_has_passed(deadline_ms, collection_horizon(collection));
}

/* Whether the horizon has reached this deadline though the clock has not, as after a step back. A document that was
 * given it now would be removed early. */
static inline bool collection_hides_early(struct collection *collection, int64_t deadline_ms) {
    return collection_has_expired(collection, deadline_ms) &&
           deadline_ms > horizon_clock_ms(collection->engine->horizon);
}
