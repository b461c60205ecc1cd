/* What makes a whole document fit to store: its _id, its top-level names and its empty timestamps. */
#include <stdatomic.h>

#include "base/clock.h"
#include "doc/builder.h"
#include "doc/compare.h"
#include "doc/dbref.h"
#include "doc/update/edit.h"

struct value timestamp_next(void) {
    static _Atomic uint64_t latest;
    uint64_t first_of_second = (uint64_t)(clock_wall_ms() / 1000) << 32 | 1;
    uint64_t seen = atomic_load(&latest);
    uint64_t next = 0;
    do {
        next = seen < first_of_second ? first_of_second : seen + 1;
    } while (!atomic_compare_exchange_weak(&latest, &seen, next));
    return value_timestamp(next);
}

bool refuse_new_id(struct error *err) {
    return error_set(err, ERROR_IMMUTABLE_FIELD,
                     "an update cannot change the immutable field '_id'; insert a new document instead");
}

bool refuse_dollar_name(struct slice name, struct error *err) {
    return error_set(err, dbref_has_field(name) ? ERROR_INVALID_DBREF : ERROR_DOLLAR_PREFIXED_FIELD_NAME,
                     "an update cannot write the top-level field \"%.*s\"; use $setField in a pipeline",
                     SLICE_ARGS(name));
}

/* The first name that starts with "$" and is not part of a DBRef, which is a string $ref, then $id, then perhaps a
 * string $db. Empty if there is none. */
static struct slice stray_dollar_name(struct slice document) {
    struct slice previous = {0};
    FOR_EACH_FIELD (field, document) {
        bool is_text = field.value.type == BSON_TYPE_UTF8;
        bool needs_id = slice_is(previous, "$ref");
        if (needs_id != slice_is(field.name, "$id")) {
            return needs_id ? previous : field.name;
        }
        if (field.name.data[0] == '$' && !needs_id && !(is_text && slice_is(field.name, "$ref")) &&
            !(is_text && slice_is(field.name, "$db") && slice_is(previous, "$id"))) {
            return field.name;
        }
        previous = field.name;
    }
    return slice_is(previous, "$ref") ? previous : (struct slice){0};
}

bool check_dollar_names(struct slice document, struct error *err) {
    struct slice name = stray_dollar_name(document);
    return name.size == 0 || refuse_dollar_name(name, err);
}

static bool check_names_in_id(struct slice container, struct error *err) {
    struct slice name = stray_dollar_name(container);
    if (name.size > 0) {
        return error_set(err, ERROR_DOLLAR_PREFIXED_FIELD_NAME, "an _id cannot hold a field named \"%.*s\"",
                         SLICE_ARGS(name));
    }
    FOR_EACH_FIELD (field, container) {
        if (value_is_container(field.value) && !check_names_in_id(field.value.bytes, err)) {
            return false;
        }
    }
    return true;
}

static bool check_id(struct value id, struct error *err) {
    if (id.type == BSON_TYPE_ARRAY || id.type == BSON_TYPE_REGEX || id.type == BSON_TYPE_UNDEFINED) {
        return error_set(err, ERROR_INVALID_ID_FIELD, "an _id cannot be of type %s", value_type_name(id.type));
    }
    return id.type != BSON_TYPE_DOCUMENT || check_names_in_id(id.bytes, err);
}

static bool is_id(struct slice name) {
    return slice_equal(name, slice_of("_id", sizeof "_id" - 1));
}

static bool is_empty_timestamp(struct value value) {
    return value.type == BSON_TYPE_TIMESTAMP && value.timestamp == 0;
}

/* What one pass over the top level finds. */
struct top_level {
    struct value id;
    size_t id_count;
    bool id_is_first;
    bool has_empty_timestamp;
};

static struct top_level read_top_level(struct slice document) {
    struct top_level top = {0};
    bool first = true;
    FOR_EACH_FIELD (field, document) {
        if (is_id(field.name)) {
            top.id = field.value;
            top.id_count++;
            top.id_is_first = first;
        }
        top.has_empty_timestamp |= is_empty_timestamp(field.value);
        first = false;
    }
    return top;
}

/* `other_id` serves if the document has none; if it is missing too, a new one is made. */
static bool normalize(struct slice document, const struct top_level *top, struct value other_id,
                      bool keep_empty_timestamps, struct arena *arena, struct slice *out, struct error *err) {
    struct value id = top->id_count > 0 ? top->id : other_id;
    if (top->id_count > 1) {
        return error_set(err, ERROR_BAD_VALUE, "a document cannot have two _id fields");
    }
    if (!check_id(id, err)) {
        return false;
    }
    bool stamp = top->has_empty_timestamp && !keep_empty_timestamps;
    if (top->id_is_first && !stamp) {
        *out = document;
        return true;
    }
    struct builder copy = builder_document(arena);
    builder_add(&copy, "_id", value_is_missing(id) ? value_new_oid(arena) : id);
    buffer_reserve(&copy.bytes, document.size);
    FOR_EACH_FIELD (field, document) {
        if (!is_id(field.name)) {
            builder_add_field(&copy, field.name,
                              stamp && is_empty_timestamp(field.value) ? timestamp_next() : field.value);
        }
    }
    *out = builder_finish(&copy);
    return true;
}

bool document_prepare_for_insert(struct slice document, bool keep_empty_timestamps, struct arena *arena,
                                 struct slice *out, struct error *err) {
    struct top_level top = read_top_level(document);
    return normalize(document, &top, value_missing(), keep_empty_timestamps, arena, out, err);
}

bool document_replace(struct slice old, struct slice replacement, bool keep_empty_timestamps, struct arena *arena,
                      struct slice *out, struct error *err) {
    struct top_level top = read_top_level(replacement);
    struct value old_id = document_get(old, "_id");
    return normalize(replacement, &top, old_id, keep_empty_timestamps, arena, out, err) &&
           (top.id_count == 0 || value_is_missing(old_id) || value_equal(old_id, top.id, NULL) || refuse_new_id(err));
}

bool document_replace_seed(struct slice seed, struct slice replacement, bool keep_empty_timestamps, struct arena *arena,
                           struct slice *out, struct error *err) {
    if (document_get(replacement, "_id").type == BSON_TYPE_ARRAY || document_get(seed, "_id").type == BSON_TYPE_ARRAY) {
        return error_set(err, ERROR_NOT_SINGLE_VALUE_FIELD, "an _id cannot be of type array");
    }
    return document_replace(seed, replacement, keep_empty_timestamps, arena, out, err);
}
