/* Turns the document of an update into its edits. */
#include "doc/update/edit.h"

static const struct update_operator *const tables[] = {update_field_operators, update_array_operators};

static const struct update_operator *operator_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct update_operator *op = tables[i]; op->name != NULL; op++) {
            if (index-- == 0) {
                return op;
            }
        }
    }
    return NULL;
}

const char *update_operator_name(size_t index) {
    const struct update_operator *op = operator_at(index);
    return op != NULL ? op->name : NULL;
}

static const struct update_operator *operator_named(struct slice name) {
    const struct update_operator *op = operator_at(0);
    for (size_t i = 1; op != NULL && !slice_is(name, op->name); i++) {
        op = operator_at(i);
    }
    return op;
}

static bool resolve_steps(const struct update_parser *parser, const struct path *path, struct update *update) {
    for (size_t i = 1; i < path->count; i++) {
        struct slice step = path->parts[i].name;
        update->is_positional |= step_kind_of(step) == STEP_MATCHED;
        if (step_kind_of(step) != STEP_EACH || slice_is(step, "$[]")) {
            continue;
        }
        struct array_filter *filter = array_filters_find(update->filters, step);
        if (filter == NULL) {
            return error_set(parser->err, ERROR_BAD_VALUE, "arrayFilters has no filter for %.*s in \"%.*s\"",
                             SLICE_ARGS(step), SLICE_ARGS(path->text));
        }
        filter->used = true;
    }
    return true;
}

static const struct edit *add_edit(const struct update_parser *parser, struct edit edit, struct buffer *list) {
    struct edit *kept = arena_alloc(parser->env->arena, sizeof *kept);
    *kept = edit;
    *BUFFER_PUSH(list, const struct edit *) = kept;
    return kept;
}

static bool parse_edit(const struct update_parser *parser, struct edit edit, struct slice path, struct update *update,
                       struct buffer *list) {
    if (!edit_parse_path(parser, path, &edit.path) || !resolve_steps(parser, &edit.path, update) ||
        (edit.op->parse != NULL && !edit.op->parse(parser, &edit))) {
        return false;
    }
    const struct edit *added = add_edit(parser, edit, list);
    if (edit.op->at_operand != NULL) {
        const struct path *other = edit.prepared;
        add_edit(parser, (struct edit){.op = edit.op->at_operand, .path = *other, .prepared = &added->path}, list);
    }
    return true;
}

static bool parse_operators(const struct update_parser *parser, struct slice spec, struct update *update,
                            struct buffer *list) {
    size_t arena_start = parser->env->arena->size;
    FOR_EACH_FIELD (group, spec) {
        const struct update_operator *op = operator_named(group.name);
        if (op == NULL) {
            return error_unsupported(parser->err, ERROR_FAILED_TO_PARSE, "\"%.*s\" is not an update operator",
                                     SLICE_ARGS(group.name));
        }
        if (group.value.type != BSON_TYPE_DOCUMENT) {
            return error_set(parser->err, ERROR_FAILED_TO_PARSE, "%s needs a document of fields, not %s", op->name,
                             value_describe(parser->env->arena, group.value));
        }
        FOR_EACH_FIELD (field, group.value.bytes) {
            if (!parse_edit(parser, (struct edit){.op = op, .operand = field.value}, field.name, update, list)) {
                return false;
            }
            if (parser->env->arena->size - arena_start > UPDATE_MEMORY_MAX) {
                return error_set(parser->err, ERROR_EXCEEDED_MEMORY_LIMIT,
                                 "the update needs more than %d MiB once parsed; split it", UPDATE_MEMORY_MAX / MIB);
            }
        }
    }
    return true;
}

static bool check_filters_used(struct array_filters filters, struct error *err) {
    for (size_t i = 0; i < filters.count; i++) {
        if (!filters.items[i].used) {
            return error_set(err, ERROR_FAILED_TO_PARSE, "no path of the update uses the array filter for \"%.*s\"",
                             SLICE_ARGS(filters.items[i].name));
        }
    }
    return true;
}

bool update_parse(struct slice spec, struct slice array_filters, const struct expr_env *env, const struct update **out,
                  struct error *err) {
    struct update_parser parser = {.env = env, .err = err};
    struct update *update = ARENA_NEW(env->arena, struct update);
    *out = update;
    update->collation = env->collation;
    if (!array_filters_parse(&parser, array_filters, &update->filters)) {
        return false;
    }
    if (!value_is_operator(value_document(spec))) {
        update->replacement = value_document(spec).bytes;
        return true;
    }
    struct buffer list = {.arena = env->arena};
    bool parsed = parse_operators(&parser, spec, update, &list);
    update->edits = (struct edits){BUFFER_ITEMS(&list, const struct edit *), BUFFER_COUNT(&list, const struct edit *)};
    for (size_t i = 0; i < update->edits.count; i++) {
        update->touches_id |= slice_is(update->edits.items[i]->path.parts[0].name, "_id");
    }
    /* Even if parsing failed: mongod reports a conflict among the earlier edits rather than the faulty edit. */
    return edits_arrange(update->edits, 0, err) && parsed && check_filters_used(update->filters, err);
}
