#include "data/read/gains.h"

#include "base/key_table.h"
#include "base/memory.h"
#include "base/sort.h"
#include "data/core/state.h"
#include "doc/key.h"

/* The least memory for the entries, and the share of the engine's that they may have if that is more. */
enum { WINDOW_BYTES_MIN = 256 * KIB, WINDOW_BYTES_MAX = 32 * MIB, WINDOW_SHARE = 16 };

/* From `lower` up to `upper`, which is left out. An empty one is no limit. */
struct bounds {
    struct buffer lower;
    struct buffer upper;
};

struct gains {
    struct read *read;
    const struct index *index;
    bool backward;
    struct bounds range;
    size_t steady_count; /* A document keeps the keys of these first fields, in the entries that it gains here. */

    struct bounds window; /* The part of the range that `entries` has, or is to have. */
    bool is_gathered;
    struct arena arena;
    struct buffer entries; /* Of struct entry. Once gathered, they ascend. */
    size_t passed;         /* Counted from the end at which the scan starts. */
};

static bool holds(const struct bounds *bounds, struct slice key) {
    return slice_compare(key, buffer_slice(&bounds->lower)) >= 0 &&
           (bounds->upper.size == 0 || slice_compare(key, buffer_slice(&bounds->upper)) < 0);
}

static struct buffer *near_end(const struct gains *gains, struct bounds *bounds) {
    return gains->backward ? &bounds->upper : &bounds->lower;
}

static struct buffer *far_end(const struct gains *gains, struct bounds *bounds) {
    return gains->backward ? &bounds->lower : &bounds->upper;
}

/* The window is to be the rest of the range, from this position on. */
static void move_window(struct gains *gains, struct slice position) {
    struct slice start = buffer_slice(near_end(gains, &gains->range));
    bool is_before = start.size > 0 && (slice_compare(position, start) < 0) != gains->backward;
    buffer_set(near_end(gains, &gains->window), is_before ? start : position);
    buffer_set(far_end(gains, &gains->window), buffer_slice(far_end(gains, &gains->range)));
    gains->is_gathered = false;
}

/* Whether the range has room for an entry that starts with this value. */
static bool reaches_value(const struct index *index, struct scan_range range, struct value value) {
    struct buffer key = {0};
    key_add_directed(&key, value, NULL, index->fields[0].descending);
    bool reaches = range.upper.size == 0 || slice_compare(buffer_slice(&key), range.upper) < 0;
    buffer_add_byte(&key, KEY_AFTER);
    reaches = reaches && slice_compare(range.lower, buffer_slice(&key)) < 0;
    buffer_free(&key);
    return reaches;
}

struct gains *gains_open(struct read *read, const struct index *index, struct scan_range range) {
    uint32_t fields = index->trimmed.fields;
    if (index->trimmed.kind == TRIM_GAINS_NULLS && !reaches_value(index, range, value_null()) &&
        !reaches_value(index, range, (struct value){.type = BSON_TYPE_UNDEFINED})) {
        fields &= ~1U;
    }
    if (fields == 0) {
        return NULL;
    }
    struct gains *gains = memory_resize(NULL, sizeof *gains);
    *gains = (struct gains){
        .read = read, .index = index, .backward = range.backward, .steady_count = (size_t)__builtin_ctz(fields)};
    buffer_set(&gains->range.lower, range.lower);
    buffer_set(&gains->range.upper, range.upper);
    move_window(gains, range.backward ? range.upper : range.lower);
    return gains;
}

void gains_close(struct gains *gains) {
    if (gains != NULL) {
        struct buffer *buffers[] = {&gains->range.lower, &gains->range.upper, &gains->window.lower,
                                    &gains->window.upper, &gains->entries};
        for (size_t i = 0; i < COUNT_OF(buffers); i++) {
            buffer_free(buffers[i]);
        }
        arena_free(&gains->arena);
        free(gains);
    }
}

