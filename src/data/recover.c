#include "data/recover.h"

#include "base/clock.h"
#include "base/logger.h"
#include "data/core/garbage_note.h"
#include "data/core/schema_lock.h"
#include "data/ddl/names.h"
#include "data/ddl/rekey.h"
#include "data/series/pack.h"
#include "store/view.h"

static bool load_counters(struct collection *collection, struct error *err) {
    struct arena arena = {0};
    struct slice stored;
    bool ok = store_get(store_latest(collection->engine->store), META_TABLE(META_COUNTERS), ID_KEY(collection->id),
                        &arena, &stored, err);
    struct store_counters counters = store_counters_decode(stored);
    collection->documents = counters.values[COUNTER_DOCUMENTS];
    collection->bytes = counters.values[COUNTER_BYTES];
    if (counters.values[COUNTER_GARBAGE_BYTES] > 0) {
        collection->garbage = (struct garbage){
            .bytes = counters.values[COUNTER_GARBAGE_BYTES], .since_us = clock_steady_us(), .anywhere = true};
        alarm_set(&collection->engine->reclaimer_alarm, ALARM_NOW);
    }
    arena_free(&arena);
    return ok;
}

static bool load_collection(struct engine *engine, struct store_item item, struct error *err) {
    struct definition definition;
    const struct schema *schema = NULL;
    if (!definition_decode(item.value, &definition, err) || !schema_new(&definition, NULL, &schema, err)) {
        return false;
    }
    struct collection *collection = collection_new(engine, load_be32(item.key.data), schema);
    catalog_add(engine, collection);
    catalog_note_ids(engine, collection->id, schema);
    return load_counters(collection, err);
}

static bool load_dropped(struct engine *engine, struct store_item item, UNUSED struct error *err) {
    catalog_note_ids(engine, load_be32(item.key.data), NULL);
    garbage_note_drop(engine);
    return true;
}

static bool load_table(struct engine *engine, struct store_table table,
                       bool (*load)(struct engine *, struct store_item, struct error *), struct error *err) {
    struct store_iterator *iterator =
        store_iterate(store_latest(engine->store), (struct store_range){.table = table}, STORE_FORWARD);
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    while (ok && item.key.data != NULL) {
        ok = load(engine, item, err) && store_next(iterator, &item, err);
    }
    store_iterator_close(iterator);
    return ok;
}

static bool undo_unfinished(struct operation *op, struct collection *collection, const struct schema *schema,
                            struct error *err) {
    if (value_is_true(document_get(schema->options, "temp"))) {
        return catalog_drop(op, collection, err);
    }
    for (size_t i = 0; i < schema->index_count; i++) {
        if (schema->indexes[i].state != INDEX_READY) {
            logger_write(LOGGER_WARNING, "INDEX",
                         "undoing the unfinished build of index \"%s\" on \"%s\"; create it again",
                         schema->indexes[i].name, schema->ns);
            return schema_lock_undo_build(collection, err);
        }
    }
    return true;
}

bool recover_catalog(struct engine *engine, struct error *err) {
    return load_table(engine, META_TABLE(META_CATALOG), load_collection, err) &&
           load_table(engine, META_TABLE(META_DROPPED), load_dropped, err);
}

static bool recover_collection(struct operation *op, struct collection *collection, struct error *err) {
    const struct schema *schema = collection_schema(collection);
    bool ok = undo_unfinished(op, collection, schema, err);
    /* A failed rekey disables only this collection. The server still starts, so that a full disk can be cleared. */
    struct error failure;
    if (ok && !rekey_collection(op, collection, &failure) && failure.code != ERROR_NAMESPACE_NOT_FOUND) {
        logger_write(LOGGER_ERROR, "INDEX", "\"%s\" cannot be used until a restart or an election rekeys it: %s",
                     schema->ns, failure.message);
    }
    pack_look_for_rows(collection);
    schema_release(schema);
    return ok;
}

bool recover_undo_unfinished(struct engine *engine, struct error *err) {
    struct operation op;
    operation_attach(&op, engine->operations, "Recovery", NULL);
    bool ok = catalog_visit(&op, engine, recover_collection, err);
    operation_detach(&op);
    return ok;
}
