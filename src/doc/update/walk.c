/* Applies the edits to a document. Each level hands its new value to the one above, which copies the bytes around
 * it as they are; a level that did not change is not copied. The parts of the paths bound the recursion. */
#include <stdlib.h>

#include "doc/builder.h"
#include "doc/compare.h"
#include "doc/update/edit.h"

static const size_t NO_POSITION = SIZE_MAX;

/* Where a walk stands. */
struct place {
    size_t depth;        /* The parts of the path behind it. */
    bool blocked;        /* The path ran into a scalar, or gave an array a name, so nothing can be created here. */
    struct delta *delta; /* If not NULL, gets what changes inside the value. It stays empty if the whole is set. */
};

/* A field that some edits lead to. */
struct slot {
    struct slice name;
    size_t position; /* In an array. */
    struct edits edits;
    struct slice old;   /* The whole field in its container, or empty. */
    struct value value; /* Before its edits have run, and then after. */
};

struct slots {
    struct slot *items;
    size_t count;
};

static bool walk(struct update_run *run, struct edits edits, struct place place, struct value *value);

static struct slice step_at(const struct edit *edit, size_t depth) {
    return edit->path.parts[depth].name;
}

/* Takes from the front of `rest` the edits whose step at `depth` is the same. */
static struct edits take_group(struct edits *rest, size_t depth) {
    struct edits group = {.items = rest->items, .count = 1};
    while (group.count < rest->count &&
           slice_equal(step_at(rest->items[group.count], depth), step_at(rest->items[0], depth))) {
        group.count++;
    }
    *rest = (struct edits){.items = rest->items + group.count, .count = rest->count - group.count};
    return group;
}

/* `list` has the room. */
static void append_edits(struct edits *list, struct edits more) {
    for (size_t i = 0; i < more.count; i++) {
        list->items[list->count++] = more.items[i];
    }
}

static bool check_limits(struct update_run *run, size_t size) {
    if (size > DOCUMENT_SIZE_MAX) {
        return error_set(run->err, ERROR_BSON_OBJECT_TOO_LARGE,
                         "the update would make a document of more than %d bytes", DOCUMENT_SIZE_MAX);
    }
    if (run->arena->size - run->arena_start > UPDATE_MEMORY_MAX) {
        return error_set(run->err, ERROR_EXCEEDED_MEMORY_LIMIT, "the update needs more than %d MiB for one document",
                         UPDATE_MEMORY_MAX / MIB);
    }
    return run->options.op == NULL || operation_check(run->options.op, run->err);
}

static bool is_unchanged(struct value old, struct value now) {
    if (value_is_container(old)) {
        return old.type == now.type && old.bytes.data == now.bytes.data;
    }
    return value_identical(old, now);
}

static struct place place_inside(const struct update_run *run, struct place outer, bool blocked) {
    return (struct place){outer.depth + 1, blocked, outer.delta != NULL ? delta_new(run->arena) : NULL};
}

/* Adds a slot's change, if it is one, to the delta of its container. */
static void note_change(struct delta *delta, const struct slot *slot, struct value old, const struct delta *inner) {
    if (delta == NULL || value_identical(old, slot->value)) {
        return;
    }
    inner = value_is_container(old) && delta_count(inner) > 0 ? inner : NULL;
    if (slot->position == NO_POSITION) {
        delta_add(delta, (struct delta_change){slot->name, slot->value, value_is_missing(old), inner});
    } else if (!value_is_missing(slot->value) || old.type != BSON_TYPE_NULL) {
        delta_add_element(delta, slot->position, value_or_null(slot->value), inner);
    }
}

static void note_appended(struct delta *delta, size_t old_length, struct slice array) {
    size_t position = 0;
    FOR_EACH_FIELD (element, array) {
        if (position++ >= old_length) {
            delta_add_element(delta, position - 1, element.value, NULL);
        }
    }
}

