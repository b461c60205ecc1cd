#include "data/ttl/block_sweep.h"

#include "data/core/bulk.h"
#include "data/core/outbox_post.h"
#include "data/core/ttl_stats.h"
#include "data/schema/frontier.h"
#include "data/schema/rules.h"
#include "data/ttl/dates.h"

/* Writers of expired readings and the packer wait during a step, and rewriting a block takes far longer than deleting
 * one. */
enum { STEP_UNPACKED_MAX = 64 * 1024 };

struct step {
    struct commit *commit;
    const struct index *index;
    int64_t until_date_ms;
    size_t allowed; /* Readings that may yet go. */
    size_t unpacked;
    bool posts; /* Rules want the readings. */
    bool has_left_due;
    struct codec codec;
    struct arena arena; /* For one block. */
};

static void count_expired(struct step *step, size_t readings) {
    step->commit->tally.expired_documents += (int64_t)readings;
    step->allowed -= readings;
}

static bool cut_block(struct step *step, struct store_item block, struct error *err) {
    struct buffer list = {.arena = &step->arena};
    struct slice label;
    if (!blocks_unpack(block.value, &step->codec, &step->arena, &list, &label, err)) {
        return false;
    }
    const struct measurement *items = BUFFER_ITEMS(&list, struct measurement);
    size_t count = BUFFER_COUNT(&list, struct measurement);
    size_t cut = 0;
    while (cut < min_size(count, step->allowed) && items[cut].at.ms <= step->until_date_ms) {
        cut++;
    }
    struct buffer reading = {.arena = &step->arena};
    for (size_t i = 0; step->posts && i < cut; i++) {
        reading.size = 0;
        outbox_post(step->commit, measurement_add_reading(step->commit->schema->series, label, &items[i], &reading));
    }
    step->unpacked += count;
    count_expired(step, cut);
    return blocks_remove(step->commit, block, err) &&
           blocks_put(step->commit, block.key.data[0] == REGION_PACKED ? &step->codec : NULL,
                      segment_of_block(block.key), label, items + cut, count - cut, err);
}

static bool sweep_block(struct step *step, struct store_item item, struct error *err) {
    struct commit *commit = step->commit;
    struct block_entry entry = block_entry_decode(item);
    bool goes_whole = !step->posts && entry.last_ms <= step->until_date_ms && (size_t)entry.count <= step->allowed;
    commit->op->counts.keys_examined++;
    if (goes_whole && blocks_remove_unread(commit, step->index, item)) {
        count_expired(step, (size_t)entry.count);
        return true;
    }
    struct store_item block = {entry.key};
    arena_reset(&step->arena);
    if (!store_get(commit->view, documents_table(commit->collection), block.key, &step->arena, &block.value, err)) {
        return false;
    }
    if (block.value.data == NULL) {
        commit_delete_key(commit, step->index, item.key); /* An entry with no block: removing it mends that. */
        return true;
    }
    if (!goes_whole) {
        return cut_block(step, block, err);
    }
    count_expired(step, (size_t)entry.count);
    return blocks_remove(commit, block, err);
}

static bool is_full(const struct step *step, struct bulk_limits limits) {
    const struct commit *commit = step->commit;
    return step->allowed == 0 || step->unpacked >= STEP_UNPACKED_MAX ||
           store_batch_count(commit->batch) >= limits.writes ||
           max_size(store_batch_size(commit->batch), commit->arena.size) >= limits.bytes;
}

/* *resume is the first entry that is left, in the commit's arena, or empty. */
static bool stage_step(struct step *step, struct slice *resume, struct error *err) {
    struct commit *commit = step->commit;
    struct bulk_limits limits = bulk_limits(commit->collection->engine);
    struct store_range range = {index_table(commit->collection, step->index),
                                index_sweep_start(step->index, &commit->arena)};
    struct store_iterator *iterator = store_iterate(commit->view, range, STORE_FORWARD_ONCE);
    struct store_item item = {0};
    int64_t date_ms = 0;
    bool ok = store_next(iterator, &item, err);
    while (ok && key_read_date(item.key, &date_ms) && date_ms <= step->until_date_ms) {
        if ((step->has_left_due = !store_batch_is_empty(commit->batch) && is_full(step, limits))) {
            break;
        }
        operation_give_way(commit->op);
        ok = sweep_block(step, item, err) && store_next(iterator, &item, err);
    }
    *resume = ok ? arena_copy(&commit->arena, item.key) : (struct slice){0};
    store_iterator_close(iterator);
    return ok;
}

