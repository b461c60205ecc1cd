#include "data/write/cascade.h"

#include "base/sort.h"
#include "data/read/read.h"
#include "data/schema/kind.h"
#include "data/ttl/expire_early.h"
#include "doc/builder.h"
#include "doc/key.h"
#include "doc/match/match.h"
#include "store/events.h"

enum { STEPS_A_SNAPSHOT = 16384, RECORDS_A_SNAPSHOT = 4096 };

/* The search for the children of one delivery's ids. */
struct search {
    struct delivery *delivery;
    struct collection *target;
    bool heeds_brake;
    struct seen *counted; /* NULL unless it only counts. */
    const struct match *filter;

    uint32_t index_id;  /* 0 while the documents themselves are read. */
    struct slice *keys; /* Of the ids in that index, sorted. */
    size_t key_count;
    size_t next_key;
    struct buffer resume;
    bool is_done;

    struct arena found; /* For one snapshot's records. */
    struct buffer records;
};

static bool is_ordered_by(const struct index *index, const struct path *path) {
    return index_is_ordinary(index) && index->rule == NULL && slice_equal(index->fields[0].path.text, path->text);
}

/* Ids that are equal as bytes are equal under any collation, so then any index finds them, among others. */
const struct index *cascade_index(const struct expiry_rule *rule, const struct collation *collation,
                                  const struct schema *target) {
    for (const struct index *index = target->indexes; index < target->indexes + target->index_count; index++) {
        if (index->state == INDEX_READY && index->filter == NULL && is_ordered_by(index, &rule->foreign_field) &&
            (collation == NULL || collation_equal(collation, index->collation))) {
            return index;
        }
    }
    return NULL;
}

/* Adds {path: {name: operand}} to the open array. */
static void add_condition(struct builder *out, const struct path *path, const char *name, struct value operand) {
    builder_open_document(out, NULL);
    builder_open_field(out, path->text, BSON_TYPE_DOCUMENT);
    builder_add(out, name, operand);
    builder_close(out);
    builder_close(out);
}

/* An _id of null is asked for by its type, since equality with null would also match a missing field. */
static bool parse_filter(struct search *search, struct error *err) {
    struct delivery *delivery = search->delivery;
    struct builder ids = builder_array(&delivery->arena);
    bool has_null = false;
    for (size_t i = 0; i < delivery->count; i++) {
        struct value id = document_get(delivery->items[i].document, "_id");
        has_null |= value_is_nullish(id);
        if (!value_is_nullish(id)) {
            builder_push(&ids, id);
        }
    }
    struct builder filter = builder_document(&delivery->arena);
    builder_open_array(&filter, "$or");
    add_condition(&filter, &delivery->rule->foreign_field, "$in", builder_finish_value(&ids));
    if (has_null) {
        add_condition(&filter, &delivery->rule->foreign_field, "$type", value_text("null"));
    }
    builder_close(&filter);
    struct expr_env env = {.arena = &delivery->arena, .collation = delivery->collation};
    return match_parse(builder_finish(&filter), &env, &search->filter, err);
}

/* Starts again if the index has changed. That repeats no work, since the children found so far are gone. */
static void follow_index(struct search *search, const struct index *index) {
    struct delivery *delivery = search->delivery;
    uint32_t index_id = index != NULL ? index->id : 0;
    if (index_id == search->index_id) {
        return;
    }
    search->index_id = index_id;
    search->resume.size = 0;
    search->next_key = 0;
    if (index != NULL) {
        search->keys = ARENA_ARRAY(&delivery->arena, struct slice, delivery->count);
        struct buffer keys = {.arena = &delivery->arena};
        for (size_t i = 0; i < delivery->count; i++) {
            size_t start = keys.size;
            key_add_directed(&keys, document_get(delivery->items[i].document, "_id"), index->collation,
                             index->fields[0].descending);
            search->keys[i] = slice_after(buffer_slice(&keys), start);
        }
        search->key_count = sort_distinct_by_key(search->keys, delivery->count, sizeof *search->keys);
        buffer_set(&search->resume, search->keys[0]);
    }
}

/* Whether the entry has one of the keys. If not, it moves the scan on to the next key. */
static bool has_key(struct search *search, struct scan *scan, struct slice position) {
    for (; search->next_key < search->key_count; search->next_key++) {
        struct slice key = search->keys[search->next_key];
        if (slice_starts_with(position, key)) {
            return true;
        }
        if (slice_compare(key, position) > 0) {
            scan_seek(scan, key);
            break;
        }
    }
    return false;
}

