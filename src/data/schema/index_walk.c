#include "data/schema/index_walk.h"

#include "data/schema/kind.h"
#include "doc/match/match.h"

enum { ERROR_AMBIGUOUS_POSITION = 16746 };

/* How far one field's path has been followed. */
struct step {
    struct value value;
    size_t depth; /* The parts consumed. */
    bool final;   /* `value` is the key, even if it is an array. */
};

static struct step final(struct value value) {
    return (struct step){.value = value, .final = true};
}

/* Follows the path through documents, to its end or to an array. */
static struct step descend(const struct path *path, struct step step) {
    while (!step.final && step.value.type != BSON_TYPE_ARRAY) {
        if (step.depth == path->count) {
            return final(step.value);
        }
        if (step.value.type != BSON_TYPE_DOCUMENT) {
            return final(value_missing());
        }
        step.value = document_find(step.value.bytes, path->parts[step.depth++].name);
    }
    return step;
}

/* For a step that stands at an array: the element that the path's next part names by its position, if any. */
static struct value positioned_element(const struct path *path, struct step step) {
    bool is_position = step.depth < path->count && path->parts[step.depth].position >= 0;
    return is_position ? document_at(step.value.bytes, (size_t)path->parts[step.depth].position) : value_missing();
}

static bool check_unambiguous(const struct path *path, struct step step, struct error *err) {
    struct slice name = path->parts[step.depth].name;
    FOR_EACH_FIELD (element, step.value.bytes) {
        if (element.value.type == BSON_TYPE_DOCUMENT && !value_is_missing(document_find(element.value.bytes, name))) {
            return error_set(err, ERROR_AMBIGUOUS_POSITION,
                             "cannot index \"%.*s\": \"%.*s\" is both a position in an array and a field inside it",
                             SLICE_ARGS(path->text), SLICE_ARGS(name));
        }
    }
    return true;
}

/* An array directly inside an array is a value of its own: it is neither expanded nor searched for fields. */
static struct step enter_element(const struct path *path, size_t depth, struct value element) {
    if (depth == path->count) {
        return final(element);
    }
    return element.type == BSON_TYPE_DOCUMENT ? (struct step){.value = element, .depth = depth}
                                              : final(value_missing());
}

static bool visit(struct index_walk *walk, const struct step *steps, struct error *err) {
    struct value values[INDEX_FIELDS_MAX];
    bool any_present = false;
    for (size_t i = 0; i < walk->index->field_count; i++) {
        any_present |= !value_is_missing(steps[i].value);
        values[i] = value_is_missing(steps[i].value) ? value_null() : steps[i].value;
    }
    return (walk->index->sparse && !any_present) || walk->visit(walk, values, err);
}

static bool walk_from(struct index_walk *walk, struct step *steps, struct error *err);

/* Goes on once for each element of the array, at which the fields in `expanding` stand. */
static bool walk_elements(struct index_walk *walk, const struct step *steps, uint32_t expanding, struct slice array,
                          struct error *err) {
    const struct index *index = walk->index;
    struct fields elements = fields_of(array);
    struct field element = {.value = {.type = BSON_TYPE_UNDEFINED}}; /* What an empty array is indexed as. */
    if (expanding != 0) {
        fields_next(&elements, &element);
    }
    do {
        struct step inner[INDEX_FIELDS_MAX];
        for (size_t i = 0; i < index->field_count; i++) {
            bool expands = (expanding >> i & 1) != 0;
            inner[i] = expands ? enter_element(&index->fields[i].path, steps[i].depth, element.value) : steps[i];
        }
        if (!walk_from(walk, inner, err)) {
            return false;
        }
    } while (expanding != 0 && fields_next(&elements, &element));
    return true;
}

/* Each level consumes a level of the document, which bounds the recursion. */
static bool walk_from(struct index_walk *walk, struct step *steps, struct error *err) {
    const struct index *index = walk->index;
    struct slice array = {0};
    uint32_t expanding = 0;
    for (size_t i = 0; i < index->field_count; i++) {
        const struct path *path = &index->fields[i].path;
        steps[i] = descend(path, steps[i]);
        if (steps[i].final) {
            continue;
        }
        if (array.data != NULL && array.data != steps[i].value.bytes.data) {
            return error_set(err, ERROR_CANNOT_INDEX_PARALLEL_ARRAYS,
                             "index \"%s\" cannot hold a document with two separate arrays among its fields",
                             index->name);
        }
        array = steps[i].value.bytes;
        walk->multikey |= 1U << i;
        struct value chosen = positioned_element(path, steps[i]);
        if (value_is_missing(chosen)) {
            expanding |= 1U << i;
        } else if (check_unambiguous(path, steps[i], err)) {
            size_t depth = steps[i].depth + 1;
            steps[i] = (struct step){.value = chosen, .depth = depth, .final = depth == path->count};
        } else {
            return false;
        }
    }
    return array.data == NULL ? visit(walk, steps, err) : walk_elements(walk, steps, expanding, array, err);
}

bool index_walk(struct index_walk *walk, struct slice document, struct error *err) {
    if (walk->index->filter != NULL) {
        struct arena scratch = {0};
        bool covered = false;
        bool ok = match_test(walk->index->filter, document, &scratch, NULL, &covered, err);
        arena_free(&scratch);
        if (!ok || !covered) {
            return ok;
        }
    }
    return walk->index->kind->walk(walk, document, err);
}

bool index_walk_fields(struct index_walk *walk, struct slice document, struct error *err) {
    struct step steps[INDEX_FIELDS_MAX];
    for (size_t i = 0; i < walk->index->field_count; i++) {
        steps[i] = (struct step){.value = value_document(document)};
    }
    return walk_from(walk, steps, err);
}

bool index_plain_value(const struct path *path, struct slice document, struct value *out) {
    struct step step = descend(path, (struct step){.value = value_document(document)});
    *out = step.value;
    return step.final;
}

bool index_plain_values(const struct index *index, size_t own, struct slice document, int code, struct value *out,
                        struct error *err) {
    for (size_t i = 0; i < index->field_count; i++) {
        if (i == own || i == own + 1) {
            continue;
        }
        if (!index_plain_value(&index->fields[i].path, document, &out[i])) {
            return error_set(err, code, "%s index \"%s\" cannot hold an array in its field \"%.*s\"", index->kind->name,
                             index->name, SLICE_ARGS(index->fields[i].path.text));
        }
        out[i] = value_or_null(out[i]);
    }
    return true;
}
