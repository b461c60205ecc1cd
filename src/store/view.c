#include "store/view.h"

#include "base/clock.h"
#include "base/memory.h"
#include "store/cache.h"
#include "store/internal.h"

/* Stepping over this many keys costs about as much as a leap. */
enum { SKIPS_MAX = 64 };
enum { CACHE_LINE_SIZE = 64, PREFETCH_SIZE_MAX = 1536 };

struct store_iterator {
    struct rocks_iterator *rocks;
    struct store_view view;
    struct store_table table;
    struct buffer lower, upper;
    struct buffer target; /* Where the next move goes, if `seeking` or `has_leapt`. */
    size_t fill_left;     /* How many more bytes it may bring into the cache. */
    bool seeking;
    bool has_moved;
    bool backward;
    bool can_step;                   /* `rocks` stands at the present item. */
    struct gaps_search leap;         /* Without a snapshot if the iterator never leaps. */
    bool has_leapt;                  /* The present item is the leap's. */
    struct store_item overlaid;      /* With an overlay: its next item. */
    bool gave_stored, gave_overlaid; /* Which of the two the last move has used up. */
};

struct store_view *store_latest(struct store *store) {
    return &store->latest;
}

struct store_view *store_snapshot(struct store *store) {
    struct store_view *view = memory_resize(NULL, sizeof *view);
    *view = (struct store_view){store, rocks_snapshot_new(store->rocks), clock_steady_us()};
    return view;
}

void store_view_close(struct store_view *view) {
    if (view != NULL && view->snapshot != NULL) {
        if (view->overlay == NULL) {
            rocks_snapshot_free(view->store->rocks, view->snapshot);
        }
        free(view);
    }
}

bool store_view_is_wanted(const struct store_view *view) {
    return view->revocable_us < view->store->wanted_before_us;
}

static bool check_not_revoked(const struct store *store, int64_t revocable_us, struct error *err) {
    return revocable_us >= store->revoked_before_us ||
           error_set(err, ERROR_SNAPSHOT_TOO_OLD,
                     "the read has kept removed data on disk for too long, and has lost its snapshot; read less at "
                     "once, or raise the parameter eraseWithinSeconds");
}

bool store_get(struct store_view *view, struct store_table table, struct slice key, struct arena *arena,
               struct slice *value, struct error *err) {
    struct buffer full_key = {.arena = arena};
    store_set_key(&full_key, table, key);
    if (view->overlay != NULL && overlay_get(view, table.space, buffer_slice(&full_key), value)) {
        return true;
    }
    struct store *store = view->store;
    return check_not_revoked(store, view->revocable_us, err) &&
           (table.space == STORE_DOCUMENTS
                ? cache_get(store->cache, store->rocks, view->snapshot, buffer_slice(&full_key), arena, value, err)
                : rocks_get(store->rocks, view->snapshot, table.space, buffer_slice(&full_key), arena, value, err));
}

struct store_iterator *store_iterate(struct store_view *view, struct store_range range, enum store_walk walk) {
    struct store_iterator *iterator = memory_resize(NULL, sizeof *iterator);
    *iterator = (struct store_iterator){
        .view = *view,
        .table = range.table,
        .fill_left = view->store->config.cache_bytes / 3 * 2,
        .seeking = true,
        .backward = walk == STORE_BACKWARD,
    };
    store_set_key(&iterator->lower, range.table, range.lower);
    store_set_upper_key(&iterator->upper, range);
    if (slice_compare(buffer_slice(&iterator->upper), buffer_slice(&iterator->lower)) < 0) {
        buffer_set(&iterator->upper, buffer_slice(&iterator->lower));
    }
    buffer_set(&iterator->target, buffer_slice(iterator->backward ? &iterator->upper : &iterator->lower));
    struct rocks *rocks = view->store->rocks;
    bool fills_cache = walk != STORE_FORWARD_ONCE;
    bool leaps = view->snapshot != NULL && gaps_cover(range.table.space);
    if (leaps) {
        rocks_snapshot_retain(view->snapshot);
        iterator->leap =
            (struct gaps_search){rocks, view->snapshot, range.table.space, iterator->backward, fills_cache};
    }
    iterator->rocks = rocks_iterator_new(rocks, view->snapshot, range.table.space, buffer_slice(&iterator->lower),
                                         buffer_slice(&iterator->upper), fills_cache, leaps ? SKIPS_MAX : 0);
    return iterator;
}

