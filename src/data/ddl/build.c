/* Building indexes while the collection is in use.
 *
 *   1. The new indexes join the schema as INDEX_FILLING. From here writers keep them up to date.
 *   2. The documents that were there are indexed, a locked span at a time.
 *   3. A unique index becomes INDEX_CHECKING, so that writers add no duplicate, and is searched for earlier ones.
 *   4. The indexes become INDEX_READY. Only now do their lifetimes hide anything, so undoing a build revives nothing.
 *
 * With `background: true`, step 2 removes the documents that the new lifetime has expired instead of indexing them.
 * Documents that steering holds back are indexed like live ones, since the brake may bring them back. */
#include "base/logger.h"
#include "data/core/bulk.h"
#include "data/core/schema_lock.h"
#include "data/core/workspace.h"
#include "data/ddl/alter.h"
#include "data/ddl/duplicate_search.h"
#include "data/schema/kind.h"
#include "data/schema/rules.h"
#include "data/schema/trim.h"
#include "data/series/blocks.h"
#include "data/ttl/held.h"
#include "data/ttl/sweep.h"
#include "store/view.h"

struct build {
    struct operation *op;
    struct collection *collection;
    bool has_unique;
    bool has_lifetime;
    bool only_fills;      /* For alter_fill_indexes(). */
    struct slice end;     /* Past the last document that was there at the start. */
    struct buffer resume; /* The first record key not yet indexed. */
    int64_t done;
    bool filled;
    /* With the next: multikey bits to set before the span that was just read can be written. */
    uint32_t multikey_index;
    uint32_t multikey_fields;
};

static bool lock_after_transactions(struct build *build, struct commit *locked, struct error *err) {
    schema_lock_init(locked, build->op, build->collection);
    return workspace_await_writers(build->op, build->collection, err) && commit_begin(locked, err);
}

static bool add_indexes(struct build *build, const struct slice *specs, size_t count, struct error *err) {
    struct commit locked;
    bool ok = lock_after_transactions(build, &locked, err);
    if (ok && locked.schema->index_count + count > INDEXES_MAX) {
        ok = error_set(err, ERROR_CANNOT_CREATE_INDEX, "a collection may have at most %d indexes", INDEXES_MAX);
    }
    if (ok) {
        struct definition definition;
        definition_from_schema(locked.schema, &definition);
        build->filled = build->collection->documents == 0 && !build->only_fills;
        for (size_t i = 0; ok && i < count; i++) {
            struct index_definition *index = &definition.indexes[definition.index_count++];
            *index = (struct index_definition){.state = build->filled ? INDEX_READY : INDEX_FILLING, .spec = specs[i]};
            build->has_unique |= value_is_true(document_get(specs[i], "unique"));
            build->has_lifetime |= !value_is_missing(document_get(specs[i], "expireAfterSeconds"));
            ok = catalog_take_id(build->collection->engine, &index->id, err);
        }
        ok = ok && schema_lock_publish(&locked, &definition, err);
    }
    commit_end(&locked);
    return ok;
}

static bool advance_state(struct build *build, enum index_state state, struct error *err) {
    struct commit locked;
    bool ok = lock_after_transactions(build, &locked, err) && operation_check_now(build->op, err);
    if (ok) {
        struct definition definition;
        definition_from_schema(locked.schema, &definition);
        for (size_t i = 0; i < definition.index_count; i++) {
            definition.indexes[i].state = definition.indexes[i].state == INDEX_READY ? INDEX_READY : state;
        }
        ok = schema_lock_publish(&locked, &definition, err);
    }
    commit_end(&locked);
    return ok;
}

/* Whether the build may remove what its lifetimes have expired. A failed build must not have deleted anything, and any
 * index but a plain one on one field could still refuse a document. A rule may be waiting for the index, and must then
 * get what that expires. */
static bool may_remove_early(const struct schema *schema) {
    for (const struct index *index = schema->indexes; index < schema->indexes + schema->index_count; index++) {
        if (index->state == INDEX_FILLING && (index->unique || index->field_count > 1 || !index_is_ordinary(index))) {
            return false;
        }
    }
    return !rules_include(schema, RULES_WITH_TARGETS);
}

