#include "data/read/read.h"

#include "base/memory.h"
#include "data/core/fetch.h"
#include "data/core/state.h"
#include "data/core/workspace.h"
#include "data/read/ahead.h"
#include "data/read/amend.h"
#include "data/read/overdue.h"
#include "data/read/readings.h"
#include "data/schema/definition.h"
#include "data/schema/entry.h"
#include "data/schema/trim.h"
#include "data/ttl/dates.h"
#include "doc/key.h"
#include "store/draw.h"
#include "store/overlay.h"
#include "store/view.h"

enum { PASSED_MAX = 128 };

struct scan {
    struct read *read;
    const struct index *index; /* NULL for the documents. */
    bool leaps;                /* It walks a TTL index that may hold expired dates. */
    bool backward;
    bool over_documents;
    bool needs_documents;
    bool forgoes_deadlines;
    struct store_iterator *iterator;
    struct amender *amender;        /* NULL unless the entries may be out of date; else it moves the iterator. */
    struct readings_scan *readings; /* In place of the iterator, in a time-series collection. */
    struct fetcher fetcher;
    struct ahead ahead;
    struct store_item item;
    struct slice fetched; /* The item's stored document, if that was fetched ahead. */
    struct slice record;
    struct slice unjudged; /* Its document, if nothing can have expired: a filter may spare it the deadline. */
    int64_t deadline_ms;
    uint64_t serial;
    struct arena arena; /* Of the current entry. */
};

bool read_open(struct operation *op, struct collection *collection, enum read_kind kind, struct read *out,
               struct error *err) {
    struct engine *engine = collection->engine;
    struct lock_table *locks = &collection->locks;
    *out = (struct read){.op = op, .collection = collection};
    bool ok = true;
    pthread_mutex_lock(&locks->mutex);
    for (;;) {
        out->horizon_ms = collection->schema->expires ? collection_horizon(collection) : HORIZON_NONE;
        if (!lock_blocks_reader(locks, out->horizon_ms) ||
            !(ok = operation_wait(op, &locks->released, &locks->mutex, err))) {
            break;
        }
    }
    ok = ok && (!collection->dropped || collection_fail_dropped(collection, err)) &&
         schema_check_keys(collection->schema, err);
    if (ok) {
        out->schema = schema_retain(collection->schema);
        out->moves = collection->moves.count;
        out->frontier_ms = kind == READ_POINT ? INT64_MIN : overdue_frontier(collection);
        out->view = collection->part != NULL ? store_overlay_snapshot(op->transaction->overlay)
                    : kind == READ_POINT     ? store_latest(engine->store)
                                             : store_snapshot(engine->store);
    }
    pthread_mutex_unlock(&locks->mutex);
    return ok;
}

void read_close(struct read *read) {
    overdue_free(read->overdue);
    if (read->borrowers != NULL) {
        --*read->borrowers;
    } else {
        store_view_close(read->view);
    }
    schema_release(read->schema);
    *read = (struct read){0};
}

bool read_should_renew(const struct read *read) {
    return store_view_is_wanted(read->view) && (read->borrowers == NULL || *read->borrowers == 1);
}

bool read_renew(struct read *read, struct error *err) {
    struct read fresh;
    if (!read_open(read->op, read->collection, READ_SNAPSHOT, &fresh, err)) {
        return false;
    }
    bool ok = fresh.schema == read->schema ||
              error_set(err, ERROR_SNAPSHOT_TOO_OLD, "the definition of %s changed during a long read; try again",
                        read->schema->ns);
    if (ok) {
        struct read old = *read;
        *read = fresh;
        read->horizon_ms = old.horizon_ms;
        fresh = old;
    }
    read_close(&fresh);
    return ok;
}

/* Every document that may have expired passes here. It empties one that has expired, trims any other into the arena,
 * and returns what read_deadline() would. */
static int64_t judge(const struct read *read, struct slice *document, struct arena *arena) {
    int64_t deadline_ms = schema_deadline(read->schema, *document);
    if (deadline_has_passed(deadline_ms, read->horizon_ms)) {
        *document = (struct slice){0};
    } else if (schema_trims(read->schema)) {
        int64_t trim_ms = trim_deadline(read->schema, *document);
        if (deadline_has_passed(trim_ms, read->horizon_ms)) {
            *document = trim_document(read->schema, *document, read->horizon_ms, arena);
            trim_ms = trim_deadline(read->schema, *document);
        }
        deadline_ms = min_int64(deadline_ms, trim_ms);
    }
    return deadline_ms;
}

int64_t read_deadline(const struct read *read, struct slice document) {
    return trim_first_deadline(read->schema, document, schema_deadline(read->schema, document));
}

bool read_stored(struct read *read, struct slice record, struct arena *arena, struct record *out, struct error *err) {
    if (read->schema->series != NULL) {
        *out = (struct record){0};
        return readings_get(read, record, arena, &out->document, err);
    }
    if (!collection_get(read->collection, read->view, record, arena, out, err)) {
        return false;
    }
    if (out->document.size > 0) {
        read->op->counts.docs_examined++;
        judge(read, &out->document, arena);
    }
    return true;
}

