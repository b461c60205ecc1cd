/* A mark is stored under its id. Its value is empty unless it is owed: then removed_ms and floor_ms, 8 bytes each. */
#include "data/erasure/marks.h"

#include "base/clock.h"
#include "base/memory.h"
#include "data/core/outbox.h"
#include "data/core/state.h"
#include "data/erasure/oldest.h"
#include "data/schema/definition.h"
#include "log/member/time.h"
#include "log/redo/redo.h"
#include "log/replica.h"
#include "store/events.h"
#include "store/hold.h"
#include "store/replay.h"

/* Ids that no table has. */
#define ID_HISTORY UINT32_MAX
#define ID_COPIES (UINT32_MAX - 1)

/* No removal; one that docs/erasure.md does not cover; and one that must be erased. */
enum debt { DEBT_NONE, DEBT_UNCOVERED, DEBT_OWED };

struct removal {
    enum debt debt;
    int64_t removed_ms, floor_ms;
    int64_t removed_us; /* On the steady clock, so that a step of the wall clock cannot make it look recent. */
};

struct mark {
    uint32_t id;
    struct removal first; /* As stored. */
    struct removal next;  /* The first since the last round began. */
    UT_hash_handle hh;
};

struct marks {
    struct engine *engine;
    pthread_rwlock_t writes; /* Shared from the noting of a removal until it is written. */
    pthread_mutex_t mutex;   /* Guards the rest. */
    struct mark *by_id;
    bool may_owe;
    int64_t removals_end_ms;
};

static int64_t now_ms(const struct marks *marks) {
    return horizon_clock_ms(marks->engine->horizon);
}

static struct mark *find(const struct marks *marks, uint32_t id) {
    struct mark *mark = NULL;
    HASH_FIND(hh, marks->by_id, &id, sizeof id, mark);
    return mark;
}

/* The caller holds the mutex. */
static void remember(struct marks *marks, uint32_t id, struct removal removal) {
    struct mark *mark = find(marks, id);
    if (mark == NULL) {
        mark = memory_zeroed(sizeof *mark);
        mark->id = id;
        HASH_ADD(hh, marks->by_id, id, sizeof id, mark);
    }
    mark->first = removal.debt > mark->first.debt ? removal : mark->first;
    mark->next = removal.debt > mark->next.debt ? removal : mark->next;
    marks->may_owe |= removal.debt == DEBT_OWED;
}

static void stage(struct store_batch *batch, uint32_t id, struct removal removal) {
    uint8_t value[2 * sizeof(int64_t)];
    store_le64(value, (uint64_t)removal.removed_ms);
    store_le64(value + sizeof(int64_t), (uint64_t)removal.floor_ms);
    if (removal.debt == DEBT_NONE) {
        store_batch_delete(batch, META_TABLE(META_MARKS), ID_KEY(id));
    } else {
        store_batch_put(batch, META_TABLE(META_MARKS), ID_KEY(id),
                        slice_of(value, removal.debt == DEBT_OWED ? sizeof value : 0));
    }
}

/* REMOVAL-1: other writers of the table wait on the mutex until the mark is stored. */
static bool add(struct marks *marks, uint32_t id, struct removal removal, struct error *err) {
    pthread_mutex_lock(&marks->mutex);
    const struct mark *mark = find(marks, id);
    bool ok = true;
    if (mark == NULL || removal.debt > mark->first.debt) {
        struct store_batch *batch = store_batch_new(marks->engine->store);
        stage(batch, id, removal);
        ok = store_write_unguarded(marks->engine->store, batch, err);
        store_batch_free(batch);
    }
    if (ok) {
        remember(marks, id, removal);
    }
    pthread_mutex_unlock(&marks->mutex);
    return ok;
}

/* A removal that is dated in the future, because the clock has stepped back, may be of any age. So it counts as very
 * old. */
static struct removal owed_since(const struct marks *marks, int64_t removed_ms, int64_t floor_ms) {
    int64_t clock_ms = now_ms(marks);
    int64_t age_ms = removed_ms <= clock_ms ? clock_ms - removed_ms : clock_ms;
    return (struct removal){DEBT_OWED, removed_ms, min_int64(floor_ms, removed_ms), clock_steady_us() - age_ms * 1000};
}

/* On a secondary a removal dates from when the primary made it. */
static struct removal owed_now(const struct marks *marks, int64_t floor_ms) {
    struct engine *engine = marks->engine;
    bool follows = engine->replica != NULL && !engine_is_writable(engine);
    int64_t made_ms = follows ? log_time_ms(replica_time(engine->replica)) : INT64_MAX;
    return owed_since(marks, min_int64(made_ms, now_ms(marks)), floor_ms);
}

