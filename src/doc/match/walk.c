/* Tests a document: walks the tree, and for each condition the values that its path leads to.
 *
 * A `position` argument may be NULL. It is written only on a match, and only if an array was crossed. */
#include "doc/match/run.h"
#include "doc/match/schema.h"
#include "doc/text/query.h"

static bool passes(struct match_run *run, const struct match *node, struct value subject, int32_t *position);
static bool walk(struct match_run *run, const struct match *node, size_t part, struct value value, int32_t *position);

static bool found_at(int32_t *position, int32_t index) {
    if (position != NULL) {
        *position = index;
    }
    return true;
}

static bool some_element_passes(struct match_run *run, const struct match *node, struct slice array,
                                int32_t *position) {
    struct fields elements = fields_of(array);
    struct field element;
    for (int32_t index = 0; match_run_step(run) && fields_next(&elements, &element); index++) {
        if ((node->kind == MATCH_ELEMENT_VALUE || value_is_container(element.value)) &&
            passes(run, node->children, element.value, NULL)) {
            return found_at(position, index);
        }
    }
    return false;
}

static bool value_passes(struct match_run *run, const struct match *node, struct value value, int32_t *position) {
    if (node->kind == MATCH_ELEMENT_DOCUMENT || node->kind == MATCH_ELEMENT_VALUE) {
        return value.type == BSON_TYPE_ARRAY && some_element_passes(run, node, value.bytes, position);
    }
    return match_leaf_passes(run, node, value);
}

/* An array at the end of a path passes if one of its elements does, or if it does as a whole. */
static bool last_array_passes(struct match_run *run, const struct match *node, struct value array, int32_t *position) {
    if (node->kind < MATCH_SIZE) {
        struct fields elements = fields_of(array.bytes);
        struct field element;
        for (int32_t index = 0; match_run_step(run) && fields_next(&elements, &element); index++) {
            if (match_leaf_passes(run, node, element.value)) {
                return found_at(position, index);
            }
        }
    }
    return value_passes(run, node, array, position);
}

/* The element that the path's `part` names by its position. */
static bool named_element_passes(struct match_run *run, const struct match *node, size_t part, struct value element,
                                 int32_t *position) {
    if (part + 1 == node->path.count) {
        return value_passes(run, node, element, position);
    }
    return value_is_container(element) && walk(run, node, part + 1, element, position);
}

/* In the middle of a path, `part` names a field of each document in the array, and may also name a position. */
static bool inner_array_passes(struct match_run *run, const struct match *node, size_t part, struct slice array,
                               int32_t *position) {
    struct fields elements = fields_of(array);
    struct field element;
    for (int32_t index = 0; match_run_step(run) && fields_next(&elements, &element); index++) {
        if (element.value.type == BSON_TYPE_DOCUMENT && walk(run, node, part, element.value, NULL)) {
            return found_at(position, index);
        }
        if (index == node->path.parts[part].position &&
            named_element_passes(run, node, part, element.value, position)) {
            return true;
        }
    }
    return false;
}

/* `value` is where the parts before `part` have led. */
static bool walk(struct match_run *run, const struct match *node, size_t part, struct value value, int32_t *position) {
    for (; part < node->path.count && value.type == BSON_TYPE_DOCUMENT; part++) {
        value = document_find(value.bytes, node->path.parts[part].name);
    }
    bool at_end = part == node->path.count;
    if (value.type != BSON_TYPE_ARRAY) {
        return value_passes(run, node, at_end ? value : value_missing(), position);
    }
    return at_end ? last_array_passes(run, node, value, position)
                  : inner_array_passes(run, node, part, value.bytes, position);
}

static bool condition_passes(struct match_run *run, const struct match *node, struct value subject, int32_t *position) {
    if (node->path.count == 0) {
        return value_passes(run, node, subject, position);
    }
    struct slice name = node->path.parts[0].name;
    if (!value_is_missing(subject)) {
        return walk(run, node, 1, document_find(subject.bytes, name), position);
    }
    return walk(run, node, 1, slice_equal(name, run->lone_field.name) ? run->lone_field.value : value_missing(),
                position);
}

