#include "command/core/stable_api.h"

#include "base/text.h"

static bool refuse(const char *kind, struct slice name, struct error *err) {
    return error_set(err, ERROR_API_STRICT_ERROR, "the %s %.*s is not in API version 1", kind, SLICE_ARGS(name));
}

static struct slice fields_in(struct value value) {
    return value_is_container(value) ? value.bytes : document_empty();
}

static bool is_stable_stage(struct field stage) {
    struct slice options = fields_in(stage.value);
    if (slice_is(stage.name, "$collStats")) {
        return document_count(options) ==
               (value_is_missing(document_get(options, "count")) ? 0 : 1); /* Only `count` is stable. */
    }
    if (slice_is(stage.name, "$changeStream")) {
        return !value_is_true(document_get(options, "showExpandedEvents"));
    }
    return !text_lists_word(" $currentOp $indexStats $listClusterCatalog $listLocalSessions $listSessions ",
                            stage.name);
}

bool stable_api_check_stages(struct slice stages, struct error *err) {
    FOR_EACH_FIELD (element, stages) {
        struct field stage = value_first_field(element.value);
        if (!is_stable_stage(stage)) {
            return refuse("stage", stage.name, err);
        }
        FOR_EACH_FIELD (option, fields_in(stage.value)) {
            bool is_pipeline = slice_is(stage.name, "$facet") ||
                               (slice_is(option.name, "pipeline") &&
                                (slice_is(stage.name, "$lookup") || slice_is(stage.name, "$unionWith")));
            if (is_pipeline && !stable_api_check_stages(fields_in(option.value), err)) {
                return false;
            }
        }
    }
    return true;
}

static bool is_text_index(struct slice spec) {
    bool is_text = false;
    FOR_EACH_FIELD (field, fields_in(document_get(spec, "key"))) {
        is_text |= value_identical(field.value, value_text("text"));
    }
    return is_text;
}

bool stable_api_check_index(struct slice spec, struct error *err) {
    return (!is_text_index(spec) && !value_is_true(document_get(spec, "sparse"))) ||
           refuse("index", document_get(spec, "name").bytes, err);
}

bool stable_api_check_command(const struct request *request, struct error *err) {
    const struct command *command = request->command;
    if ((command->flags & COMMAND_STABLE_API) == 0) {
        return refuse("command", slice_from_text(command->name), err);
    }
    FOR_EACH_FIELD (field, request->body) {
        const struct option_spec *spec = options_find(command->options, field.name);
        if (spec != NULL && spec->unstable) {
            return refuse("option", field.name, err);
        }
    }
    /* mongod lets a sparse index be made, though it reports one as unstable. */
    FOR_EACH_FIELD (index, fields_in(document_get(request->body, "indexes"))) {
        if (is_text_index(fields_in(index.value))) {
            return refuse("kind of index", slice_from_text("text"), err);
        }
    }
    return stable_api_check_stages(fields_in(document_get(request->body, "pipeline")), err);
}