static bool run_edit(struct update_run *run, const struct edit *edit, struct place place, struct value *value) {
    if (edit->op->only_on_insert && !run->is_insert) {
        return true;
    }
    struct value old = *value;
    run->has_appended = false;
    if (!edit->op->apply(run, edit, value)) {
        return false;
    }
    if (place.delta != NULL && run->has_appended && old.type == BSON_TYPE_ARRAY) {
        note_appended(place.delta, document_count(old.bytes), value->bytes);
    }
    return !place.blocked || (value_is_missing(*value) && !edit->op->only_shrinks) ||
           error_set(run->err, ERROR_PATH_NOT_VIABLE,
                     "%s cannot reach \"%.*s\": the path runs through a value that is not a document", edit->op->name,
                     SLICE_ARGS(edit->path.text));
}

/* Gathers in `chosen` the edits whose `$[]` or `$[id]` takes in the element. */
static bool choose_edits(struct update_run *run, struct edits edits, size_t depth, struct value element,
                         struct edits *chosen) {
    size_t groups = 0;
    chosen->count = 0;
    while (edits.count > 0) {
        struct edits group = take_group(&edits, depth);
        const struct array_filter *filter = array_filters_find(run->update->filters, step_at(group.items[0], depth));
        bool matched = true;
        if (filter != NULL &&
            !match_test_field(&filter->match, filter->name, element, run->arena, run->options.op, &matched, run->err)) {
            return false;
        }
        if (matched) {
            append_edits(chosen, group);
            groups++;
        }
    }
    return groups < 2 || edits_arrange(*chosen, depth + 1, run->err);
}

static bool walk_elements(struct update_run *run, struct edits edits, struct place place, struct value *array) {
    if (array->type != BSON_TYPE_ARRAY) {
        return edit_needs(edits.items[0], ERROR_BAD_VALUE, "an array before $[", *array, run->arena, run->err);
    }
    struct edits chosen = {.items = ARENA_ARRAY(run->arena, const struct edit *, edits.count)};
    struct builder result = builder_array(run->arena);
    FOR_EACH_FIELD (element, array->bytes) {
        struct slot slot = {.position = result.level.count, .value = element.value};
        struct place inner = place_inside(run, place, false);
        if (!choose_edits(run, edits, place.depth, element.value, &chosen) ||
            (chosen.count > 0 && !walk(run, chosen, inner, &slot.value))) {
            return false;
        }
        note_change(place.delta, &slot, element.value, inner.delta);
        if (place.delta != NULL && delta_count(place.delta) > 1) {
            place.delta->changes.size = 0; /* As in MongoDB, the array is then reported whole. */
            place.delta = NULL;
        }
        builder_push(&result, value_or_null(slot.value));
        if (!check_limits(run, builder_size(&result))) {
            return false;
        }
    }
    *array = builder_finish_value(&result);
    return true;
}

/* Unlike a filter, an update reads "01" as a position too. */
static size_t position_of(struct slice name) {
    size_t position = 0;
    for (size_t i = 0; i < name.size; i++) {
        position = position * 10 + (name.data[i] - '0');
        if (name.data[i] < '0' || name.data[i] > '9' || position > UINT32_MAX) {
            return NO_POSITION;
        }
    }
    return position;
}

static int compare_names(const void *a, const void *b) {
    return step_compare(((const struct slot *)a)->name, ((const struct slot *)b)->name);
}

static int compare_positions(const void *left, const void *right) {
    const struct slot *a = left;
    const struct slot *b = right;
    return a->position != b->position ? (a->position > b->position) - (a->position < b->position) : compare_names(a, b);
}

/* Sorts the slots again and joins those that are one field under two spellings: "$" and "1", or "01" and "1". */
static bool join_slots(struct update_run *run, struct slots *slots, size_t depth, bool in_array) {
    qsort(slots->items, slots->count, sizeof(struct slot), in_array ? compare_positions : compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < slots->count; i++) {
        struct slot *last = &slots->items[kept - 1];
        struct slot *slot = &slots->items[i];
        if (!slice_equal(last->name, slot->name) &&
            (slot->position == NO_POSITION || slot->position != last->position)) {
            slots->items[kept++] = *slot;
            continue;
        }
        ASSERT(last->edits.items != NULL && slot->edits.items != NULL);
        struct edits both = {.items =
                                 ARENA_ARRAY(run->arena, const struct edit *, last->edits.count + slot->edits.count)};
        append_edits(&both, last->edits);
        append_edits(&both, slot->edits);
        last->edits = both;
        if (!edits_arrange(last->edits, depth + 1, run->err) || !check_limits(run, 0)) {
            return false;
        }
    }
    slots->count = kept;
    return true;
}

