#include "data/read/due.h"

#include "data/schema/trim.h"
#include "data/ttl/dates.h"

static void open_next_index(struct due_walk *walk) {
    struct read *read = walk->read;
    const struct index *index = &read->schema->indexes[__builtin_ctzll(walk->indexes_left)];
    struct arena arena = {0};
    struct store_range due =
        index_deadlines_between(read->collection, index, read->frontier_ms, read->horizon_ms, &arena);
    walk->iterator = store_iterate(read->view, due, STORE_FORWARD);
    walk->indexes_left &= walk->indexes_left - 1;
    arena_free(&arena);
}

bool due_walk_next(struct due_walk *walk, struct slice *record, struct error *err) {
    *record = (struct slice){0};
    while (walk->iterator != NULL || walk->indexes_left != 0) {
        if (walk->iterator == NULL) {
            open_next_index(walk);
        }
        struct store_item item;
        if (!operation_check(walk->read->op, err) || !store_next(walk->iterator, &item, err)) {
            return false;
        }
        if (item.key.data != NULL) {
            *record = slice_after(item.key, KEY_DATE_SIZE);
            break;
        }
        due_walk_end(walk);
    }
    return true;
}

void due_walk_end(struct due_walk *walk) {
    store_iterator_close(walk->iterator);
    walk->iterator = NULL;
}

bool due_fetch(struct read *read, struct slice record, struct arena *arena, struct due_document *out,
               struct error *err) {
    struct record stored;
    if (!collection_get(read->collection, read->view, record, arena, &stored, err)) {
        return false;
    }
    read->op->counts.docs_examined++;
    struct slice trimmed = trim_document(read->schema, stored.document, read->horizon_ms, arena);
    *out = (struct due_document){stored.document, trimmed.data != stored.document.data ? trimmed : (struct slice){0}};
    return true;
}
