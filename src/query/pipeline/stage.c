#include "query/pipeline/stage.h"

#include "base/text.h"

static void free_arena(void *arena) {
    arena_free(arena);
}

struct stage *stage_add(struct parser *parser, const struct stage_type *type, size_t size) {
    struct arena *arena = parser->scope.env.arena;
    struct stage *stage = arena_zeroed(arena, size);
    *stage = (struct stage){
        .source.type = &type->source, .type = type, .name = parser->name, .spec = parser->spec, .arena = arena};
    arena_defer(arena, free_arena, &stage->scratch);
    *BUFFER_PUSH(&parser->stages, struct stage *) = stage;
    return stage;
}

bool stage_add_implied(struct parser *parser, const char *name, stage_parse *parse, struct slice spec,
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

bool stage_pass_on(struct source *source, struct operation *op, struct row *out, struct error *err) {
    return stage_pull((struct stage *)source, op, out, err);
}

bool stage_pull(struct stage *stage, struct operation *op, struct row *out, struct error *err) {
    if (stage->scratch.size > 0) {
        arena_reset(&stage->scratch);
    }
    if (!operation_check(op, err) || !source_next(stage->source.input, op, out, err)) {
        return false;
    }
    if (stage->previous != NULL) {
        stage->bytes_before = stage->previous->bytes_before + stage->previous->scratch.size;
    }
    return stage->bytes_before <= PIPELINE_ROW_MEMORY_MAX ||
           error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT, "the stages before %s take more than %d MiB for one document",
                     stage->name, PIPELINE_ROW_MEMORY_MAX / MIB);
}

bool stage_collect(const struct stage *stage, struct source *source, struct operation *op, int code,
                   struct builder *array, struct error *err) {
    struct row row;
    while (source_next(source, op, &row, err)) {
        if (row_is_end(row)) {
            return true;
        }
        if (builder_size(array) + row.document.size > EXPR_VALUE_SIZE_MAX) {
            return error_set(err, code, "%s gathers more than %d MiB into one document", stage->name,
                             EXPR_VALUE_SIZE_MAX / MIB);
        }
        builder_push(array, value_document(row.document));
    }
    return false;
}

bool stage_transform_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct stage *stage = (struct stage *)source;
    return stage_pull(stage, op, out, err) &&
           (row_is_end(*out) || stage->type->transform(stage, out->document, &stage->scratch, op, &out->document, err));
}

enum needs stage_reads_nothing(UNUSED const struct stage *stage, UNUSED struct buffer *names) {
    return NEEDS_WHAT_FOLLOWS;
}

void stage_explain(const struct source *source, UNUSED bool stats, struct builder *out) {
    const struct stage *stage = (const struct stage *)source;
    builder_add(out, "stage", value_text(stage->name));
    builder_add(out, "spec", stage->spec);
}

struct scope scope_reenter(const struct scope *kept, struct arena *arena, struct operation *op, size_t *stage_count) {
    struct scope scope = *kept;
    scope.env.arena = arena;
    scope.env.op = op;
    scope.env.metadata_wanted = NULL; /* What the outer pipeline wants is no concern of another scan. */
    scope.hooks = NULL;
    scope.is_random = NULL;
    scope.stage_count = stage_count;
    return scope;
}

void scope_offer_metadata(const struct scope *scope, uint32_t kinds) {
    if (scope->place == PLACE_UNION) {
        *scope->env.metadata_wanted |= kinds;
    }
}

struct sorter_options scope_sorter_options(const struct scope *scope) {
    const struct pipeline_spec *spec = scope->spec;
    return (struct sorter_options){
        .memory_bytes = spec->sort_memory_bytes,
        .spill_path = spec->allow_disk_use ? engine_scratch_path(spec->engine) : NULL,
    };
}

static void free_sorter(void *sorter) {
    sorter_free(sorter);
}

struct sorter *sorter_in_arena(struct arena *arena, struct sorter_options options) {
    struct sorter *sorter = sorter_new(options);
    arena_defer(arena, free_sorter, sorter);
    return sorter;
}

bool stage_require_type(const struct parser *parser, const char *what, struct value value, bson_type_t type, int code,
                        struct error *err) {
    return value.type == type ||
           error_set(err, code, "%s%s%s must be of type %s, not %s", parser->name, what != NULL ? "." : "",
                     what != NULL ? what : "", value_type_name(type), value_type_name(value.type));
}

bool stage_read_options(const struct parser *parser, struct value spec, const struct stage_option *options,
                        int document_code, int unknown_code, struct error *err) {
    if (!stage_require_type(parser, NULL, spec, BSON_TYPE_DOCUMENT, document_code, err)) {
        return false;
    }
    uint64_t named = 0; /* A bit for each row. */
    FOR_EACH_FIELD (field, spec.bytes) {
        const struct stage_option *option = options;
        while (option->name != NULL && !slice_is(field.name, option->name)) {
            option++;
        }
        if (option->name == NULL) {
            return error_set(err, unknown_code, "%s has no option \"%.*s\"", parser->name, SLICE_ARGS(field.name));
        }
        uint64_t bit = UINT64_C(1) << (option - options);
        if ((named & bit) != 0) {
            return error_set(err, ERROR_IDL_DUPLICATE_FIELD, "%s has the option \"%s\" twice", parser->name,
                             option->name);
        }
        named |= bit;
        if (option->type != VALUE_MISSING && option->type_code == 0 && value_is_nullish(field.value)) {
            continue;
        }
        int code = option->type_code != 0 ? option->type_code : ERROR_TYPE_MISMATCH;
        if (option->type != VALUE_MISSING &&
            !stage_require_type(parser, option->name, field.value, option->type, code, err)) {
            return false;
        }
        *option->out = field.value;
    }
    return true;
}

bool stage_require_option(const struct parser *parser, const char *name, struct value value, struct error *err) {
    return !value_is_missing(value) ||
           error_set(err, ERROR_IDL_FAILED_TO_PARSE, "%s needs the option \"%s\"", parser->name, name);
}

bool stage_read_mode(const char *option, struct value given, const char *const *names, int *out, struct error *err) {
    for (*out = 0; names[*out] != NULL; ++*out) {
        if (value_is_missing(given) || slice_is(given.bytes, names[*out])) {
            return true;
        }
    }
    return error_set(err, ERROR_BAD_VALUE, "%s has no mode \"%.*s\"", option, SLICE_ARGS(given.bytes));
}

bool stage_read_collection(const struct parser *parser, struct value name, int type_code, const char **out,
                           struct error *err) {
    if (name.type != BSON_TYPE_UTF8) {
        return error_set(err, type_code, "%s needs the name of a collection in the same database, as a string",
                         parser->name);
    }
    if (name.bytes.size == 0 || name.bytes.data[0] == '.' || text_has_nul(name.bytes)) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "%s cannot read \"%.*s\": no collection can have that name",
                         parser->name, SLICE_ARGS(name.bytes));
    }
    *out = arena_copy_text(parser->scope.env.arena, name.bytes);
    return true;
}

bool spec_is_computed(struct value spec) {
    return spec.type == BSON_TYPE_UTF8 ? slice_starts_with(spec.bytes, slice_from_text("$")) : value_is_operator(spec);
}
