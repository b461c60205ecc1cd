#include "doc/path.h"

static int32_t position_of(struct slice name) {
    if (name.size == 0 || (name.size > 1 && name.data[0] == '0')) {
        return -1;
    }
    int64_t position = 0;
    for (size_t i = 0; i < name.size; i++) {
        position = position * 10 + (name.data[i] - '0');
        if (name.data[i] < '0' || name.data[i] > '9' || position > INT32_MAX) {
            return -1;
        }
    }
    return (int32_t)position;
}

bool path_parse(struct slice text, struct arena *arena, struct path *out, struct error *err) {
    size_t count = 1;
    for (size_t i = 0; i < text.size; i++) {
        count += text.data[i] == '.';
    }
    if (count > PATH_PARTS_MAX) {
        return error_set(err, ERROR_OVERFLOW, "a field path has %zu parts; the limit is %d", count, PATH_PARTS_MAX);
    }
    text = slice_of(arena_copy_text(arena, text), text.size);
    struct path_part *parts = arena_alloc(arena, count * sizeof *parts);
    *out = (struct path){.text = text, .parts = parts, .count = count};
    for (size_t i = 0; i < count; i++) {
        const uint8_t *dot = memchr(text.data, '.', text.size);
        struct slice name = slice_of(text.data, dot != NULL ? (size_t)(dot - text.data) : text.size);
        parts[i] = (struct path_part){.name = name, .position = position_of(name)};
        text = slice_after(text, name.size + (dot != NULL));
    }
    return true;
}

bool path_starts_with(const struct path *path, const struct path *prefix) {
    return slice_starts_with(path->text, prefix->text) &&
           (path->text.size == prefix->text.size || path->text.data[prefix->text.size] == '.');
}

struct value path_get(const struct path *path, struct slice document) {
    struct value value = value_document(document);
    for (size_t i = 0; i < path->count; i++) {
        if (value.type != BSON_TYPE_DOCUMENT) {
            return value_missing();
        }
        value = document_find(value.bytes, path->parts[i].name);
    }
    return value;
}