bool block_sweep_step(struct commit *commit, const struct index *index, struct allowance allowed,
                      struct sweep_result *out, struct error *err) {
    struct step step = {commit, index, index_date_of_deadline(index, allowed.until_ms), allowed.documents,
                        .posts = rules_include(commit->schema, RULES_WITH_TARGETS)};
    struct slice resume;
    bool ok = stage_step(&step, &resume, err);
    codec_free(&step.codec);
    arena_free(&step.arena);
    if (!ok) {
        commit_discard(commit);
        return false;
    }
    commit->tally.expired_keys = commit->tally.keys_deleted - commit->tally.keys_inserted;
    ttl_stats_note_sweep(commit, index, false);
    if (!blocks_flush(commit, err)) {
        return false;
    }
    struct frontier *frontier = &index_runtime(index)->frontier;
    int64_t resume_ms = INT64_MAX;
    key_read_date(resume, &resume_ms);
    buffer_set(&frontier->resume, resume);
    frontier->resume_ms = resume_ms;
    *out = (struct sweep_result){(int64_t)(allowed.documents - step.allowed), step.has_left_due && step.allowed > 0};
    return true;
}

/* It takes the readings of a block to be evenly spaced. */
static bool is_reached_by(const struct buffer *entries, int64_t date_ms, struct collection_size wanted) {
    double documents = 0;
    double bytes = 0;
    for (size_t i = 0; i < BUFFER_COUNT(entries, struct block_entry); i++) {
        const struct block_entry *entry = &BUFFER_ITEMS(entries, struct block_entry)[i];
        int64_t count = date_ms < entry->first_ms ? 0
                        : date_ms >= entry->last_ms
                            ? entry->count
                            : 1 + (entry->count - 1) * (date_ms - entry->first_ms) / (entry->last_ms - entry->first_ms);
        documents += (double)count;
        bytes += (double)entry->document_bytes * (double)count / (double)entry->count;
    }
    return documents >= (double)wanted.documents && bytes >= (double)wanted.bytes;
}

bool block_sweep_estimate(struct collection *collection, const struct index *index, struct collection_size wanted,
                          int64_t *until_ms, struct collection_size *found, struct error *err) {
    enum { ENTRIES_MAX = 512 * 1024 };
    struct arena arena = {0};
    struct buffer entries = {0};
    struct store_range range =
        index_dates_from(collection, index, index_date_of_deadline(index, frontier_of_index(index)), &arena);
    struct store_iterator *iterator = store_iterate(store_latest(collection->engine->store), range, STORE_FORWARD);
    struct store_item item;
    int64_t high_ms = INT64_MIN; /* Enough readings lie at or before it. */
    bool ok = true;
    *found = (struct collection_size){0};
    while (BUFFER_COUNT(&entries, struct block_entry) < ENTRIES_MAX && (ok = store_next(iterator, &item, err)) &&
           item.key.data != NULL) {
        struct block_entry entry = block_entry_decode(item);
        bool has_enough = found->documents >= wanted.documents && found->bytes >= wanted.bytes;
        if (has_enough && entry.first_ms > high_ms) {
            break;
        }
        high_ms = has_enough ? high_ms : max_int64(high_ms, entry.last_ms);
        found->documents += entry.count;
        found->bytes += entry.document_bytes;
        *BUFFER_PUSH(&entries, struct block_entry) = entry;
    }
    store_iterator_close(iterator);
    for (int64_t low_ms = entries.size > 0 ? BUFFER_ITEMS(&entries, struct block_entry)->first_ms : high_ms;
         low_ms < high_ms;) {
        int64_t middle_ms = low_ms + (int64_t)(((uint64_t)high_ms - (uint64_t)low_ms) / 2);
        if (is_reached_by(&entries, middle_ms, wanted)) {
            high_ms = middle_ms;
        } else {
            low_ms = middle_ms + 1;
        }
    }
    *until_ms = index_deadline_of_date(index, high_ms);
    buffer_free(&entries);
    arena_free(&arena);
    return ok;
}
