#include "query/plan/bounds.h"

#include <math.h>

#include "doc/expr/expr.h"
#include "query/plan/regex_prefix.h"

static const struct value null_value = {.type = BSON_TYPE_NULL};
static const struct value undefined_value = {.type = BSON_TYPE_UNDEFINED};
static const struct value least_number = {.type = BSON_TYPE_DOUBLE, .real = -INFINITY};
static const struct value greatest_number = {.type = BSON_TYPE_DOUBLE, .real = INFINITY};

static struct bounds unbounded(void) {
    return (struct bounds){.keys = intervals_all()};
}

static bool has_null(struct intervals keys) {
    return intervals_reach(keys, CLASS_NULL, CLASS_NULL);
}

static struct bounds bounded(struct intervals keys, bool exact) {
    return (struct bounds){.keys = keys, .exact = exact, .present = !has_null(keys)};
}

static bool is_over_budget(const struct bounds_target *target) {
    return target->arena->size > target->arena_size_max;
}

static const struct value *keep_value(struct arena *arena, struct value value) {
    struct value *kept = ARENA_NEW(arena, struct value);
    *kept = value;
    return kept;
}

/* Whether the index orders this value as the condition does. */
static bool is_comparable(struct value value, const struct collation *collation, const struct bounds_target *target) {
    enum value_class class = value_class_of(value.type);
    return class < CLASS_STRING || class > CLASS_ARRAY || collation_equal(collation, target->collation);
}

static void add_point(struct buffer *list, const struct value *value, const struct bounds_target *target) {
    struct interval point = interval_of_value(target->arena, value, target->collation);
    *BUFFER_PUSH(list, struct interval) = point;
}

static void add_class(struct buffer *list, enum value_class class, struct arena *arena) {
    struct interval all = {cut_at_class(arena, class, false), cut_at_class(arena, class, true)};
    *BUFFER_PUSH(list, struct interval) = all;
}

/* Adds the keys under which a document equal to the value may be found. Returns whether they are exact. */
static bool add_equal(struct buffer *list, const struct value *value, const struct bounds_target *target) {
    add_point(list, value, target);
    if (!target->multikey || (value->type != BSON_TYPE_ARRAY && value->type != BSON_TYPE_NULL)) {
        return true;
    }
    /* An array is indexed by its elements and an empty one as undefined, which is also where a path that ends inside
     * an empty array may be. */
    struct value first = value->type == BSON_TYPE_ARRAY ? document_at(value->bytes, 0) : value_missing();
    add_point(list, value_is_missing(first) ? &undefined_value : keep_value(target->arena, first), target);
    return false;
}

static void add_regex(struct buffer *list, const struct value *regex, const struct bounds_target *target) {
    struct arena *arena = target->arena;
    add_point(list, regex, target);
    struct slice prefix = regex_prefix_of(arena, value_regex_pattern(*regex), value_regex_options(*regex));
    if (prefix.size == 0 || target->collation != NULL) {
        add_class(list, CLASS_STRING, arena);
        return;
    }
    /* A regex matches only UTF-8, which never holds the byte 0xff. An explanation shows an ellipsis in its place. */
    struct value beyond = value_text(arena_format(arena, "%.*s\xff", SLICE_ARGS(prefix)));
    struct interval strings = {cut_at_value(arena, keep_value(arena, value_string(prefix)), NULL, false),
                               cut_at_value(arena, &beyond, NULL, false)};
    strings.upper.value = keep_value(arena, value_text(arena_format(arena, "%.*s\u2026", SLICE_ARGS(prefix))));
    *BUFFER_PUSH(list, struct interval) = strings;
}

static struct bounds bounds_equal(const struct value *value, const struct bounds_target *target) {
    struct buffer list = {.arena = target->arena};
    bool exact = add_equal(&list, value, target);
    return bounded(intervals_union(&list), exact);
}

