/* $push, with $each, $position, $sort and $slice, which act in that order. */
#include "doc/array_order.h"
#include "doc/builder.h"
#include "doc/number.h"
#include "doc/update/edit.h"

struct push {
    struct value each; /* Missing if the operand is the one new element. */
    int64_t position;  /* From the end if negative. */
    int64_t slice;     /* How many to keep; the last ones if negative. */
    struct array_order order;
};

static bool parse_modifier(const struct update_parser *parser, const struct edit *edit, struct field modifier,
                           struct push *push) {
    const char *needed = "no modifiers but $each, $position, $sort and $slice";
    bool ok = false;
    if (slice_is(modifier.name, "$each")) {
        needed = "an array for $each";
        ok = modifier.value.type == BSON_TYPE_ARRAY;
    } else if (slice_is(modifier.name, "$position")) {
        needed = "a whole number for $position";
        ok = number_to_exact_int64(modifier.value, &push->position);
    } else if (slice_is(modifier.name, "$slice")) {
        needed = "a whole number for $slice";
        ok = number_to_exact_int64(modifier.value, &push->slice);
    } else if (slice_is(modifier.name, "$sort")) {
        needed = "for $sort 1, -1 or a document of up to 32 fields with 1 or -1";
        ok = array_order_parse(modifier.value, parser->env->collation, parser->env->arena, &push->order);
    }
    return ok || edit_needs(edit, ERROR_BAD_VALUE, needed, edit->operand, parser->env->arena, parser->err);
}

bool push_parse(const struct update_parser *parser, struct edit *edit) {
    struct push *push = ARENA_NEW(parser->env->arena, struct push);
    *push = (struct push){.position = INT64_MAX, .slice = INT64_MAX};
    edit->prepared = push;
    if (edit->operand.type == BSON_TYPE_DOCUMENT) {
        push->each = document_get(edit->operand.bytes, "$each");
    }
    FOR_EACH_FIELD (field, value_is_missing(push->each) ? document_empty() : edit->operand.bytes) {
        if (!parse_modifier(parser, edit, (struct field){field.name, field.value}, push)) {
            return false;
        }
    }
    return true;
}

/* A count from the start, or from the end if it is negative, as a position from 0 to `length`. */
static size_t clamp_offset(int64_t offset, size_t length) {
    return (size_t)(offset < 0 ? max_int64((int64_t)length + offset, 0) : min_int64(offset, (int64_t)length));
}

static void add_new_elements(const struct edit *edit, struct buffer *elements) {
    const struct push *push = edit->prepared;
    if (value_is_missing(push->each)) {
        *BUFFER_PUSH(elements, struct value) = edit->operand;
        return;
    }
    FOR_EACH_FIELD (element, push->each.bytes) {
        *BUFFER_PUSH(elements, struct value) = element.value;
    }
}

bool push_apply(struct update_run *run, const struct edit *edit, struct value *value) {
    const struct push *push = edit->prepared;
    *value = value_is_missing(*value) ? value_array(document_empty()) : *value;
    if (!edit_check_array(run, edit, *value, ERROR_BAD_VALUE)) {
        return false;
    }
    size_t length = document_count(value->bytes);
    size_t position = clamp_offset(push->position, length);
    struct buffer elements = {.arena = run->arena};
    buffer_reserve(&elements, (length + 1) * sizeof(struct value));
    struct fields old = fields_of(value->bytes);
    struct field element;
    for (size_t i = 0; i <= length; i++) {
        if (i == position) {
            add_new_elements(edit, &elements);
        }
        if (fields_next(&old, &element)) {
            *BUFFER_PUSH(&elements, struct value) = element.value;
        }
    }
    struct value *items = BUFFER_ITEMS(&elements, struct value);
    size_t count = BUFFER_COUNT(&elements, struct value);
    if (push->order.count > 0) {
        array_order_sort(&push->order, items, count, run->arena);
    }
    run->touched |= count > length || (count > 0 && push->order.count > 0);
    size_t cut = clamp_offset(push->slice, count);
    struct builder result = builder_array(run->arena);
    for (size_t i = push->slice < 0 ? cut : 0; i < (push->slice < 0 ? count : cut); i++) {
        builder_push(&result, items[i]);
    }
    run->has_appended =
        length > 0 && push->position > (int64_t)length && push->order.count == 0 && result.level.count == count;
    *value = builder_finish_value(&result);
    return true;
}
