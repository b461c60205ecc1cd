/* query/window/set_fields.c: $setWindowFields, which adds to each document what functions make of its neighbours. */
#include "query/window/function.h"
#include "query/window/outputs.h"

struct window_stage {
    struct stage base;
    struct partitions partitions;
    struct function *functions;
    size_t function_count;
    struct outputs outputs;

    int64_t index; /* Of the next row to give. */
    struct tape_head current;
    struct arena held; /* That row, since reading ahead moves the tape. */
    struct arena scratch;
};

static bool read_current(struct window_stage *stage, struct operation *op, struct row *out, struct error *err) {
    struct partitions *partitions = &stage->partitions;
    bool starts_partition = stage->index == 0;
    if (!partition_read(partitions, &stage->current, stage->index, op, out, err)) {
        return false;
    }
    if (row_is_end(*out) && partition_next(partitions)) {
        starts_partition = true;
        if (!partition_read(partitions, &stage->current, stage->index, op, out, err)) {
            return false;
        }
    }
    for (size_t i = 0; starts_partition && i < stage->function_count; i++) {
        function_start(&stage->functions[i], &stage->current);
    }
    return true;
}

static bool advance_functions(struct window_stage *stage, struct step *step) {
    size_t memory = 0;
    size_t needed = stage->current.offset;
    for (size_t i = 0; i < stage->function_count; i++) {
        memory += stage->functions[i].arena.size;
    }
    for (size_t i = 0; i < stage->function_count; i++) {
        struct function *function = &stage->functions[i];
        memory -= function->arena.size;
        step->memory_left = WINDOW_MEMORY_MAX - min_size(memory, WINDOW_MEMORY_MAX);
        if (!function_advance(function, step)) {
            return false;
        }
        memory += function->arena.size;
        needed = min_size(needed, function->lead.offset);
    }
    tape_release(&stage->partitions.rows, needed);
    return true;
}

static bool window_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct window_stage *stage = (struct window_stage *)source;
    if (!operation_check(op, err) || !read_current(stage, op, out, err)) {
        return false;
    }
    if (row_is_end(*out)) {
        return true;
    }
    arena_reset(&stage->held);
    *out = row_reshaped(*out, arena_copy(&stage->held, out->document), &stage->held);
    struct step step = {&stage->partitions, stage->index++, out->document, out->metadata,
                        &stage->scratch,    .op = op,       .err = err};
    if (!advance_functions(stage, &step)) {
        return false;
    }
    arena_reset(&stage->base.scratch);
    return outputs_apply(&stage->outputs, step.document, &stage->base.scratch, &out->document, err);
}

static void window_close(struct source *source) {
    struct window_stage *stage = (struct window_stage *)source;
    for (size_t i = 0; i < stage->function_count; i++) {
        function_free(&stage->functions[i]);
    }
    partitions_free(&stage->partitions);
    tape_head_free(&stage->current);
    arena_free(&stage->held);
    arena_free(&stage->scratch);
}

static enum needs window_add_needs(const struct stage *base, struct buffer *names) {
    const struct window_stage *stage = (const struct window_stage *)base;
    const struct partitions *partitions = &stage->partitions;
    bool are_named = partitions->by == NULL || expr_add_fields_read(partitions->by, names);
    for (size_t i = 0; i < partitions->order.count; i++) {
        field_names_add(names, partitions->order.fields[i].path.parts[0].name);
    }
    for (size_t i = 0; are_named && i < stage->function_count; i++) {
        const struct function *function = &stage->functions[i];
        are_named = function->accumulator != NULL
                        ? accumulator_add_fields_read(function->accumulator, names)
                        : function->input == NULL || expr_add_fields_read(function->input, names);
    }
    return are_named ? NEEDS_WHAT_FOLLOWS : NEEDS_EVERYTHING;
}

static bool window_has_spilled(const struct stage *base) {
    const struct window_stage *stage = (const struct window_stage *)base;
    const struct partitions *partitions = &stage->partitions;
    bool has_spilled =
        partitions->rows.has_spilled || (partitions->sorter != NULL && sorter_has_spilled(partitions->sorter));
    for (size_t i = 0; i < stage->function_count; i++) {
        has_spilled |= stage->functions[i].items.has_spilled;
    }
    return has_spilled;
}

static bool parse_outputs(const struct parser *parser, struct slice specs, const struct sort_spec *order,
                          struct window_stage *stage, struct error *err) {
    struct arena *arena = stage->base.arena;
    size_t count = document_count(specs);
    if (count > WINDOW_FUNCTIONS_MAX) {
        return error_set(err, ERROR_BAD_VALUE, "%s may have at most %d outputs", parser->name, WINDOW_FUNCTIONS_MAX);
    }
    struct sorter_options share = scope_sorter_options(&parser->scope);
    share.memory_bytes /= max_size(count, 1);
    stage->functions = ARENA_ARRAY(arena, struct function, count);
    FOR_EACH_FIELD (spec, specs) {
        struct function *function = &stage->functions[stage->function_count++];
        struct path path;
        function->items = tape_make(share);
        if (!expr_parse_path(spec.name, arena, &path, err) ||
            !outputs_add(&stage->outputs, &path, &function->result, arena, err) ||
            !function_parse(parser, spec.value, order, function, err)) {
            return false;
        }
    }
    return true;
}

bool set_window_fields_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = window_next, .close = window_close, .explain = stage_explain},
        .add_needs = window_add_needs,
        .has_spilled = window_has_spilled,
    };
    struct value output = {0};
    struct value by = {0};
    struct value sort_by = {0};
    const struct stage_option options[] = {
        {"output", &output, BSON_TYPE_DOCUMENT}, {"partitionBy", &by}, {"sortBy", &sort_by, BSON_TYPE_DOCUMENT}, {0}};
    struct partitions partitions;
    if (!window_read_options(parser, spec, options, 1, ERROR_FAILED_TO_PARSE, err) ||
        !partitions_parse(parser, by, sort_by, &partitions, err)) {
        return false;
    }
    struct window_stage *stage = STAGE_ADD(parser, &type, struct window_stage);
    stage->partitions = partitions;
    stage->partitions.stage = &stage->base;
    return parse_outputs(parser, output.bytes, value_is_missing(sort_by) ? NULL : &stage->partitions.order, stage, err);
}