static struct bounds bounds_in(const struct match *match, const struct bounds_target *target) {
    struct buffer list = {.arena = target->arena};
    bool exact = match->child_count == 0;
    for (size_t i = 0; i < match->value_count; i++) {
        if (!is_comparable(match->values[i], match->collation, target) || is_over_budget(target)) {
            return unbounded();
        }
        exact &= add_equal(&list, &match->values[i], target);
    }
    for (size_t i = 0; i < match->child_count; i++) {
        add_regex(&list, &match->children[i].operand, target);
    }
    return bounded(intervals_union(&list), exact);
}

/* A comparison stays within the operand's class, and NaN is neither less nor greater than any number. */
static struct bounds bounds_range(const struct match *match, const struct bounds_target *target) {
    struct arena *arena = target->arena;
    bool above = match->kind == MATCH_GT || match->kind == MATCH_GTE;
    bool inclusive = match->kind == MATCH_GTE || match->kind == MATCH_LTE;
    enum value_class class = value_class_of(match->operand.type);
    if (class == CLASS_ARRAY || class == CLASS_MIN_KEY || class == CLASS_MAX_KEY) {
        return unbounded();
    }
    if (class == CLASS_NULL || value_equal(match->operand, value_double(NAN), NULL)) {
        return inclusive ? bounds_equal(&match->operand, target) : bounded((struct intervals){0}, true);
    }
    struct cut near = cut_at_value(arena, &match->operand, target->collation, above != inclusive);
    struct cut far = class == CLASS_NUMBER ? cut_at_value(arena, above ? &greatest_number : &least_number, NULL, above)
                                           : cut_at_class(arena, class, above);
    return bounded(above ? intervals_between(arena, near, far) : intervals_between(arena, far, near), true);
}

static struct bounds bounds_type(uint32_t types, const struct bounds_target *target) {
    if ((types & (match_type_bit(BSON_TYPE_ARRAY) | match_type_bit(BSON_TYPE_MINKEY) |
                  match_type_bit(BSON_TYPE_MAXKEY))) != 0) {
        return unbounded();
    }
    struct buffer list = {.arena = target->arena};
    for (bson_type_t type = BSON_TYPE_DOUBLE; type <= BSON_TYPE_DECIMAL128; type++) {
        if ((types & match_type_bit(type)) != 0) {
            add_class(&list, value_class_of(type), target->arena);
        }
    }
    return bounded(intervals_union(&list), false);
}

static struct bounds bounds_element_value(const struct match *match, const struct bounds_target *target) {
    struct bounds_target element = *target;
    element.on_element = true;
    element.multikey = false; /* One element has one key, so its conditions may be intersected. */
    return (struct bounds){.keys = bounds_of(match->children, &element).keys, .present = true};
}

/* Whether the condition's path, which starts at the target's depth, leads along the target's. */
static bool leads_along(const struct path *path, const struct bounds_target *target) {
    if (target->depth + path->count > target->path->count) {
        return false;
    }
    for (size_t i = 0; i < path->count; i++) {
        if (!slice_equal(path->parts[i].name, target->path->parts[target->depth + i].name)) {
            return false;
        }
    }
    return true;
}

bool bounds_path_is_ambiguous(const struct path *path) {
    for (size_t i = 1; i < path->count; i++) {
        if (path->parts[i].position >= 0) {
            return true;
        }
    }
    return false;
}

static bool is_on_target(const struct path *path, const struct bounds_target *target) {
    if (target->on_element) {
        return path->count == 0;
    }
    return target->depth + path->count == target->path->count && leads_along(path, target) &&
           !(target->multikey && bounds_path_is_ambiguous(target->path));
}

static struct bounds bounds_element_document(const struct match *match, const struct bounds_target *target) {
    struct bounds_target element = *target;
    element.depth += match->path.count;
    element.multikey = true;
    if (target->on_element || !leads_along(&match->path, target) || element.depth == target->path->count) {
        return unbounded();
    }
    struct bounds bounds = bounds_of(match->children, &element);
    if (has_null(bounds.keys)) {
        return unbounded();
    }
    bounds.exact = false;
    if (bounds.element == NULL) {
        bounds.element = match->children;
        bounds.element_depth = element.depth;
    }
    return bounds;
}

