/* One step of a sweep: list the due entries, remove their documents, remove the entries, move the frontier. */
#include "data/ttl/sweep_step.h"

#include "base/sort.h"
#include "data/core/bulk.h"
#include "data/core/outbox_post.h"
#include "data/core/ttl_stats.h"
#include "data/schema/frontier.h"
#include "data/schema/rules.h"
#include "data/ttl/adjacent.h"
#include "data/ttl/block_sweep.h"
#include "data/ttl/dates.h"
#include "data/ttl/remains.h"
#include "data/ttl/trim_sweep.h"
#include "doc/key.h"
#include "store/view.h"

enum {
    STEP_KEYS_MIN = 512,
    /* Keys that go by a range delete cost the store nothing, so a step may list this many for each write allowed. */
    KEYS_A_WRITE_MAX = 16,
    /* The search for runs may seek this often, and once more for each so many records that it has dealt with. */
    FREE_SEEKS = 16,
    RECORDS_A_SEEK = 16,
};

struct due {
    struct slice key; /* Of the entry. */
    struct slice record;
};

struct step {
    struct commit *commit;
    const struct index *index;
    int64_t until_ms;
    size_t keys_max;
    size_t bytes_max;
    struct arena arena;
    struct buffer listed;      /* Of struct due, in index order. */
    struct remains remains[2]; /* The second is for another thread. */
    struct span longest_run;   /* Of the records that go by a range delete. */
    size_t longest_run_count;
    struct slice *records; /* Sorted, no two alike. */
    size_t record_count;
    int64_t bytes;        /* Of the documents, as the entries tell it. */
    bool notes_documents; /* A change stream or a rule needs each one, so only one thread may read them. */
    bool reads_documents; /* For that, or because they have other entries. */
    bool has_multikey;
    struct slice resume;
    int64_t resume_ms;
    bool more;
};

static size_t entry_count(const struct step *step) {
    return BUFFER_COUNT(&step->listed, struct due);
}

static const struct due *entry_at(const struct step *step, size_t position) {
    return &BUFFER_ITEMS(&step->listed, struct due)[position];
}

static void add_due(struct step *step, struct store_item item) {
    item.key = arena_copy(&step->arena, item.key);
    *BUFFER_PUSH(&step->listed, struct due) = (struct due){item.key, dated_record(step->index, item)};
    step->bytes += dated_document_size(step->index, item);
    step->has_multikey |= !step->index->primary && entry_is_multikey(item.value);
    step->reads_documents |= step->has_multikey;
}

/* Lists the entries from `range`, and notes where the next step must go on: at the first one left, or at end_ms. */
static bool list_range(struct step *step, struct store_range range, int64_t end_ms, struct error *err) {
    struct store_iterator *iterator = store_iterate(step->commit->view, range, STORE_FORWARD_ONCE);
    struct store_item item;
    bool ok = true;
    step->resume_ms = end_ms;
    int64_t date_ms = 0;
    while ((ok = store_next(iterator, &item, err)) && key_read_date(item.key, &date_ms)) {
        bool is_due = deadline_has_passed(index_deadline_of_date(step->index, date_ms), step->until_ms);
        bool is_full = entry_count(step) == step->keys_max || step->arena.size > step->bytes_max ||
                       (step->reads_documents && (size_t)step->bytes > step->bytes_max);
        if (!is_due || is_full) {
            step->resume = arena_copy(&step->arena, item.key);
            step->resume_ms = date_ms;
            step->more = is_due;
            break;
        }
        add_due(step, item);
        operation_give_way(step->commit->op);
    }
    store_iterator_close(iterator);
    return ok;
}

static bool list_due(struct step *step, struct error *err) {
    int64_t near_ms = index_sweep_near_date(step->index, step->until_ms);
    struct store_range range = {index_table(step->commit->collection, step->index),
                                index_sweep_start(step->index, &step->arena),
                                index_date_key(step->index, near_ms, &step->arena)};
    if (!list_range(step, range, near_ms, err)) {
        return false;
    }
    step->commit->op->counts.keys_examined += (int64_t)entry_count(step);
    if (entry_count(step) > 0 || step->resume.size > 0) {
        return true;
    }
    return list_range(step, index_dates_from(step->commit->collection, step->index, near_ms, &step->arena), INT64_MAX,
                      err);
}

static void sort_records(struct step *step) {
    struct slice *records = step->records = arena_alloc(&step->arena, entry_count(step) * sizeof *records);
    for (size_t i = 0; i < entry_count(step); i++) {
        records[i] = entry_at(step, i)->record;
    }
    step->record_count = sort_distinct_by_key(records, entry_count(step), sizeof *records);
}

/* Notes the document for whatever needs it, and its entries other than those that the step has listed. */
static void remove_contents(struct step *step, struct slice record, struct slice document) {
    if (document.size == 0) {
        return; /* An entry with no document: removing the entry mends that. */
    }
    remains_add(&step->remains[0], record, document);
    if (step->notes_documents) {
        commit_note_expiry(step->commit, record, document);
    }
}

