#include "query/window/outputs.h"

#include "doc/builder.h"
#include "doc/projection/projection.h"

enum { ERROR_OUTPUTS_COLLIDE = 6307900 };

static struct outputs *find_child(const struct outputs *node, struct slice name) {
    struct outputs *children = BUFFER_ITEMS(&node->children, struct outputs);
    for (size_t i = 0; i < BUFFER_COUNT(&node->children, struct outputs); i++) {
        if (slice_equal(children[i].name, name)) {
            return &children[i];
        }
    }
    return NULL;
}

bool outputs_add(struct outputs *outputs, const struct path *path, const struct value *value, struct arena *arena,
                 struct error *err) {
    struct outputs *node = outputs;
    for (size_t i = 0; i < path->count; i++) {
        struct outputs *child = find_child(node, path->parts[i].name);
        if (child != NULL && (child->value != NULL || i + 1 == path->count)) {
            return error_set(err, ERROR_OUTPUTS_COLLIDE,
                             "the output \"%.*s\" is the same as another, or holds or is in one",
                             SLICE_ARGS(path->text));
        }
        if (child == NULL) {
            node->children.arena = arena;
            child = BUFFER_PUSH(&node->children, struct outputs);
            *child = (struct outputs){.name = path->parts[i].name};
        }
        node = child;
    }
    node->value = value;
    return true;
}

static void add_fields(struct builder *out, const struct outputs *node, struct slice document);

/* It stops adding once the result is sure to be refused for its size. */
static void add_node(struct builder *out, const struct outputs *node, struct value old) {
    if (builder_size(out) > EXPR_VALUE_SIZE_MAX) {
        return;
    }
    if (node->value != NULL) {
        builder_add_field(out, node->name, *node->value);
        return;
    }
    builder_open_field(out, node->name, old.type == BSON_TYPE_ARRAY ? BSON_TYPE_ARRAY : BSON_TYPE_DOCUMENT);
    if (old.type == BSON_TYPE_ARRAY) {
        FOR_EACH_FIELD (element, old.bytes) {
            add_node(out, node, element.value);
        }
    } else {
        add_fields(out, node, old.type == BSON_TYPE_DOCUMENT ? old.bytes : document_empty());
    }
    builder_close(out);
}

static void add_fields(struct builder *out, const struct outputs *node, struct slice document) {
    const struct outputs *children = BUFFER_ITEMS(&node->children, struct outputs);
    size_t count = BUFFER_COUNT(&node->children, struct outputs);
    bool *placed = ARENA_ARRAY(out->bytes.arena, bool, count);
    FOR_EACH_FIELD (field, document) {
        const struct outputs *child = find_child(node, field.name);
        if (child == NULL) {
            builder_add_field(out, field.name, field.value);
        } else {
            add_node(out, child, field.value);
            placed[child - children] = true;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!placed[i]) {
            add_node(out, &children[i], value_missing());
        }
    }
}

bool outputs_apply(const struct outputs *outputs, struct slice document, struct arena *arena, struct slice *out,
                   struct error *err) {
    struct builder built = builder_document(arena);
    add_fields(&built, outputs, document);
    *out = builder_finish(&built);
    return document_check_computed(*out, err);
}
