/* query/window/function.c: moves a window along its partition. */
#include "query/window/function.h"

#include "doc/compare.h"
#include "doc/number.h"

enum { ERROR_RANGE_OF_DATES = 5429413, ERROR_RANGE_NOT_NUMBER = 5429414, ERROR_RANGE_NOT_DATE = 5429513 };

void function_start(struct function *function, const struct tape_head *first) {
    arena_reset(&function->arena);
    function->state = arena_zeroed(&function->arena, function->method->state_size);
    function->count = 0;
    function->next = first->index;
    function->result_bytes = (struct buffer){0};
    function->has_result = false;
    tape_head_follow(&function->lead, first);
    tape_clear(&function->items, &function->oldest);
}

void function_free(struct function *function) {
    arena_free(&function->arena);
    tape_head_free(&function->lead);
    tape_head_free(&function->oldest);
    tape_free(&function->items);
}

struct value function_keep(struct function *function, struct buffer *room, struct value value) {
    if (value_has_bytes(value)) {
        room->arena = &function->arena;
        buffer_set(room, value.bytes);
        value.bytes = buffer_slice(room);
    }
    return value;
}

static struct value position_of(const struct function *function, struct slice document) {
    struct value position = function->position != NULL ? path_get(function->position, document) : value_missing();
    return value_has_bytes(position) ? (struct value){.type = position.type} : position;
}

static bool read_argument(const struct function *function, const struct step *step, struct slice document,
                          struct value *out) {
    switch (function->argument) {
    case ARGUMENT_INPUT:
        return expr_evaluate(function->input, document, step->scratch, step->op, out, step->err);
    case ARGUMENT_ACCUMULATED:
        return accumulator_argument(function->accumulator, document, step->scratch, step->op, out, step->err);
    case ARGUMENT_DOCUMENT:
        *out = value_document(document);
        return true;
    case ARGUMENT_SORT_KEY:
        break;
    }
    struct buffer key = {.arena = step->scratch};
    bool ok = sort_key_add_with(&step->partitions->order, document, step->op->metadata, &key, step->err);
    *out = value_string(buffer_slice(&key));
    return ok;
}

bool function_item(const struct function *function, const struct step *step, int64_t index, struct slice document,
                   struct item *out) {
    *out = (struct item){.index = index, .position = position_of(function, document)};
    return read_argument(function, step, document, &out->value);
}

bool function_input_of(const struct function *function, const struct step *step, const struct item *item,
                       struct value *out) {
    *out = item->value;
    return function->argument == ARGUMENT_INPUT ||
           expr_evaluate(function->input, item->value.bytes, step->scratch, step->op, out, step->err);
}

/* On the tape, the key is the struct and the document is the value's bytes. */
static bool enqueue(struct function *function, const struct item *item, struct error *err) {
    struct row row = {.document = value_has_bytes(item->value) ? item->value.bytes : (struct slice){0}};
    return tape_add(&function->items, slice_of(item, sizeof *item), row, err);
}

bool function_oldest(struct function *function, const struct step *step, struct item *out) {
    struct slice key;
    struct row row;
    if (!tape_read(&function->items, &function->oldest, function->items.count - function->count, &key, &row,
                   step->err)) {
        return false;
    }
    memcpy(out, key.data, sizeof *out);
    if (value_has_bytes(out->value)) {
        out->value.bytes = row.document;
    }
    return true;
}

/* Where an edge stands for the current row. */
struct limit {
    enum edge_kind kind;
    int64_t index;
    struct value position;
};

static bool check_position(const struct window_bounds *bounds, struct value position, struct error *err) {
    bool is_date = position.type == BSON_TYPE_DATE_TIME;
    if (!bounds->is_range || (bounds->unit != NULL ? is_date : value_is_number(position))) {
        return true;
    }
    int code = bounds->unit != NULL ? ERROR_RANGE_NOT_DATE : is_date ? ERROR_RANGE_OF_DATES : ERROR_RANGE_NOT_NUMBER;
    return error_set(err, code, "a range %s as its sortBy values, but one is of type %s",
                     bounds->unit != NULL ? "with a unit needs dates" : "without a unit needs numbers",
                     value_type_name(position.type));
}