static bool remove_one_by_one(struct step *step, size_t from, struct error *err) {
    struct commit *commit = step->commit;
    struct arena fetched = {0};
    /* What is read through a snapshot does not push live documents out of the cache. */
    struct store_view *view = step->reads_documents ? store_snapshot(commit->collection->engine->store) : NULL;
    bool ok = true;
    for (size_t i = from; ok && i < step->record_count; i++) {
        operation_give_way(commit->op);
        sort_prefetch(step->records, i, step->record_count, sizeof *step->records);
        commit_delete_key(commit, NULL, step->records[i]);
        if (step->reads_documents) {
            struct record stored;
            ok = collection_get(commit->collection, view, step->records[i], &fetched, &stored, err);
            remove_contents(step, step->records[i], stored.document);
            arena_reset(&fetched);
        }
    }
    store_view_close(view);
    arena_free(&fetched);
    return ok;
}

static bool visit_record(void *context, struct store_item item, UNUSED struct error *err) {
    remove_contents(context, item.key, record_decode(item.value).document);
    return true;
}

static struct adjacent_keys records_of(const struct step *step) {
    const struct collection *collection = step->commit->collection;
    return (struct adjacent_keys){collection->engine->store, step->commit->view, documents_table(collection),
                                  step->records, step->record_count};
}

/* Locks the span of the records, if they seem to lie together. With random ids they do not, and the span, which would
 * be the whole collection, is left to the writers. */
static bool lock_if_dense(struct step *step, bool *locked, struct error *err) {
    struct commit *commit = step->commit;
    bool ok = adjacent_probe(records_of(step), locked, err);
    if (*locked) {
        struct span span = {commit->collection->id, arena_copy(&commit->arena, step->records[0]),
                            arena_copy(&commit->arena, step->records[step->record_count - 1])};
        *locked = lock_try_span(&commit->collection->locks, &commit->lock, span) != LOCK_BUSY;
    }
    return ok;
}

static void remove_run(struct step *step, size_t *done, size_t length) {
    const struct slice *run = step->records + *done;
    bulk_delete_run(step->commit, NULL, run, length, sizeof *run);
    if (length > step->longest_run_count) {
        step->longest_run = (struct span){step->commit->collection->id, run[0], run[length - 1]};
        step->longest_run_count = length;
    }
    *done += length;
}

static bool add_to_remains(void *remains, struct store_item item, UNUSED struct error *err) {
    remains_add(remains, item.key, record_decode(item.value).document);
    return true;
}

static void sort_remains(void *remains) {
    remains_sort(remains);
}

static bool read_first_run(struct step *step, struct adjacent_keys all, size_t *length, struct error *err) {
    struct adjacent_halves halves = {{&step->remains[0], &step->remains[1]}, sort_remains};
    all.visit = step->reads_documents ? add_to_remains : NULL;
    bool ok = adjacent_first_run(&all, &halves, length, err);
    if (!halves.reaches_second) {
        remains_clear(&step->remains[1]);
    }
    return ok;
}

/* SWEEP-3. Returns in *done how many records it has dealt with: it gives up where seeking costs more than it saves. */
static bool remove_runs(struct step *step, size_t *done, struct error *err) {
    struct adjacent_keys all = records_of(step);
    size_t length = 0;
    if (!step->notes_documents && all.count >= ADJACENT_THREAD_KEYS_MIN && !read_first_run(step, all, &length, err)) {
        return false;
    }
    remove_run(step, done, length);
    if (*done == all.count) {
        return true;
    }
    all.visit = step->reads_documents ? visit_record : NULL;
    all.context = step;
    struct store_iterator *iterator = adjacent_iterate(&all, &step->arena);
    bool ok = true;
    for (size_t seeks = 0; ok && *done < all.count && seeks <= FREE_SEEKS + *done / RECORDS_A_SEEK; seeks++) {
        ok = adjacent_run(&all, iterator, *done, &length, err);
        remove_run(step, done, length);
    }
    store_iterator_close(iterator);
    return ok;
}

/* SWEEP-2 keeps writers out of the span of the listed entries. Those behind an earlier range delete came late and go
 * one by one, because overlapping range deletes make reads very slow. */
static void remove_entries(struct step *step) {
    struct buffer *ranged = &index_runtime(step->index)->frontier.ranged;
    size_t i = 0;
    for (; i < entry_count(step) && (entry_count(step) - i < BULK_RANGE_KEYS_MIN ||
                                     slice_compare(entry_at(step, i)->key, buffer_slice(ranged)) <= 0);
         i++) {
        commit_delete_key(step->commit, step->index, entry_at(step, i)->key);
    }
    if (i < entry_count(step)) {
        bulk_delete_run(step->commit, step->index, entry_at(step, i), entry_count(step) - i, sizeof(struct due));
        buffer_set(ranged, entry_at(step, entry_count(step) - 1)->key);
    }
}

