#include "query/plan/run.h"

#include "query/plan/kinds.h"
#include "query/plan/skip.h"

struct run run_start(const struct query *query, const struct plan *plan) {
    struct run run = {.query = query, .plan = plan};
    run.walks = ARENA_ARRAY(query->arena, struct walk, plan->access_count);
    for (size_t i = 0; i < plan->access_count; i++) {
        run.walks[i].access = &plan->accesses[i];
        run.walks[i].is_alone = plan->access_count == 1 && !plan->overlapping;
        run.walks[i].tailable = query->tailable;
        run.walks[i].forgoes_deadlines = query->use == ROWS_SUMMARIZED;
    }
    if (plan->merged) {
        run.sort_keys = ARENA_ARRAY(query->arena, struct buffer, plan->access_count);
    }
    return run;
}

/* With several accesses, it is not known which will give the rows, so none fetches ahead. */
void run_expect(struct run *run, int64_t count) {
    if (run->plan->access_count == 1) {
        walk_expect(run->walks, count);
    }
}

void run_pause(struct run *run) {
    for (size_t i = 0; i < run->plan->access_count; i++) {
        if (run->walks[i].search != NULL) {
            run->walks[i].access->search->pause(run->walks[i].search);
        }
        walk_pause(&run->walks[i]);
    }
    arena_free(&run->scratch);
    run->skips = false;
    if (run->query->tailable) {
        run->ended = false;
        run->current = 0;
    }
}

void run_close(struct run *run) {
    for (size_t i = 0; i < run->plan->access_count; i++) {
        if (run->walks[i].search != NULL) {
            run->walks[i].access->search->close(run->walks[i].search);
        }
        walk_close(&run->walks[i]);
        if (run->sort_keys != NULL) {
            buffer_free(&run->sort_keys[i]);
        }
    }
    key_set_free(&run->seen);
    arena_free(&run->scratch);
}

/* Whether the walk may meet this document again. A distinct tolerates repeats, so it does not remember those with null
 * keys, which it cannot skip over and which may be very many. */
static bool must_remember(const struct walk *walk) {
    return walk->entry.multikey && !walk->meets_each_once &&
           !(walk->access->distinct_count > 0 && walk->may_skip && walk_is_at_nullish(walk));
}

static bool take(struct run *run, struct walk *walk, struct read *read, struct row *out, struct error *err) {
    if (run->skims) {
        walk->at_entry = false;
        return true;
    }
    bool may_repeat = run->plan->overlapping || must_remember(walk);
    if (run->seen.count > 0 && key_set_has(&run->seen, walk->entry.record)) {
        walk->at_entry = false;
        run->repeats++;
        return true;
    }
    if (run->scratch.size > 0) {
        arena_reset(&run->scratch);
    }
    if (!walk_take(walk, read, run->matched < run->blanks, &run->scratch, out, err)) {
        return false;
    }
    bool matched = !row_is_end(*out);
    run->matched += matched;
    if (matched && run->query->metadata_wanted != 0) {
        kinds_annotate(run->query, walk, &run->scratch, out);
    }
    /* A document that fails one access's filter may still pass another's. */
    if (may_repeat && (matched || !run->plan->overlapping)) {
        key_set_add(&run->seen, walk->entry.record);
    }
    return run->seen.keys.size <= KEY_SET_BYTES_MAX ||
           error_set(
               err, ERROR_EXCEEDED_MEMORY_LIMIT,
               "keeping repeats out of this index scan takes over %d MiB; narrow the filter, or hint {$natural: 1}",
               KEY_SET_BYTES_MAX / MIB);
}

static bool step_walk(struct run *run, struct walk *walk, struct read *read, struct error *err) {
    if (run->blanks <= run->matched || run->plan->overlapping || run->seen.count > 0) {
        return walk_step(walk, read, err);
    }
    /* The last of the blanks is taken like any row, so that the walk stops there. */
    int64_t passed = 0;
    bool ok = walk_pass(walk, read, run->blanks - run->matched - 1, &passed, err);
    run->matched += passed;
    return ok;
}

