#include "data/core/commit.h"

#include <stdlib.h>

#include "data/core/garbage_note.h"
#include "data/core/outbox_post.h"
#include "data/core/recorder.h"
#include "data/core/serial.h"
#include "data/core/ttl_stats.h"
#include "data/core/workspace.h"
#include "data/schema/definition.h"
#include "data/schema/rules.h"
#include "data/schema/unchanged.h"
#include "doc/key.h"
#include "log/log.h"
#include "store/overlay.h"
#include "store/view.h"

void commit_init(struct commit *commit, struct operation *op, struct collection *collection) {
    *commit = (struct commit){.op = op, .collection = collection};
    commit->lock = lock_request_new(&commit->arena);
}

void commit_discard(struct commit *commit) {
    store_batch_clear(commit->batch);
    if (commit->recorder != NULL) {
        recorder_discard(commit->recorder);
    }
    if (commit->postings != NULL) {
        outbox_discard(commit);
    }
    commit->tally = (struct commit_tally){0};
    commit->removed_records = extent_in(&commit->arena);
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        commit->effects[i] = (struct index_effect){.earliest_ms = INT64_MAX, .removed = extent_in(&commit->arena)};
    }
}

bool commit_begin(struct commit *commit, struct error *err) {
    struct collection *collection = commit->collection;
    if (!lock_acquire(&collection->locks, &commit->lock, commit->op, err)) {
        return false;
    }
    if (collection->dropped) {
        return collection_fail_dropped(collection, err);
    }
    commit->schema = schema_retain(collection->schema);
    commit->batch = commit->shared_batch != NULL ? commit->shared_batch : store_batch_new(collection->engine->store);
    if (collection->part != NULL) {
        commit->view = store_overlay_latest(commit->op->transaction->overlay);
    } else {
        commit->view = store_latest(collection->engine->store);
        commit->recorder = recorder_for(collection->engine, commit->schema, commit->batch, &commit->arena);
    }
    if (commit->lock.rescues_ms == INT64_MIN && commit->schema->expires && collection->part == NULL) {
        /* SNAPSHOT-1: the holder of a schema lock may put off any deadline. */
        rescue_announce(&collection->engine->rescues, &commit->rescue, INT64_MIN);
    }
    commit->effects = arena_alloc(&commit->arena, commit->schema->index_count * sizeof *commit->effects);
    commit_discard(commit);
    return true;
}

void commit_end(struct commit *commit) {
    lock_release(&commit->collection->locks, &commit->lock);
    rescue_end(&commit->collection->engine->rescues, &commit->rescue);
    store_batch_free(commit->shared_batch == NULL ? commit->batch : NULL);
    schema_release(commit->schema);
    arena_free(&commit->arena);
}

/* Tells sweeps of the dates that were added. It must follow the commit: a sweep that learned of a date before its entry
 * was stored would find nothing, and move the frontier past it. */
static void announce_dates(struct commit *commit) {
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        const struct index *index = &commit->schema->indexes[i];
        int64_t date_ms = commit->effects[i].earliest_ms;
        if (date_ms != INT64_MAX && index_is_swept(index)) {
            atomic_lower(&index_runtime(index)->frontier.written_ms, date_ms);
            horizon_note_deadline(commit->collection->engine->horizon, index_deadline_of_date(index, date_ms));
        }
    }
}

static void publish_tally(struct commit *commit) {
    const struct commit_tally *tally = &commit->tally;
    struct collection *collection = commit->collection;
    collection->documents += tally->counters.values[COUNTER_DOCUMENTS];
    collection->bytes += tally->counters.values[COUNTER_BYTES];
    int64_t changes =
        max_int64(tally->keys_inserted + tally->keys_deleted, llabs(tally->counters.values[COUNTER_DOCUMENTS]));
    if (changes > 0) {
        collection->changes += changes;
    }
    const struct expiry_rule *budget = commit->schema->rules != NULL ? rules_find_budget(commit->schema) : NULL;
    if (budget != NULL && rule_is_exceeded(budget, collection->documents, collection->bytes)) {
        alarm_set(&collection->engine->reaper_alarm, ALARM_NOW);
    }
    commit->op->counts.keys_inserted += tally->keys_inserted;
    commit->op->counts.keys_deleted += tally->keys_deleted;
    if (tally->expired_documents > 0) {
        collection->engine->expired_keys += tally->expired_keys;
        collection->engine->expired_documents += tally->expired_documents;
    }
    if (tally->has_ttl_stats) {
        ttl_stats_publish(commit);
    }
    if (tally->keys_deleted > 0 || tally->counters.values[COUNTER_GARBAGE_BYTES] > 0) {
        garbage_note(commit);
    }
}

