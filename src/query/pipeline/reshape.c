/* query/pipeline/reshape.c: the stages that make one document of each: $project, $addFields, $unset, $replaceRoot. */
#include "base/text.h"
#include "doc/projection/projection.h"
#include "query/pipeline/stage.h"

enum {
    ERROR_PROJECT_ARGUMENT = 15969,
    ERROR_UNSET_ARGUMENT = 31002,
    ERROR_UNSET_NOTHING = 31119,
    ERROR_UNSET_NAME_TYPE = 31120,
    ERROR_ROOT_NOT_DOCUMENT = 40228,
    ERROR_REPLACE_ROOT_ARGUMENT = 40229,
    ERROR_ADD_FIELDS_ARGUMENT = 40272,
    ERROR_PROJECT_NOTHING = 51272,
    ERROR_UNSET_NAME_HAS_NUL = 9527900,
};

struct project_stage {
    struct stage base;
    const struct projection *projection;
};

static const struct projection *projection_of(const struct stage *stage) {
    return ((const struct project_stage *)stage)->projection;
}

static bool project_transform(const struct stage *stage, struct slice document, struct arena *arena,
                              struct operation *op, struct slice *out, struct error *err) {
    return projection_apply(projection_of(stage), document, arena, op, out, err);
}

/* An added field takes the place of one of its name, so what follows and reads it needs the old one too. */
static enum needs project_add_needs(const struct stage *stage, struct buffer *names) {
    if (!projection_add_fields_read(projection_of(stage), names)) {
        return NEEDS_EVERYTHING;
    }
    return projection_is_inclusion(projection_of(stage)) ? NEEDS_NO_MORE : NEEDS_WHAT_FOLLOWS;
}

static bool project_keeps(const struct stage *stage, struct slice name) {
    return projection_keeps(projection_of(stage), name);
}

static bool project_admits(const struct stage *stage, struct field_condition *condition) {
    struct slice copied = projection_copied_field(projection_of(stage), condition->head);
    if (copied.size == 0 || copied.data[0] == '$') {
        return projection_keeps_path(projection_of(stage), condition->head, condition->rest, condition->rest_count);
    }
    condition->head = copied;
    return true;
}

static const struct projection **project_add(struct parser *parser) {
    static const struct stage_type type = {
        .source = {.next = stage_transform_next, .explain = stage_explain},
        .transform = project_transform,
        .add_needs = project_add_needs,
        .keeps = project_keeps,
        .admits = project_admits,
    };
    return &STAGE_ADD(parser, &type, struct project_stage)->projection;
}

bool project_parse(struct parser *parser, struct value spec, struct error *err) {
    if (!stage_require_type(parser, NULL, spec, BSON_TYPE_DOCUMENT, ERROR_PROJECT_ARGUMENT, err)) {
        return false;
    }
    if (document_is_empty(spec.bytes)) {
        return error_set(err, ERROR_PROJECT_NOTHING, "$project needs at least one field");
    }
    return projection_parse_stage(spec.bytes, &parser->scope.env, project_add(parser), err);
}

bool add_fields_parse(struct parser *parser, struct value spec, struct error *err) {
    return stage_require_type(parser, NULL, spec, BSON_TYPE_DOCUMENT, ERROR_ADD_FIELDS_ARGUMENT, err) &&
           projection_parse_additions(spec.bytes, &parser->scope.env, project_add(parser), err);
}

static bool add_exclusion(struct builder *exclusions, struct value name, struct error *err) {
    if (name.type != BSON_TYPE_UTF8 || text_has_nul(name.bytes)) {
        return error_set(err, name.type == BSON_TYPE_UTF8 ? ERROR_UNSET_NAME_HAS_NUL : ERROR_UNSET_NAME_TYPE,
                         "$unset takes the names of fields: strings without a NUL");
    }
    builder_add_field(exclusions, name.bytes, value_bool(false));
    return true;
}

bool unset_parse(struct parser *parser, struct value spec, struct error *err) {
    struct builder exclusions = builder_document(parser->scope.env.arena);
    if (spec.type == BSON_TYPE_UTF8) {
        if (!add_exclusion(&exclusions, spec, err)) {
            return false;
        }
    } else if (spec.type != BSON_TYPE_ARRAY || document_is_empty(spec.bytes)) {
        return error_set(err, spec.type == BSON_TYPE_ARRAY ? ERROR_UNSET_NOTHING : ERROR_UNSET_ARGUMENT,
                         "$unset takes the name of a field, or an array of at least one");
    } else {
        FOR_EACH_FIELD (name, spec.bytes) {
            if (!add_exclusion(&exclusions, name.value, err)) {
                return false;
            }
        }
    }
    return projection_parse_stage(builder_finish(&exclusions), &parser->scope.env, project_add(parser), err);
}

struct replace_stage {
    struct stage base;
    const struct expr *expr;
};

static bool replace_transform(const struct stage *stage, struct slice document, struct arena *arena,
                              struct operation *op, struct slice *out, struct error *err) {
    struct value root;
    if (!expr_evaluate(((const struct replace_stage *)stage)->expr, document, arena, op, &root, err)) {
        return false;
    }
    if (root.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_ROOT_NOT_DOCUMENT, "%s must give a document, not %s", stage->name,
                         value_type_name(root.type));
    }
    *out = root.bytes;
    return true;
}

static enum needs replace_add_needs(const struct stage *stage, struct buffer *names) {
    return expr_add_fields_read(((const struct replace_stage *)stage)->expr, names) ? NEEDS_NO_MORE : NEEDS_EVERYTHING;
}

bool replace_with_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = stage_transform_next, .explain = stage_explain},
        .transform = replace_transform,
        .add_needs = replace_add_needs,
    };
    return expr_parse(spec, &parser->scope.env, &STAGE_ADD(parser, &type, struct replace_stage)->expr, err);
}

bool replace_root_parse(struct parser *parser, struct value spec, struct error *err) {
    struct value root = {0};
    const struct stage_option options[] = {{"newRoot", &root}, {0}};
    if (!stage_read_options(parser, spec, options, ERROR_REPLACE_ROOT_ARGUMENT, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    return stage_require_option(parser, "newRoot", root, err) && replace_with_parse(parser, root, err);
}
