/* The document that an upsert starts from: the fields that its filter's equalities fix. */
#include <stdlib.h>

#include "doc/builder.h"
#include "doc/update/edit.h"

struct equalities {
    const struct match **items;
    size_t count;
};

static int compare_paths(const void *left, const void *right) {
    const struct path *a = &(*(const struct match *const *)left)->path;
    const struct path *b = &(*(const struct match *const *)right)->path;
    for (size_t i = 0; i < a->count && i < b->count; i++) {
        int order = slice_compare(a->parts[i].name, b->parts[i].name);
        if (order != 0) {
            return order;
        }
    }
    return (a->count > b->count) - (a->count < b->count);
}

/* Sorted by path. */
static bool collect(const struct match *filter, bool only_id, struct arena *arena, struct equalities *out,
                    struct error *err) {
    struct match_list conditions = match_conditions(filter);
    *out = (struct equalities){.items = ARENA_ARRAY(arena, const struct match *, conditions.count)};
    for (size_t i = 0; i < conditions.count; i++) {
        const struct match *condition = &conditions.items[i];
        if (condition->kind != MATCH_EQ || (only_id && !slice_is(condition->path.parts[0].name, "_id"))) {
            continue;
        }
        if (condition->path.text.size == 0) {
            return error_set(err, ERROR_ILLEGAL_OPERATION, "cannot upsert: the filter has a field without a name");
        }
        if (only_id && condition->path.count > 1) {
            return error_set(err, ERROR_NOT_EXACT_VALUE_FIELD,
                             "an upsert that replaces needs the whole _id in its filter, not \"%.*s\"",
                             SLICE_ARGS(condition->path.text));
        }
        out->items[out->count++] = condition;
    }
    qsort(out->items, out->count, sizeof(const struct match *), compare_paths);
    for (size_t i = 1; i < out->count; i++) {
        if (path_starts_with(&out->items[i]->path, &out->items[i - 1]->path)) {
            return error_set(err, ERROR_NOT_SINGLE_VALUE_FIELD,
                             "cannot upsert: the filter gives \"%.*s\" more than one value",
                             SLICE_ARGS(out->items[i - 1]->path.text));
        }
    }
    return true;
}

static struct slice build(struct equalities equalities, struct arena *arena) {
    struct builder seed = builder_document(arena);
    size_t open = 0; /* Leading parts of the last path whose documents are not yet closed. */
    for (size_t i = 0; i < equalities.count; i++) {
        const struct path *path = &equalities.items[i]->path;
        size_t shared = 0;
        while (shared < open &&
               slice_equal(path->parts[shared].name, equalities.items[i - 1]->path.parts[shared].name)) {
            shared++;
        }
        for (; open > shared; open--) {
            builder_close(&seed);
        }
        for (; open + 1 < path->count; open++) {
            builder_open_field(&seed, path->parts[open].name, BSON_TYPE_DOCUMENT);
        }
        builder_add_field(&seed, path->parts[open].name, equalities.items[i]->operand);
    }
    for (; open > 0; open--) {
        builder_close(&seed);
    }
    return builder_finish(&seed);
}

static bool make_seed(const struct match *filter, bool only_id, struct arena *arena, struct slice *out,
                      struct error *err) {
    struct equalities equalities;
    if (!collect(filter, only_id, arena, &equalities, err)) {
        return false;
    }
    *out = build(equalities, arena);
    return !document_is_deeper_than(*out, DOCUMENT_WIRE_DEPTH_MAX) ||
           error_set(err, ERROR_OVERFLOW, "the upserted document would nest more than %d levels", DOCUMENT_DEPTH_MAX);
}

bool update_seed(const struct match *filter, struct arena *arena, struct slice *out, struct error *err) {
    return make_seed(filter, false, arena, out, err);
}

bool seed_id(const struct match *filter, struct arena *arena, struct slice *out, struct error *err) {
    return make_seed(filter, true, arena, out, err);
}
