/* doc/projection/apply.c: builds the projected document. */
#include "doc/builder.h"
#include "doc/projection/tree.h"

enum { ERROR_POSITIONAL_UNMATCHED = 51246, ERROR_POSITIONAL_MISMATCH = 51247 };

/* Once a projection has taken this much of its caller's arena, it evaluates expressions in one of its own. */
enum { SHARED_BYTES_MAX = 64 * KIB };

struct projecting {
    enum projection_mode mode;
    struct slice root;
    struct arena *arena;
    size_t shared_size_max;
    struct operation *op;
    struct builder out;
    bool in_nested_array; /* $slice does not reach into an array of arrays. */
    struct error *err;
};

static bool check_size(size_t size, struct error *err) {
    return size <= EXPR_VALUE_SIZE_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE, "a computed document is larger than %d MiB",
                     EXPR_VALUE_SIZE_MAX / MIB);
}

bool document_check_computed(struct slice document, struct error *err) {
    if (document_is_deeper_than(document, DOCUMENT_WIRE_DEPTH_MAX)) {
        return error_set(err, ERROR_OVERFLOW, "a computed document nests more than %d levels", DOCUMENT_WIRE_DEPTH_MAX);
    }
    return check_size(document.size, err);
}

static void add_slice(struct projecting *state, const struct node *node, struct slice array) {
    int64_t first = node->skip < 0 ? max_int64(0, (int64_t)document_count(array) + node->skip) : node->skip;
    int64_t position = 0;
    builder_open_field(&state->out, node->name, BSON_TYPE_ARRAY);
    FOR_EACH_FIELD (element, array) {
        if (position >= first + node->count) {
            break;
        }
        if (position++ >= first) {
            builder_push(&state->out, element.value);
        }
    }
    builder_close(&state->out);
}

static void add_only_element(struct builder *out, struct slice name, struct value element) {
    builder_open_field(out, name, BSON_TYPE_ARRAY);
    builder_push(out, element);
    builder_close(out);
}

static bool add_element_match(struct projecting *state, const struct node *node) {
    struct value array = document_find(state->root, node->name);
    bool matched = false;
    int32_t position = MATCH_NO_POSITION;
    if (array.type == BSON_TYPE_ARRAY &&
        !match_test_position(node->match, state->root, state->arena, state->op, &matched, &position, state->err)) {
        return false;
    }
    if (matched && position != MATCH_NO_POSITION) {
        add_only_element(&state->out, node->name, document_at(array.bytes, (size_t)position));
    }
    return true;
}

/* Under a path through an array this runs once for each element, so what evaluations leave behind must not pile up. */
static bool add_computed(struct projecting *state, const struct node *node) {
    struct arena own = {0};
    struct arena *arena = state->arena->size <= state->shared_size_max ? state->arena : &own;
    struct value value;
    bool ok = expr_evaluate(node->expr, state->root, arena, state->op, &value, state->err) &&
              check_size(builder_size(&state->out) + value_payload_size(value), state->err);
    if (ok) {
        builder_add_field(&state->out, node->name, value);
    }
    if (arena == &own) {
        arena_free(&own);
    }
    return ok;
}

static bool add_fields(struct projecting *state, const struct node *node, struct slice document);

/* Projects the value of a nested node, or one element of it. */
static bool add_nested(struct projecting *state, const struct node *node, struct value value, bool is_element) {
    if (!value_is_container(value) && !node->computes) {
        if (state->mode != MODE_INCLUSION) {
            builder_add_field(&state->out, node->name, value);
        }
        return true;
    }
    if (value.type != BSON_TYPE_ARRAY) {
        builder_open_field(&state->out, node->name, BSON_TYPE_DOCUMENT);
        bool ok = add_fields(state, node, value.type == BSON_TYPE_DOCUMENT ? value.bytes : document_empty());
        builder_close(&state->out);
        return ok && check_size(builder_size(&state->out), state->err);
    }
    bool was_nested = state->in_nested_array;
    state->in_nested_array |= is_element;
    builder_open_field(&state->out, node->name, BSON_TYPE_ARRAY);
    FOR_EACH_FIELD (element, value.bytes) {
        if ((state->op != NULL && !operation_check(state->op, state->err)) ||
            !add_nested(state, node, element.value, true)) {
            return false;
        }
    }
    builder_close(&state->out);
    state->in_nested_array = was_nested;
    return true;
}

