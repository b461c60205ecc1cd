#include "query/sorter.h"

#include "base/memory.h"
#include "base/sort.h"
#include "query/spill.h"

enum {
    MERGE_RUNS_MAX = 32, /* Read at once. Each needs room for its largest row. */
    PRUNE_ROWS_MIN = 64, /* With a limit, sorting to drop rows is not worth it for fewer. */
    WRITE_BEHIND = 256 * KIB,
};

/* Among equal keys, a later row has a later slot. */
struct slot {
    struct slice key; /* Entries move as more are added, so its `data` is set only to sort. */
    size_t offset;    /* Of its entry. */
};

/* A sorted stretch of the spill. Runs are kept in the order of their rows' arrival. */
struct run {
    size_t start;
    size_t end;
};

struct merge_input {
    struct spill_reader reader;
    struct slice key;
    struct row row;
};

struct merge {
    struct merge_input inputs[MERGE_RUNS_MAX];
    struct merge_input *heap[MERGE_RUNS_MAX];
    size_t count; /* In the heap. */
    bool lent;    /* The caller has the row of heap[0], so that input moves on only at the next call. */
};

struct sorter {
    struct sorter_options options;
    struct buffer entries;
    struct buffer slots;
    struct buffer cutoff; /* Once known: a key that at least `limit` earlier rows do not exceed. */
    size_t spares;        /* Among the slots. */
    size_t kept;          /* Slots that the last prune left. */

    struct spill spill;
    struct buffer runs;
    struct merge *merge;

    bool reading;
    size_t given;   /* Rows taken from the sorted whole. */
    size_t counted; /* Those of them that are no spares. */
};

struct sorter *sorter_new(struct sorter_options options) {
    struct sorter *sorter = memory_zeroed(sizeof *sorter);
    sorter->options = options;
    sorter->spill = (struct spill){.directory = options.spill_path, .memory_bytes = WRITE_BEHIND};
    return sorter;
}

static void merge_end(struct merge *merge) {
    for (size_t i = 0; i < MERGE_RUNS_MAX; i++) {
        spill_reader_free(&merge->inputs[i].reader);
    }
}

static void release_rows(struct sorter *sorter) {
    if (sorter->merge != NULL) {
        merge_end(sorter->merge);
        free(sorter->merge);
        sorter->merge = NULL;
    }
    spill_free(&sorter->spill);
    buffer_free(&sorter->slots);
    buffer_free(&sorter->entries);
}

void sorter_free(struct sorter *sorter) {
    if (sorter != NULL) {
        release_rows(sorter);
        buffer_free(&sorter->runs);
        buffer_free(&sorter->cutoff);
        free(sorter);
    }
}

bool sorter_has_spilled(const struct sorter *sorter) {
    return sorter->runs.size > 0;
}

static size_t slot_count(const struct sorter *sorter) {
    return BUFFER_COUNT(&sorter->slots, struct slot);
}

static size_t read_slot(const struct sorter *sorter, size_t position, struct slice *key, struct row *row) {
    sort_prefetch(sorter->slots.data, position, slot_count(sorter), sizeof(struct slot));
    return spill_entry_read(sorter->entries.data + BUFFER_ITEMS(&sorter->slots, struct slot)[position].offset, key,
                            row);
}

static void sort_slots(struct sorter *sorter) {
    struct slot *slots = BUFFER_ITEMS(&sorter->slots, struct slot);
    for (size_t i = 0; i < slot_count(sorter); i++) {
        slots[i].key = spill_entry_key(sorter->entries.data + slots[i].offset, slots[i].key.size);
    }
    sort_by_key(slots, slot_count(sorter), sizeof *slots);
}

static bool is_spare(const struct sorter *sorter, struct row row) {
    return sorter->options.has_spares && row.deadline_ms <= sorter->options.spares_until_ms;
}