static bool is_covered(const struct schema *schema) {
    for (size_t i = 0; i < schema->index_count; i++) {
        if (schema->indexes[i].lifetime_s >= 0) {
            return true;
        }
    }
    return false;
}

/* A definition that cannot be read counts as covered: erasing too much does no harm. */
static bool definition_is_covered(struct slice stored) {
    struct definition definition;
    const struct schema *schema = NULL;
    struct error err;
    bool covered = !definition_decode(stored, &definition, &err) || !schema_new(&definition, NULL, &schema, &err) ||
                   is_covered(schema);
    schema_release(schema);
    return covered;
}

/* Describes a removal that is about to be written. Whatever it, or a later one, removes is still stored now, so none of
 * it was hidden before the oldest stored deadline, event, message of the outbox or redo record. */
static struct removal judge(const struct marks *marks, uint32_t id, bool is_owed) {
    int64_t floor_ms = INT64_MAX;
    if (id == ID_HISTORY) {
        floor_ms = min_int64(oldest_event_ms(marks->engine), outbox_oldest_ms(marks->engine, false));
        floor_ms = min_int64(floor_ms, redo_floor_ms(marks->engine->redo));
    }
    struct collection *collection = catalog_find_id(marks->engine, id);
    const struct schema *schema = collection != NULL ? collection_schema(collection) : NULL;
    for (size_t i = 0; schema != NULL && i < schema->index_count; i++) {
        floor_ms = min_int64(floor_ms, oldest_deadline_ms(collection, &schema->indexes[i], now_ms(marks)));
    }
    is_owed |= schema == NULL || is_covered(schema);
    schema_release(schema);
    collection_release(collection);
    return is_owed ? owed_now(marks, floor_ms) : (struct removal){DEBT_UNCOVERED};
}

/* One batch on its way to the store. */
struct review {
    struct marks *marks;
    bool is_locked;
    bool ok;
    struct error *err;
    uint32_t collection;
    int64_t surplus;  /* Its documents that are put, less those that its counter gains: each has replaced another. */
    bool has_deletes; /* Of its documents. */
};

static void lock(struct review *review) {
    if (!review->is_locked) {
        review->is_locked = true;
        pthread_rwlock_rdlock(&review->marks->writes);
    }
}

static enum debt debt_since_round(struct review *review, uint32_t id) {
    lock(review);
    pthread_mutex_lock(&review->marks->mutex);
    const struct mark *mark = find(review->marks, id);
    enum debt debt = mark != NULL ? mark->next.debt : DEBT_NONE;
    pthread_mutex_unlock(&review->marks->mutex);
    return debt;
}

static void note_removal(struct review *review, uint32_t id, bool is_owed) {
    if (review->ok && debt_since_round(review, id) < (is_owed ? DEBT_OWED : DEBT_UNCOVERED)) {
        review->ok = add(review->marks, id, judge(review->marks, id, is_owed), review->err);
    }
}

static void end_collection(struct review *review) {
    if (review->surplus != 0 || review->has_deletes) {
        note_removal(review, review->collection, false);
    }
    review->surplus = 0;
    review->has_deletes = false;
}

static void turn_to(struct review *review, uint32_t collection) {
    if (collection != review->collection) {
        end_collection(review);
        review->collection = collection;
    }
}

static void review_meta(struct review *review, const struct store_change *change) {
    uint32_t table = change->table.id;
    uint32_t id = change->key.size == sizeof id ? load_be32(change->key.data) : 0;
    if (table == META_COUNTERS && change->kind == STORE_ADD) {
        turn_to(review, id);
        review->surplus -= store_counters_decode(change->value).values[COUNTER_DOCUMENTS];
    } else if ((table == META_DROPPED && change->kind == STORE_PUT) ||
               (table == META_CATALOG && change->kind == STORE_DELETE)) {
        note_removal(review, id, true);
    } else if (table == META_CATALOG) {
        end_collection(review);
        if (debt_since_round(review, id) == DEBT_UNCOVERED && definition_is_covered(change->value)) {
            note_removal(review, id, true);
        }
    }
}

/* Index entries change only with their documents, or with a drop. */
static void review_change(void *context, const struct store_change *change) {
    struct review *review = context;
    if (change->table.space == STORE_DOCUMENTS) {
        turn_to(review, change->table.id);
        review->surplus += change->kind == STORE_PUT;
        review->has_deletes |= change->kind != STORE_PUT;
    } else if (change->table.space == STORE_META) {
        review_meta(review, change);
    }
}

