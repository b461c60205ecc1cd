#include "data/adjacent.h"

#include "base/thread.h"
#include "data/extent.h"

struct half {
    struct store_view *view;
    struct store_table table;
    const struct slice *keys;
    size_t count;
    size_t length;
    bool ok;
    struct error err;
};

static void *measure(void *argument) {
    struct half *half = argument;
    struct arena arena = {0};
    struct store_range range = {half->table, half->keys[0], key_successor(&arena, half->keys[half->count - 1])};
    struct store_iterator *iterator = store_iterate(half->view, range, STORE_FORWARD_ONCE);
    struct store_item item;
    size_t length = 0;
    bool ok = true;
    while (length < half->count && (ok = store_next(iterator, &item, &half->err)) &&
           slice_equal(item.key, half->keys[length])) {
        length++;
    }
    half->length = length;
    half->ok = ok;
    store_iterator_close(iterator);
    arena_free(&arena);
    return NULL;
}

bool adjacent_count(struct store_view *view, struct store_table table, const struct slice *keys, size_t count,
                    size_t *length, struct error *err) {
    /* The halves share the middle key, so that no gap lies between them. */
    size_t middle = count / 2;
    struct half first = {view, table, keys, middle + 1};
    struct half second = {view, table, keys + middle, count - middle};
    pthread_t thread;
    bool has_helper = thread_start(&thread, "adjacent", measure, &second, &second.err);
    measure(&first);
    if (has_helper) {
        pthread_join(thread, NULL);
    } else {
        measure(&second);
    }
    if (!first.ok || !second.ok) {
        *err = first.ok ? second.err : first.err;
        return false;
    }
    *length = first.length < first.count ? first.length : middle + second.length;
    return true;
}
