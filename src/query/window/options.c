#include "query/window/window.h"

bool window_read_options(const struct parser *parser, struct value spec, const struct stage_option *options,
                         size_t required, int document_code, struct error *err) {
    if (!stage_read_options(parser, spec, options, document_code, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    for (size_t i = 0; i < required; i++) {
        if (!stage_require_option(parser, options[i].name, *options[i].out, err)) {
            return false;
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