/* What a cascade has removed is owed, even in a collection without a TTL. The end of its message tells every member. */
static void review_cascade(void *context, const struct store_change *change) {
    struct review *review = context;
    bool ends_message = store_is_outbox(change->table) && change->kind == STORE_DELETE;
    uint32_t id = ends_message ? outbox_cascade_target(review->marks->engine, change->key) : 0;
    if (id != 0 && debt_since_round(review, id) == DEBT_UNCOVERED) {
        note_removal(review, id, true);
    }
}

/* The outline is enough for a batch that only inserts or has one collection, unless it changes the catalog. */
static void review_batch(struct review *review, const struct store_batch *batch) {
    _Static_assert(COUNTER_DOCUMENTS == 0, "the outline sums the first counter");
    const struct store_outline *outline = store_batch_outline(batch);
    bool removes = outline->deletes[STORE_DOCUMENTS] || outline->document_puts != outline->counted_documents;
    if ((outline->meta_tables & (META_TABLE_BIT(META_CATALOG) | META_TABLE_BIT(META_DROPPED))) != 0 ||
        (removes && outline->has_other_table)) {
        store_batch_visit(batch, review_change, review);
        end_collection(review);
    } else if (removes) {
        note_removal(review, outline->document_table, false);
    }
    if (outline->deletes[STORE_HISTORY]) {
        note_removal(review, ID_HISTORY, true);
    }
    if (outline->deletes[STORE_HISTORY] && outline->changes_outbox) {
        store_batch_visit(batch, review_cascade, review);
    }
    if ((outline->meta_tables & META_TABLE_BIT(META_RETRIES)) != 0) {
        lock(review);
    }
}

static bool write_marked(void *context, struct store_batch *batch, struct error *err) {
    struct review review = {.marks = context, .ok = true, .err = err};
    review_batch(&review, batch);
    bool ok = review.ok && store_write_unguarded(review.marks->engine->store, batch, err);
    if (review.is_locked) {
        pthread_rwlock_unlock(&review.marks->writes);
    }
    /* This is the one place that every member's writes pass, so the outbox learns of its own here too. */
    if (ok && store_batch_outline(batch)->changes_outbox) {
        outbox_note_batch(review.marks->engine, batch);
    }
    return ok;
}

/* From META_CATALOG it makes a mark for each collection, which is owed if that is covered, or with `owes_all`. */
static bool load(struct marks *marks, enum meta_table table, bool owes_all, struct error *err) {
    struct store_iterator *iterator = store_iterate(store_latest(marks->engine->store),
                                                    (struct store_range){.table = META_TABLE(table)}, STORE_FORWARD);
    struct store_item item;
    bool ok = true;
    while (ok && (ok = store_next(iterator, &item, err)) && item.key.data != NULL) {
        uint32_t id = load_be32(item.key.data);
        struct removal removal = {DEBT_UNCOVERED};
        if (table == META_CATALOG) {
            ok = add(marks, id, owes_all || definition_is_covered(item.value) ? owed_since(marks, 0, 0) : removal, err);
            continue;
        }
        if (item.value.size > 0) {
            removal = owed_since(marks, (int64_t)load_le64(item.value.data),
                                 (int64_t)load_le64(item.value.data + sizeof(int64_t)));
        }
        remember(marks, id, removal);
    }
    store_iterator_close(iterator);
    return ok;
}

static bool begin_keeping(struct marks *marks, bool owes_all, struct error *err) {
    struct store *store = marks->engine->store;
    struct store_batch *batch = store_batch_new(store);
    store_batch_put(batch, META_TABLE(META_STATE), KEEPS_MARKS_KEY, slice_from_text("1"));
    bool ok = (store_is_new(store) ||
               (load(marks, META_CATALOG, owes_all, err) && add(marks, ID_HISTORY, owed_since(marks, 0, 0), err))) &&
              store_write(store, batch, err);
    store_batch_free(batch);
    return ok;
}

bool marks_open(struct engine *engine, struct error *err) {
    struct marks *marks = engine->marks = memory_zeroed(sizeof *marks);
    *marks = (struct marks){engine, PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP, PTHREAD_MUTEX_INITIALIZER};
    marks->removals_end_ms = now_ms(marks);
    struct arena arena = {0};
    struct slice keeps;
    bool ok = store_get(store_latest(engine->store), META_TABLE(META_STATE), KEEPS_MARKS_KEY, &arena, &keeps, err) &&
              load(marks, META_MARKS, false, err);
    bool is_outdated = ok && slice_is(keeps, MARKS_OUTDATED);
    ok = ok && ((keeps.data != NULL && !is_outdated) || begin_keeping(marks, is_outdated, err));
    arena_free(&arena);
    store_guard_writes(engine->store, write_marked, marks);
    return ok;
}