/* Keeps only the first `limit` rows, and the spares among them. */
static void prune(struct sorter *sorter) {
    struct buffer kept = {0};
    struct slice key = {0};
    struct row row;
    sort_slots(sorter);
    sorter->spares = 0;
    for (sorter->kept = 0; sorter->kept < (size_t)sorter->options.limit + sorter->spares; sorter->kept++) {
        read_slot(sorter, sorter->kept, &key, &row);
        BUFFER_ITEMS(&sorter->slots, struct slot)[sorter->kept].offset = kept.size;
        spill_entry_add(&kept, key, row);
        sorter->spares += is_spare(sorter, row);
    }
    sorter->slots.size = sorter->kept * sizeof(struct slot);
    buffer_set(&sorter->cutoff, key);
    buffer_free(&sorter->entries);
    sorter->entries = kept;
}

static bool write_run(struct sorter *sorter, struct error *err) {
    if (sorter->options.spill_path == NULL) {
        return error_set(err, ERROR_QUERY_EXCEEDED_MEMORY_LIMIT_NO_DISK_USE_ALLOWED,
                         "the sort needs more than %zu bytes of memory; allow it the disk with allowDiskUse: true",
                         sorter->options.memory_bytes);
    }
    struct run run = {.start = spill_size(&sorter->spill)};
    sort_slots(sorter);
    for (size_t i = 0; i < slot_count(sorter); i++) {
        struct slice key;
        struct row row;
        read_slot(sorter, i, &key, &row);
        if (!spill_add(&sorter->spill, key, row, err)) {
            return false;
        }
    }
    run.end = spill_size(&sorter->spill);
    *BUFFER_PUSH(&sorter->runs, struct run) = run;
    sorter->slots.size = 0;
    sorter->entries.size = 0;
    sorter->spares = sorter->kept = 0;
    return true;
}

static bool is_full(const struct sorter *sorter) {
    return sorter->entries.size + sorter->slots.size > sorter->options.memory_bytes;
}

bool sorter_would_drop(const struct sorter *sorter, struct slice key) {
    return sorter->cutoff.size > 0 && slice_compare(key, buffer_slice(&sorter->cutoff)) >= 0;
}

bool sorter_add(struct sorter *sorter, struct slice key, struct row row, struct error *err) {
    ASSERT(!sorter->reading);
    if (sorter_would_drop(sorter, key)) {
        return true;
    }
    *BUFFER_PUSH(&sorter->slots, struct slot) = (struct slot){.key.size = key.size, .offset = sorter->entries.size};
    spill_entry_add(&sorter->entries, key, row);
    sorter->spares += is_spare(sorter, row);

    /* A prune must drop a fair share of the rows, or one would follow another. */
    size_t limit = (size_t)sorter->options.limit;
    size_t counted = slot_count(sorter) - sorter->spares;
    size_t surplus = limit > 0 && counted > limit ? counted - limit : 0;
    size_t staying = max_size(limit, sorter->kept);
    if (surplus >= max_size(staying, PRUNE_ROWS_MIN) || (is_full(sorter) && surplus > staying / 8)) {
        prune(sorter);
    }
    return !is_full(sorter) || write_run(sorter, err);
}

static bool comes_first(const struct merge_input *a, const struct merge_input *b) {
    int order = slice_compare(a->key, b->key);
    return order != 0 ? order < 0 : a < b;
}

static void sift_down(struct merge *merge, size_t parent) {
    for (size_t child = 2 * parent + 1; child < merge->count; parent = child, child = 2 * parent + 1) {
        child += child + 1 < merge->count && comes_first(merge->heap[child + 1], merge->heap[child]);
        struct merge_input *moved = merge->heap[parent];
        if (comes_first(moved, merge->heap[child])) {
            return;
        }
        merge->heap[parent] = merge->heap[child];
        merge->heap[child] = moved;
    }
}

