/* Which filters may be stored in the catalog, and when two are the same. */
#include "doc/compare.h"
#include "doc/match/parser.h"

enum { ERROR_VALIDATOR_IS_RANDOM = 3040500 };
enum { PARTIAL_FILTER_DEPTH_MAX = 4 };

static bool parse_as_written(struct slice filter, bool fields_only, struct arena *arena, struct match *out,
                             struct error *err) {
    struct expr_env env = {.arena = arena, .defers_failures = true};
    struct match_parser parser = match_parser_start(&env, err);
    parser.verbatim = true;
    parser.stored = true;
    parser.fields_only = fields_only;
    return match_parse_filter(&parser, filter, out);
}

static bool check_partial(const struct match *node, int depth, struct error *err) {
    if (depth > PARTIAL_FILTER_DEPTH_MAX) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "a partialFilterExpression may nest at most %d levels",
                         PARTIAL_FILTER_DEPTH_MAX);
    }
    switch (node->kind) {
    case MATCH_AND:
    case MATCH_OR:
        for (size_t i = 0; i < node->child_count; i++) {
            if (!check_partial(&node->children[i], depth + 1, err)) {
                return false;
            }
        }
        return true;
    case MATCH_EQ:
    case MATCH_LT:
    case MATCH_LTE:
    case MATCH_GT:
    case MATCH_GTE:
    case MATCH_IN:
    case MATCH_EXISTS:
    case MATCH_TYPE:
    case MATCH_GEO_WITHIN:
    case MATCH_GEO_INTERSECTS:
        return true;
    default:
        return error_set(err, ERROR_CANNOT_CREATE_INDEX,
                         "a partialFilterExpression may use only $eq, $gt, $gte, $lt, $lte, $in, $type, "
                         "$exists: true, $geoWithin, $geoIntersects, $and and $or");
    }
}

bool match_check_partial_filter(struct slice filter, struct arena *arena, struct error *err) {
    struct match root;
    return parse_as_written(filter, true, arena, &root, err) && check_partial(&root, 1, err);
}

/* The comparison is quadratic, so longer lists count as the same only in the same order. */
enum { REORDERED_CONDITIONS_MAX = 64 };

static bool has_same_child(const struct match *parent, const struct match *wanted) {
    for (size_t i = 0; i < parent->child_count; i++) {
        if (match_same(&parent->children[i], wanted)) {
            return true;
        }
    }
    return false;
}

bool match_same(const struct match *a, const struct match *b) {
    if (a->kind != b->kind || a->child_count != b->child_count || !slice_equal(a->path.text, b->path.text)) {
        return false;
    }
    for (size_t i = 0; i < a->child_count; i++) {
        if (a->child_count > REORDERED_CONDITIONS_MAX
                ? !match_same(&a->children[i], &b->children[i])
                : !has_same_child(a, &b->children[i]) || !has_same_child(b, &a->children[i])) {
            return false;
        }
    }
    if (a->kind == MATCH_IN) {
        bool same = a->value_count == b->value_count;
        for (size_t i = 0; same && i < a->value_count; i++) {
            same = value_equal(a->values[i], b->values[i], NULL);
        }
        return same;
    }
    if (a->kind == MATCH_TYPE) {
        return a->types == b->types;
    }
    return a->kind == MATCH_EXISTS || a->path.count == 0 || value_equal(a->operand, b->operand, NULL);
}

static bool mentions_random(struct slice document) {
    FOR_EACH_FIELD (field, document) {
        if (slice_is(field.name, "$rand") || (value_is_container(field.value) && !slice_is(field.name, "$literal") &&
                                              mentions_random(field.value.bytes))) {
            return true;
        }
    }
    return false;
}

static bool is_random(const struct match *node) {
    for (size_t i = 0; i < node->child_count; i++) {
        if (is_random(&node->children[i])) {
            return true;
        }
    }
    return node->kind == MATCH_SAMPLE ||
           (node->kind == MATCH_EXPR && value_is_container(node->operand) && mentions_random(node->operand.bytes));
}

bool match_check_validator(struct slice filter, struct arena *arena, struct error *err) {
    struct match root;
    return parse_as_written(filter, false, arena, &root, err) &&
           (!is_random(&root) ||
            error_set(err, ERROR_VALIDATOR_IS_RANDOM, "a validator cannot use $rand or $sampleRate"));
}