static bool make_slots(struct update_run *run, struct edits edits, size_t depth, bool in_array, struct slots *out) {
    *out = (struct slots){.items = arena_alloc(run->arena, edits.count * sizeof(struct slot))};
    bool renamed = false;
    while (edits.count > 0) {
        struct edits group = take_group(&edits, depth);
        struct slice name = step_at(group.items[0], depth);
        if (step_kind_of(name) == STEP_MATCHED) {
            if (run->options.position == MATCH_NO_POSITION) {
                return error_set(run->err, ERROR_BAD_VALUE,
                                 "the $ in \"%.*s\" stands for nothing: the filter matched no element of an array",
                                 SLICE_ARGS(group.items[0]->path.text));
            }
            name = slice_from_text(arena_format(run->arena, "%d", run->options.position));
            renamed = true;
        }
        out->items[out->count++] =
            (struct slot){.name = name, .position = in_array ? position_of(name) : NO_POSITION, .edits = group};
    }
    return out->count < 2 || !(renamed || in_array) || join_slots(run, out, depth, in_array);
}

/* Gives each slot its present field. Returns how many fields it has read: all, unless every slot has one. */
static size_t fill_slots(struct slots slots, struct value container) {
    struct fields fields = fields_of(container.bytes);
    struct field field;
    size_t filled = 0;
    size_t read = 0;
    for (const uint8_t *start = fields.next; filled < slots.count && fields_next(&fields, &field);
         start = fields.next) {
        struct slot *slot = NULL;
        if (container.type == BSON_TYPE_ARRAY) {
            slot = slots.items[filled].position == read ? &slots.items[filled] : NULL;
        } else if (slots.count == 1) {
            slot = slice_equal(slots.items->name, field.name) ? slots.items : NULL;
        } else {
            slot = bsearch(&(struct slot){.name = field.name}, slots.items, slots.count, sizeof *slot, compare_names);
        }
        if (slot != NULL && slot->old.size == 0) {
            slot->old = slice_of(start, (size_t)(fields.next - start));
            slot->value = field.value;
            filled++;
        }
        read++;
    }
    return read;
}

/* Present fields in the order of their container, then new ones in the order of their slots. */
static int compare_places(const void *left, const void *right) {
    const struct slot *a = left;
    const struct slot *b = right;
    if (a->old.size == 0 || b->old.size == 0) {
        return a->old.size == b->old.size ? compare_names(a, b) : (a->old.size == 0) - (b->old.size == 0);
    }
    return (a->old.data > b->old.data) - (a->old.data < b->old.data);
}

/* Copies the bytes from *next up to `end`. */
static void copy_until(struct builder *result, const uint8_t **next, const uint8_t *end) {
    buffer_add(&result->bytes, slice_of(*next, (size_t)(end - *next)));
    *next = end;
}

static bool pad_array(struct update_run *run, struct builder *array, const struct slot *slot) {
    if (slot->position - array->level.count > ARRAY_PADDING_MAX) {
        return error_set(run->err, ERROR_CANNOT_BACKFILL_ARRAY,
                         "\"%.*s\" lies more than %d places past the array's end",
                         SLICE_ARGS(slot->edits.items[0]->path.text), ARRAY_PADDING_MAX);
    }
    while (array->level.count < slot->position) {
        builder_push(array, value_null());
    }
    return true;
}

