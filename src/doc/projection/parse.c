/* doc/projection/parse.c: turns a spec into a tree, and decides whether it includes or excludes. */
#include "doc/dbref.h"
#include "doc/number.h"
#include "doc/projection/tree.h"

enum {
    ERROR_COLLISION_ON_THE_WAY = 31249,
    ERROR_COLLISION_AT_THE_END = 31250,
    ERROR_EXPRESSION_IN_EXCLUSION = 31252,
    ERROR_INCLUSION_IN_EXCLUSION = 31253,
    ERROR_EXCLUSION_IN_INCLUSION = 31254,
    ERROR_ELEMENT_MATCH_AFTER_POSITIONAL = 31255,
    ERROR_POSITIONAL_AFTER_ELEMENT_MATCH = 31256,
    ERROR_POSITIONAL_WITH_DOCUMENT = 31271,
    ERROR_ELEMENT_MATCH_ARGUMENT = 31274,
    ERROR_ELEMENT_MATCH_NESTED = 31275,
    ERROR_POSITIONAL_TWICE = 31276,
    ERROR_POSITIONAL_WITH_LITERAL = 31308,
    ERROR_LITERAL_IN_EXCLUSION = 31310,
    ERROR_POSITIONAL_IN_STAGE = 31324,
    ERROR_UNKNOWN_EXPRESSION = 31325,
    ERROR_POSITIONAL_NOT_LAST = 31394,
    ERROR_POSITIONAL_EXCLUDED = 31395,
    ERROR_ADDITIONS_COLLIDE = 40176,
    ERROR_ADDITION_MIXES_OPERATOR = 40181,
    ERROR_ADDITION_DOTTED_INSIDE = 40183,
    ERROR_EMPTY_NESTED_PROJECTION = 51270,
    ERROR_POSITIONAL_WITHOUT_PATH = 5392900,
};

struct parser {
    const struct expr_env *env;
    struct projection *projection;
    bool for_find;
    bool has_slice;
    bool has_meta;
    bool has_element_match;
    size_t node_count;
    struct error *err;
};

static bool is_operator(struct slice name) {
    return slice_starts_with(name, slice_from_text("$")) && !dbref_has_field(name);
}

/* `outer` is NULL at the top. */
static bool parse_path(struct parser *parser, const struct path *outer, struct slice name, struct path *out) {
    struct arena *arena = parser->env->arena;
    if (!expr_parse_path(name, arena, out, parser->err)) {
        return false;
    }
    return outer == NULL ||
           path_parse(slice_from_text(arena_format(arena, "%.*s.%.*s", SLICE_ARGS(outer->text), SLICE_ARGS(name))),
                      arena, out, parser->err);
}

static bool add_leaf(struct parser *parser, const struct path *path, struct node leaf) {
    struct projection *projection = parser->projection;
    struct node *node = &projection->root;
    for (size_t i = 0; i < path->count; i++) {
        bool last = i + 1 == path->count;
        struct node *child = node_child(node, path->parts[i].name);
        if (child != NULL && (last || child->kind != NODE_NESTED)) {
            int code = last ? ERROR_COLLISION_AT_THE_END : ERROR_COLLISION_ON_THE_WAY;
            return error_set(parser->err, projection->mode == MODE_ADDITION ? ERROR_ADDITIONS_COLLIDE : code,
                             "path \"%.*s\" collides with an earlier one; name a field or its parts, not both",
                             SLICE_ARGS(path->text));
        }
        if (child == NULL) {
            if (++parser->node_count > PROJECTION_FIELDS_MAX) {
                return error_set(parser->err, ERROR_BAD_VALUE, "a projection may name at most %d fields",
                                 PROJECTION_FIELDS_MAX);
            }
            struct node added = last ? leaf : (struct node){.kind = NODE_NESTED, .children.arena = parser->env->arena};
            added.name = path->parts[i].name;
            child = node_add_child(node, added);
        }
        node = child;
    }
    if (leaf.kind == NODE_INCLUDED) {
        *BUFFER_PUSH(&projection->included, struct path) = *path;
    }
    projection->plain &= leaf.kind == NODE_INCLUDED || leaf.kind == NODE_EXCLUDED;
    return true;
}