void marks_close(struct engine *engine) {
    if (engine->marks == NULL) {
        return;
    }
    struct mark *mark = engine->marks->by_id;
    HASH_CLEAR(hh, engine->marks->by_id);
    while (mark != NULL) {
        struct mark *next = mark->hh.next;
        free(mark);
        mark = next;
    }
    free(engine->marks);
}

struct marks_summary marks_summarize(struct engine *engine) {
    struct marks *marks = engine->marks;
    struct marks_summary summary = {.removed_ms = INT64_MAX, .floor_ms = INT64_MAX};
    int64_t clock_ms = now_ms(marks);
    int64_t now_us = clock_steady_us();
    pthread_mutex_lock(&marks->mutex);
    for (const struct mark *mark = marks->may_owe ? marks->by_id : NULL; mark != NULL; mark = mark->hh.next) {
        if (mark->first.debt == DEBT_OWED) {
            int64_t removed_ms = min_int64(mark->first.removed_ms, clock_ms - (now_us - mark->first.removed_us) / 1000);
            summary.is_owed = true;
            summary.removed_ms = min_int64(summary.removed_ms, removed_ms);
            summary.floor_ms = min_int64(summary.floor_ms, mark->first.floor_ms);
        }
    }
    marks->may_owe = summary.is_owed;
    pthread_mutex_unlock(&marks->mutex);
    summary.age_ms = summary.is_owed ? clock_ms - summary.removed_ms : 0;
    return summary;
}

void marks_stop_writes(struct engine *engine) {
    pthread_rwlock_wrlock(&engine->marks->writes);
}

void marks_resume_writes(struct engine *engine) {
    pthread_rwlock_unlock(&engine->marks->writes);
}

struct marks_round marks_begin_round(struct engine *engine, struct arena *arena) {
    struct marks *marks = engine->marks;
    marks_stop_writes(engine);
    struct marks_round round = {.began_ms = now_ms(marks), .ids.arena = arena};
    pthread_mutex_lock(&marks->mutex);
    for (struct mark *mark = marks->by_id; mark != NULL; mark = mark->hh.next) {
        if (mark->first.debt == DEBT_OWED) {
            mark->next = (struct removal){DEBT_NONE};
            *BUFFER_PUSH(&round.ids, uint32_t) = mark->id;
            marks->removals_end_ms = mark->id != ID_COPIES ? round.began_ms : marks->removals_end_ms;
        }
    }
    round.removals_end_ms = marks->removals_end_ms;
    pthread_mutex_unlock(&marks->mutex);
    marks_resume_writes(engine);
    return round;
}

/* Replaces each owed mark by its `next`: the first removal since the round began, or none. */
static bool store_next_removals(struct marks *marks, struct error *err) {
    struct store *store = marks->engine->store;
    struct store_batch *batch = store_batch_new(store);
    int64_t floor_ms = INT64_MAX;
    for (const struct mark *mark = marks->by_id; mark != NULL; mark = mark->hh.next) {
        if (mark->first.debt == DEBT_OWED) {
            floor_ms = min_int64(floor_ms, mark->first.floor_ms);
            stage(batch, mark->id, mark->next);
        }
    }
    store_holds_lower(store, floor_ms);
    bool ok = store_write_unguarded(store, batch, err);
    store_batch_free(batch);
    return ok;
}

bool marks_end_round(struct engine *engine, int64_t copies_left_ms, struct error *err) {
    struct marks *marks = engine->marks;
    struct mark *mark = NULL;
    struct mark *following = NULL;
    pthread_mutex_lock(&marks->mutex);
    if (copies_left_ms != INT64_MAX) {
        remember(marks, ID_COPIES, owed_since(marks, copies_left_ms, copies_left_ms));
    }
    bool ok = store_next_removals(marks, err);
    HASH_ITER (hh, marks->by_id, mark, following) {
        mark->first = ok ? mark->next : mark->first;
        if (mark->first.debt == DEBT_NONE) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it takes the table for freed while marks are left in it.
            HASH_DEL(marks->by_id, mark);
            free(mark);
        }
    }
    pthread_mutex_unlock(&marks->mutex);
    return ok && store_sync(engine->store, err);
}