/* Rewrites the container, which may be missing, with the slots' values. `length` is that of an array that grows. */
static bool rewrite(struct update_run *run, struct slots changed, size_t length, struct value *container) {
    enum { ROOM_TO_GROW = 32 };
    bool is_array = container->type == BSON_TYPE_ARRAY;
    struct slice old = value_is_container(*container) ? container->bytes : document_empty();
    if (!is_array && changed.count > 1) {
        qsort(changed.items, changed.count, sizeof(struct slot), compare_places);
    }
    struct builder result = is_array ? builder_array(run->arena) : builder_document(run->arena);
    buffer_reserve(&result.bytes, old.size + ROOM_TO_GROW);
    const uint8_t *next = fields_of(old).next;
    const uint8_t *end = old.data + old.size - 1;
    for (const struct slot *slot = changed.items; slot < changed.items + changed.count; slot++) {
        bool is_new = slot->old.size == 0;
        copy_until(&result, &next, is_new ? end : slot->old.data);
        next += slot->old.size;
        if (is_array) {
            result.level.count = (uint32_t)(is_new ? max_size(length, result.level.count) : slot->position);
        }
        if (is_array && is_new && !pad_array(run, &result, slot)) {
            return false;
        }
        /* An element that is unset becomes null, so that the others keep their positions. */
        builder_add_field(&result, slot->name, is_array ? value_or_null(slot->value) : slot->value);
        if (!check_limits(run, builder_size(&result))) {
            return false;
        }
    }
    copy_until(&result, &next, end);
    *container = builder_finish_value(&result);
    return check_limits(run, container->bytes.size);
}

/* Only an insert may write a top-level field whose name starts with "$". An update may shrink it, or work inside it. */
static bool may_change_top_level(const struct update_run *run, const struct slot *slot) {
    const struct edit *first = slot->edits.items[0];
    return slot->name.data[0] != '$' || run->is_insert || value_is_missing(slot->value) ||
           (slot->old.size > 0 && (first->path.count > 1 || first->op->only_shrinks));
}

static bool walk_fields(struct update_run *run, struct edits edits, struct place place, struct value *value) {
    bool is_array = value->type == BSON_TYPE_ARRAY;
    bool is_scalar = !value_is_container(*value) && !value_is_missing(*value);
    struct slots slots;
    if (!make_slots(run, edits, place.depth, is_array, &slots)) {
        return false;
    }
    size_t length = value_is_container(*value) ? fill_slots(slots, *value) : 0;
    struct slots changed = {.items = slots.items};
    for (struct slot *slot = slots.items; slot < slots.items + slots.count; slot++) {
        struct place inner =
            place_inside(run, place, place.blocked || is_scalar || (is_array && slot->position == NO_POSITION));
        struct value old = slot->value;
        if (!walk(run, slot->edits, inner, &slot->value) || !check_limits(run, 0)) {
            return false;
        }
        if (is_unchanged(old, slot->value)) {
            continue;
        }
        /* Here, and not only at the end, so that this error comes before those of later fields. */
        if (place.depth == 0 && slot->old.size > 0 && slice_is(slot->name, "_id") &&
            !value_equal(old, slot->value, NULL)) {
            return refuse_new_id(run->err);
        }
        if (place.depth == 0 && !may_change_top_level(run, slot)) {
            return refuse_dollar_name(slot->name, run->err);
        }
        note_change(place.delta, slot, old, inner.delta);
        changed.items[changed.count++] = *slot;
    }
    return changed.count == 0 || rewrite(run, changed, length, value);
}

/* Runs edits whose paths have all led to *value. */
static bool walk(struct update_run *run, struct edits edits, struct place place, struct value *value) {
    const struct edit *first = edits.items[0];
    if (first->path.count == place.depth) {
        return run_edit(run, first, place, value);
    }
    return step_kind_of(step_at(first, place.depth)) == STEP_EACH ? walk_elements(run, edits, place, value)
                                                                  : walk_fields(run, edits, place, value);
}

bool edits_run(struct update_run *run, struct slice *out) {
    struct value root = value_document(run->document);
    if (run->update->edits.count > 0 && !walk(run, run->update->edits, (struct place){.delta = run->delta}, &root)) {
        return false;
    }
    *out = root.bytes;
    return true;
}
