#include "query/window/window.h"

bool window_add_stage(struct parser *parser, const char *name, stage_parse *parse, struct slice spec,
                      struct error *err) {
    const char *outer_name = parser->name;
    struct value outer_spec = parser->spec;
    parser->name = name;
    parser->spec = value_document(spec);
    bool ok = parse(parser, parser->spec, err);
    parser->name = outer_name;
    parser->spec = outer_spec;
    return ok;
}

static bool is_typed_option(const struct stage_option *options, struct slice name) {
    while (options->name != NULL && !slice_is(name, options->name)) {
        options++;
    }
    return options->type != VALUE_MISSING;
}

bool window_read_options(const struct parser *parser, struct value spec, const struct stage_option *options,
                         size_t required, int document_code, struct error *err) {
    if (spec.type == BSON_TYPE_DOCUMENT) {
        struct builder given = builder_document(parser->scope.env.arena);
        FOR_EACH_FIELD (field, spec.bytes) {
            if (!value_is_nullish(field.value) || !is_typed_option(options, field.name)) {
                builder_add_field(&given, field.name, field.value);
            }
        }
        spec = builder_finish_value(&given);
    }
    if (!stage_read_options(parser, spec, options, document_code, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    for (size_t i = 0; i < required; i++) {
        if (value_is_missing(*options[i].out)) {
            return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "%s needs the option \"%s\"", parser->name,
                             options[i].name);
        }
    }
    return true;
}

bool window_read_unit(const struct parser *parser, struct value name, const struct time_unit **out, struct error *err) {
    *out = name.type == BSON_TYPE_UTF8 ? time_unit_find(name.bytes) : NULL;
    return *out != NULL || value_is_missing(name) ||
           error_set(err, ERROR_FAILED_TO_PARSE, "%s needs a unit (" TIME_UNIT_NAMES "), not %s", parser->name,
                     value_describe(parser->scope.env.arena, name));
}
