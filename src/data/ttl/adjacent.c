#include "data/ttl/adjacent.h"

#include "base/thread.h"
#include "data/schema/extent.h"

struct store_iterator *adjacent_iterate(const struct adjacent_keys *list, struct arena *arena) {
    struct store_range range = {list->table, list->keys[0], key_successor(arena, list->keys[list->count - 1])};
    return store_iterate(list->view, range, STORE_FORWARD_ONCE);
}

bool adjacent_run(const struct adjacent_keys *list, struct store_iterator *iterator, size_t from, size_t *length,
                  struct error *err) {
    store_seek(iterator, list->keys[from]);
    struct store_item item;
    size_t at = from;
    bool ok = true;
    while (at < list->count && (ok = store_next(iterator, &item, err)) && slice_equal(item.key, list->keys[at]) &&
           (ok = list->visit == NULL || list->visit(list->context, item, err))) {
        at++;
    }
    *length = at - from;
    return ok;
}

struct half {
    struct adjacent_keys list;
    size_t length;
    bool ok;
    struct error err;
};

static void *measure(void *argument) {
    struct half *half = argument;
    struct arena arena = {0};
    struct store_iterator *iterator = adjacent_iterate(&half->list, &arena);
    half->ok = adjacent_run(&half->list, iterator, 0, &half->length, &half->err);
    store_iterator_close(iterator);
    arena_free(&arena);
    return NULL;
}

bool adjacent_first_run(const struct adjacent_keys *list, size_t *length, struct error *err) {
    /* The halves share the middle key, so that no gap lies between them. */
    size_t middle = list->count / 2;
    struct half first = {{list->view, list->table, list->keys, middle + 1}};
    struct half second = {{list->view, list->table, list->keys + middle, list->count - middle}};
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
    *length = first.length < first.list.count ? first.length : middle + second.length;
    return true;
}
