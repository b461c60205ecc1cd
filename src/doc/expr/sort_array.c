/* $sortArray. */
#include <stdlib.h>

#include "doc/expr/node.h"
#include "doc/sort_key.h"

enum {
    ERROR_SORT_NOT_DOCUMENT = 2942500,
    ERROR_SORT_UNKNOWN = 2942501,
    ERROR_SORT_NO_INPUT = 2942502,
    ERROR_SORT_NO_SORT_BY = 2942503,
    ERROR_SORT_INPUT_TYPE = 2942504,
    ERROR_SORT_PATTERN = 2942505,
    ERROR_SORT_DIRECTION = 2942506,
    ERROR_SORT_BY_TYPE = 2942507,
};

struct sort_term {
    struct path path; /* No parts for the element itself. */
    int direction;
};

struct array_order {
    struct sort_term *terms;
    size_t count;
    const struct collation *collation;
};

static bool read_direction(struct value value, int *out) {
    double direction = value_is_number(value) ? number_to_double(value) : 0;
    *out = direction < 0 ? -1 : 1;
    return direction == *out;
}

static bool parse_sort_term(struct slice name, struct value direction, struct parser *parser, struct sort_term *out) {
    if (!path_parse(name, parser->env->arena, &out->path, parser->err)) {
        return false;
    }
    bool ok = read_direction(direction, &out->direction);
    for (size_t i = 0; i < out->path.count; i++) {
        ok &= out->path.parts[i].name.size > 0;
    }
    return ok || error_set(parser->err, ERROR_SORT_PATTERN, "$sortArray needs a field path and 1 or -1 for \"%.*s\"",
                           SLICE_ARGS(name));
}

static bool parse_sort(struct parser *parser, struct value spec, struct expr *node) {
    static const struct named_form form = {ERROR_SORT_NOT_DOCUMENT,
                                           ERROR_SORT_UNKNOWN,
                                           {{"input", ERROR_SORT_NO_INPUT}, {"sortBy", ERROR_SORT_NO_SORT_BY}}};
    struct value specs[2];
    parser_set_operand_count(parser, node, 1);
    if (!named_form_read(&form, "$sortArray", spec, specs, parser->err) ||
        !parser_parse(parser, specs[0], &node->operands[0])) {
        return false;
    }
    struct array_order *order = ARENA_NEW(parser->env->arena, struct array_order);
    node->prepared = order;
    order->collation = node->collation;
    order->count = specs[1].type == BSON_TYPE_DOCUMENT ? document_count(specs[1].bytes) : 1;
    if (order->count == 0 || order->count > SORT_FIELDS_MAX) {
        return error_set(parser->err, ERROR_SORT_PATTERN, "$sortArray sorts by 1 to %d fields", SORT_FIELDS_MAX);
    }
    struct sort_term *term = order->terms = ARENA_ARRAY(parser->env->arena, struct sort_term, order->count);
    if (specs[1].type != BSON_TYPE_DOCUMENT) {
        return read_direction(specs[1], &term->direction) ||
               error_set(parser->err, value_is_number(specs[1]) ? ERROR_SORT_DIRECTION : ERROR_SORT_BY_TYPE,
                         "$sortArray needs 1, -1 or a document of fields for sortBy");
    }
    FOR_EACH_FIELD (field, specs[1].bytes) {
        if (!parse_sort_term(field.name, field.value, parser, term++)) {
            return false;
        }
    }
    return true;
}

/* Unlike $sort, this takes an array as one value, and a numeric part as a position in it. */
static struct value sort_value(const struct path *path, struct value value) {
    if (path->count > 0 && value.type != BSON_TYPE_DOCUMENT) {
        return value_null();
    }
    for (size_t i = 0; i < path->count; i++) {
        value = value_is_container(value) ? document_find(value.bytes, path->parts[i].name) : value_missing();
    }
    return value_or_null(value);
}

static int compare_in_order(const void *left, const void *right, void *context) {
    const struct array_order *order = context;
    const struct element *a = left;
    const struct element *b = right;
    for (size_t i = 0; i < order->count; i++) {
        const struct sort_term *term = &order->terms[i];
        int sign =
            value_compare(sort_value(&term->path, a->value), sort_value(&term->path, b->value), order->collation);
        if (sign != 0) {
            return sign * term->direction;
        }
    }
    return (a->position > b->position) - (a->position < b->position);
}

static bool apply_sort(const struct call *call) {
    struct elements elements;
    if (!call_expect(call, call->args[0], BSON_TYPE_ARRAY, "input", ERROR_SORT_INPUT_TYPE) ||
        !call_read_elements(call, call->args[0].bytes, &elements)) {
        return false;
    }
    qsort_r(elements.items, elements.count, sizeof(struct element), compare_in_order, (void *)call->node->prepared);
    return call_return_elements(call, elements);
}

const struct expr_operator expr_sort_operators[] = {
    {"$sortArray", apply_sort, .flags = OPERATOR_NULL_IF_ANY, .parse = parse_sort},
    {0},
};