/* No run is empty. */
static bool merge_begin(struct merge *merge, const struct spill *spill, const struct run *runs, size_t count,
                        struct error *err) {
    merge_end(merge);
    merge->count = count;
    merge->lent = false;
    for (size_t i = 0; i < count; i++) {
        struct merge_input *input = merge->heap[i] = &merge->inputs[i];
        input->reader = (struct spill_reader){.spill = spill, .offset = runs[i].start, .end = runs[i].end};
        if (!spill_read(&input->reader, &input->key, &input->row, err)) {
            return false;
        }
    }
    for (size_t i = count / 2; i-- > 0;) {
        sift_down(merge, i);
    }
    return true;
}

static bool merge_next(struct merge *merge, struct slice *key, struct row *out, struct error *err) {
    if (merge->lent) {
        struct merge_input *input = merge->heap[0];
        if (!spill_read(&input->reader, &input->key, &input->row, err)) {
            return false;
        }
        if (row_is_end(input->row)) {
            merge->heap[0] = merge->heap[--merge->count];
        }
        sift_down(merge, 0);
    }
    merge->lent = merge->count > 0;
    *key = merge->lent ? merge->heap[0]->key : (struct slice){0};
    *out = merge->lent ? merge->heap[0]->row : (struct row){0};
    return true;
}

/* Joins neighbouring runs into fewer and longer ones. */
static bool merge_pass(struct sorter *sorter, struct operation *op, struct error *err) {
    struct run *runs = BUFFER_ITEMS(&sorter->runs, struct run);
    size_t count = BUFFER_COUNT(&sorter->runs, struct run);
    size_t merged_count = 0;
    for (size_t first = 0; first < count; first += MERGE_RUNS_MAX) {
        size_t start = spill_size(&sorter->spill);
        struct slice key;
        struct row row;
        if (!merge_begin(sorter->merge, &sorter->spill, runs + first, min_size(MERGE_RUNS_MAX, count - first), err)) {
            return false;
        }
        do {
            if (!operation_check(op, err) || !merge_next(sorter->merge, &key, &row, err) ||
                (!row_is_end(row) && !spill_add(&sorter->spill, key, row, err))) {
                return false;
            }
        } while (!row_is_end(row));
        runs[merged_count++] = (struct run){start, spill_size(&sorter->spill)};
    }
    sorter->runs.size = merged_count * sizeof(struct run);
    return spill_flush(&sorter->spill, err);
}

static bool start_reading(struct sorter *sorter, struct operation *op, struct error *err) {
    sorter->reading = true;
    if (!sorter_has_spilled(sorter)) {
        sort_slots(sorter);
        return true;
    }
    if ((slot_count(sorter) > 0 && !write_run(sorter, err)) || !spill_flush(&sorter->spill, err)) {
        return false;
    }
    buffer_free(&sorter->entries);
    buffer_free(&sorter->slots);
    sorter->merge = memory_zeroed(sizeof *sorter->merge);
    while (BUFFER_COUNT(&sorter->runs, struct run) > MERGE_RUNS_MAX) {
        if (!merge_pass(sorter, op, err)) {
            return false;
        }
    }
    return merge_begin(sorter->merge, &sorter->spill, BUFFER_ITEMS(&sorter->runs, struct run),
                       BUFFER_COUNT(&sorter->runs, struct run), err);
}

bool sorter_next(struct sorter *sorter, struct operation *op, struct slice *key, struct row *out, struct error *err) {
    if (!sorter->reading && !start_reading(sorter, op, err)) {
        return false;
    }
    *key = (struct slice){0};
    *out = (struct row){0};
    if (!operation_check(op, err)) {
        return false;
    }
    if (sorter->options.limit > 0 && sorter->counted == (size_t)sorter->options.limit) {
        return true;
    }
    if (sorter->merge != NULL) {
        if (!merge_next(sorter->merge, key, out, err)) {
            return false;
        }
    } else if (sorter->given < slot_count(sorter)) {
        read_slot(sorter, sorter->given, key, out);
    }
    if (row_is_end(*out)) {
        release_rows(sorter); /* What reads them may have long to go. */
        return true;
    }
    sorter->given++;
    sorter->counted += !is_spare(sorter, *out);
    return true;
}