void commit_seal(struct commit *commit) {
    const struct store_counters *counters = &commit->tally.counters;
    if (memcmp(counters, &(struct store_counters){0}, sizeof *counters) != 0) {
        store_batch_add(commit->batch, META_TABLE(META_COUNTERS), ID_KEY(commit->collection->id), counters);
    }
    if (commit->recorder != NULL) {
        recorder_flush(commit->recorder);
    }
    if (commit->postings != NULL) {
        outbox_seal(commit);
    }
    commit->tally.serial_raise = serial_stage_limit(commit);
}

void commit_publish(struct commit *commit) {
    commit->collection->serial_limit += commit->tally.serial_raise;
    announce_dates(commit);
    publish_tally(commit);
    deadline_moves_publish(commit);
}

static bool flush_to_workspace(struct commit *commit, struct error *err) {
    commit->collection->documents += commit->tally.counters.values[COUNTER_DOCUMENTS];
    commit->op->counts.keys_inserted += commit->tally.keys_inserted;
    commit->op->counts.keys_deleted += commit->tally.keys_deleted;
    return workspace_apply(commit->op->transaction, commit->batch, err);
}

static bool flush_to_log(struct commit *commit, struct error *err) {
    commit_seal(commit);
    if (store_batch_is_empty(commit->batch)) {
        return true;
    }
    bool ok = log_commit(commit->collection->engine->log, commit->op, commit->batch, err);
    if (ok) {
        commit_publish(commit);
    }
    return ok;
}

bool commit_flush(struct commit *commit, struct error *err) {
    bool ok = commit->collection->part != NULL ? flush_to_workspace(commit, err) : flush_to_log(commit, err);
    commit_discard(commit);
    return ok;
}

void commit_announce_rescue(struct commit *commit, int64_t deadline_ms) {
    struct collection *collection = commit->collection;
    if (deadline_ms < commit->lock.rescues_ms && collection->part == NULL) {
        lock_announce_rescue(&collection->locks, &commit->lock, deadline_ms);
        rescue_announce(&collection->engine->rescues, &commit->rescue, deadline_ms);
    }
}

static struct index_effect *effect_on(struct commit *commit, const struct index *index) {
    return &commit->effects[index - commit->schema->indexes];
}

static void note_date(struct commit *commit, const struct index *index, struct slice key) {
    int64_t date_ms = 0;
    if (index->lifetime_s >= 0 && key_read_date(key, &date_ms) &&
        index_deadline_of_date(index, date_ms) != DEADLINE_NEVER) {
        struct index_effect *effect = effect_on(commit, index);
        effect->earliest_ms = min_int64(effect->earliest_ms, date_ms);
    }
}

void commit_put_entry(struct commit *commit, const struct index *index, const struct entry *entry) {
    store_batch_put(commit->batch, index_table(commit->collection, index), entry->key, entry->value);
    note_date(commit, index, entry->key);
}

static struct extent *count_deleted(struct commit *commit, const struct index *index, size_t count) {
    if (index == NULL) {
        return &commit->removed_records;
    }
    commit->tally.keys_deleted += (int64_t)count;
    return &effect_on(commit, index)->removed;
}

void commit_delete_key(struct commit *commit, const struct index *index, struct slice key) {
    store_batch_delete(commit->batch, index_table(commit->collection, index), key);
    extent_add(count_deleted(commit, index, 1), key);
}

void commit_delete_keys(struct commit *commit, const struct index *index, struct slice first, struct slice last,
                        size_t count) {
    struct store_range range = {index_table(commit->collection, index), first, key_successor(&commit->arena, last)};
    store_batch_delete_range(commit->batch, range);
    commit->collection->engine->range_deletes++;
    struct extent *removed = count_deleted(commit, index, count);
    extent_add(removed, first);
    extent_add(removed, last);
}

void commit_note_expiry(struct commit *commit, struct slice record, struct slice document) {
    recorder_note_rewrite(commit->recorder, commit->schema,
                          &(struct rewrite){.record = record, .before = document, .before_expired = true});
    if (rules_include(commit->schema, RULES_WITH_TARGETS)) {
        outbox_post(commit, document);
    }
}

void commit_count_removals(struct commit *commit, size_t documents, int64_t bytes, bool expired) {
    commit->tally.counters.values[COUNTER_DOCUMENTS] -= (int64_t)documents;
    commit->tally.counters.values[COUNTER_BYTES] -= bytes;
    commit->tally.counters.values[COUNTER_GARBAGE_BYTES] += bytes;
    commit->tally.expired_documents += expired ? (int64_t)documents : 0;
}

/* Whether the entries need not be worked out, which for a long array is most of the cost of an update beside it. Those
 * of unique and TTL indexes have other readers than stage_entries(). */
