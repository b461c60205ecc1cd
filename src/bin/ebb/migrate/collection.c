/* The collections of a migration, and their sets of ids. */
#include "bin/ebb/migrate/migration.h"

enum { FILTER_IDS_MAX = 5000, FILTER_BYTES_MAX = MIB };

void id_set_add(struct id_set *set, struct slice id) {
    struct key_entry *entry = key_table_find(&set->table, id);
    set->count += entry == NULL || entry->value == NULL;
    set->table.arena = &set->arena;
    if (entry == NULL) {
        key_table_add(&set->table, id, set);
    } else {
        entry->value = set;
    }
}

void id_set_remove(struct id_set *set, struct slice id) {
    if (id_set_has(set, id)) {
        key_table_find(&set->table, id)->value = NULL;
        if (--set->count == 0) {
            id_set_clear(set);
        }
    }
}

bool id_set_has(const struct id_set *set, struct slice id) {
    const struct key_entry *entry = key_table_find(&set->table, id);
    return entry != NULL && entry->value != NULL;
}

void id_set_clear(struct id_set *set) {
    arena_free(&set->arena);
    *set = (struct id_set){0};
}

struct slice id_of(struct arena *arena, struct slice document) {
    return DOCUMENT(arena, {"_id", document_get(document, "_id")}).bytes;
}

struct value id_filter(struct key_entry **next, struct arena *arena) {
    struct builder ids = builder_array(arena);
    for (int count = 0; *next != NULL && count < FILTER_IDS_MAX; *next = (*next)->next, count++) {
        if (count > 0 && builder_size(&ids) + (*next)->key_size > FILTER_BYTES_MAX) {
            break;
        }
        if ((*next)->value != NULL) {
            builder_push(&ids, document_get(key_of(*next), "_id"));
        }
    }
    return DOCUMENT(arena, {"_id", DOCUMENT(arena, {"$in", builder_finish_value(&ids)})});
}

struct collection *collection_find(const struct migration *migration, const char *ns) {
    const struct key_entry *entry = key_table_find(&migration->collections, slice_from_text(ns));
    return entry != NULL ? entry->value : NULL;
}

struct collection *collection_get(struct migration *migration, const char *ns) {
    struct collection *collection = collection_find(migration, ns);
    if (collection == NULL) {
        collection = ARENA_NEW(&migration->arena, struct collection);
        key_table_add(&migration->collections, slice_from_text(ns), collection);
    }
    return collection;
}

bool collection_is_followed(const struct collection *collection) {
    const struct definition *definition = &collection->definition;
    return definition->kind == KIND_VIEW ||
           (definition->kind != KIND_SERIES && strcmp(definition->database, "admin") != 0 &&
            strcmp(definition->name, "system.js") != 0);
}

void collection_start_over(struct collection *collection) {
    collection->state = UNCOMPARED;
    collection->was_compared = false;
    collection->rest_until_us = 0;
    id_set_clear(&collection->stale);
    id_set_clear(&collection->suspects);
}

void collection_note_write(struct migration *migration, const struct collection *collection, int64_t at_us) {
    if (at_us > migration->written_us) {
        migration->written_us = at_us;
        migration->written = collection;
    }
}

struct scan collection_scan(const struct collection *collection, const struct side *side, struct value options,
                            struct arena *arena) {
    const struct definition *definition = &collection->definition;
    return scan_find(side, arena_format(arena, "%s", definition->database), arena_format(arena, "%s", definition->name),
                     options, arena);
}

/* Unlike $gte, `min` goes on into the ids of other types. mongod refuses MaxKey as a `min`, but that is the last id of
 * all, so a filter finds it. */
struct value collection_by_id(struct arena *arena, struct slice from) {
    if (document_get(from, "_id").type == BSON_TYPE_MAXKEY) {
        return DOCUMENT(arena, {"filter", DOCUMENT(arena, {"_id", DOCUMENT(arena, {"$type", value_text("maxKey")})})});
    }
    return DOCUMENT(arena, {"hint", DOCUMENT(arena, {"_id", value_int32(1)})},
                    {"min", from.size > 0 ? value_document(from) : value_missing()});
}

void collection_free(struct collection *collection) {
    collection_start_over(collection);
    arena_free(&collection->arena);
}