bool read_record(struct read *read, struct slice record, struct arena *arena, struct slice *document,
                 struct error *err) {
    struct record stored;
    bool ok = read_stored(read, record, arena, &stored, err);
    *document = stored.document;
    return ok;
}

bool scan_needs_documents(const struct schema *schema, const struct index *index) {
    for (size_t i = 0; i < schema->index_count; i++) {
        if (index_is_swept(&schema->indexes[i]) && &schema->indexes[i] != index) {
            return true;
        }
    }
    return false;
}

struct scan *scan_open(struct read *read, const struct index *index, struct scan_range range) {
    struct store_range stored = {index_table(read->collection, index), range.lower, range.upper};
    struct scan *scan = memory_resize(NULL, sizeof *scan);
    if (read->schema->series != NULL) {
        ASSERT(index == NULL && range.upper.size == 0 && !range.backward);
        *scan = (struct scan){.read = read, .readings = readings_scan_open(read, range.lower)};
        return scan;
    }
    *scan = (struct scan){
        .read = read,
        .index = index,
        .leaps = index != NULL && index_expires(index) && read_may_meet_expired(read),
        .backward = range.backward,
        .over_documents = stored.table.space == STORE_DOCUMENTS,
        .needs_documents = scan_needs_documents(read->schema, index),
        .iterator = store_iterate(read->view, stored, range.backward ? STORE_BACKWARD : STORE_FORWARD),
        .fetcher = {read->view, documents_table(read->collection), range.backward},
    };
    scan->amender = amender_is_needed(read, index) ? amender_open(read, index, range, scan->iterator) : NULL;
    return scan;
}

void scan_close(struct scan *scan) {
    if (scan != NULL) {
        amender_close(scan->amender);
        store_iterator_close(scan->iterator);
        readings_scan_close(scan->readings);
        fetcher_close(&scan->fetcher);
        ahead_close(&scan->ahead);
        arena_free(&scan->arena);
        free(scan);
    }
}

void scan_expect(struct scan *scan, int64_t count) {
    scan->ahead.expected = count;
}

void scan_forgo_deadlines(struct scan *scan) {
    scan->forgoes_deadlines = true;
}

/* The expired dates of a TTL index lie together, so one seek passes a backlog of any size. */
static bool leap_over_expired(struct scan *scan, struct store_item *item, struct error *err) {
    int64_t horizon_ms = scan->read->horizon_ms;
    int64_t date_ms = 0;
    if (!key_read_date(item->key, &date_ms) ||
        !deadline_has_passed(index_deadline_of_date(scan->index, date_ms), horizon_ms)) {
        return true;
    }
    struct arena arena = {0};
    struct store_range expired =
        index_deadlines_between(scan->read->collection, scan->index, INT64_MIN, horizon_ms, &arena);
    store_seek(scan->iterator, scan->backward ? expired.lower : expired.upper);
    arena_free(&arena);
    return store_next(scan->iterator, item, err);
}

static bool read_item(struct scan *scan, struct store_item *out, struct error *err) {
    if (scan->amender != NULL) {
        return amender_next(scan->amender, out, err);
    }
    return store_next(scan->iterator, out, err) && (!scan->leaps || leap_over_expired(scan, out, err));
}

static inline bool advance(struct scan *scan, struct error *err) {
    if (ahead_is_due(&scan->ahead) && !ahead_fill(&scan->ahead, scan->read, scan->index, scan, read_item, err)) {
        return false;
    }
    if (scan->ahead.left > 0) {
        scan->item = ahead_take(&scan->ahead, &scan->fetched);
        return true;
    }
    scan->fetched.size = 0;
    return read_item(scan, &scan->item, err);
}

/* Makes scan->item the current entry. */
static void enter(struct scan *scan, struct scan_entry *out) {
    if (scan->arena.size > 0) {
        arena_reset(&scan->arena);
    }
    struct slice key = scan->item.key;
    if (key.data == NULL) {
        *out = (struct scan_entry){0};
        return;
    }
    scan->read->op->counts.keys_examined += scan->index != NULL;
    struct slice record = scan->over_documents ? key : slice_after(key, entry_fields_size(scan->index, key));
    scan->record = record;
    scan->unjudged.size = 0;
    scan->deadline_ms = DEADLINE_NEVER;
    scan->serial = SERIAL_UNREAD;
    *out = (struct scan_entry){
        .position = key,
        .record = record,
        .multikey = !scan->over_documents && entry_is_multikey(scan->item.value),
    };
}

bool scan_next(struct scan *scan, struct scan_entry *out, struct error *err) {
    if (scan->readings != NULL) {
        bool ok = operation_check(scan->read->op, err) &&
                  readings_scan_next(scan->readings, &scan->item.key, &scan->item.value, err);
        *out = (struct scan_entry){scan->item.key, scan->item.key};
        return ok;
    }
    if (!operation_check(scan->read->op, err) || !advance(scan, err)) {
        return false;
    }
    enter(scan, out);
    return true;
}