/* Adds what the node makes of the document's value, which may be missing. */
static bool add_node(struct projecting *state, const struct node *node, struct value value) {
    switch (node->kind) {
    case NODE_NESTED:
        return add_nested(state, node, value, false);
    case NODE_EXCLUDED:
        return true;
    case NODE_ELEMENT_MATCH:
        return add_element_match(state, node);
    case NODE_COMPUTED:
        return add_computed(state, node);
    case NODE_SLICE:
        if (value.type == BSON_TYPE_ARRAY && !state->in_nested_array) {
            add_slice(state, node, value.bytes);
            return true;
        }
        break;
    case NODE_INCLUDED:
        break;
    }
    builder_add_field(&state->out, node->name, value);
    return true;
}

/* An inclusion puts what it computes after what it keeps; the other modes replace a field where it stands. */
static bool stays_in_place(const struct projecting *state, const struct node *node, struct value value) {
    return state->mode != MODE_INCLUSION || !node->computes || (node->kind == NODE_NESTED && value_is_container(value));
}

static bool add_fields(struct projecting *state, const struct node *node, struct slice document) {
    const struct node *children = node_children(node);
    size_t count = node_child_count(node);
    bool *placed = node->computes ? ARENA_ARRAY(state->arena, bool, count) : NULL;
    FOR_EACH_FIELD (field, document) {
        const struct node *child = node_child(node, field.name);
        if (child == NULL) {
            if (state->mode != MODE_INCLUSION) {
                builder_copy_field(&state->out, &field);
            }
        } else if (stays_in_place(state, child, field.value)) {
            if (!add_node(state, child, field.value)) {
                return false;
            }
            if (placed != NULL) {
                placed[child - children] = true;
            }
        }
    }
    for (size_t i = 0; placed != NULL && i < count; i++) {
        if (children[i].computes && !placed[i] && !add_node(state, &children[i], value_missing())) {
            return false;
        }
    }
    return true;
}

/* Copies the document, with the first array on the path cut down to the element at `position`. */
static bool add_positional(struct projecting *state, const struct path *path, size_t part, struct slice document,
                           int32_t position) {
    FOR_EACH_FIELD (field, document) {
        if (part == path->count || !slice_equal(field.name, path->parts[part].name) ||
            !value_is_container(field.value)) {
            builder_copy_field(&state->out, &field);
        } else if (field.value.type == BSON_TYPE_DOCUMENT) {
            builder_open_field(&state->out, field.name, BSON_TYPE_DOCUMENT);
            if (!add_positional(state, path, part + 1, field.value.bytes, position)) {
                return false;
            }
            builder_close(&state->out);
        } else if (position == MATCH_NO_POSITION) {
            return error_set(state->err, ERROR_POSITIONAL_UNMATCHED,
                             "the projection \"%.*s.$\" needs a filter that matches an element of an array",
                             SLICE_ARGS(path->text));
        } else {
            struct value element = document_at(field.value.bytes, (size_t)position);
            if (value_is_missing(element)) {
                return error_set(state->err, ERROR_POSITIONAL_MISMATCH,
                                 "the filter matched position %d, which the array of \"%.*s.$\" lacks", position,
                                 SLICE_ARGS(path->text));
            }
            add_only_element(&state->out, field.name, element);
        }
    }
    return true;
}

bool projection_apply(const struct projection *projection, struct slice document, struct arena *arena,
                      struct operation *op, struct slice *out, struct error *err) {
    struct projecting state = {.mode = projection->mode,
                               .root = document,
                               .arena = arena,
                               .shared_size_max = arena->size + SHARED_BYTES_MAX,
                               .op = op,
                               .out = builder_document(arena),
                               .err = err};
    if (!add_fields(&state, &projection->root, document)) {
        return false;
    }
    *out = builder_finish(&state.out);
    if (projection->root.computes && !document_check_computed(*out, err)) {
        return false;
    }
    if (projection->positional.count == 0) {
        return true;
    }
    bool matched = false;
    int32_t position = MATCH_NO_POSITION;
    if (projection->filter != NULL &&
        !match_test_position(projection->filter, document, arena, op, &matched, &position, err)) {
        return false;
    }
    state.out = builder_document(arena);
    if (!add_positional(&state, &projection->positional, 0, *out, matched ? position : MATCH_NO_POSITION)) {
        return false;
    }
    *out = builder_finish(&state.out);
    return true;
}