/* A bound need not end where a field does, so it cannot be split. The stored entry beyond it can: if that has the same
 * steady fields, the bound moves out to take in all such entries. */
static bool widen(struct gains *gains, struct slice *bound, bool is_lower, struct arena *arena, struct error *err) {
    if (bound->size == 0) {
        return true;
    }
    struct store_range beyond = {index_table(gains->read->collection, gains->index)};
    *(is_lower ? &beyond.upper : &beyond.lower) = *bound;
    struct store_iterator *iterator =
        store_iterate(gains->read->view, beyond, is_lower ? STORE_BACKWARD : STORE_FORWARD);
    struct store_item item = {0};
    bool ok = store_next(iterator, &item, err);
    size_t size = 0;
    for (size_t i = 0; ok && item.key.data != NULL && i < gains->steady_count; i++) {
        size += key_size(slice_after(item.key, size), gains->index->fields[i].descending);
    }
    if (size > 0 && slice_starts_with(*bound, slice_of(item.key.data, size))) {
        struct buffer widened = {.arena = arena};
        buffer_add(&widened, slice_of(item.key.data, size));
        if (!is_lower) {
            buffer_add_byte(&widened, KEY_AFTER);
        }
        *bound = buffer_slice(&widened);
    }
    store_iterator_close(iterator);
    return ok;
}

/* The documents to look at: the due ones, or else those of the stored entries. */
struct candidates {
    struct due_walk due;
    struct store_iterator *stored; /* Or NULL. */
};

/* Walks both sets side by side, to see which ends first. */
static bool choose_candidates(struct gains *gains, struct candidates *out, struct error *err) {
    struct read *read = gains->read;
    struct due_walk due = out->due = due_walk_start(read, gains->index);
    struct store_range beside = {index_table(read->collection, gains->index), buffer_slice(&gains->window.lower),
                                 buffer_slice(&gains->window.upper)};
    struct slice record = {0};
    bool ok = gains->steady_count == 0 || due_walk_next(&due, &record, err);
    if (ok && record.size > 0 &&
        (ok = widen(gains, &beside.lower, true, &gains->arena, err) &&
              widen(gains, &beside.upper, false, &gains->arena, err))) {
        struct store_iterator *stored = store_iterate(read->view, beside, STORE_FORWARD);
        struct store_item item;
        do {
            ok = store_next(stored, &item, err) && due_walk_next(&due, &record, err);
        } while (ok && item.key.data != NULL && record.size > 0);
        store_iterator_close(stored);
        out->stored = ok && record.size > 0 ? store_iterate(read->view, beside, STORE_FORWARD) : NULL;
    }
    due_walk_end(&due);
    return ok;
}

static bool next_candidate(struct gains *gains, struct candidates *from, struct slice *record, struct error *err) {
    if (from->stored == NULL) {
        return due_walk_next(&from->due, record, err);
    }
    struct store_item item;
    if (!operation_check(gains->read->op, err) || !store_next(from->stored, &item, err)) {
        return false;
    }
    *record = item.key.data != NULL ? slice_after(item.key, entry_fields_size(gains->index, item.key)) : item.key;
    return true;
}

static struct entries gathered(const struct gains *gains) {
    return (struct entries){BUFFER_ITEMS(&gains->entries, struct entry), BUFFER_COUNT(&gains->entries, struct entry)};
}

static void keep(struct gains *gains, struct entry entry) {
    *BUFFER_PUSH(&gains->entries, struct entry) =
        (struct entry){.key = arena_copy(&gains->arena, entry.key), .value = arena_copy(&gains->arena, entry.value)};
}

static void sort_entries(struct gains *gains) {
    size_t count = sort_distinct_by_key(gains->entries.data, gathered(gains).count, sizeof(struct entry));
    gains->entries.size = count * sizeof(struct entry);
}