static int64_t deadline_during_build(const struct schema *schema, struct slice document) {
    int64_t deadline_ms = DEADLINE_NEVER;
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        bool removes_early = index->state == INDEX_FILLING && index->lifetime_s >= 0 &&
                             value_is_true(document_get(index->spec, "background")) && may_remove_early(schema);
        if (removes_early || (index_expires(index) && !steering_is_set(&index->steering))) {
            deadline_ms = min_int64(deadline_ms, index_deadline(index, document));
        }
    }
    return deadline_ms;
}

static bool index_document(struct build *build, struct commit *commit, struct store_item item, int64_t horizon_ms,
                           struct bulk_entries *entries, struct error *err) {
    const struct schema *schema = commit->schema;
    struct slice document = record_decode(item.value).document;
    if (deadline_has_passed(deadline_during_build(schema, document), horizon_ms)) {
        return commit_stage_removal(commit, item.key, document, true, &commit->arena, err);
    }
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        struct entries found = {0};
        if (index->state == INDEX_FILLING && !entries_of(index, item.key, document, &commit->arena, &found, err)) {
            bool is_held = schema->steered && deadline_has_passed(schema_deadline(schema, document), horizon_ms);
            return is_held && held_refuse(schema, "have to remove, as unfit for the index,", "", err);
        }
        if ((found.multikey & ~index->multikey) != 0) {
            build->multikey_index = index->id;
            build->multikey_fields = found.multikey;
        }
        for (size_t e = 0; e < found.count; e++) {
            bulk_add(entries, i, &found.items[e]);
        }
    }
    return true;
}

static bool index_block(struct commit *commit, struct store_item block, struct bulk_entries *entries,
                        struct error *err) {
    const struct schema *schema = commit->schema;
    bool ok = true;
    for (size_t i = 0; ok && i < schema->index_count; i++) {
        struct entries found = {0};
        ok = schema->indexes[i].state != INDEX_FILLING ||
             block_entries(schema, &schema->indexes[i], block, &commit->arena, &found, err);
        for (size_t e = 0; e < found.count; e++) {
            bulk_add(entries, i, &found.items[e]);
        }
    }
    return ok;
}

