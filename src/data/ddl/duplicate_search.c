#include "data/ddl/duplicate_search.h"

#include "data/core/state.h"
#include "data/schema/duplicate.h"
#include "data/schema/entry.h"
#include "data/schema/trim.h"
#include "data/ttl/held.h"
#include "store/view.h"

struct key_search {
    struct operation *op;
    struct collection *collection;
    const struct schema *schema;
    const struct index *index;
    struct store_view *view;
    int64_t horizon_ms;
    struct arena arena;     /* For one document. */
    struct buffer previous; /* The last entry's key, */
    size_t fields_size;     /* of which this much is its fields. */
    size_t holders;         /* Of those fields, so far; */
    size_t live_holders;    /* counted only once there are two. */
    bool has_held_duplicate;
};

static bool count_holder(struct key_search *search, struct slice key, struct error *err) {
    struct record holder;
    arena_reset(&search->arena);
    if (!collection_get(search->collection, search->view, slice_after(key, search->fields_size), &search->arena,
                        &holder, err)) {
        return false;
    }
    struct entries entries;
    struct slice trimmed = trim_document(search->schema, holder.document, search->horizon_ms, &search->arena);
    if (!entries_of(search->index, slice_after(key, search->fields_size), trimmed, &search->arena, &entries, err)) {
        return false;
    }
    search->live_holders +=
        !deadline_has_passed(schema_deadline(search->schema, holder.document), search->horizon_ms) &&
        entries_find(entries, key) != NULL;
    if (search->live_holders > 1) {
        duplicate_fill_error(search->schema, search->index, holder.document, slice_of(key.data, search->fields_size),
                             &search->op->arena, err);
    }
    return search->live_holders <= 1;
}

static struct slice fields_in(const struct key_search *search, struct slice key) {
    return slice_of(key.data, entry_fields_size(search->index, key));
}

static bool check_entry(struct key_search *search, struct slice key, struct error *err) {
    struct slice fields = fields_in(search, key);
    bool ok = true;
    if (!slice_starts_with(buffer_slice(&search->previous), fields)) {
        search->holders = search->live_holders = 0;
    } else {
        search->has_held_duplicate = true;
        ok = (search->holders > 1 || count_holder(search, buffer_slice(&search->previous), err)) &&
             count_holder(search, key, err);
    }
    search->holders++;
    search->fields_size = fields.size;
    buffer_set(&search->previous, key);
    return ok;
}

/* Checks the entries from *resume on, in one snapshot, until that is wanted back. The holders of one key are never
 * parted, and writers keep new duplicates out. *resume is empty once none is left. */
static bool check_some(struct key_search *search, struct buffer *resume, struct error *err) {
    search->view = store_snapshot(search->collection->engine->store);
    struct store_range range = {index_table(search->collection, search->index), buffer_slice(resume)};
    struct store_iterator *iterator = store_iterate(search->view, range, STORE_FORWARD_ONCE);
    struct store_item item = {0};
    bool ok = true;
    while (ok && (ok = operation_check(search->op, err) && store_next(iterator, &item, err)) && item.key.data != NULL &&
           (!store_view_is_wanted(search->view) ||
            slice_starts_with(buffer_slice(&search->previous), fields_in(search, item.key)))) {
        ok = check_entry(search, item.key, err);
    }
    buffer_set(resume, item.key.data != NULL ? item.key : (struct slice){0});
    store_iterator_close(iterator);
    store_view_close(search->view);
    return ok;
}

bool duplicate_search(struct operation *op, struct collection *collection, const struct schema *schema,
                      const struct index *index, int64_t horizon_ms, struct error *err) {
    struct key_search search = {.op = op,
                                .collection = collection,
                                .schema = schema,
                                .index = index,
                                .horizon_ms = schema->steered ? horizon_ms : HORIZON_NONE,
                                .previous = {.arena = &op->arena}};
    struct buffer resume = {.arena = &op->arena};
    bool ok = true;
    do {
        ok = check_some(&search, &resume, err);
    } while (ok && resume.size > 0);
    arena_free(&search.arena);
    return ok &&
           (!search.has_held_duplicate || held_refuse(schema, "have to remove, for their duplicate keys,", "", err));
}
