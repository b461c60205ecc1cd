#include "store/view.h"

#include "base/memory.h"
#include "store/internal.h"

struct store_iterator {
    rocksdb_iterator_t *rocks;
    rocksdb_readoptions_t *options; /* It points at the bounds, and the iterator at it. */
    struct store_table table;
    struct buffer lower, upper;
    struct buffer target; /* Where the next move goes, if `seeking`. */
    bool seeking;
    bool backward;
};

struct store_view *store_latest(struct store *store) {
    return &store->latest;
}

struct store_view *store_snapshot(struct store *store) {
    struct store_view *view = memory_resize(NULL, sizeof *view);
    *view = (struct store_view){
        .store = store,
        .snapshot = rocksdb_create_snapshot(store->db),
        .options = rocksdb_readoptions_create(),
    };
    rocksdb_readoptions_set_snapshot(view->options, view->snapshot);
    return view;
}

void store_view_close(struct store_view *view) {
    if (view != NULL && view->snapshot != NULL) {
        rocksdb_readoptions_destroy(view->options);
        rocksdb_release_snapshot(view->store->db, view->snapshot);
        free(view);
    }
}

bool store_get(struct store_view *view, struct store_table table, struct slice key, struct arena *arena,
               struct slice *value, struct error *err) {
    struct buffer full_key = {.arena = arena};
    store_set_key(&full_key, table, key);
    char *failure = NULL;
    rocksdb_pinnableslice_t *pinned = rocksdb_get_pinned_cf(
        view->store->db, view->options, view->store->spaces[table.space], ROCKSDB_ARGS(full_key), &failure);
    *value = (struct slice){0};
    if (pinned != NULL) {
        size_t size = 0;
        const char *data = rocksdb_pinnableslice_value(pinned, &size);
        *value = arena_copy(arena, slice_of(data, size));
        rocksdb_pinnableslice_destroy(pinned);
    }
    return store_check(failure, "read", err);
}

struct store_iterator *store_iterate(struct store_view *view, struct store_range range, enum store_walk walk) {
    struct store_iterator *iterator = memory_resize(NULL, sizeof *iterator);
    *iterator = (struct store_iterator){
        .options = rocksdb_readoptions_create(),
        .table = range.table,
        .seeking = true,
        .backward = walk == STORE_BACKWARD,
    };
    store_set_key(&iterator->lower, range.table, range.lower);
    store_set_upper_key(&iterator->upper, range);
    if (slice_compare(buffer_slice(&iterator->upper), buffer_slice(&iterator->lower)) < 0) {
        buffer_set(&iterator->upper, buffer_slice(&iterator->lower));
    }
    buffer_set(&iterator->target, buffer_slice(iterator->backward ? &iterator->upper : &iterator->lower));

    rocksdb_readoptions_set_snapshot(iterator->options, view->snapshot);
    rocksdb_readoptions_set_fill_cache(iterator->options, walk != STORE_FORWARD_ONCE);
    rocksdb_readoptions_set_iterate_lower_bound(iterator->options, ROCKSDB_ARGS(iterator->lower));
    rocksdb_readoptions_set_iterate_upper_bound(iterator->options, ROCKSDB_ARGS(iterator->upper));
    iterator->rocks =
        rocksdb_create_iterator_cf(view->store->db, iterator->options, view->store->spaces[range.table.space]);
    return iterator;
}

void store_iterator_close(struct store_iterator *iterator) {
    if (iterator == NULL) {
        return;
    }
    rocksdb_iter_destroy(iterator->rocks);
    rocksdb_readoptions_destroy(iterator->options);
    buffer_free(&iterator->lower);
    buffer_free(&iterator->upper);
    buffer_free(&iterator->target);
    free(iterator);
}

void store_seek(struct store_iterator *iterator, struct slice key) {
    store_set_key(&iterator->target, iterator->table, key);
    iterator->seeking = true;
}

static struct slice current_key(const struct store_iterator *iterator) {
    size_t size = 0;
    const char *data = rocksdb_iter_key(iterator->rocks, &size);
    return slice_of(data, size);
}

static void seek_before_target(struct store_iterator *iterator) {
    rocksdb_iter_seek_for_prev(iterator->rocks, ROCKSDB_ARGS(iterator->target));
    if (rocksdb_iter_valid(iterator->rocks) && slice_equal(current_key(iterator), buffer_slice(&iterator->target))) {
        rocksdb_iter_prev(iterator->rocks);
    }
}

static void move(struct store_iterator *iterator) {
    if (iterator->seeking) {
        iterator->seeking = false;
        if (iterator->backward) {
            seek_before_target(iterator);
        } else {
            rocksdb_iter_seek(iterator->rocks, ROCKSDB_ARGS(iterator->target));
        }
    } else if (rocksdb_iter_valid(iterator->rocks)) {
        (iterator->backward ? rocksdb_iter_prev : rocksdb_iter_next)(iterator->rocks);
    }
}

bool store_next(struct store_iterator *iterator, struct store_item *out, struct error *err) {
    move(iterator);
    if (!rocksdb_iter_valid(iterator->rocks)) {
        *out = (struct store_item){0};
        char *failure = NULL;
        rocksdb_iter_get_error(iterator->rocks, &failure);
        return store_check(failure, "read", err);
    }
    out->key = slice_after(current_key(iterator), TABLE_ID_SIZE);
    out->value.data = (const uint8_t *)rocksdb_iter_value(iterator->rocks, &out->value.size);
    return true;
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
