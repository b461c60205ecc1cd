#include "data/ttl/adjacent.h"

#include "base/thread.h"
#include "data/core/bulk.h"

enum { KEYS_A_PAUSE = 32, PROBE_KEYS = 16 };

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
        if (++at % KEYS_A_PAUSE == 0) {
            store_give_way(list->store);
        }
    }
    *length = at - from;
    return ok;
}

bool adjacent_probe(struct adjacent_keys list, bool *seem_adjacent, struct error *err) {
    *seem_adjacent = false;
    if (list.count < BULK_RANGE_KEYS_MIN) {
        return true;
    }
    list.keys += list.count / 2;
    list.count = PROBE_KEYS;
    struct arena arena = {0};
    struct store_iterator *iterator = adjacent_iterate(&list, &arena);
    size_t length = 0;
    bool ok = adjacent_run(&list, iterator, 0, &length, err);
    store_iterator_close(iterator);
    arena_free(&arena);
    *seem_adjacent = ok && length == list.count;
    return ok;
}

struct half {
    struct adjacent_keys list;
    void (*finish)(void *context);
    struct slice next; /* The key that follows it in the whole list, if any. */
    size_t length;
    bool reaches_next;
    bool ok;
    struct error err;
};

static void *measure(void *argument) {
    struct half *half = argument;
    struct arena arena = {0};
    struct adjacent_keys with_next = half->list;
    with_next.count += half->next.size > 0;
    struct store_iterator *iterator = adjacent_iterate(&with_next, &arena);
    struct store_item item = {0};
    half->ok = adjacent_run(&half->list, iterator, 0, &half->length, &half->err) &&
               (half->length < half->list.count || store_next(iterator, &item, &half->err));
    half->reaches_next = slice_equal(item.key, half->next);
    store_iterator_close(iterator);
    arena_free(&arena);
    if (half->finish != NULL) {
        half->finish(half->list.context);
    }
    return NULL;
}

bool adjacent_first_run(const struct adjacent_keys *list, struct adjacent_halves *halves, size_t *length,
                        struct error *err) {
    size_t middle = list->count / 2;
    struct half first = {*list, halves->finish, list->keys[middle]};
    first.list.count = middle;
    first.list.context = halves->contexts[0];
    struct half second = {*list, halves->finish};
    second.list.keys += middle;
    second.list.count -= middle;
    second.list.context = halves->contexts[1];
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
    halves->reaches_second = first.reaches_next;
    *length = first.length + (first.reaches_next ? second.length : 0);
    return true;
}
