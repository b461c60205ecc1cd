#include "data/ttl/expire_early.h"

#include "data/ttl/adjacent.h"
#include "data/ttl/remains.h"

/* One commit. */
struct step {
    struct commit commit;
    struct early_expiry order;
    size_t bytes_max;
    struct remains remains[2]; /* The second stays empty. */
    struct arena scratch;
    size_t done;       /* How many of the records it has dealt with. */
    size_t run_length; /* How many of the last of those go, and lie next to each other. */
};

static void end_run(struct step *step) {
    const struct slice *run = step->order.records + step->done - step->run_length;
    bulk_delete_run(&step->commit, NULL, run, step->run_length, sizeof *run);
    step->run_length = 0;
}

/* Deals with the next record. Its document is empty if there is none. */
static bool take(struct step *step, struct slice document, struct error *err) {
    struct commit *commit = &step->commit;
    struct slice record = step->order.records[step->done];
    bool goes = false;
    if (document.size > 0 && !step->order.confirm(step->order.context, document, &step->scratch, &goes, err)) {
        return false;
    }
    if (goes) {
        remains_add(&step->remains[0], record, document);
        deadline_moves_note(commit, record);
        commit_note_expiry(commit, record, document);
        step->run_length++;
    } else {
        end_run(step);
    }
    step->done++;
    arena_reset(&step->scratch);
    operation_give_way(commit->op);
    return true;
}

static bool has_room(const struct step *step) {
    return step->done < step->order.count && (size_t)step->remains[0].bytes < step->bytes_max;
}

static bool look_each_up(struct step *step, struct error *err) {
    struct commit *commit = &step->commit;
    bool ok = true;
    while (ok && has_room(step)) {
        struct record stored;
        ok = collection_get(commit->collection, commit->view, step->order.records[step->done], &step->scratch, &stored,
                            err) &&
             take(step, stored.document, err);
        end_run(step);
    }
    return ok;
}

static struct adjacent_keys keys_of(const struct step *step) {
    const struct collection *collection = step->commit.collection;
    struct store *store = collection->engine->store;
    return (struct adjacent_keys){store, store_latest(store), documents_table(collection), step->order.records,
                                  step->order.count};
}

static bool walk(struct step *step, struct error *err) {
    struct adjacent_keys all = keys_of(step);
    struct store_iterator *iterator = adjacent_iterate(&all, &step->commit.arena);
    struct store_item item;
    bool ok = true;
    while (ok && has_room(step) && (ok = store_next(iterator, &item, err))) {
        struct slice record = step->order.records[step->done];
        if (!slice_equal(item.key, record)) {
            end_run(step);
            store_seek(iterator, record);
            ok = store_next(iterator, &item, err);
        }
        ok = ok &&
             take(step, slice_equal(item.key, record) ? record_decode(item.value).document : (struct slice){0}, err);
    }
    end_run(step);
    store_iterator_close(iterator);
    return ok;
}

static bool lock(struct step *step, bool as_one_span, struct error *err) {
    struct commit *commit = &step->commit;
    const struct slice *records = step->order.records;
    size_t span_length = as_one_span ? step->order.count : 1;
    for (size_t i = 0; i < step->order.count; i += span_length) {
        lock_request_add(&commit->lock,
                         (struct span){commit->collection->id, records[i], records[i + span_length - 1]});
    }
    lock_request_sort(&commit->lock);
    commit->lock.touches_ms = INT64_MIN; /* Keeps sweeps out. */
    return commit_begin(commit, err) && schema_check_keys(commit->schema, err);
}

static bool run_step(struct step *step, struct error *err) {
    bool adjacent = false;
    if (!adjacent_probe(keys_of(step), &adjacent, err) || !lock(step, adjacent, err)) {
        return false;
    }
    step->remains[0] = step->remains[1] = (struct remains){step->commit.schema};
    if (!(adjacent ? walk : look_each_up)(step, err)) {
        return false;
    }
    remains_stage(step->remains, (struct span){0}, &step->commit);
    step->commit.tally.expired_keys = step->commit.tally.keys_deleted;
    return commit_flush(&step->commit, err);
}

bool expire_early(struct operation *op, struct collection *collection, struct early_expiry order, int64_t *removed,
                  struct error *err) {
    bool ok = true;
    while (ok && order.count > 0 && (ok = operation_check_now(op, err))) {
        struct bulk_limits limits = bulk_limits(collection->engine);
        struct step step = {.order = order, .bytes_max = limits.bytes};
        step.order.count = min_size(order.count, limits.writes);
        commit_init(&step.commit, op, collection);
        ok = run_step(&step, err);
        *removed += ok ? (int64_t)step.remains[0].documents : 0;
        order.records += step.done;
        order.count -= step.done;
        remains_clear(&step.remains[0]);
        arena_free(&step.scratch);
        commit_end(&step.commit);
    }
    return ok;
}
