#include "data/ttl/trim_sweep.h"

#include "base/key_table.h"
#include "data/core/bulk.h"
#include "data/core/fetch.h"
#include "data/schema/frontier.h"
#include "data/schema/trim.h"
#include "data/ttl/dates.h"

enum {
    /* In one commit. The larger steps of data/core/bulk.h pay only for sorted keys, and these are not sorted. */
    STEP_WRITES_MAX = 16384,
};

struct step {
    struct commit *commit;
    const struct index *index;
    struct allowance allowed;
    struct bulk_limits limits;
    struct fetcher fetcher; /* On a snapshot, which stays true of the due documents (TRIM-3), and fills no cache. */
    struct arena arena;
    struct arena scratch;  /* For one document. */
    struct key_table done; /* By record key: a document has an entry for each element. */
    size_t bytes;
    struct slice resume;
    int64_t resume_ms;
    bool more;
};

/* The targets of rules get a document as it was at its deadline, so one that is to go anyway must not be trimmed first
 * just because this sweep has come before that of its TTL index. */
static bool leaves_whole(const struct step *step, struct slice document) {
    const struct schema *schema = step->commit->schema;
    for (size_t i = 0; rules_include(schema, RULES_WITH_TARGETS) && i < schema->index_count; i++) {
        const struct index *index = &schema->indexes[i];
        if (index_expires(index) && !steering_is_set(&index->steering) &&
            deadline_has_passed(index_deadline(index, document), step->allowed.until_ms)) {
            return true;
        }
    }
    return false;
}

static bool stage_one(struct step *step, struct slice key, struct error *err) {
    struct commit *commit = step->commit;
    struct slice record = slice_after(key, KEY_DATE_SIZE);
    commit->op->counts.keys_examined++;
    if (key_table_find(&step->done, record) != NULL) {
        return true;
    }
    struct slice value;
    arena_reset(&step->scratch);
    if (!fetcher_get(&step->fetcher, record, &step->scratch, &value, err)) {
        return false;
    }
    struct record stored = value.size > 0 ? record_decode(value) : (struct record){0};
    commit->op->counts.docs_examined++;
    struct slice trimmed = trim_through(step->index, stored.document, step->allowed.until_ms, &step->scratch);
    if (trimmed.data == stored.document.data) {
        commit_delete_key(commit, step->index, key); /* Nothing answers to the entry: removing it mends that. */
        return true;
    }
    struct rewrite rewrite = {.record = record, .before = stored.document, .serial = stored.serial};
    if (leaves_whole(step, stored.document)) {
        rewrite.before_expired = true;
    } else {
        rewrite.after = rewrite.trimmed = trimmed;
    }
    if (!rewrite_prepare(commit, &rewrite, &step->scratch, err)) {
        return false;
    }
    commit_stage(commit, &rewrite);
    key_table_add(&step->done, record, NULL);
    step->bytes += stored.document.size;
    return true;
}

static bool is_full(const struct step *step) {
    return step->done.count >= step->allowed.documents || step->bytes > step->limits.bytes ||
           store_batch_count(step->commit->batch) >= min_size(step->limits.writes, STEP_WRITES_MAX);
}

/* Stages what is due in the range, and notes where the next step must go on: at the first entry left, or at end_ms. */
static bool stage_range(struct step *step, struct store_range range, int64_t end_ms, struct error *err) {
    struct store_iterator *iterator = store_iterate(step->commit->view, range, STORE_FORWARD_ONCE);
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = true;
    step->resume_ms = end_ms;
    while (ok && (ok = store_next(iterator, &item, err)) && key_read_date(item.key, &date_ms)) {
        bool is_due = deadline_has_passed(index_deadline_of_date(step->index, date_ms), step->allowed.until_ms);
        if (!is_due || is_full(step)) {
            step->resume = arena_copy(&step->arena, item.key);
            step->resume_ms = date_ms;
            step->more = is_due && step->done.count < step->allowed.documents;
            break;
        }
        ok = stage_one(step, item.key, err);
        operation_give_way(step->commit->op);
    }
    store_iterator_close(iterator);
    return ok;
}

static bool stage_due(struct step *step, struct error *err) {
    struct collection *collection = step->commit->collection;
    int64_t near_ms = index_sweep_near_date(step->index, step->allowed.until_ms);
    struct store_range near = {index_table(collection, step->index), index_sweep_start(step->index, &step->arena),
                               index_date_key(step->index, near_ms, &step->arena)};
    return stage_range(step, near, near_ms, err) &&
           (step->done.count > 0 || step->resume.size > 0 ||
            stage_range(step, index_dates_from(collection, step->index, near_ms, &step->arena), INT64_MAX, err));
}

bool trim_sweep_step(struct commit *commit, const struct index *index, struct allowance allowed,
                     struct sweep_result *out, struct error *err) {
    struct step step = {
        .commit = commit,
        .index = index,
        .allowed = allowed,
        .limits = bulk_limits(commit->collection->engine),
        .fetcher = {store_snapshot(commit->collection->engine->store), documents_table(commit->collection)},
        .done = {.arena = &step.arena}};
    bool ok = stage_due(&step, err);
    fetcher_close(&step.fetcher);
    store_view_close(step.fetcher.view);
    store_batch_mark_as_no_growth(commit->batch);
    if (!ok) {
        commit_discard(commit);
    } else if ((ok = commit_flush(commit, err))) {
        struct frontier *frontier = &index_runtime(index)->frontier;
        buffer_set(&frontier->resume, step.resume);
        frontier->resume_ms = step.resume_ms;
        *out = (struct sweep_result){.documents = (int64_t)step.done.count, .more = step.more};
    }
    arena_free(&step.scratch);
    arena_free(&step.arena);
    return ok;
}