void store_iterator_close(struct store_iterator *iterator) {
    if (iterator == NULL) {
        return;
    }
    rocks_iterator_free(iterator->rocks);
    if (iterator->leap.snapshot != NULL) {
        gaps_search_free(&iterator->leap);
        rocks_snapshot_free(iterator->leap.rocks, iterator->leap.snapshot);
    }
    buffer_free(&iterator->lower);
    buffer_free(&iterator->upper);
    buffer_free(&iterator->target);
    free(iterator);
}

void store_seek(struct store_iterator *iterator, struct slice key) {
    store_set_key(&iterator->target, iterator->table, key);
    iterator->seeking = true;
}

/* Makes the move that RocksDB has given up, or would give up. */
static bool leap(struct store_iterator *iterator, struct error *err) {
    struct slice lower = buffer_slice(&iterator->lower);
    struct slice upper = buffer_slice(&iterator->upper);
    struct slice target = buffer_slice(&iterator->target);
    buffer_set(&iterator->leap.lower, !iterator->backward && slice_compare(target, lower) > 0 ? target : lower);
    buffer_set(&iterator->leap.upper, iterator->backward && slice_compare(target, upper) < 0 ? target : upper);
    bool ok = gaps_search(&iterator->view.store->gaps, &iterator->leap, err);
    iterator->has_leapt = ok;
    return ok;
}

/* A leap must know where to start, and RocksDB forgets that when it gives up. */
static void aim_past(struct store_iterator *iterator, struct slice key) {
    iterator->target.size = 0;
    uint8_t *target = buffer_extend(&iterator->target, key.size + 1);
    memcpy(target, key.data, key.size);
    target[key.size] = 0;
    iterator->target.size -= iterator->backward;
}

static bool next_stored(struct store_iterator *iterator, bool steps, struct store_item *out, struct error *err) {
    struct slice target = buffer_slice(&iterator->target);
    bool is_foreseen = iterator->leap.is_foreseen = !iterator->has_moved && iterator->leap.snapshot != NULL &&
                                                    gaps_foresee(&iterator->view.store->gaps, &iterator->leap, target);
    iterator->has_moved = true;
    if (is_foreseen) {
        iterator->seeking = false;
    } else if (iterator->seeking || (steps && iterator->has_leapt)) {
        iterator->seeking = iterator->has_leapt = false;
        rocks_iterator_seek(iterator->rocks, target, iterator->backward);
    } else if (steps) {
        rocks_iterator_step(iterator->rocks, iterator->backward);
    }
    *out = (struct store_item){0};
    if (!check_not_revoked(iterator->view.store, iterator->view.revocable_us, err)) {
        return false;
    }
    if (iterator->leap.snapshot == NULL) {
        return rocks_iterator_read(iterator->rocks, &out->key, &out->value, err);
    }
    if (!iterator->has_leapt && (is_foreseen || rocks_iterator_gave_up(iterator->rocks)) && !leap(iterator, err)) {
        return false;
    }
    struct rocks_iterator *position = iterator->has_leapt ? iterator->leap.found : iterator->rocks;
    bool ok = position == NULL || rocks_iterator_read(position, &out->key, &out->value, err);
    if (out->key.data != NULL) {
        aim_past(iterator, out->key);
    }
    return ok;
}

static void move_in_overlay(struct store_iterator *iterator) {
    bool backward = iterator->backward;
    struct slice start = buffer_slice(backward ? &iterator->upper : &iterator->lower);
    struct slice from = iterator->seeking ? buffer_slice(&iterator->target) : iterator->overlaid.key;
    iterator->overlaid = overlay_find(&iterator->view, iterator->table.space,
                                      (slice_compare(from, start) < 0) != backward ? start : from,
                                      buffer_slice(backward ? &iterator->lower : &iterator->upper),
                                      backward            ? OVERLAY_BEFORE
                                      : iterator->seeking ? OVERLAY_AT_OR_AFTER
                                                          : OVERLAY_AFTER);
}