static bool require_mode(struct parser *parser, enum projection_mode mode, const struct path *path, int code) {
    if (parser->projection->mode != MODE_UNDECIDED && parser->projection->mode != mode) {
        return error_set(parser->err, code, "field \"%.*s\" cannot be %s: the projection %s", SLICE_ARGS(path->text),
                         mode == MODE_INCLUSION ? "included or computed" : "excluded",
                         mode == MODE_INCLUSION ? "excludes others" : "includes others");
    }
    parser->projection->mode = mode;
    return true;
}

static bool add_computed(struct parser *parser, const struct path *path, struct value spec) {
    struct node leaf = {.kind = NODE_COMPUTED};
    return expr_parse(spec, parser->env, &leaf.expr, parser->err) && add_leaf(parser, path, leaf);
}

static bool is_flag(struct value value) {
    return value.type == BSON_TYPE_BOOL || value_is_number(value);
}

/* _id alone may go against the rest. */
static bool add_flag(struct parser *parser, const struct path *path, bool included) {
    return add_leaf(parser, path, (struct node){.kind = included ? NODE_INCLUDED : NODE_EXCLUDED}) &&
           (slice_is(path->text, "_id") ||
            (included ? require_mode(parser, MODE_INCLUSION, path, ERROR_INCLUSION_IN_EXCLUSION)
                      : require_mode(parser, MODE_EXCLUSION, path, ERROR_EXCLUSION_IN_INCLUSION)));
}

/* `name` is what stands before ".$". */
static bool add_positional(struct parser *parser, const struct path *outer, struct slice name, struct value spec) {
    struct error *err = parser->err;
    struct projection *projection = parser->projection;
    if (!is_flag(spec) || !value_is_true(spec)) {
        int code = spec.type == BSON_TYPE_DOCUMENT ? ERROR_POSITIONAL_WITH_DOCUMENT
                   : is_flag(spec)                 ? ERROR_POSITIONAL_EXCLUDED
                                                   : ERROR_POSITIONAL_WITH_LITERAL;
        return error_set(err, code, "the positional projection \"%.*s.$\" takes 1 or true", SLICE_ARGS(name));
    }
    if (!parser->for_find) {
        return error_set(err, ERROR_POSITIONAL_IN_STAGE, "the positional $ is for find; in a pipeline use $filter");
    }
    if (projection->positional.count > 0) {
        return error_set(err, ERROR_POSITIONAL_TWICE, "a projection may have only one positional $");
    }
    if (parser->has_element_match) {
        return error_set(err, ERROR_POSITIONAL_AFTER_ELEMENT_MATCH, "a positional $ cannot go with $elemMatch");
    }
    if (name.size == 0) {
        return error_set(err, ERROR_POSITIONAL_WITHOUT_PATH, "a positional $ needs a field before it");
    }
    projection->plain = false;
    return parse_path(parser, outer, name, &projection->positional) && add_flag(parser, &projection->positional, true);
}

static bool add_element_match(struct parser *parser, const struct path *path, struct value argument) {
    struct error *err = parser->err;
    if (argument.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_ELEMENT_MATCH_ARGUMENT, "$elemMatch takes a document, not %s",
                         value_type_name(argument.type));
    }
    if (path->count > 1) {
        return error_set(err, ERROR_ELEMENT_MATCH_NESTED, "$elemMatch projects only top-level fields, not \"%.*s\"",
                         SLICE_ARGS(path->text));
    }
    if (parser->projection->positional.count > 0) {
        return error_set(err, ERROR_ELEMENT_MATCH_AFTER_POSITIONAL, "$elemMatch cannot go with a positional $");
    }
    parser->has_element_match = true;
    struct node leaf = {.kind = NODE_ELEMENT_MATCH};
    return match_parse_element(path->text, argument, parser->env, &leaf.match, err) && add_leaf(parser, path, leaf);
}

