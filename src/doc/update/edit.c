/* The paths of edits: what they may hold, their order and their conflicts. */
#include "doc/update/edit.h"

#include <stdlib.h>

enum step_kind step_kind_of(struct slice name) {
    if (name.size == 0 || name.data[0] != '$') {
        return STEP_NAME;
    }
    if (name.size == 1) {
        return STEP_MATCHED;
    }
    return name.data[1] == '[' && name.data[name.size - 1] == ']' ? STEP_EACH : STEP_NAME;
}

bool step_is_number(struct slice name) {
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] < '0' || name.data[i] > '9') {
            return false;
        }
    }
    return name.size == 1 || (name.size > 1 && name.data[0] != '0');
}

int step_compare(struct slice a, struct slice b) {
    int each = (step_kind_of(b) == STEP_EACH) - (step_kind_of(a) == STEP_EACH);
    if (each != 0) {
        return each;
    }
    if (step_is_number(a) && step_is_number(b)) {
        return a.size != b.size ? (a.size > b.size) - (a.size < b.size) : slice_compare(a, b);
    }
    /* Among other names every number sorts as "0" does, or the order would have cycles: 9, 10, 1a, 9. */
    struct slice zero = slice_from_text("0");
    return slice_compare(step_is_number(a) ? zero : a, step_is_number(b) ? zero : b);
}

bool edit_parse_path(const struct update_parser *parser, struct slice text, struct path *out) {
    if (!path_parse(text, parser->env->arena, out, parser->err)) {
        return false;
    }
    size_t matched = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (out->parts[i].name.size == 0) {
            return error_set(parser->err, ERROR_EMPTY_FIELD_NAME, "the update path \"%.*s\" has an empty part",
                             SLICE_ARGS(text));
        }
        matched += step_kind_of(out->parts[i].name) == STEP_MATCHED;
    }
    if (matched > 1) {
        return error_set(parser->err, ERROR_BAD_VALUE, "the update path \"%.*s\" has more than one $; use $[id]",
                         SLICE_ARGS(text));
    }
    return step_kind_of(out->parts[0].name) == STEP_NAME ||
           error_set(parser->err, ERROR_BAD_VALUE, "the update path \"%.*s\" must start with the name of a field",
                     SLICE_ARGS(text));
}

/* The first part from `depth` on in which the paths differ, or at which one ends. */
static size_t parting_of(const struct path *a, const struct path *b, size_t depth) {
    while (depth < a->count && depth < b->count && slice_equal(a->parts[depth].name, b->parts[depth].name)) {
        depth++;
    }
    return depth;
}

static int compare_edits(const void *left, const void *right, void *depth) {
    const struct path *a = &(*(const struct edit *const *)left)->path;
    const struct path *b = &(*(const struct edit *const *)right)->path;
    size_t at = parting_of(a, b, *(const size_t *)depth);
    if (at == a->count || at == b->count) {
        return (a->count > b->count) - (a->count < b->count);
    }
    return step_compare(a->parts[at].name, b->parts[at].name);
}

bool edits_arrange(struct edits edits, size_t depth, struct error *err) {
    if (edits.count > 1) {
        qsort_r(edits.items, edits.count, sizeof(const struct edit *), compare_edits, &depth);
    }
    for (size_t i = 1; i < edits.count; i++) {
        const struct path *a = &edits.items[i - 1]->path;
        const struct path *b = &edits.items[i]->path;
        size_t at = parting_of(a, b, depth);
        if (at == a->count ||
            (step_kind_of(a->parts[at].name) == STEP_EACH) != (step_kind_of(b->parts[at].name) == STEP_EACH)) {
            return error_set(err, ERROR_CONFLICTING_UPDATE_OPERATORS,
                             "one update cannot change both \"%.*s\" and \"%.*s\"", SLICE_ARGS(a->text),
                             SLICE_ARGS(b->text));
        }
    }
    return true;
}

bool edit_needs(const struct edit *edit, int code, const char *what, struct value value, struct arena *arena,
                struct error *err) {
    return error_set(err, code, "%s on \"%.*s\" needs %s, not %s", edit->op->name, SLICE_ARGS(edit->path.text), what,
                     value_describe(arena, value));
}

bool edit_check_array(const struct update_run *run, const struct edit *edit, struct value value, int code) {
    return value.type == BSON_TYPE_ARRAY ||
           edit_needs(edit, code, "a field that holds an array", value, run->arena, run->err);
}