/* Keeps the nearer half. */
static void halve_window(struct gains *gains) {
    sort_entries(gains);
    struct entries all = gathered(gains);
    size_t middle = all.count / 2;
    if (middle == 0) {
        return;
    }
    struct arena old = gains->arena;
    buffer_set(far_end(gains, &gains->window), all.items[middle].key);
    gains->arena = (struct arena){0};
    gains->entries.size = 0;
    for (size_t i = gains->backward ? middle : 0; i < (gains->backward ? all.count : middle); i++) {
        keep(gains, all.items[i]);
    }
    arena_free(&old);
}

static bool gather_from(struct gains *gains, struct slice record, struct arena *scratch, struct error *err) {
    struct due_document document;
    struct entries before = {0};
    struct entries after = {0};
    if (!due_fetch(gains->read, record, scratch, &document, err) ||
        !entries_of(gains->index, record, document.trimmed, scratch, &after, err) ||
        (after.count > 0 && !entries_of(gains->index, record, document.stored, scratch, &before, err))) {
        return false;
    }
    for (const struct entry *entry = after.items; entry < after.items + after.count; entry++) {
        if (holds(&gains->window, entry->key) && entries_find(before, entry->key) == NULL) {
            keep(gains, *entry);
        }
    }
    return true;
}

static bool gather(struct gains *gains, struct error *err) {
    size_t share = gains->read->collection->engine->memory_bytes / WINDOW_SHARE;
    size_t bytes_max = min_size(max_size(share, WINDOW_BYTES_MIN), WINDOW_BYTES_MAX);
    struct arena scratch = {0};
    struct arena seen_arena = {0};
    struct key_table seen = {.arena = &seen_arena}; /* It only saves work, so it may forget. */
    struct candidates from = {0};
    struct slice record;
    arena_reset(&gains->arena);
    gains->entries.size = gains->passed = 0;
    bool ok = choose_candidates(gains, &from, err);
    while (ok && (ok = next_candidate(gains, &from, &record, err)) && record.size > 0) {
        if (key_table_find(&seen, record) == NULL) {
            key_table_add(&seen, record, NULL);
            arena_reset(&scratch);
            ok = gather_from(gains, record, &scratch, err);
        }
        if (seen_arena.size > bytes_max) {
            arena_reset(&seen_arena);
            seen = (struct key_table){.arena = &seen_arena};
        }
        if (gains->arena.size + gains->entries.size > bytes_max) {
            halve_window(gains);
        }
    }
    store_iterator_close(from.stored);
    due_walk_end(&from.due);
    arena_free(&seen_arena);
    arena_free(&scratch);
    sort_entries(gains);
    gains->is_gathered = ok;
    return ok;
}

static bool window_is_cut_short(struct gains *gains) {
    return !slice_equal(buffer_slice(far_end(gains, &gains->window)), buffer_slice(far_end(gains, &gains->range)));
}

bool gains_peek(struct gains *gains, const struct entry **out, struct error *err) {
    while (!gains->is_gathered || (gains->passed == gathered(gains).count && window_is_cut_short(gains))) {
        if (gains->is_gathered) {
            move_window(gains, arena_copy(&gains->arena, buffer_slice(far_end(gains, &gains->window))));
        }
        if (!gather(gains, err)) {
            return false;
        }
    }
    struct entries all = gathered(gains);
    *out =
        gains->passed == all.count ? NULL : &all.items[gains->backward ? all.count - 1 - gains->passed : gains->passed];
    return true;
}

void gains_pass(struct gains *gains) {
    gains->passed++;
}

void gains_seek(struct gains *gains, struct slice position) {
    struct slice start = buffer_slice(near_end(gains, &gains->window));
    bool is_behind = !slice_equal(start, buffer_slice(near_end(gains, &gains->range))) &&
                     (slice_compare(position, start) < 0) != gains->backward;
    if (!gains->is_gathered || is_behind || (window_is_cut_short(gains) && !holds(&gains->window, position))) {
        move_window(gains, position);
        return;
    }
    size_t below = entries_count_below(gathered(gains), position);
    gains->passed = gains->backward ? gathered(gains).count - below : below;
}