static int64_t clamp_to_int32(struct value number) {
    return max_int64(INT32_MIN, min_int64(INT32_MAX, number_to_saturated_int64(number)));
}

/* False unless it is find's form, a count or [skip, count]. Anything else is left to the expression of that name. */
static bool read_slice(struct value argument, struct node *out) {
    *out = (struct node){.kind = NODE_SLICE};
    if (value_is_number(argument)) {
        int64_t count = clamp_to_int32(argument);
        out->skip = min_int64(count, 0);
        out->count = count < 0 ? -count : count;
        return true;
    }
    if (argument.type != BSON_TYPE_ARRAY || document_count(argument.bytes) != 2 ||
        !value_is_number(document_at(argument.bytes, 0)) || !value_is_number(document_at(argument.bytes, 1))) {
        return false;
    }
    out->skip = clamp_to_int32(document_at(argument.bytes, 0));
    out->count = clamp_to_int32(document_at(argument.bytes, 1));
    return out->count > 0;
}

static bool add_operator(struct parser *parser, const struct path *path, struct value spec, struct field first) {
    struct node slice;
    if (parser->for_find && slice_is(first.name, "$slice") && read_slice(first.value, &slice)) {
        parser->has_slice = true;
        return add_leaf(parser, path, slice);
    }
    if (parser->for_find && slice_is(first.name, "$elemMatch")) {
        return add_element_match(parser, path, first.value);
    }
    if (!add_computed(parser, path, spec)) {
        /* An unknown operator has a code of its own when it stands right under the field. */
        if (parser->err->code == ERROR_INVALID_PIPELINE_OPERATOR && !slice_is(first.name, "$elemMatch")) {
            bool known = false;
            for (size_t i = 0; !known && expr_operator_name_at(i) != NULL; i++) {
                known = slice_is(first.name, expr_operator_name_at(i));
            }
            parser->err->code = known ? ERROR_INVALID_PIPELINE_OPERATOR : ERROR_UNKNOWN_EXPRESSION;
        }
        return false;
    }
    /* A bare $meta adds its field to an exclusion as well. Alone, it includes nothing else in a pipeline. */
    parser->has_meta |= slice_is(first.name, "$meta");
    return slice_is(first.name, "$meta") || require_mode(parser, MODE_INCLUSION, path, ERROR_EXPRESSION_IN_EXCLUSION);
}

static bool parse_level(struct parser *parser, const struct path *outer, struct slice spec);

static bool parse_field(struct parser *parser, const struct path *outer, struct slice name, struct value spec) {
    if (memmem(name.data, name.size, ".$.", strlen(".$.")) != NULL) {
        return error_set(parser->err, ERROR_POSITIONAL_NOT_LAST, "the positional $ must end the path, unlike \"%.*s\"",
                         SLICE_ARGS(name));
    }
    if (name.size >= 2 && slice_is(slice_after(name, name.size - 2), ".$")) {
        return add_positional(parser, outer, slice_of(name.data, name.size - 2), spec);
    }
    struct path path;
    if (!parse_path(parser, outer, name, &path)) {
        return false;
    }
    if (is_flag(spec)) {
        return add_flag(parser, &path, value_is_true(spec));
    }
    if (spec.type != BSON_TYPE_DOCUMENT) {
        return add_computed(parser, &path, spec) &&
               require_mode(parser, MODE_INCLUSION, &path, ERROR_LITERAL_IN_EXCLUSION);
    }
    if (document_is_empty(spec.bytes)) {
        return error_set(parser->err, ERROR_EMPTY_NESTED_PROJECTION,
                         "the projection of \"%.*s\" is empty; for an empty document use $literal",
                         SLICE_ARGS(path.text));
    }
    struct field first = value_first_field(spec);
    if (is_operator(first.name) && document_count(spec.bytes) == 1) {
        return add_operator(parser, &path, spec, first);
    }
    return parse_level(parser, &path, spec.bytes);
}

