#include "doc/projection/tree.h"

enum { LINEAR_SEARCH_MAX = 8 };

struct node *node_add_child(struct node *node, struct node child) {
    struct arena *arena = node->by_name.arena = node->children.arena;
    *BUFFER_PUSH(&node->children, struct node) = child;
    size_t count = node_child_count(node);
    for (size_t i = node->by_name.count; count > LINEAR_SEARCH_MAX && i < count; i++) {
        size_t *position = ARENA_NEW(arena, size_t);
        *position = i;
        key_table_add(&node->by_name, node_children(node)[i].name, position);
    }
    return &node_children(node)[count - 1];
}

struct node *node_child(const struct node *node, struct slice name) {
    size_t count = node_child_count(node);
    if (count > LINEAR_SEARCH_MAX) {
        const struct key_entry *found = key_table_find(&node->by_name, name);
        return found != NULL ? &node_children(node)[*(const size_t *)found->value] : NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (slice_equal(node_children(node)[i].name, name)) {
            return &node_children(node)[i];
        }
    }
    return NULL;
}

void node_finish(struct node *node) {
    if (node->kind != NODE_NESTED) {
        node->computes = node->kind == NODE_COMPUTED || node->kind == NODE_ELEMENT_MATCH;
        return;
    }
    size_t count = node_child_count(node);
    for (size_t i = 0; i < count; i++) {
        node_finish(&node_children(node)[i]);
        node->computes |= node_children(node)[i].computes;
    }
}

bool projection_as_paths(const struct projection *projection, const struct path **paths, size_t *count) {
    *paths = BUFFER_ITEMS(&projection->included, struct path);
    *count = BUFFER_COUNT(&projection->included, struct path);
    return projection->mode == MODE_INCLUSION && projection->plain;
}

bool projection_is_inclusion(const struct projection *projection) {
    return projection->mode == MODE_INCLUSION;
}

bool projection_keeps(const struct projection *projection, struct slice name) {
    const struct node *node = node_child(&projection->root, name);
    if (node == NULL) {
        return projection->mode != MODE_INCLUSION;
    }
    return node->kind == NODE_INCLUDED && projection->positional.count == 0;
}

struct slice projection_copied_field(const struct projection *projection, struct slice name) {
    const struct node *node = node_child(&projection->root, name);
    const struct path *path = node != NULL && node->kind == NODE_COMPUTED ? expr_as_path(node->expr) : NULL;
    return path != NULL && path->count == 1 ? path->parts[0].name : (struct slice){0};
}

static bool add_expression_fields(const struct node *node, struct buffer *names) {
    if (node->kind == NODE_COMPUTED) {
        return expr_add_fields_read(node->expr, names);
    }
    for (size_t i = 0; node->kind == NODE_NESTED && i < node_child_count(node); i++) {
        if (!add_expression_fields(&node_children(node)[i], names)) {
            return false;
        }
    }
    return true;
}

bool projection_add_fields_read(const struct projection *projection, struct buffer *names) {
    for (size_t i = 0; i < node_child_count(&projection->root); i++) {
        const struct node *node = &node_children(&projection->root)[i];
        if (node->kind != NODE_COMPUTED && node->kind != NODE_EXCLUDED) {
            field_names_add(names, node->name);
        }
    }
    return projection->positional.count == 0 && add_expression_fields(&projection->root, names);
}
