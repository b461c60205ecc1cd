#include "bin/ebb/reply.h"

#include "doc/number.h"
#include "doc/readable.h"

struct value reply_get(struct slice reply, const char *path) {
    size_t size = strcspn(path, ".");
    struct value value = document_find(reply, slice_of(path, size));
    if (path[size] == '\0') {
        return value;
    }
    return value_is_container(value) ? reply_get(value.bytes, path + size + 1) : value_missing();
}

int64_t reply_number(struct slice reply, const char *path) {
    struct value value = reply_get(reply, path);
    if (value.type == BSON_TYPE_DATE_TIME) {
        return max_int64(value.int64, 0);
    }
    return value_is_number(value) ? max_int64(number_to_saturated_int64(value), 0) : 0;
}

struct slice reply_part(struct slice reply, const char *path) {
    struct value value = reply_get(reply, path);
    return value_is_container(value) ? value.bytes : document_empty();
}

const char *reply_text(struct arena *arena, struct slice reply, const char *path) {
    struct value value = reply_get(reply, path);
    return value.type == BSON_TYPE_UTF8 ? arena_copy_text(arena, value.bytes) : "";
}

const char *reply_json(struct arena *arena, struct slice document) {
    document = document_readable(arena, document);
    bson_t bson;
    bool is_bson = bson_init_static(&bson, document.data, document.size);
    ASSERT(is_bson);
    char *json = bson_as_relaxed_extended_json(&bson, NULL);
    arena_defer(arena, bson_free, json);
    return json != NULL ? json : "null";
}
