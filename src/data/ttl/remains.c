#include "data/ttl/remains.h"

#include "base/sort.h"

/* A step holds so many that it matters to leave out their values. */
struct remnant {
    struct slice key;
    size_t fields_size;
};

/* The entries of one index that are yet to be staged. */
struct rest {
    struct remnant *items;
    size_t count;
};

static bool is_listed(const struct remains *remains, const struct index *index, struct slice key) {
    return index->id == remains->listed.table && slice_compare(key, remains->listed.first) >= 0 &&
           slice_compare(key, remains->listed.last) <= 0;
}

void remains_add(struct remains *remains, struct slice record, struct slice document) {
    for (size_t i = 0; i < remains->schema->index_count; i++) {
        const struct index *index = &remains->schema->indexes[i];
        struct entries entries;
        struct error refusal; /* A stored document that the index refuses has no entries. */
        if ((index->id == remains->listed.table && remains->lists_everything) ||
            !entries_of(index, record, document, &remains->scratch, &entries, &refusal)) {
            continue;
        }
        for (size_t each = 0; each < entries.count; each++) {
            const struct entry *entry = &entries.items[each];
            if (!is_listed(remains, index, entry->key)) {
                *BUFFER_PUSH(&remains->lists[i], struct remnant) =
                    (struct remnant){arena_copy(&remains->arena, entry->key), entry->fields_size};
            }
        }
    }
    arena_reset(&remains->scratch);
    remains->documents++;
    remains->bytes += (int64_t)document.size;
    remains->is_sorted = false;
}

static struct rest all_of(const struct remains *remains, size_t index_position) {
    const struct buffer *list = &remains->lists[index_position];
    return (struct rest){BUFFER_ITEMS(list, struct remnant), BUFFER_COUNT(list, struct remnant)};
}

void remains_sort(struct remains *remains) {
    for (size_t i = 0; !remains->is_sorted && i < remains->schema->index_count; i++) {
        struct rest all = all_of(remains, i);
        sort_by_key(all.items, all.count, sizeof *all.items);
    }
    remains->is_sorted = true;
}

/* REMAINS-1: whether the first `length` entries can go as one range. */
static bool is_range(struct rest rest, size_t length, struct span run) {
    if (length > rest.count) {
        return false;
    }
    const struct remnant *first = &rest.items[0];
    const struct remnant *last = &rest.items[length - 1];
    return slice_equal(slice_of(first->key.data, first->fields_size), slice_of(last->key.data, last->fields_size)) &&
           slice_compare(slice_after(first->key, first->fields_size), run.first) >= 0 &&
           slice_compare(slice_after(last->key, last->fields_size), run.last) <= 0;
}

/* Stages the delete of the first entry, or of a range that begins with it. */
static void stage_next(struct rest *rest, struct span run, const struct index *index, struct commit *commit) {
    size_t length = 1;
    if (run.last.size > 0 && is_range(*rest, BULK_RANGE_KEYS_MIN, run)) {
        for (length = BULK_RANGE_KEYS_MIN; is_range(*rest, length + BULK_RANGE_KEYS_MIN, run);) {
            length += BULK_RANGE_KEYS_MIN;
        }
        while (is_range(*rest, length + 1, run)) {
            length++;
        }
        bulk_delete_run(commit, index, rest->items, length, sizeof *rest->items);
    } else {
        sort_prefetch(rest->items, run.last.size > 0 ? BULK_RANGE_KEYS_MIN : 0, rest->count, sizeof *rest->items);
        commit_delete_key(commit, index, rest->items[0].key);
    }
    *rest = (struct rest){rest->items + length, rest->count - length};
}

void remains_stage(struct remains halves[static 2], struct span run, struct commit *commit) {
    for (struct remains *half = halves; half < halves + 2; half++) {
        remains_sort(half);
        commit_count_removals(commit, half->documents, half->bytes, true);
        commit->op->counts.docs_examined += (int64_t)half->documents;
    }
    for (size_t i = 0; i < commit->schema->index_count; i++) {
        struct rest a = all_of(&halves[0], i);
        struct rest b = all_of(&halves[1], i);
        while (a.count + b.count > 0) {
            bool takes_a = b.count == 0 || (a.count > 0 && slice_compare(a.items->key, b.items->key) < 0);
            stage_next(takes_a ? &a : &b, run, &commit->schema->indexes[i], commit);
        }
    }
}

size_t remains_size(const struct remains *remains) {
    size_t size = remains->arena.size;
    for (size_t i = 0; i < INDEXES_MAX; i++) {
        size += remains->lists[i].size;
    }
    return size;
}

void remains_clear(struct remains *remains) {
    for (size_t i = 0; i < INDEXES_MAX; i++) {
        buffer_free(&remains->lists[i]);
    }
    arena_free(&remains->arena);
    arena_free(&remains->scratch);
    *remains = (struct remains){remains->schema, remains->listed, remains->lists_everything};
}