static bool is_child(struct search *search, struct scan *scan, bool *out, struct error *err) {
    struct slice document;
    *out = false;
    return scan_document(scan, &document, err) &&
           (document.size == 0 || match_test(search->filter, document, &search->found, search->delivery->op, out, err));
}

static bool count_if_child(struct search *search, struct scan *scan, struct scan_entry entry, struct error *err) {
    if (entry.multikey && key_table_find(&search->counted->records, entry.record) != NULL) {
        return true;
    }
    bool counts = false;
    bool ok = is_child(search, scan, &counts, err);
    search->delivery->documents += counts && !(entry.multikey && seen_before(search->counted, entry.record));
    return ok;
}

/* A document that an index names is not read here: confirm() tests it under the lock. */
static bool examine(struct search *search, struct scan *scan, struct scan_entry entry, struct error *err) {
    if (search->index_id != 0 && !has_key(search, scan, entry.position)) {
        return true;
    }
    if (search->counted != NULL) {
        return count_if_child(search, scan, entry, err);
    }
    bool is_candidate = true;
    if (search->index_id == 0 && !is_child(search, scan, &is_candidate, err)) {
        return false;
    }
    if (is_candidate) {
        *BUFFER_PUSH(&search->records, struct slice) = arena_copy(&search->found, entry.record);
    }
    return true;
}

static struct scan_range range_left(struct search *search) {
    struct buffer upper = {.arena = &search->found};
    if (search->index_id != 0) {
        buffer_add(&upper, search->keys[search->key_count - 1]);
        buffer_add_byte(&upper, KEY_AFTER);
    }
    return (struct scan_range){buffer_slice(&search->resume), buffer_slice(&upper)};
}

static bool find_some(struct search *search, struct error *err) {
    struct delivery *delivery = search->delivery;
    struct read read;
    if (!read_open(delivery->op, search->target, READ_SNAPSHOT, &read, err)) {
        return false;
    }
    if (!rule_check_target(delivery->rule, read.schema, err)) {
        read_close(&read);
        return false;
    }
    const struct index *index = cascade_index(delivery->rule, delivery->collation, read.schema);
    follow_index(search, index);
    struct scan *scan = scan_open(&read, index, range_left(search));
    struct scan_entry entry = {0};
    bool ok = scan_next(scan, &entry, err);
    for (size_t steps = 0; ok && entry.position.size > 0 && steps < STEPS_A_SNAPSHOT &&
                           BUFFER_COUNT(&search->records, struct slice) < RECORDS_A_SNAPSHOT;
         steps++) {
        ok = examine(search, scan, entry, err) && scan_next(scan, &entry, err);
    }
    buffer_set(&search->resume, entry.position);
    search->is_done = entry.position.size == 0;
    scan_close(scan);
    read_close(&read);
    return ok;
}

static bool confirm(void *context, struct slice document, struct arena *arena, bool *goes, struct error *err) {
    const struct search *search = context;
    if (search->heeds_brake && horizon_mode(search->target->engine->horizon) == HORIZON_BRAKE) {
        return error_set(err, ERROR_OPERATION_FAILED, "the brake is on (ttlMonitorEnabled is false)");
    }
    return match_test(search->filter, document, arena, search->delivery->op, goes, err);
}

static bool remove_found(struct search *search, struct error *err) {
    struct delivery *delivery = search->delivery;
    struct slice *records = BUFFER_ITEMS(&search->records, struct slice);
    size_t count = sort_distinct_by_key(records, BUFFER_COUNT(&search->records, struct slice), sizeof *records);
    bool ok = expire_early(delivery->op, search->target, (struct early_expiry){records, count, confirm, search},
                           &delivery->documents, err);
    search->records.size = 0;
    arena_reset(&search->found);
    return ok;
}

static bool run_search(struct search search, struct error *err) {
    bool ok = parse_filter(&search, err);
    while (ok && !search.is_done) {
        ok = operation_check_now(search.delivery->op, err) && find_some(&search, err) && remove_found(&search, err);
    }
    buffer_free(&search.resume);
    buffer_free(&search.records);
    arena_free(&search.found);
    return ok;
}