static bool stage_removals(struct step *step, struct error *err) {
    struct commit *commit = step->commit;
    sort_records(step);
    struct span listed = {step->index->id, entry_at(step, 0)->key, entry_at(step, entry_count(step) - 1)->key};
    step->remains[0] = step->remains[1] = (struct remains){commit->schema, listed, !step->has_multikey};
    bool locked = false;
    size_t done = 0;
    if (!lock_if_dense(step, &locked, err) || (locked && !remove_runs(step, &done, err)) ||
        !remove_one_by_one(step, done, err)) {
        return false;
    }
    if (!step->index->primary) {
        remove_entries(step);
    }
    remains_stage(step->remains, step->longest_run, commit);
    if (!step->reads_documents) {
        commit_count_removals(commit, step->record_count, step->bytes, true);
    }
    commit->tally.expired_keys = commit->tally.keys_deleted;
    return true;
}

/* How many entries to list. It assumes as many single deletes for each as the last step needed, and aims at the number
 * of writes that a commit is allowed. */
static size_t step_keys(const struct frontier *frontier, struct bulk_limits limits) {
    size_t keys =
        frontier->step_keys == 0 ? 0 : limits.writes * frontier->step_keys / max_size(frontier->step_writes, 1);
    size_t keys_max = min_size(limits.writes * KEYS_A_WRITE_MAX, limits.bytes / BULK_BYTES_A_KEY);
    return max_size(min_size(keys, keys_max), STEP_KEYS_MIN);
}

/* Entries of other indexes take memory even if they go by range, so the next step must count them. */
static size_t cost_in_writes(const struct step *step) {
    size_t size = remains_size(&step->remains[0]) + remains_size(&step->remains[1]);
    return max_size(store_batch_count(step->commit->batch), size / BULK_BYTES_A_KEY);
}

static struct allowance allowance_for(const struct commit *commit, const struct index *index,
                                      struct sweep_order order) {
    if (order.evicts > 0) {
        return (struct allowance){order.until_ms, order.evicts};
    }
    if (order.purges || order.displaces > 0 || !steering_is_set(&index->steering)) {
        return (struct allowance){order.until_ms, order.displaces > 0 ? order.displaces : SIZE_MAX};
    }
    return steering_allow(index, order.until_ms, horizon_clock_ms(commit->collection->engine->horizon));
}

bool sweep_locked(struct commit *commit, const struct index *index, struct sweep_order order, struct sweep_result *out,
                  struct error *err) {
    *out = (struct sweep_result){0};
    struct allowance allowed = allowance_for(commit, index, order);
    if (allowed.documents == 0 || !deadline_has_passed(frontier_of_index(index), allowed.until_ms) ||
        outbox_is_closed_to(commit->schema)) {
        return true;
    }
    ASSERT(store_batch_is_empty(commit->batch));
    const struct schema *schema = commit->schema;
    if (!schema_check_keys(schema, err)) {
        return false;
    }
    if (index->trims || schema->series != NULL) {
        bool ok = (index->trims ? trim_sweep_step : block_sweep_step)(commit, index, allowed, out, err);
        steering_spend(index, order.purges ? 0 : out->documents);
        return ok;
    }
    struct frontier *frontier = &index_runtime(index)->frontier;
    struct bulk_limits limits = bulk_limits(commit->collection->engine);
    struct step step = {
        .commit = commit,
        .index = index,
        .until_ms = allowed.until_ms,
        .keys_max = min_size(step_keys(frontier, limits), allowed.documents),
        .bytes_max = limits.bytes,
        .notes_documents = commit->recorder != NULL || rules_include(schema, RULES_WITH_TARGETS),
    };
    step.reads_documents =
        step.notes_documents || !schema->indexes[0].primary || schema->index_count > (index->primary ? 1 : 2);
    bool ok = list_due(&step, err) && (entry_count(&step) == 0 || stage_removals(&step, err));
    int64_t documents = commit->tally.expired_documents;
    ttl_stats_note_sweep(commit, index, order.displaces > 0);
    if (entry_count(&step) >= STEP_KEYS_MIN) {
        frontier->step_keys = entry_count(&step);
        frontier->step_writes = cost_in_writes(&step);
    }
    if (!ok) {
        commit_discard(commit);
    } else if ((ok = commit_flush(commit, err))) {
        buffer_set(&frontier->resume, step.resume);
        frontier->resume_ms = step.resume_ms;
        *out =
            (struct sweep_result){.documents = documents, .more = step.more && entry_count(&step) < allowed.documents};
        steering_spend(index, order.purges || order.displaces > 0 ? 0 : documents);
    }
    remains_clear(&step.remains[0]);
    remains_clear(&step.remains[1]);
    buffer_free(&step.listed);
    arena_free(&step.arena);
    return ok;
}

bool sweep_all_locked(struct commit *commit, const struct index *index, struct sweep_order order, struct error *err) {
    bool ok = true;
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        const struct index *each = &commit->schema->indexes[i];
        for (struct sweep_result result = {.more = index == NULL || each == index}; ok && result.more;) {
            ok = sweep_locked(commit, each, order, &result, err);
        }
    }
    return ok;
}