/* When several conditions cross arrays, mongod takes the position from the last in this order, and then by path. */
static bool outranks(const struct match *node, const struct match *other) {
    static const uint8_t ranks[] = {
        [MATCH_ELEMENT_DOCUMENT] = 1,
        [MATCH_ELEMENT_VALUE] = 2,
        [MATCH_SIZE] = 3,
        [MATCH_EQ] = 4,
        [MATCH_LTE] = 5,
        [MATCH_LT] = 6,
        [MATCH_GT] = 7,
        [MATCH_GTE] = 8,
        [MATCH_REGEX] = 9,
        [MATCH_MOD] = 10,
        [MATCH_EXISTS] = 11,
        [MATCH_IN] = 12,
        [MATCH_BITS_ALL_SET] = 13,
        [MATCH_BITS_ALL_CLEAR] = 14,
        [MATCH_BITS_ANY_SET] = 15,
        [MATCH_BITS_ANY_CLEAR] = 16,
        [MATCH_TYPE] = 17,
        [MATCH_GEO_WITHIN] = 18,
        [MATCH_GEO_INTERSECTS] = 18,
    };
    return node->kind == other->kind ? slice_compare(node->path.text, other->path.text) >= 0
                                     : ranks[node->kind] > ranks[other->kind];
}

static bool all_pass(struct match_run *run, const struct match *node, struct value subject, int32_t *position) {
    const struct match *decider = NULL;
    for (size_t i = 0; i < node->child_count; i++) {
        const struct match *child = &node->children[i];
        int32_t index = MATCH_NO_POSITION;
        if (!match_run_step(run) || !passes(run, child, subject, &index)) {
            return false;
        }
        if (position != NULL && index != MATCH_NO_POSITION && (decider == NULL || outranks(child, decider))) {
            decider = child;
            *position = index;
        }
    }
    return true;
}

static bool any_passes(struct match_run *run, const struct match *node, struct value subject) {
    for (size_t i = 0; i < node->child_count && match_run_step(run); i++) {
        if (passes(run, &node->children[i], subject, NULL)) {
            return true;
        }
    }
    return false;
}

/* A filter may hold any number of expressions, so once the scratch arena is large each gets an arena of its own. */
static bool expression_passes(struct match_run *run, const struct match *node, struct value subject) {
    enum { SCRATCH_SIZE_MAX = MIB };
    struct arena own = {0};
    struct arena *arena = run->scratch->size <= SCRATCH_SIZE_MAX ? run->scratch : &own;
    struct slice document = value_is_missing(subject) ? document_empty() : subject.bytes;
    struct value result = value_missing();
    run->failed = run->failed || !expr_evaluate(node->expr, document, arena, run->op, &result, run->err);
    bool passed =
        !run->failed && (node->kind == MATCH_SAMPLE ? result.real < node->operand.real : value_is_true(result));
    if (arena == &own) {
        arena_free(&own);
    }
    return passed;
}

static bool text_passes(struct match_run *run, const struct match *node, struct value subject) {
    bool matched = false;
    run->failed = run->failed || !text_query_test(node->text, subject.bytes, run->op, &matched, run->err);
    return matched;
}

static bool passes(struct match_run *run, const struct match *node, struct value subject, int32_t *position) {
    switch (node->kind) {
    case MATCH_TRUE:
        return true;
    case MATCH_FALSE:
        return false;
    case MATCH_AND:
        return all_pass(run, node, subject, position);
    case MATCH_OR:
        return any_passes(run, node, subject);
    case MATCH_NOR:
    case MATCH_NOT:
        return !any_passes(run, node, subject);
    case MATCH_EXPR:
    case MATCH_SAMPLE:
        return expression_passes(run, node, subject);
    case MATCH_TEXT:
        return text_passes(run, node, subject);
    case MATCH_SCHEMA:
        return json_schema_accepts(run, node->schema, value_document(subject.bytes));
    default:
        return condition_passes(run, node, subject, position);
    }
}

bool match_test(const struct match *match, struct slice document, struct arena *scratch, struct operation *op,
                bool *matched, struct error *err) {
    struct match_run run = {.scratch = scratch, .op = op, .err = err};
    *matched = passes(&run, match, value_document(document), NULL);
    return !run.failed;
}

bool match_validate(const struct match *validator, struct slice document, struct arena *scratch, struct operation *op,
                    bool *valid, struct error *err) {
    if (match_test(validator, document, scratch, op, valid, err)) {
        return true;
    }
    *valid = false;
    return op == NULL || operation_check_now(op, err);
}

bool match_test_position(const struct match *match, struct slice document, struct arena *scratch, struct operation *op,
                         bool *matched, int32_t *position, struct error *err) {
    struct match_run run = {.scratch = scratch, .op = op, .err = err};
    int32_t index = MATCH_NO_POSITION;
    *matched = passes(&run, match, value_document(document), &index);
    *position = *matched ? index : MATCH_NO_POSITION;
    return !run.failed;
}

bool match_test_field(const struct match *match, struct slice name, struct value value, struct arena *scratch,
                      struct operation *op, bool *matched, struct error *err) {
    struct match_run run = {.scratch = scratch, .op = op, .err = err, .lone_field = {name, value}};
    *matched = passes(&run, match, value_missing(), NULL);
    return !run.failed;
}