static struct bounds bounds_condition(const struct match *match, const struct bounds_target *target) {
    struct buffer list = {.arena = target->arena};
    if (!is_on_target(&match->path, target)) {
        return unbounded();
    }
    switch (match->kind) {
    case MATCH_EQ:
    case MATCH_LT:
    case MATCH_LTE:
    case MATCH_GT:
    case MATCH_GTE:
        if (!is_comparable(match->operand, match->collation, target)) {
            return unbounded();
        }
        return match->kind == MATCH_EQ ? bounds_equal(&match->operand, target) : bounds_range(match, target);
    case MATCH_IN:
        return bounds_in(match, target);
    case MATCH_REGEX:
        add_regex(&list, &match->operand, target);
        return bounded(intervals_union(&list), false);
    case MATCH_TYPE:
        return bounds_type(match->types, target);
    case MATCH_MOD:
        return bounds_type(match_type_bit(BSON_TYPE_DOUBLE), target);
    case MATCH_ELEMENT_VALUE:
        return target->on_element ? unbounded() : bounds_element_value(match, target);
    default:
        return (struct bounds){.keys = intervals_all(), .present = true};
    }
}

static struct bounds bounds_not(const struct match *negated, const struct bounds_target *target) {
    if (negated->kind == MATCH_EXISTS && is_on_target(&negated->path, target)) {
        return bounded(bounds_equal(&null_value, target).keys, false);
    }
    /* With arrays, only a single condition is proved by any one key. */
    if (target->multikey && negated->path.count == 0) {
        return unbounded();
    }
    struct bounds inner = bounds_of(negated, target);
    return inner.exact ? bounded(intervals_complement(target->arena, inner.keys), true) : unbounded();
}

static struct bounds bounds_or(const struct match *match, const struct bounds_target *target) {
    struct buffer list = {.arena = target->arena};
    struct bounds all = {.exact = true, .present = true};
    for (size_t i = 0; i < match->child_count; i++) {
        struct bounds one = bounds_of(&match->children[i], target);
        if (intervals_are_all(one.keys)) {
            return unbounded();
        }
        buffer_add(&list, slice_of(one.keys.items, one.keys.count * sizeof(struct interval)));
        all.exact &= one.exact;
        all.present &= one.present;
    }
    all.keys = intervals_union(&list);
    return all;
}

/* Keys for `field OPERATOR constant` in $expr, which compares across classes and does not look into arrays. */
static struct bounds bounds_expr_comparison(const char *name, bool swapped, struct value constant,
                                            const struct bounds_target *target) {
    struct buffer list = {.arena = target->arena};
    const struct value *kept = keep_value(target->arena, constant);
    bool less = strcmp(name, "$lt") == 0 || strcmp(name, "$lte") == 0;
    bool greater = strcmp(name, "$gt") == 0 || strcmp(name, "$gte") == 0;
    if (strcmp(name, "$eq") == 0) {
        add_point(&list, value_is_missing(constant) ? &null_value : kept, target);
        if (value_is_missing(constant)) {
            add_point(&list, &undefined_value, target);
        }
    } else if ((less || greater) && !target->multikey && !value_is_nullish(constant)) {
        struct interval range = interval_of_value(target->arena, kept, target->collation);
        if (less != swapped) {
            range.lower = CUT_FIRST;
        } else {
            range.upper = CUT_LAST;
        }
        *BUFFER_PUSH(&list, struct interval) = range;
    } else {
        return unbounded();
    }
    return bounded(intervals_union(&list), false);
}