static bool spares_index(const struct rewrite *rewrite, const struct index *index) {
    return index->multikey != 0 && index->state == INDEX_READY && !index->unique && !index->prepares_unique &&
           index->lifetime_s < 0 && rewrite->before.size > 0 && rewrite->after.size > 0 && !rewrite->before_expired &&
           entries_are_unchanged(index, rewrite->before, rewrite->after);
}

bool rewrite_prepare(const struct commit *commit, struct rewrite *rewrite, struct arena *arena, struct error *err) {
    const struct schema *schema = commit->schema;
    rewrite->old_entries = arena_alloc(arena, 2 * schema->index_count * sizeof(struct entries));
    rewrite->new_entries = rewrite->old_entries + schema->index_count;
    for (size_t i = 0; i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        if (spares_index(rewrite, index)) {
            rewrite->old_entries[i] = rewrite->new_entries[i] = (struct entries){0};
            continue;
        }
        /* A stored document that the index refuses has no entries. A build is about to fail on it, or a rekey has met
         * it. */
        if (!entries_of(index, rewrite->record, rewrite->before, arena, &rewrite->old_entries[i], err)) {
            rewrite->old_entries[i] = (struct entries){0};
        }
        if (!entries_of(index, rewrite->record, rewrite->after, arena, &rewrite->new_entries[i], err)) {
            return false;
        }
    }
    return true;
}

/* Merges the two sorted lists, and writes only where they differ. */
static void stage_entries(struct commit *commit, const struct index *index, struct entries old, struct entries new) {
    for (size_t o = 0, n = 0; o < old.count || n < new.count;) {
        int order = o == old.count ? 1 : n == new.count ? -1 : slice_compare(old.items[o].key, new.items[n].key);
        if (order < 0) {
            commit_delete_key(commit, index, old.items[o].key);
        } else if (order > 0 || !slice_equal(old.items[o].value, new.items[n].value)) {
            commit_put_entry(commit, index, &new.items[n]);
            commit->tally.keys_inserted += order > 0;
        }
        o += order <= 0;
        n += order >= 0;
    }
}

static void stage_document(struct commit *commit, const struct rewrite *rewrite, bool replaces) {
    struct store_table table = documents_table(commit->collection);
    if (!replaces || commit->collection->part != NULL ||
        !store_batch_patch(commit->batch, table, rewrite->record, rewrite->before, rewrite->after)) {
        uint8_t tail[sizeof(uint64_t)];
        store_batch_put_parts(commit->batch, table, rewrite->record, rewrite->after,
                              record_tail(replaces ? rewrite->serial : serial_take(commit), tail));
    }
}

void commit_stage(struct commit *commit, const struct rewrite *rewrite) {
    const struct schema *schema = commit->schema;
    int64_t *counters = commit->tally.counters.values;
    for (size_t i = 0; i < schema->index_count; i++) {
        stage_entries(commit, &schema->indexes[i], rewrite->old_entries[i], rewrite->new_entries[i]);
        commit->tally.expired_keys += rewrite->before_expired ? (int64_t)rewrite->old_entries[i].count : 0;
    }
    if (schema->expires || rewrite->before_expired) {
        ttl_stats_note_rewrite(commit, rewrite);
    }
    recorder_note_rewrite(commit->recorder, schema, rewrite);
    if (rewrite->before_expired && rules_include(schema, RULES_WITH_TARGETS)) {
        outbox_post_rewrite(commit, rewrite);
    }
    if (commit->collection->part != NULL) {
        workspace_note_write(commit->op->transaction, commit->collection->part, rewrite);
    }
    bool replaces = rewrite->before.size > 0 && rewrite->after.size > 0 && !rewrite->before_expired;
    if (replaces && schema->expires) {
        deadline_moves_note_rewrite(commit, rewrite);
    }
    if (replaces) {
        counters[COUNTER_BYTES] -= (int64_t)rewrite->before.size;
    } else if (rewrite->before.size > 0) {
        commit_count_removals(commit, 1, (int64_t)rewrite->before.size, rewrite->before_expired);
        extent_add(&commit->removed_records, rewrite->record);
    }
    if (rewrite->after.size == 0) {
        commit_delete_key(commit, NULL, rewrite->record);
        return;
    }
    stage_document(commit, rewrite, replaces);
    counters[COUNTER_DOCUMENTS] += !replaces;
    counters[COUNTER_BYTES] += (int64_t)rewrite->after.size;
    if (schema->indexes[0].primary) {
        note_date(commit, &schema->indexes[0], rewrite->record);
    }
}

bool commit_stage_removal(struct commit *commit, struct slice record, struct slice document, bool expired,
                          struct arena *arena, struct error *err) {
    struct rewrite rewrite = {.record = record, .before = document, .before_expired = expired};
    if (!rewrite_prepare(commit, &rewrite, arena, err)) {
        return false;
    }
    commit_stage(commit, &rewrite);
    return true;
}
