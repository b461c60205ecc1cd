#include "data/ddl/duplicate_search.h"

#include "base/key_table.h"
#include "data/core/state.h"
#include "data/read/survivors.h"
#include "data/schema/duplicate.h"
#include "data/schema/entry.h"
#include "data/schema/trim.h"
#include "data/ttl/held.h"
#include "data/ttl/sweep.h"
#include "doc/builder.h"
#include "store/view.h"

enum { VIOLATIONS_BYTES_MAX = 8 * MIB, KNOWN_BYTES_MAX = 32 * MIB };

/* What matters of a document that shares a key. It may share one for each element of an array, and is read once. */
struct holder {
    struct value id; /* Missing if the document has expired. */
    const struct survivors *survivors;
};

struct key_search {
    struct operation *op;
    struct collection *collection;
    const struct schema *schema;
    const struct index *index;
    struct store_view *view;
    int64_t horizon_ms;
    struct arena arena; /* For one document. */
    struct arena known_arena;
    struct key_table known; /* The holders that were read from this view, by record key. */
    struct buffer previous; /* The last entry's key, */
    size_t fields_size;     /* of which this much is its fields. */
    size_t holders;         /* Of those fields, so far; */
    size_t live_holders;    /* counted only once there are two. */
    bool has_held_duplicate;
    struct builder *violations; /* NULL to fail at the first. Else it has an element open while live_holders > 1. */
    struct buffer first_id;     /* A document with the _id of the first live holder. */
};

static void close_violation(struct key_search *search) {
    if (search->live_holders > 1) {
        builder_close(search->violations);
        builder_close(search->violations);
    }
    search->holders = search->live_holders = 0;
}

/* False once the list is full. */
static bool list_holder(struct key_search *search, struct value id) {
    if (search->live_holders == 1) {
        arena_reset(&search->arena);
        buffer_set(&search->first_id, document_with(&search->arena, document_empty(), "_id", id));
        return true;
    }
    if (search->live_holders == 2) {
        builder_open_document(search->violations, NULL);
        builder_open_array(search->violations, "ids");
        builder_add_all(search->violations, buffer_slice(&search->first_id));
    }
    builder_push(search->violations, id);
    return builder_size(search->violations) < VIOLATIONS_BYTES_MAX;
}

static bool fail_with_violations(struct key_search *search, struct error *err) {
    close_violation(search);
    error_fill(err, ERROR_CANNOT_CONVERT_INDEX_TO_UNIQUE,
               "index \"%s\" cannot become unique while the documents listed in \"violations\" share keys",
               search->index->name);
    err->details =
        document_with(&search->op->arena, document_empty(), "violations", builder_finish_value(search->violations));
    return false;
}

static void forget_holders(struct key_search *search) {
    arena_free(&search->known_arena);
    search->known = (struct key_table){.arena = &search->known_arena};
}

static bool read_document(struct key_search *search, struct slice record, struct slice *out, struct error *err) {
    struct record stored;
    arena_reset(&search->arena);
    bool ok = collection_get(search->collection, search->view, record, &search->arena, &stored, err);
    *out = ok ? stored.document : (struct slice){0};
    return ok;
}

static bool read_holder(struct key_search *search, struct slice record, struct holder *out, struct error *err) {
    struct slice stored;
    *out = (struct holder){value_missing()};
    if (!read_document(search, record, &stored, err)) {
        return false;
    }
    if (stored.size == 0 || deadline_has_passed(schema_deadline(search->schema, stored), search->horizon_ms)) {
        return true;
    }
    out->id = value_copy(&search->known_arena, document_get(stored, "_id"));
    struct slice trimmed = trim_document(search->schema, stored, search->horizon_ms, &search->arena);
    return trimmed.data == stored.data || survivors_find(search->index, record, (struct due_document){stored, trimmed},
                                                         &search->arena, &search->known_arena, &out->survivors, err);
}

/* *out lasts until the next call. */
static bool find_holder(struct key_search *search, struct slice record, struct holder **out, struct error *err) {
    const struct key_entry *known = key_table_find(&search->known, record);
    if (known != NULL) {
        *out = known->value;
        return true;
    }
    if (search->known_arena.size > KNOWN_BYTES_MAX) {
        forget_holders(search);
    }
    *out = ARENA_NEW(&search->known_arena, struct holder);
    key_table_add(&search->known, record, *out);
    return read_holder(search, record, *out, err);
}

static bool fail_with_duplicate(struct key_search *search, struct slice key, struct error *err) {
    struct slice document;
    if (read_document(search, slice_after(key, search->fields_size), &document, err)) {
        duplicate_fill_error(search->schema, search->index, document, slice_of(key.data, search->fields_size),
                             &search->op->arena, err);
    }
    return false;
}

static bool count_holder(struct key_search *search, struct slice key, struct error *err) {
    struct holder *holder = NULL;
    if (!find_holder(search, slice_after(key, search->fields_size), &holder, err)) {
        return false;
    }
    if (value_is_missing(holder->id) || !survivors_admit(holder->survivors, &(struct store_item){key})) {
        return true;
    }
    search->live_holders++;
    if (search->violations != NULL) {
        return list_holder(search, holder->id) || fail_with_violations(search, err);
    }
    return search->live_holders <= 1 || fail_with_duplicate(search, key, err);
}

static struct slice fields_in(const struct key_search *search, struct slice key) {
    return slice_of(key.data, entry_fields_size(search->index, key));
}

static bool check_entry(struct key_search *search, struct slice key, struct error *err) {
    struct slice fields = fields_in(search, key);
    bool ok = true;
    if (!slice_starts_with(buffer_slice(&search->previous), fields)) {
        close_violation(search);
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
    forget_holders(search);
    return ok;
}

static bool search_index(struct operation *op, struct collection *collection, const struct schema *schema,
                         const struct index *index, int64_t horizon_ms, struct builder *violations, struct error *err) {
    struct key_search search = {.op = op,
                                .collection = collection,
                                .schema = schema,
                                .index = index,
                                .horizon_ms = schema->steered ? horizon_ms : HORIZON_NONE,
                                .known = {.arena = &search.known_arena},
                                .previous = {.arena = &op->arena},
                                .violations = violations,
                                .first_id = {.arena = &op->arena}};
    struct buffer resume = {.arena = &op->arena};
    bool ok = true;
    do {
        ok = check_some(&search, &resume, err);
    } while (ok && resume.size > 0);
    arena_free(&search.arena);
    if (ok && violations != NULL && (search.live_holders > 1 || violations->level.count > 0)) {
        return fail_with_violations(&search, err);
    }
    return ok &&
           (!search.has_held_duplicate || held_refuse(schema, "have to remove, for their duplicate keys,", "", err));
}

bool duplicate_search(struct operation *op, struct collection *collection, const struct schema *schema,
                      const struct index *index, int64_t horizon_ms, struct error *err) {
    return search_index(op, collection, schema, index, horizon_ms, NULL, err);
}

bool duplicate_search_all(struct operation *op, struct collection *collection, const struct schema *schema,
                          const struct index *index, struct error *err) {
    struct builder violations = builder_array(&op->arena);
    int64_t horizon_ms = collection_horizon(collection);
    return sweep_collection(op, collection, horizon_ms, err) &&
           search_index(op, collection, schema, index, horizon_ms, &violations, err);
}
