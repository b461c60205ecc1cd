/* doc/bucket/pack.c: makes buckets that mongod takes, and answers rightly from.
 *
 * mongod passes over a bucket by control.min and control.max, which hold the least and greatest value at each path,
 * inside documents and arrays too. It also relies on the values at one path being of one class. */
#include <stdio.h>

#include "doc/bucket/bucket.h"
#include "doc/compare.h"
#include "doc/expr/calendar.h"
#include "doc/layout.h"

enum { PACKED_READINGS_MAX = 1000, PACKED_SIZE_MAX = 125 * KIB }; /* As in mongod. */
enum { LEAST, GREATEST };

struct bucket_path {
    struct slice name;
    struct value ends[2];             /* Of a document or an array, only the type counts. */
    struct bucket_path *first, *last; /* The paths inside it, in the order in which they came. */
    struct bucket_path *next;
    struct builder *column; /* At the top level. */
};

/* Leaves its key in packer->key. */
static struct bucket_path *find_path(struct bucket_packer *packer, const struct bucket_path *parent,
                                     struct slice name) {
    uintptr_t address = (uintptr_t)parent;
    buffer_set(&packer->key, slice_of(&address, sizeof address));
    buffer_add(&packer->key, name);
    struct key_entry *entry = key_table_find(&packer->paths, buffer_slice(&packer->key));
    return entry != NULL ? entry->value : NULL;
}

static bool is_of_class(const struct bucket_path *path, struct value value) {
    return value_class_of(path->ends[LEAST].type) == value_class_of(value.type);
}

static bool keeps_classes(struct bucket_packer *packer, const struct bucket_path *parent, struct slice document) {
    FOR_EACH_FIELD (field, document) {
        const struct bucket_path *path = find_path(packer, parent, field.name);
        if (path != NULL && (!is_of_class(path, field.value) ||
                             (value_is_container(field.value) && !keeps_classes(packer, path, field.value.bytes)))) {
            return false;
        }
    }
    return true;
}

/* The path borrows the name and the value. */
static struct bucket_path *note_value(struct bucket_packer *packer, struct bucket_path *parent, struct slice name,
                                      struct value value) {
    struct bucket_path *path = find_path(packer, parent, name);
    if (path == NULL) {
        path = ARENA_NEW(&packer->arena, struct bucket_path);
        *path = (struct bucket_path){.name = name, .ends = {value, value}};
        key_table_add(&packer->paths, buffer_slice(&packer->key), path);
        *(parent->last != NULL ? &parent->last->next : &parent->first) = path;
        parent->last = path;
    }
    if (!is_of_class(path, value)) {
        return path; /* A document has one name twice. */
    }
    if (value_is_container(value)) {
        FOR_EACH_FIELD (field, value.bytes) {
            note_value(packer, path, field.name, field.value);
        }
    } else if (value_compare(value, path->ends[LEAST], packer->format->collation) < 0) {
        path->ends[LEAST] = value;
    } else if (value_compare(value, path->ends[GREATEST], packer->format->collation) > 0) {
        path->ends[GREATEST] = value;
    }
    return path;
}

static void open_bucket(struct bucket_packer *packer, int64_t time_ms, struct value meta) {
    int64_t rounding_ms = packer->format->rounding_ms;
    packer->paths = (struct key_table){.arena = &packer->arena};
    packer->root = ARENA_NEW(&packer->arena, struct bucket_path);
    packer->meta = value_copy(&packer->arena, meta);
    packer->start_ms = add_saturating(time_ms, -((time_ms % rounding_ms + rounding_ms) % rounding_ms));
    packer->size = 0;
}

static bool fits(struct bucket_packer *packer, struct slice reading, int64_t time_ms, struct value meta) {
    return packer->count < PACKED_READINGS_MAX && packer->size + reading.size <= PACKED_SIZE_MAX &&
           time_ms >= packer->start_ms && time_ms < add_saturating(packer->start_ms, packer->format->span_ms) &&
           value_identical(meta, packer->meta) && keeps_classes(packer, packer->root, reading);
}

bool bucket_add(struct bucket_packer *packer, struct slice reading) {
    struct value meta_field = packer->format->meta_field;
    struct value meta = value_is_missing(meta_field) ? meta_field : document_find(reading, meta_field.bytes);
    int64_t time_ms = document_find(reading, packer->format->time_field).int64;
    if (packer->count == 0) {
        open_bucket(packer, time_ms, meta);
    } else if (!fits(packer, reading, time_ms, meta)) {
        return false;
    }
    char row_name[sizeof "18446744073709551615"];
    snprintf(row_name, sizeof row_name, "%zu", packer->count++);
    packer->size += reading.size;
    FOR_EACH_FIELD (field, arena_copy(&packer->arena, reading)) {
        if (value_identical(value_string(field.name), meta_field)) {
            continue;
        }
        struct bucket_path *path = note_value(packer, packer->root, field.name, field.value);
        if (path->column == NULL) {
            path->column = ARENA_NEW(&packer->arena, struct builder);
            *path->column = builder_document(&packer->arena);
        }
        builder_add(path->column, row_name, field.value);
    }
    return true;
}

static void add_ends(struct builder *out, struct slice name, bson_type_t type, const struct bucket_path *parent,
                     int end) {
    builder_open_field(out, name, type);
    for (const struct bucket_path *path = parent->first; path != NULL; path = path->next) {
        if (value_is_container(path->ends[end])) {
            add_ends(out, path->name, path->ends[end].type, path, end);
        } else {
            builder_add_field(out, path->name, path->ends[end]);
        }
    }
    builder_close(out);
}

struct slice bucket_finish(struct bucket_packer *packer, struct arena *arena) {
    if (packer->count == 0) {
        return (struct slice){0};
    }
    uint8_t id[OID_SIZE];
    store_be32(id, (uint32_t)(packer->start_ms / SECOND_MS));
    store_be64(id + sizeof(uint32_t), packer->serial++);
    find_path(packer, packer->root, packer->format->time_field)->ends[LEAST] = value_date(packer->start_ms);

    struct builder bucket = builder_document(arena);
    builder_add(&bucket, "_id", (struct value){.type = BSON_TYPE_OID, .bytes = slice_of(id, sizeof id)});
    builder_open_document(&bucket, "control");
    builder_add(&bucket, "version", value_int32(1));
    add_ends(&bucket, slice_from_text("min"), BSON_TYPE_DOCUMENT, packer->root, LEAST);
    add_ends(&bucket, slice_from_text("max"), BSON_TYPE_DOCUMENT, packer->root, GREATEST);
    builder_close(&bucket);
    builder_add(&bucket, "meta", packer->meta);
    builder_open_document(&bucket, "data");
    for (const struct bucket_path *path = packer->root->first; path != NULL; path = path->next) {
        builder_add_field(&bucket, path->name, builder_finish_value(path->column));
    }
    builder_close(&bucket);
    arena_reset(&packer->arena);
    packer->count = 0;
    return builder_finish(&bucket);
}

void bucket_packer_free(struct bucket_packer *packer) {
    arena_free(&packer->arena);
    buffer_free(&packer->key);
}

/* Every field but the meta field stands in control.min, in control.max and in its column. */
size_t bucket_size_of_one(struct slice reading, size_t meta_size) {
    enum { FRAME_SIZE = 80, COLUMN_FRAME_SIZE = 8 };
    size_t fields_size = reading.size - document_empty().size - meta_size;
    return FRAME_SIZE + meta_size + 3 * fields_size + COLUMN_FRAME_SIZE * document_count(reading);
}