bool scan_pass(struct scan *scan, struct scan_pass *pass, struct scan_entry *out, struct error *err) {
    struct operation *op = scan->read->op;
    bool are_all_live = !scan->over_documents && !read_may_meet_expired(scan->read);
    while (advance(scan, err)) {
        if (pass->live == pass->live_max || pass->live + pass->expired == PASSED_MAX || scan->item.key.data == NULL ||
            !slice_starts_with(scan->item.key, pass->prefix) ||
            (!scan->over_documents && !pass->takes_multikey && entry_is_multikey(scan->item.value))) {
            enter(scan, out);
            return operation_check(op, err);
        }
        bool live = true;
        if (are_all_live) {
            op->counts.keys_examined++;
        } else {
            enter(scan, out);
            if (!operation_check(op, err) || !scan_values(scan, &live, NULL, err)) {
                return false;
            }
        }
        ++*(live ? &pass->live : &pass->expired);
    }
    return false;
}

bool scan_draw(struct scan *scan, const struct store_draws *draws, uint64_t random, struct scan_entry *out,
               struct error *err) {
    if (!store_draw(draws, scan->iterator, random, &scan->item, err)) {
        return false;
    }
    enter(scan, out);
    return true;
}

void scan_seek(struct scan *scan, struct slice position) {
    scan->ahead.left = 0;
    if (scan->amender != NULL) {
        amender_seek(scan->amender, position);
    } else {
        store_seek(scan->iterator, position);
    }
}

/* The deadline that the scanned index gives the current entry. The document's own is no later. */
static int64_t entry_deadline(const struct scan *scan) {
    int64_t date_ms = 0;
    return index_expires(scan->index) && key_read_date(scan->item.key, &date_ms)
               ? index_deadline_of_date(scan->index, date_ms)
               : DEADLINE_NEVER;
}

static bool fetch(struct scan *scan, struct slice *stored, struct error *err) {
    *stored = scan->fetched;
    if (stored->size == 0 && !fetcher_get(&scan->fetcher, scan->record, &scan->arena, stored, err)) {
        return false;
    }
    ahead_note(&scan->ahead, stored->size, scan->fetched.size > 0 || scan->fetcher.streak == 0);
    return true;
}

bool scan_document(struct scan *scan, struct slice *document, struct error *err) {
    struct read *read = scan->read;
    *document = (struct slice){0};
    if (scan->readings != NULL) {
        *document = scan->item.value;
        return true;
    }
    if (scan->over_documents) {
        *document = scan->item.value;
    } else if (deadline_has_passed(scan->deadline_ms = entry_deadline(scan), read->horizon_ms)) {
        return true;
    } else if (!fetch(scan, document, err)) {
        return false;
    } else if (document->size == 0) {
        return error_set(err, ERROR_DATA_CORRUPTION_DETECTED,
                         "index \"%s\" of \"%s\" has an entry with no document; run validate, then rebuild the index",
                         scan->index->name, read->schema->ns);
    }
    struct record stored = record_decode(*document);
    *document = stored.document;
    scan->serial = stored.serial;
    read->op->counts.docs_examined++;
    if (read_may_meet_expired(read)) {
        scan->deadline_ms = judge(read, document, &scan->arena);
    } else {
        scan->deadline_ms = DEADLINE_UNREAD;
        scan->unjudged = *document;
    }
    return true;
}

static bool judge_entry(struct scan *scan, enum liveness *out, struct error *err) {
    struct read *read = scan->read;
    if (scan->needs_documents || (read->schema->expires && entry_is_multikey(scan->item.value))) {
        scan->deadline_ms = DEADLINE_UNREAD;
        return overdue_ask(read, scan->record, out, err);
    }
    scan->deadline_ms = entry_deadline(scan);
    *out = deadline_has_passed(scan->deadline_ms, read->horizon_ms) ? LIVENESS_EXPIRED : LIVENESS_LIVE;
    return true;
}

bool scan_values(struct scan *scan, bool *live, struct value *values, struct error *err) {
    struct slice document = {0};
    enum liveness liveness = LIVENESS_UNKNOWN;
    if ((!scan->over_documents && !judge_entry(scan, &liveness, err)) ||
        (liveness == LIVENESS_UNKNOWN && !scan_document(scan, &document, err))) {
        return false;
    }
    *live = liveness == LIVENESS_LIVE || document.size > 0;
    if (*live && values != NULL && scan->over_documents) {
        values[0] = document_get(document, "_id");
    } else if (*live && values != NULL) {
        entry_values(scan->index, scan->item.key, scan->item.value, &scan->arena, values);
    }
    return true;
}

uint64_t scan_serial(const struct scan *scan) {
    return scan->serial;
}

int64_t scan_deadline(const struct scan *scan) {
    bool is_owed = scan->unjudged.size > 0 && !scan->forgoes_deadlines;
    return is_owed ? read_deadline(scan->read, scan->unjudged) : scan->deadline_ms;
}