/* Reads the next span. *last is its last record key, or empty if no document is left. */
static bool read_span(struct build *build, struct commit *commit, struct bulk_entries *entries, struct buffer *last,
                      int64_t *count, struct error *err) {
    /* A horizon that is pinned ahead of the clock must not be applied to the new lifetimes. */
    struct horizon *horizon = build->collection->engine->horizon;
    int64_t horizon_ms = horizon_pinned_ms(horizon) == HORIZON_NONE ? horizon_now(horizon) : HORIZON_NONE;
    struct store_range range = {documents_table(build->collection), buffer_slice(&build->resume), build->end};
    struct store_iterator *iterator = store_iterate(commit->view, range, STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = true;
    struct bulk_limits limits = bulk_limits(build->collection->engine);
    for (size_t bytes = 0; ok && max_size((size_t)*count, entries->count) < limits.writes &&
                           max_size(bytes, commit->arena.size) < limits.bytes;
         ++*count) {
        if (!(ok = store_next(iterator, &item, err)) || item.key.data == NULL) {
            break;
        }
        ok = build->collection->is_series ? index_block(commit, item, entries, err)
                                          : index_document(build, commit, item, horizon_ms, entries, err);
        buffer_set(last, item.key);
        bytes += item.value.size;
    }
    store_iterator_close(iterator);
    return ok;
}

static bool fill_span(struct build *build, struct error *err) {
    struct commit commit;
    commit_init(&commit, build->op, build->collection);
    /* Where the span ends is known only once it is read, so the lock starts large and is narrowed. */
    struct slice first = arena_copy(&commit.arena, buffer_slice(&build->resume));
    lock_request_add(&commit.lock, (struct span){build->collection->id, first, build->end});
    /* A sweep locks deadlines and not keys, so touching every deadline is what keeps it out. */
    commit.lock.touches_ms = INT64_MIN;

    struct bulk_entries entries = {0};
    struct buffer last = {.arena = &commit.arena};
    int64_t count = 0;
    bool ok = commit_begin(&commit, err) && read_span(build, &commit, &entries, &last, &count, err);
    build->filled = ok && count == 0;
    if (ok && count > 0 && build->multikey_fields == 0) {
        lock_narrow(&build->collection->locks, &commit.lock, buffer_slice(&last));
        bulk_stage_puts(&entries, &commit);
        ok = commit_flush(&commit, err);
        buffer_set(&build->resume, key_successor(&commit.arena, buffer_slice(&last)));
        build->done += count;
        build->op->counts.docs_examined += count;
    }
    bulk_free(&entries);
    commit_end(&commit);
    return ok;
}

static bool fill(struct build *build, struct error *err) {
    struct collection *collection = build->collection;
    struct operation *op = build->op;
    struct slice last;
    bool ok =
        store_last_key(store_latest(collection->engine->store), documents_table(collection), &op->arena, &last, err);
    build->end = key_successor(&op->arena, last);
    int64_t total = collection->documents;
    while (ok && !build->filled) {
        operation_set_progress(op, "Index Build: scanning collection", build->done, max_int64(total, build->done));
        ok = operation_check_now(op, err) && fill_span(build, err) &&
             (build->multikey_fields == 0 ||
              schema_lock_mark_multikey(op, collection, build->multikey_index, build->multikey_fields, err));
        build->multikey_fields = 0;
    }
    return ok;
}

static bool check_unique(struct build *build, struct error *err) {
    bool ok = advance_state(build, INDEX_CHECKING, err);
    int64_t horizon_ms = collection_horizon(build->collection);
    ok = ok && sweep_collection(build->op, build->collection, horizon_ms, err);
    operation_set_progress(build->op, "Index Build: checking for duplicate keys", build->done, build->done);
    const struct schema *schema = collection_schema(build->collection);
    for (size_t i = 0; ok && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        ok = index->state != INDEX_CHECKING || !index->unique ||
             duplicate_search(build->op, build->collection, schema, index, horizon_ms, err);
    }
    schema_release(schema);
    return ok;
}

static bool admit_lifetime(struct build *build, struct error *err) {
    return !build->has_lifetime || held_admit_lifetime(build->op, build->collection, err);
}

/* A field that has expired must not fail the build because the index cannot hold it. */
static bool trim_ahead(struct build *build, struct error *err) {
    const struct schema *schema = collection_schema(build->collection);
    bool trims = schema_trims(schema) && !build->only_fills;
    schema_release(schema);
    return !trims || sweep_collection(build->op, build->collection, collection_horizon(build->collection), err);
}

void alter_undo_build(struct collection *collection) {
    struct error err;
    if (!schema_lock_undo_build(collection, &err) && err.code != ERROR_NAMESPACE_NOT_FOUND) {
        logger_write(LOGGER_WARNING, "INDEX", "a failed index build will be undone at the next start or election: %s",
                     err.message);
    }
}

/* The lifetime is checked before the fill as well as after it, so that a build which will be refused removes
 * nothing. */
static bool finish(struct build *build, struct error *err) {
    if (admit_lifetime(build, err) && trim_ahead(build, err) && fill(build, err) &&
        (!build->has_unique || check_unique(build, err)) && admit_lifetime(build, err) &&
        (build->only_fills || advance_state(build, INDEX_READY, err))) {
        return true;
    }
    if (err->code == ERROR_NAMESPACE_NOT_FOUND) {
        return error_set(err, ERROR_INDEX_BUILD_ABORTED, "the index build was ended: %s", err->message);
    }
    alter_undo_build(build->collection);
    return false;
}

static bool run(struct alter *alter, const struct slice *specs, size_t count, bool only_fills, struct error *err) {
    struct build build = {.op = alter->op,
                          .collection = alter->collection,
                          .only_fills = only_fills,
                          .resume = {.arena = &alter->op->arena}};
    bool ok = add_indexes(&build, specs, count, err) && (build.filled || finish(&build, err));
    operation_set_progress(alter->op, NULL, 0, 0);
    if (ok) {
        alter_refresh(alter);
    }
    return ok;
}

bool alter_build_indexes(struct alter *alter, const struct slice *specs, size_t count, struct error *err) {
    return run(alter, specs, count, false, err);
}

bool alter_fill_indexes(struct alter *alter, const struct slice *specs, size_t count, struct error *err) {
    return run(alter, specs, count, true, err);
}
