#include "base/clock.h"
#include "base/memory.h"
#include "data/core/state.h"
#include "data/schema/definition.h"
#include "data/schema/frontier.h"
#include "store/compact.h"

enum { LOGGED_KEY_BYTES = 24 }; /* About what the write-ahead log adds to a document. */

struct collection *collection_new(struct engine *engine, uint32_t id, const struct schema *schema) {
    struct collection *collection = memory_zeroed(sizeof *collection);
    collection->engine = engine;
    collection->id = id;
    collection->references = 1;
    collection->hidden_until_ms = HORIZON_NONE;
    collection->moves.removed_until_ms = HORIZON_NONE;
    collection->ns = memory_copy_text(schema->ns);
    collection->schema = schema;
    collection->is_series = schema->series != NULL;
    lock_table_init(&collection->locks);
    pthread_mutex_init(&collection->mutex, NULL);
    return collection;
}

struct collection *collection_retain(struct collection *collection) {
    collection->references++;
    return collection;
}

void collection_release(struct collection *collection) {
    if (collection == NULL || --collection->references > 0) {
        return;
    }
    schema_release(collection->schema);
    buffer_free(&collection->highest);
    buffer_free(&collection->oldest);
    extent_free(&collection->garbage.records);
    free(collection->moves.slots);
    free(collection->ns);
    free(collection);
}

bool collection_fail_dropped(const struct collection *collection, struct error *err) {
    return error_set(err, ERROR_NAMESPACE_NOT_FOUND, "collection \"%s\" has been dropped", collection->schema->ns);
}

void collection_note_change(struct collection *collection) {
    collection->last_change = ++collection->engine->schema_changes;
}

bool collection_get(const struct collection *collection, struct store_view *view, struct slice key, struct arena *arena,
                    struct record *out, struct error *err) {
    struct slice stored = {0};
    bool ok = store_get(view, documents_table(collection), key, arena, &stored, err);
    *out = record_decode(stored);
    return ok;
}

struct engine *collection_engine(const struct collection *collection) {
    return collection->engine;
}

bool collection_is_series(const struct collection *collection) {
    return collection != NULL && collection->is_series;
}

const struct schema *collection_schema(struct collection *collection) {
    pthread_mutex_lock(&collection->locks.mutex);
    const struct schema *schema = schema_retain(collection->schema);
    pthread_mutex_unlock(&collection->locks.mutex);
    return schema;
}

struct collection_size collection_size(const struct collection *collection) {
    return (struct collection_size){.documents = collection->documents, .bytes = collection->bytes};
}

bool collection_has_backlog(struct collection *collection) {
    const struct schema *schema = collection_schema(collection);
    bool has_backlog =
        schema->expires && deadline_has_passed(frontier_of_schema(schema), collection_horizon(collection));
    schema_release(schema);
    return has_backlog;
}

/* RocksDB knows only the mean size of all the collections' writes, and documents differ a thousandfold. Deletes and
 * patches are much smaller than a document, so what exceeds the collection's size goes by RocksDB's mean. */
static int64_t unflushed_document_bytes(const struct collection *collection, struct store_unflushed unflushed) {
    struct collection_size size = collection_size(collection);
    if (size.documents <= 0 || collection->is_series) {
        return unflushed.bytes;
    }
    int64_t whole = unflushed.writes * (size.bytes / size.documents + LOGGED_KEY_BYTES);
    return min_int64(whole, max_int64(size.bytes + size.documents * LOGGED_KEY_BYTES, unflushed.bytes));
}

int64_t collection_disk_bytes(struct collection *collection, const struct index *index) {
    if (index != NULL && index->primary) {
        return 0;
    }
    struct store_range range = {.table = index_table(collection, index)};
    struct store_unflushed unflushed = store_range_unflushed(collection->engine->store, range);
    return store_range_bytes(collection->engine->store, range) +
           (index == NULL ? unflushed_document_bytes(collection, unflushed) : unflushed.bytes);
}

int64_t collection_total_disk_bytes(struct collection *collection, const struct schema *schema) {
    int64_t bytes = collection_disk_bytes(collection, NULL);
    for (size_t i = 0; i < schema->index_count; i++) {
        bytes += collection_disk_bytes(collection, &schema->indexes[i]);
    }
    return bytes;
}

uint64_t collection_insert_count(struct collection *collection) {
    return collection->insert_count;
}

bool collection_await_insert(struct operation *op, struct collection *collection, uint64_t seen, int64_t timeout_ms,
                             struct error *err) {
    struct lock_table *locks = &collection->locks;
    int64_t until_us = clock_steady_us() + min_int64(timeout_ms, INT32_MAX) * 1000;
    bool ok = true;
    pthread_mutex_lock(&locks->mutex);
    while (ok && collection->insert_count == seen && !collection->dropped && clock_steady_us() < until_us) {
        ok = operation_wait(op, &locks->released, &locks->mutex, err);
    }
    pthread_mutex_unlock(&locks->mutex);
    return ok;
}
