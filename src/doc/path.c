#include "doc/path.h"

#include "doc/builder.h"
#include "doc/trim.h"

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

static void add_with_path(struct builder *out, struct slice document, const struct path *path, size_t part,
                          struct value value);

static void add_path_part(struct builder *out, struct value old, const struct path *path, size_t part,
                          struct value value) {
    struct slice name = path->parts[part].name;
    if (part + 1 == path->count) {
        builder_add_field(out, name, value);
    } else if (old.type != BSON_TYPE_DOCUMENT && value_is_missing(value)) {
        builder_add_field(out, name, old);
    } else {
        builder_open_field(out, name, BSON_TYPE_DOCUMENT);
        add_with_path(out, old.type == BSON_TYPE_DOCUMENT ? old.bytes : document_empty(), path, part + 1, value);
        builder_close(out);
    }
}

static void add_with_path(struct builder *out, struct slice document, const struct path *path, size_t part,
                          struct value value) {
    struct slice name = path->parts[part].name;
    struct slice whole = value_document(document).bytes;
    struct value old = value_missing();
    struct slice span = document_locate(whole, name, &old);
    const uint8_t *first = fields_of(whole).next;
    const uint8_t *after = span.data + span.size;
    buffer_add(&out->bytes, slice_of(first, (size_t)(span.data - first)));
    add_path_part(out, old, path, part, value);
    buffer_add(&out->bytes, slice_of(after, (size_t)(whole.data + whole.size - 1 - after)));
}

struct slice document_with_path(struct arena *arena, struct slice document, const struct path *path,
                                struct value value) {
    struct builder out = builder_document(arena);
    add_with_path(&out, document, path, 0, value);
    return builder_finish(&out);
}
