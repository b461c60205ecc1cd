#include "data/read/gains.h"

#include "base/memory.h"
#include "base/sort.h"
#include "data/core/seen.h"
#include "data/core/state.h"
#include "doc/key.h"

/* The least memory for the entries, and the share of the engine's that they may have if that is more. */
enum { WINDOW_BYTES_MIN = 256 * KIB, WINDOW_BYTES_MAX = 32 * MIB, WINDOW_SHARE = 16 };
enum { FIRST_REACH = 64 };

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
    /* The entries whose first field is the one value that it can gain. Both ends are empty if it can gain any. */
    struct bounds blanks;
    size_t reach; /* The next window may end after this many stored keys. It doubles each time. */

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

/* Brings the far end nearer, if the key lies before it. */
static bool cut_window(struct gains *gains, struct slice key) {
    bool is_inside = holds(&gains->window, key);
    if (is_inside) {
        buffer_set(far_end(gains, &gains->window), key);
    }
    return is_inside;
}

struct gains *gains_open(struct read *read, const struct index *index, struct scan_range range) {
    if (index->trimmed.fields == 0) {
        return NULL;
    }
    struct gains *gains = memory_resize(NULL, sizeof *gains);
    *gains = (struct gains){.read = read, .index = index, .backward = range.backward, .reach = FIRST_REACH};
    if (index->trimmed.kind == TRIM_GAINS_NULLS && (index->trimmed.fields & 1) != 0) {
        struct value blank = {.type = index->trimmed.empties_first ? BSON_TYPE_UNDEFINED : BSON_TYPE_NULL};
        key_add_directed(&gains->blanks.lower, blank, NULL, index->fields[0].descending);
        buffer_set(&gains->blanks.upper, buffer_slice(&gains->blanks.lower));
        buffer_add_byte(&gains->blanks.upper, KEY_AFTER);
    }
    buffer_set(&gains->range.lower, range.lower);
    buffer_set(&gains->range.upper, range.upper);
    move_window(gains, range.backward ? range.upper : range.lower);
    return gains;
}

void gains_close(struct gains *gains) {
    if (gains != NULL) {
        struct buffer *buffers[] = {&gains->range.lower,  &gains->range.upper,  &gains->window.lower,
                                    &gains->window.upper, &gains->blanks.lower, &gains->blanks.upper,
                                    &gains->entries};
        for (size_t i = 0; i < COUNT_OF(buffers); i++) {
            buffer_free(buffers[i]);
        }
        arena_free(&gains->arena);
        free(gains);
    }
}

/* Whether the window starts before this bound, in the order of the scan. */
static bool starts_before(struct gains *gains, const struct buffer *bound) {
    struct slice start = buffer_slice(near_end(gains, &gains->window));
    int order = slice_compare(start, buffer_slice(bound));
    return start.size == 0 || (gains->backward ? order > 0 : order < 0);
}

/* Cuts the window so that it lies wholly inside the blanks or outside. Returns the fields that can be new in it. */
static uint32_t cut_at_blanks(struct gains *gains) {
    uint32_t fields = gains->index->trimmed.fields;
    if (gains->blanks.lower.size == 0) {
        return fields;
    }
    bool is_before = starts_before(gains, near_end(gains, &gains->blanks));
    bool is_inside = !is_before && starts_before(gains, far_end(gains, &gains->blanks));
    if (is_before || is_inside) {
        cut_window(gains, buffer_slice(is_before ? near_end(gains, &gains->blanks) : far_end(gains, &gains->blanks)));
    }
    return is_inside ? fields : fields & ~1U;
}

/* The documents to look at: the due ones, or else those that are stored beside the window. */
struct candidates {
    struct due_walk due;
    struct store_iterator *stored; /* Or NULL. */
    /* A document keeps the keys of so many first fields in the entries that it gains, and `stored` walks the index. If
     * it is 0, all that are gained are a blank and a record key, and `stored` walks the documents. */
    size_t steady_count;
};

static struct slice steady_fields(const struct gains *gains, size_t count, struct slice key) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += key_size(slice_after(key, size), gains->index->fields[i].descending);
    }
    return slice_of(key.data, size);
}

static struct slice joined(struct gains *gains, struct slice first, struct slice second) {
    struct buffer key = {.arena = &gains->arena};
    buffer_add(&key, first);
    buffer_add(&key, second);
    return buffer_slice(&key);
}

/* The bound past all keys that start so. */
static struct slice after_all(struct gains *gains, struct slice fields) {
    return joined(gains, fields, slice_of(&(uint8_t){KEY_AFTER}, 1));
}

/* A bound need not end where a field does, so it cannot be split. The stored entry beyond it can: if that has the same
 * steady fields, the bound moves out to take in all such entries. */
static bool widen(struct gains *gains, size_t steady_count, struct slice *bound, bool is_lower, struct error *err) {
    if (bound->size == 0) {
        return true;
    }
    struct store_range beyond = {index_table(gains->read->collection, gains->index)};
    *(is_lower ? &beyond.upper : &beyond.lower) = *bound;
    struct store_iterator *iterator =
        store_iterate(gains->read->view, beyond, is_lower ? STORE_BACKWARD : STORE_FORWARD);
    struct store_item item = {0};
    bool ok = store_next(iterator, &item, err);
    struct slice fields =
        ok && item.key.data != NULL ? steady_fields(gains, steady_count, item.key) : (struct slice){0};
    if (fields.size > 0 && slice_starts_with(*bound, fields)) {
        *bound = is_lower ? arena_copy(&gains->arena, fields) : after_all(gains, fields);
    }
    store_iterator_close(iterator);
    return ok;
}

