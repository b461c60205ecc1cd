#include "doc/update/delta.h"

#include <stdlib.h>

#include "doc/update/edit.h"

struct delta *delta_new(struct arena *arena) {
    struct delta *delta = ARENA_NEW(arena, struct delta);
    delta->changes.arena = arena;
    return delta;
}

void delta_add(struct delta *delta, struct delta_change change) {
    *BUFFER_PUSH(&delta->changes, struct delta_change) = change;
}

void delta_add_element(struct delta *delta, size_t position, struct value value, const struct delta *inner) {
    delta->in_array = true;
    struct slice name = slice_from_text(arena_format(delta->changes.arena, "%zu", position));
    delta_add(delta, (struct delta_change){.name = name, .value = value, .inner = inner});
}

/* One part of the path being described. */
struct trail {
    const struct trail *outer;
    struct slice name; /* That of an element ends in a NUL. */
    bool in_array;
    bool is_ambiguous; /* A name up to here holds a dot, or could be taken for a position. */
};

struct description {
    struct buffer path;
    struct builder updated, removed, truncated, disambiguated;
};

static bool is_too_large(const struct description *out) {
    return builder_size(&out->updated) + builder_size(&out->removed) + builder_size(&out->truncated) +
               builder_size(&out->disambiguated) >
           DOCUMENT_SIZE_MAX;
}

static bool is_ambiguous(struct slice name, bool is_top_level) {
    return (step_is_number(name) && !is_top_level) || memchr(name.data, '.', name.size) != NULL;
}

static void push_parts(struct builder *array, const struct trail *trail) {
    if (trail != NULL) {
        push_parts(array, trail->outer);
        builder_push(array, trail->in_array ? value_integer(strtoll((const char *)trail->name.data, NULL, 10))
                                            : value_string(trail->name));
    }
}

static void disambiguate(struct description *out, const struct trail *trail) {
    if (trail->is_ambiguous) {
        builder_open_field(&out->disambiguated, buffer_slice(&out->path), BSON_TYPE_ARRAY);
        push_parts(&out->disambiguated, trail);
        builder_close(&out->disambiguated);
    }
}

static void describe_level(struct description *out, const struct delta *delta, const struct trail *outer);

static void describe_change(struct description *out, const struct delta_change *change, const struct trail *trail) {
    struct slice path = buffer_slice(&out->path);
    if (change->inner == NULL) {
        builder_add_field(&out->updated, path, change->value);
        builder_push(&out->removed, value_is_missing(change->value) ? value_string(path) : value_missing());
        disambiguate(out, trail);
        return;
    }
    if (change->inner->is_cut) {
        builder_open_document(&out->truncated, NULL);
        builder_add(&out->truncated, "field", value_string(path));
        builder_add(&out->truncated, "newSize", value_int32((int32_t)change->inner->length));
        builder_close(&out->truncated);
        disambiguate(out, trail);
    }
    buffer_add_byte(&out->path, '.');
    describe_level(out, change->inner, trail);
}

/* MongoDB's order: in a document, changed fields, then new ones, then those that changed inside. */
enum turn { TURN_CHANGED, TURN_NEW, TURN_INSIDE, TURN_COUNT };

static enum turn turn_of(const struct delta *delta, const struct delta_change *change) {
    if (delta->in_array) {
        return TURN_CHANGED;
    }
    return change->inner != NULL ? TURN_INSIDE : change->is_new ? TURN_NEW : TURN_CHANGED;
}

static void describe_level(struct description *out, const struct delta *delta, const struct trail *outer) {
    size_t start = out->path.size;
    for (enum turn turn = TURN_CHANGED; turn < TURN_COUNT; turn++) {
        for (size_t i = 0; i < delta_count(delta) && !is_too_large(out); i++) {
            const struct delta_change *change = &BUFFER_ITEMS(&delta->changes, struct delta_change)[i];
            if (turn_of(delta, change) != turn) {
                continue;
            }
            struct trail trail = {outer, change->name, delta->in_array,
                                  (outer != NULL && outer->is_ambiguous) ||
                                      (!delta->in_array && is_ambiguous(change->name, outer == NULL))};
            out->path.size = start;
            buffer_add(&out->path, change->name);
            describe_change(out, change, &trail);
        }
    }
}

struct slice delta_describe(const struct delta *delta, struct arena *arena) {
    if (delta == NULL) {
        return (struct slice){0};
    }
    struct description out = {
        {.arena = arena}, builder_document(arena), builder_array(arena), builder_array(arena), builder_document(arena)};
    buffer_reserve(&out.path, 1);
    describe_level(&out, delta, NULL);
    if (is_too_large(&out)) {
        return (struct slice){0};
    }
    struct builder all = builder_document(arena);
    builder_add(&all, "updatedFields", builder_finish_value(&out.updated));
    builder_add(&all, "removedFields", builder_finish_value(&out.removed));
    builder_add(&all, "truncatedArrays", builder_finish_value(&out.truncated));
    builder_add(&all, "disambiguatedPaths", builder_finish_value(&out.disambiguated));
    return builder_finish(&all);
}