/* For a first move from the end of the range: aims it past a hole there, and returns that end. Else an empty slice. */
static struct slice skip_hole(struct store_iterator *iterator) {
    bool backward = iterator->backward;
    struct slice start = buffer_slice(backward ? &iterator->upper : &iterator->lower);
    struct slice end = buffer_slice(backward ? &iterator->lower : &iterator->upper);
    if (iterator->has_moved || !slice_equal(buffer_slice(&iterator->target), start)) {
        return (struct slice){0};
    }
    struct slice past = overlay_skip_hole(&iterator->view, iterator->table.space, start, backward);
    buffer_set(&iterator->target, (slice_compare(past, end) < 0) != backward ? past : end);
    return start;
}

/* The nearer of the stored item and the overlay's. The overlay wins a tie, and its deletes are passed over. */
static bool next_merged(struct store_iterator *iterator, struct store_item *out, struct error *err) {
    struct slice start = skip_hole(iterator);
    struct slice last_deleted = {0};
    size_t deleted_count = 0;
    for (;;) {
        if (iterator->seeking || iterator->gave_overlaid) {
            move_in_overlay(iterator);
        }
        if (!next_stored(iterator, iterator->gave_stored, out, err)) {
            return false;
        }
        struct slice key = iterator->overlaid.key;
        int order = key.data == NULL        ? 1
                    : out->key.data == NULL ? -1
                    : iterator->backward    ? slice_compare(out->key, key)
                                            : slice_compare(key, out->key);
        iterator->gave_overlaid = order <= 0;
        iterator->gave_stored = order >= 0;
        *out = iterator->gave_overlaid ? iterator->overlaid : *out;
        if (!iterator->gave_overlaid || out->value.data != NULL) {
            break;
        }
        last_deleted = key;
        deleted_count++;
    }
    if (start.size > 0 && deleted_count > SKIPS_MAX) {
        overlay_note_hole(&iterator->view, iterator->table.space, start, last_deleted, iterator->backward);
    }
    return true;
}

/* A scan of more than the cache holds would push out all else, and its own first blocks before the next scan. */
static void stop_filling(struct store_iterator *iterator) {
    struct gaps_search *leap = &iterator->leap;
    iterator->fill_left = SIZE_MAX;
    if (leap->fills_cache) {
        leap->fills_cache = false;
        rocks_iterator_free(iterator->rocks);
        iterator->rocks = rocks_iterator_new(leap->rocks, leap->snapshot, leap->space, buffer_slice(&iterator->lower),
                                             buffer_slice(&iterator->upper), false, SKIPS_MAX);
        iterator->seeking = true;
    }
}

/* The value is about to be read, and in a block of a file the next one follows it. */
static void prefetch(struct slice value) {
    size_t size = min_size(2 * value.size + CACHE_LINE_SIZE, PREFETCH_SIZE_MAX);
    for (size_t at = CACHE_LINE_SIZE; at < size; at += CACHE_LINE_SIZE) {
        __builtin_prefetch((const void *)((uintptr_t)value.data + at)); // NOLINT(performance-no-int-to-ptr)
    }
}

bool store_next(struct store_iterator *iterator, struct store_item *out, struct error *err) {
    if (iterator->fill_left == 0 && iterator->can_step) {
        stop_filling(iterator);
    }
    bool steps = iterator->can_step && !iterator->seeking;
    if (steps && rocks_iterator_advance(iterator->rocks, iterator->backward, &out->key, &out->value)) {
        prefetch(out->value);
        aim_past(iterator, out->key);
        iterator->fill_left -= min_size(iterator->fill_left, out->key.size + out->value.size);
        out->key = slice_after(out->key, TABLE_ID_SIZE);
        return check_not_revoked(iterator->view.store, iterator->view.revocable_us, err);
    }
    bool is_merged = iterator->view.overlay != NULL;
    bool ok = is_merged ? next_merged(iterator, out, err) : next_stored(iterator, !steps, out, err);
    iterator->can_step = out->key.data != NULL && !is_merged && !iterator->has_leapt;
    out->key = slice_after(out->key, out->key.data != NULL ? TABLE_ID_SIZE : 0);
    return ok;
}

bool store_last_key(struct store_view *view, struct store_table table, struct arena *arena, struct slice *key,
                    struct error *err) {
    struct store_iterator *iterator = store_iterate(view, (struct store_range){.table = table}, STORE_BACKWARD);
    struct store_item last;
    bool ok = store_next(iterator, &last, err);
    *key = arena_copy(arena, last.key);
    store_iterator_close(iterator);
    return ok;
}
