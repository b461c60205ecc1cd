#include "data/read/ahead.h"

#include "base/budget.h"
#include "base/sort.h"
#include "data/core/state.h"
#include "data/schema/entry.h"

enum {
    /* Of documents: a little over a cursor's batch, which would otherwise need a second window for its last rows. */
    WINDOW_BYTES_MAX = 17 * MIB,
    WINDOW_ENTRIES_MAX = 65536,
    MEAN_SIZE_MAX = 4 * KIB, /* Larger documents share no block. */
    /* Of the store's memory: what a window's documents may take, and the working memory above which none is read. */
    WINDOW_SHARE = 24,
    BUSY_SHARE = 4,
};

struct slot {
    struct store_item entry;
    struct slice stored;
};

struct wanted {
    struct slice record;
    size_t slot;
};

/* It stops early if the documents are far larger than those seen so far. The scan fetches the rest itself. */
static bool fetch(struct ahead *ahead, struct read *read, struct buffer *list, size_t bytes_max, struct error *err) {
    struct wanted *wanted = BUFFER_ITEMS(list, struct wanted);
    size_t count = BUFFER_COUNT(list, struct wanted);
    struct fetcher fetcher = {read->view, documents_table(read->collection)};
    struct arena scratch = {0};
    bool ok = true;
    sort_by_key(wanted, count, sizeof *wanted);
    for (size_t i = 0, bytes = 0; ok && i < count && bytes <= bytes_max; i++) {
        struct slice stored = {0};
        sort_prefetch(wanted, i, count, sizeof *wanted);
        arena_reset(&scratch);
        ok = operation_check(read->op, err) && fetcher_get(&fetcher, wanted[i].record, &scratch, &stored, err);
        BUFFER_ITEMS(&ahead->window, struct slot)[wanted[i].slot].stored = arena_copy(&ahead->arena, stored);
        bytes += stored.size;
    }
    fetcher_close(&fetcher);
    arena_free(&scratch);
    return ok;
}

bool ahead_fill(struct ahead *ahead, struct read *read, const struct index *index, struct scan *scan,
                ahead_advance *advance, struct error *err) {
    size_t memory_bytes = read->collection->engine->memory_bytes;
    size_t mean_size = max_size(ahead->asked_bytes / ahead->asked, 1);
    ahead->asked = ahead->asked_bytes = ahead->scattered = ahead->window.size = 0;
    arena_reset(&ahead->arena);
    if (mean_size > MEAN_SIZE_MAX || budget_is_overdrawn || budget_used() > (int64_t)(memory_bytes / BUSY_SHARE)) {
        return true;
    }
    size_t bytes_max = min_size(memory_bytes / WINDOW_SHARE, WINDOW_BYTES_MAX);
    size_t count_max = min_size((size_t)min_int64(ahead->expected, WINDOW_ENTRIES_MAX), bytes_max / mean_size);
    struct buffer wanted = {0};
    bool ok = true;
    for (struct store_item item; ahead->left < count_max && ahead->arena.size < bytes_max / 2;) {
        if (!(ok = operation_check(read->op, err) && advance(scan, &item, err))) {
            break;
        }
        struct slot *slot = BUFFER_PUSH(&ahead->window, struct slot);
        *slot = (struct slot){0};
        ahead->left++;
        if (item.key.data == NULL) {
            break;
        }
        slot->entry = (struct store_item){arena_copy(&ahead->arena, item.key), arena_copy(&ahead->arena, item.value)};
        *BUFFER_PUSH(&wanted, struct wanted) =
            (struct wanted){slice_after(slot->entry.key, entry_fields_size(index, item.key)), ahead->left - 1};
    }
    ok = ok && fetch(ahead, read, &wanted, bytes_max + bytes_max / 4, err);
    buffer_free(&wanted);
    return ok;
}

struct store_item ahead_take(struct ahead *ahead, struct slice *stored) {
    enum { PREFETCH_DISTANCE = 4, PREFETCH_SIZE_MAX = 512, CACHE_LINE_SIZE = 64 };
    const struct slot *slot = BUFFER_ITEMS(&ahead->window, struct slot) + BUFFER_COUNT(&ahead->window, struct slot);
    slot -= ahead->left--;
    struct slice later = ahead->left >= PREFETCH_DISTANCE ? slot[PREFETCH_DISTANCE].stored : (struct slice){0};
    for (size_t at = 0; at < min_size(later.size, PREFETCH_SIZE_MAX); at += CACHE_LINE_SIZE) {
        __builtin_prefetch(later.data + at);
    }
    *stored = slot->stored;
    return slot->entry;
}

void ahead_close(struct ahead *ahead) {
    arena_free(&ahead->arena);
    buffer_free(&ahead->window);
}