/* The stored keys whose documents can gain an entry in the window, in the arena. */
static bool find_beside(struct gains *gains, size_t steady_count, struct store_range *out, struct error *err) {
    struct slice lower = arena_copy(&gains->arena, buffer_slice(&gains->window.lower));
    struct slice upper = arena_copy(&gains->arena, buffer_slice(&gains->window.upper));
    if (steady_count > 0) {
        *out = (struct store_range){index_table(gains->read->collection, gains->index), lower, upper};
        return widen(gains, steady_count, &out->lower, true, err) &&
               widen(gains, steady_count, &out->upper, false, err);
    }
    struct slice blank = buffer_slice(&gains->blanks.lower);
    *out = (struct store_range){documents_table(gains->read->collection)};
    out->lower = slice_starts_with(lower, blank) ? slice_after(lower, blank.size) : out->lower;
    out->upper = slice_starts_with(upper, blank) ? slice_after(upper, blank.size) : out->upper;
    return true;
}

/* Ends the window, and what is beside it, short of these steady fields or this record key. */
static bool cut_before(struct gains *gains, size_t steady_count, struct slice key, struct store_range *beside) {
    struct slice bound = !gains->backward   ? arena_copy(&gains->arena, key)
                         : steady_count > 0 ? after_all(gains, key)
                                            : key_successor(&gains->arena, key);
    if (!cut_window(gains, steady_count > 0 ? bound : joined(gains, buffer_slice(&gains->blanks.lower), bound))) {
        return false;
    }
    *(gains->backward ? &beside->lower : &beside->upper) = bound;
    return true;
}

/* Walks both sets side by side, to see which ends first. Past its reach, the stored one is ended by cutting the window.
 * `due` has given one record. */
static bool race(struct gains *gains, struct due_walk *due, struct candidates *out, struct error *err) {
    struct store_range beside;
    if (!find_beside(gains, out->steady_count, &beside, err)) {
        return false;
    }
    struct store_iterator *stored =
        store_iterate(gains->read->view, beside, gains->backward ? STORE_BACKWARD : STORE_FORWARD);
    struct buffer previous = {.arena = &gains->arena};
    struct store_item item;
    struct slice record = {0};
    bool ok = true;
    for (size_t count = 0; (ok = store_next(stored, &item, err) && due_walk_next(due, &record, err)) &&
                           item.key.data != NULL && record.size > 0;
         count++) {
        struct slice key = out->steady_count > 0 ? steady_fields(gains, out->steady_count, item.key) : item.key;
        if (count >= gains->reach && !slice_equal(key, buffer_slice(&previous)) &&
            cut_before(gains, out->steady_count, key, &beside)) {
            gains->reach *= 2;
            break;
        }
        buffer_set(&previous, key);
    }
    store_iterator_close(stored);
    out->stored = ok && record.size > 0 ? store_iterate(gains->read->view, beside, STORE_FORWARD) : NULL;
    return ok;
}

static bool choose_candidates(struct gains *gains, struct candidates *out, struct error *err) {
    uint32_t fields = cut_at_blanks(gains);
    if (fields == 0) {
        return true;
    }
    struct due_walk due = due_walk_start(gains->read, gains->index);
    *out = (struct candidates){.due = due, .steady_count = (size_t)__builtin_ctz(fields)};
    if (out->steady_count == 0 && (gains->blanks.lower.size == 0 || gains->index->field_count > 1)) {
        return true;
    }
    struct slice record;
    bool ok = due_walk_next(&due, &record, err) && (record.size == 0 || race(gains, &due, out, err));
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
    bool is_entry = item.key.data != NULL && from->steady_count > 0;
    *record = is_entry ? slice_after(item.key, entry_fields_size(gains->index, item.key)) : item.key;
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
    struct seen seen = {0};
    struct candidates from = {0};
    struct slice record;
    arena_reset(&gains->arena);
    gains->entries.size = gains->passed = 0;
    bool ok = choose_candidates(gains, &from, err);
    while (ok && (ok = next_candidate(gains, &from, &record, err)) && record.size > 0) {
        if (!seen_before(&seen, record)) {
            arena_reset(&scratch);
            ok = gather_from(gains, record, &scratch, err);
        }
        if (gains->arena.size + gains->entries.size > bytes_max) {
            halve_window(gains);
        }
    }
    store_iterator_close(from.stored);
    due_walk_end(&from.due);
    seen_free(&seen);
    arena_free(&scratch);
    sort_entries(gains);
    gains->is_gathered = ok;
    return ok;
}

static bool window_is_cut_short(struct gains *gains) {
    return !slice_equal(buffer_slice(far_end(gains, &gains->window)), buffer_slice(far_end(gains, &gains->range)));
}

static bool is_used_up(struct gains *gains, struct slice stored) {
    return gains->passed == gathered(gains).count && window_is_cut_short(gains) &&
           (stored.data == NULL || !holds(&gains->window, stored));
}

bool gains_peek(struct gains *gains, struct slice stored, const struct entry **out, struct error *err) {
    while (!gains->is_gathered || is_used_up(gains, stored)) {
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