static bool step_in_turn(struct run *run, struct read *read, struct row *out, struct error *err) {
    struct walk *walk = &run->walks[run->current];
    if (run->skips) {
        walk_skip_alike(walk);
        run->skips = false;
    }
    if (!walk->ended && !step_walk(run, walk, read, err)) {
        return false;
    }
    if (walk->ended) {
        walk_pause(walk);
        run->ended = ++run->current == run->plan->access_count;
        return true;
    }
    if (!walk->at_entry) {
        return true;
    }
    if (!take(run, walk, read, out, err)) {
        return false;
    }
    run->skips = walk->access->distinct_count > 0 && !row_is_end(*out) && walk->may_skip &&
                 (walk->entry.multikey ? !walk_is_at_nullish(walk) : skip_may_follow(run->query, out->document));
    return true;
}

/* Bytes that order the entry as the sort does, whichever index it comes from. */
static void make_sort_key(const struct query *query, const struct walk *walk, struct buffer *out) {
    const struct index *index = walk->access->index;
    struct slice keys[INDEX_FIELDS_MAX + 1];
    walk_split_entry(walk, index->field_count, keys);
    out->size = 0;
    for (size_t i = 0; i < query->sort_count; i++) {
        size_t field = access_field_for(index, &query->sort[i].path);
        bool stored_descending = field < index->field_count && index->fields[field].descending;
        uint8_t flip = stored_descending != query->sort[i].descending ? UINT8_MAX : 0;
        uint8_t *bytes = buffer_extend(out, keys[field].size);
        for (size_t j = 0; j < keys[field].size; j++) {
            bytes[j] = keys[field].data[j] ^ flip;
        }
    }
}

static bool step_merging(struct run *run, struct read *read, struct row *out, struct error *err) {
    size_t count = run->plan->access_count;
    size_t least = count;
    for (size_t i = 0; i < count; i++) {
        struct walk *walk = &run->walks[i];
        if (!walk->ended && !walk->at_entry) {
            if (!walk_step(walk, read, err)) {
                return false;
            }
            if (walk->at_entry) {
                make_sort_key(run->query, walk, &run->sort_keys[i]);
            } else if (!walk->ended) {
                return true;
            }
        }
        if (walk->at_entry && (least == count || slice_compare(buffer_slice(&run->sort_keys[i]),
                                                               buffer_slice(&run->sort_keys[least])) < 0)) {
            least = i;
        }
    }
    run->ended = least == count;
    return run->ended || take(run, &run->walks[least], read, out, err);
}

static bool step_counted(struct run *run, struct read *read, struct row *out, struct error *err) {
    if (run->matched == 0 && !read_count(read, &run->total, err)) {
        return false;
    }
    run->ended = run->matched >= run->total;
    if (!run->ended) {
        run->matched = min_int64(max_int64(run->matched + 1, run->blanks), run->total);
        *out = row_derived(document_empty());
    }
    return operation_check(read->op, err);
}

static bool step_search(struct run *run, struct read *read, struct row *out, struct error *err) {
    struct walk *walk = run->walks;
    const struct search_type *type = walk->access->search;
    if (walk->search == NULL) {
        walk->search = type->start(run->query, walk);
    }
    if (run->scratch.size > 0) {
        arena_reset(&run->scratch);
    }
    if (!type->step(walk->search, read, &run->scratch, out, &run->ended, err)) {
        return false;
    }
    run->matched += !row_is_end(*out);
    if (!row_is_end(*out) && run->query->metadata_wanted != 0) {
        kinds_annotate(run->query, walk, &run->scratch, out);
    }
    return true;
}

bool run_step(struct run *run, struct read *read, struct row *out, struct error *err) {
    *out = (struct row){0};
    if (run->plan->accesses->search != NULL) {
        return step_search(run, read, out, err);
    }
    if (run->plan->accesses->counted) {
        return step_counted(run, read, out, err);
    }
    return run->sort_keys != NULL ? step_merging(run, read, out, err) : step_in_turn(run, read, out, err);
}

bool run_draw(struct run *run, struct read *read, const struct store_draws *draws, uint64_t random, struct row *out,
              struct error *err) {
    *out = (struct row){0};
    arena_reset(&run->scratch);
    return walk_draw(run->walks, read, draws, random, err) &&
           (!run->walks->at_entry || walk_take(run->walks, read, false, &run->scratch, out, err));
}