bool cascade_count(struct delivery *parents, struct collection *target, struct seen *counted, struct error *err) {
    return run_search((struct search){parents, target, .counted = counted}, err);
}

static bool remove_children(struct delivery *delivery, bool heeds_brake, struct error *err) {
    struct collection *target = catalog_find(delivery->engine, delivery->route.target_ns);
    bool ok = target == NULL || run_search((struct search){delivery, target, heeds_brake}, err);
    collection_release(target);
    return ok;
}

/* A target that is dropped meanwhile may have been replaced by another. */
static bool deliver(struct delivery *delivery, bool heeds_brake, struct error *err) {
    while (!remove_children(delivery, heeds_brake, err)) {
        if (err->code != ERROR_NAMESPACE_NOT_FOUND) {
            return false;
        }
    }
    return delivery_commit_done(delivery, err);
}

bool cascade_deliver(struct delivery *delivery, struct error *err) {
    return deliver(delivery, true, err);
}

bool cascade_deliver_despite_brake(struct delivery *delivery, struct error *err) {
    return deliver(delivery, false, err);
}

static bool has_expired(const struct commit *commit, struct slice document) {
    return document.size > 0 && collection_has_expired(commit->collection, schema_deadline(commit->schema, document));
}

/* A transaction reads its snapshot, not its own writes: it may have removed the expired document, and the message for
 * that is staged only at its commit. */
bool cascade_is_pending(struct commit *commit, const struct rewrite *rewrite, bool *pending, struct error *err) {
    struct collection *collection = commit->collection;
    struct store_view *view = collection->part != NULL ? commit->op->transaction->snapshot->view : commit->view;
    struct record stored = {rewrite->before};
    if (collection->part != NULL && !collection_get(collection, view, rewrite->record, &commit->arena, &stored, err)) {
        return false;
    }
    *pending = has_expired(commit, stored.document) && rules_include(commit->schema, RULE_BIT(RULE_CASCADE));
    if (*pending) {
        return true;
    }
    struct buffer bound = {.arena = &commit->arena};
    outbox_marker_add_prefix(&bound, collection->id, rewrite->record);
    buffer_add_byte(&bound, KEY_AFTER);
    struct store_range range = {STORE_OUTBOX_TABLE, slice_of(bound.data, bound.size - 1), buffer_slice(&bound)};
    struct store_iterator *iterator = store_iterate(view, range, STORE_FORWARD);
    struct store_item marker = {0};
    bool ok = store_next(iterator, &marker, err);
    *pending = marker.key.data != NULL;
    store_iterator_close(iterator);
    return ok;
}

static bool remove_if_expired(struct operation *op, struct collection *collection, struct slice record,
                              struct error *err) {
    struct commit commit;
    commit_init(&commit, op, collection);
    lock_request_add(&commit.lock, (struct span){collection->id, record, record});
    commit.lock.touches_ms = INT64_MIN; /* Keeps sweeps out. */
    struct record stored;
    bool ok = commit_begin(&commit, err) &&
              collection_get(collection, commit.view, record, &commit.arena, &stored, err) &&
              (!has_expired(&commit, stored.document) ||
               (commit_stage_removal(&commit, record, stored.document, true, &commit.arena, err) &&
                commit_flush(&commit, err)));
    commit_end(&commit);
    return ok;
}

static bool complete(struct operation *op, struct collection *collection, struct slice record, struct error *err) {
    if (!remove_if_expired(op, collection, record, err)) {
        return false;
    }
    struct outbox_choice choice = outbox_choose_all(collection->engine);
    choice.source = collection->id;
    choice.kinds = RULE_BIT(RULE_CASCADE);
    return delivery_run_all(op, collection->engine, choice, cascade_deliver_despite_brake, err) ||
           error_set(err, err->code, "an expired document had this _id, and its cascade must be completed first: %s",
                     err->message);
}

bool cascade_complete(struct operation *op, struct collection *collection, struct slice record, struct error *err) {
    struct transaction *transaction = op->transaction;
    if (collection->part == NULL) {
        op->transaction = NULL;
        bool ok = complete(op, collection, record, err);
        op->transaction = transaction;
        return ok;
    }
    return cascade_complete(op, collection->part->real, record, err) &&
           error_set(
               err, ERROR_WRITE_CONFLICT,
               "Write conflict: an expired document of \"%s\" had this _id, and its cascade was not complete when "
               "the transaction began; run the transaction again",
               collection->schema->ns);
}