static bool parse_level(struct parser *parser, const struct path *outer, struct slice spec) {
    FOR_EACH_FIELD (field, spec) {
        if (!parse_field(parser, outer, field.name, field.value)) {
            return false;
        }
    }
    return true;
}

static struct parser parser_new(enum projection_mode mode, const struct expr_env *env, struct error *err) {
    struct projection *projection = ARENA_NEW(env->arena, struct projection);
    *projection = (struct projection){
        .mode = mode, .root.children.arena = env->arena, .included.arena = env->arena, .plain = true};
    return (struct parser){.env = env, .projection = projection, .err = err};
}

static bool parse_projection(struct parser *parser, struct slice spec, const struct projection **out) {
    struct projection *projection = parser->projection;
    if (!parse_level(parser, NULL, spec)) {
        return false;
    }
    const struct node *id = node_child(&projection->root, slice_from_text("_id"));
    if (projection->mode == MODE_UNDECIDED) {
        bool includes = (id != NULL && id->kind == NODE_INCLUDED) || (parser->has_element_match && !parser->has_slice);
        includes |= parser->has_meta && !parser->for_find;
        projection->mode = includes ? MODE_INCLUSION : MODE_EXCLUSION;
    }
    if (projection->mode == MODE_INCLUSION && id == NULL) {
        static const struct path_part part = {.name = {(const uint8_t *)"_id", 3}, .position = -1};
        if (!add_flag(parser, &(struct path){.text = part.name, .parts = &part, .count = 1}, true)) {
            return false;
        }
    }
    node_finish(&projection->root);
    *out = projection;
    return true;
}

bool projection_parse_find(struct slice spec, const struct match *filter, const struct expr_env *env,
                           const struct projection **out, struct error *err) {
    *out = NULL;
    if (document_is_empty(spec)) {
        return true;
    }
    struct parser parser = parser_new(MODE_UNDECIDED, env, err);
    parser.for_find = true;
    parser.projection->filter = filter;
    return parse_projection(&parser, spec, out);
}

bool projection_parse_stage(struct slice spec, const struct expr_env *env, const struct projection **out,
                            struct error *err) {
    struct parser parser = parser_new(MODE_UNDECIDED, env, err);
    return parse_projection(&parser, spec, out);
}

/* Whether the spec names fields inside a field, rather than giving its value. */
static bool names_inner_fields(struct parser *parser, struct value spec, bool *out) {
    size_t count = 0;
    bool has_operator = false;
    FOR_EACH_FIELD (field, spec.type == BSON_TYPE_DOCUMENT ? spec.bytes : document_empty()) {
        has_operator |= is_operator(field.name);
        if (++count > 1 && has_operator) {
            return error_set(parser->err, ERROR_ADDITION_MIXES_OPERATOR,
                             "an operator must be the only field of its document");
        }
        if (memchr(field.name.data, '.', field.name.size) != NULL) {
            return error_set(parser->err, ERROR_ADDITION_DOTTED_INSIDE,
                             "the dotted name \"%.*s\" may stand only at the top level", SLICE_ARGS(field.name));
        }
    }
    *out = count > 0 && !has_operator;
    return true;
}

static bool parse_additions(struct parser *parser, const struct path *outer, struct slice spec) {
    FOR_EACH_FIELD (field, spec) {
        struct path path;
        bool nested = false;
        if (!parse_path(parser, outer, field.name, &path) || !names_inner_fields(parser, field.value, &nested) ||
            !(nested ? parse_additions(parser, &path, field.value.bytes) : add_computed(parser, &path, field.value))) {
            return false;
        }
    }
    return true;
}

bool projection_parse_additions(struct slice spec, const struct expr_env *env, const struct projection **out,
                                struct error *err) {
    struct parser parser = parser_new(MODE_ADDITION, env, err);
    if (!parse_additions(&parser, NULL, spec)) {
        return false;
    }
    node_finish(&parser.projection->root);
    *out = parser.projection;
    return true;
}