static struct bounds bounds_expr(const struct expr *expr, const struct collation *collation,
                                 const struct bounds_target *target) {
    const char *name = expr_operator_name(expr);
    struct bounds bounds = unbounded();
    if (name != NULL && strcmp(name, "$and") == 0) {
        /* Each operand's bounds hold the same key: a point has no array on its path, a range no multikey index. */
        for (size_t i = 0; i < expr_operand_count(expr) && !is_over_budget(target); i++) {
            struct bounds one = bounds_expr(expr_operand(expr, i), collation, target);
            bounds = bounded(intervals_intersect(target->arena, bounds.keys, one.keys), false);
        }
        return bounds;
    }
    if (name != NULL && strcmp(name, "$or") == 0) {
        struct buffer list = {.arena = target->arena};
        for (size_t i = 0; i < expr_operand_count(expr); i++) {
            struct intervals keys = bounds_expr(expr_operand(expr, i), collation, target).keys;
            if (intervals_are_all(keys) || is_over_budget(target)) {
                return unbounded();
            }
            buffer_add(&list, slice_of(keys.items, keys.count * sizeof(struct interval)));
        }
        return bounded(intervals_union(&list), false);
    }
    for (size_t side = 0; name != NULL && expr_operand_count(expr) == 2 && side < 2; side++) {
        const struct path *path = expr_as_path(expr_operand(expr, side));
        struct value constant;
        /* A missing field is indexed as null but compares below it, so a range must start above both. */
        if (path != NULL && is_on_target(path, target) && expr_as_constant(expr_operand(expr, 1 - side), &constant) &&
            (value_class_of(constant.type) > CLASS_NULL || constant.type == BSON_TYPE_NULL ||
             value_is_missing(constant)) &&
            constant.type != BSON_TYPE_ARRAY && is_comparable(constant, collation, target)) {
            return bounds_expr_comparison(name, side == 1, constant, target);
        }
    }
    return bounds;
}

/* How narrow the bounds are likely to be. */
static int bounds_rank(const struct bounds *bounds) {
    if (intervals_are_all(bounds->keys)) {
        return 0;
    }
    return (intervals_are_points(bounds->keys) ? 3 : 1) + (bounds->element != NULL);
}

/* Each condition may be met by another element of an array, so only one of them can bound the key. */
static struct bounds bounds_of_best(const struct match *conditions, size_t count, const struct bounds_target *target,
                                    bool *answered) {
    struct bounds best = unbounded();
    size_t chosen = 0;
    size_t ties = 0;
    bool present = false;
    for (size_t i = 0; i < count; i++) {
        struct bounds one = bounds_of(&conditions[i], target);
        present |= one.present;
        int lead = bounds_rank(&one) - bounds_rank(&best);
        if (lead > 0 || (lead == 0 && bounds_rank(&one) > 0 && ties < target->ties_passed)) {
            ties = lead > 0 ? 0 : ties + 1;
            best = one;
            chosen = i;
        }
    }
    if (answered != NULL && best.exact) {
        answered[chosen] = true;
    }
    best.exact &= count == 1;
    /* The element that has the field need not be the one whose key is in the bounds. */
    best.present |= present && intervals_are_all(best.keys);
    return best;
}

struct bounds bounds_of_all(const struct match *conditions, size_t count, const struct bounds_target *target,
                            bool *answered) {
    if (target->multikey) {
        return bounds_of_best(conditions, count, target, answered);
    }
    struct bounds all = {.keys = intervals_all(), .exact = true};
    for (size_t i = 0; i < count; i++) {
        struct bounds one = bounds_of(&conditions[i], target);
        if (!intervals_are_all(one.keys)) {
            all.keys = intervals_are_all(all.keys) ? one.keys : intervals_intersect(target->arena, all.keys, one.keys);
        }
        all.exact &= one.exact;
        all.present |= one.present;
        if (answered != NULL) {
            answered[i] |= one.exact;
        }
    }
    return all;
}

struct bounds bounds_of(const struct match *match, const struct bounds_target *target) {
    if (is_over_budget(target)) {
        return unbounded();
    }
    switch (match->kind) {
    case MATCH_TRUE:
        return bounded(intervals_all(), true);
    case MATCH_FALSE:
        return bounded((struct intervals){0}, true);
    case MATCH_AND:
        return bounds_of_all(match->children, match->child_count, target, NULL);
    case MATCH_OR:
        return bounds_or(match, target);
    case MATCH_NOT:
        return bounds_not(match->children, target);
    case MATCH_EXPR:
        return bounds_expr(match->expr, match->collation, target);
    case MATCH_ELEMENT_DOCUMENT:
        return bounds_element_document(match, target);
    case MATCH_NOR:
    case MATCH_SAMPLE:
    case MATCH_SCHEMA:
    case MATCH_TEXT:
        return unbounded();
    default:
        return bounds_condition(match, target);
    }
}