static bool place_edge(const struct window_bounds *bounds, const struct edge *edge, const struct step *step,
                       struct value position, struct limit *out) {
    *out = (struct limit){.kind = edge->kind, .position = position};
    if (edge->kind == EDGE_ROWS) {
        out->index = step->index + edge->distance.int32;
    } else if (edge->kind == EDGE_RANGE && bounds->unit == NULL) {
        number_add(position, edge->distance, &out->position);
    } else if (edge->kind == EDGE_RANGE) {
        return time_unit_add(bounds->unit, position.int64, edge->distance.int32, &out->position.int64, step->err);
    }
    return true;
}

/* -1 if the row is before the limit, 1 if it is after it, and otherwise 0. */
static int side_of(const struct limit *limit, int64_t index, struct value position) {
    return limit->kind == EDGE_RANGE  ? value_compare(position, limit->position, NULL)
           : limit->kind == EDGE_ROWS ? (index > limit->index) - (index < limit->index)
                                      : 0;
}

bool function_check(const struct function *function, const struct step *step) {
    if (function->arena.size > step->memory_left) {
        return error_set(step->err, ERROR_EXCEEDED_MEMORY_LIMIT,
                         "%s makes $setWindowFields keep more than %d MiB; give it a smaller window", function->name,
                         WINDOW_MEMORY_MAX / MIB);
    }
    return operation_check(step->op, step->err);
}

static bool remove_before(struct function *function, const struct step *step, const struct limit *lower) {
    while (function_slides(function) && function->count > 0) {
        struct item item;
        if (!operation_check(step->op, step->err) || !function_oldest(function, step, &item)) {
            return false;
        }
        if (side_of(lower, item.index, item.position) >= 0) {
            break;
        }
        function->count--;
        function->has_result = false;
        if (function->method->remove != NULL && !function->method->remove(function, step, &item)) {
            return false;
        }
    }
    tape_release(&function->items, function->oldest.offset);
    return true;
}

static bool add_row(struct function *function, const struct step *step, struct slice document, struct value position) {
    struct item item = {.index = function->next, .position = position};
    arena_reset(step->scratch);
    function->count++;
    function->has_result = false;
    return read_argument(function, step, document, &item.value) &&
           (!function_slides(function) || enqueue(function, &item, step->err)) &&
           function->method->add(function, step, &item);
}

static bool add_up_to(struct function *function, const struct step *step, const struct limit *lower,
                      const struct limit *upper) {
    for (; upper->kind != EDGE_ROWS || function->next <= upper->index; function->next++) {
        struct row row;
        if (!function_check(function, step) ||
            !partition_read(step->partitions, &function->lead, function->next, step->op, &row, step->err)) {
            return false;
        }
        struct value position = position_of(function, row.document);
        if (row_is_end(row) || side_of(upper, function->next, position) > 0) {
            break;
        }
        if (side_of(lower, function->next, position) >= 0 && !add_row(function, step, row.document, position)) {
            return false;
        }
    }
    return true;
}

bool function_advance(struct function *function, const struct step *step) {
    const struct window_bounds *bounds = &function->bounds;
    struct value position = bounds->is_range ? position_of(function, step->document) : value_missing();
    struct limit lower;
    struct limit upper;
    if (!check_position(bounds, position, step->err) || !place_edge(bounds, &bounds->lower, step, position, &lower) ||
        !place_edge(bounds, &bounds->upper, step, position, &upper) || !remove_before(function, step, &lower) ||
        !add_up_to(function, step, &lower, &upper)) {
        return false;
    }
    if (function->has_result && !function->method->reads_row) {
        return true;
    }
    struct value result;
    arena_reset(step->scratch);
    if (!function->method->result(function, step, &result)) {
        return false;
    }
    function->result = function_keep(function, &function->result_bytes, result);
    function->has_result = true;
    return function_check(function, step);
}
