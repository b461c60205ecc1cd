/* query/pipeline/union.c: $unionWith, which gives its input and then the result of another pipeline. */
#include "query/pipeline/stage.h"

struct union_stage {
    struct stage base;
    struct scope scope;
    const char *collection; /* NULL if the stages start with $documents. */
    struct builder stages;  /* An array: the other pipeline, and then the filters taken. */
    struct source *other;
    bool input_ended;
};

static bool union_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct union_stage *stage = (struct union_stage *)source;
    if (!stage->input_ended) {
        if (!source_next(source->input, op, out, err)) {
            return false;
        }
        stage->input_ended = row_is_end(*out);
    }
    return !stage->input_ended || source_next(stage->other, op, out, err);
}

static void union_pause(struct source *source) {
    source_pause(((struct union_stage *)source)->other);
}

static void union_close(struct source *source) {
    struct union_stage *stage = (struct union_stage *)source;
    source_close(stage->other);
    stage->other = NULL;
}

static void close_if_unlinked(void *stage) {
    union_close(stage);
}

static void union_take_filter(struct stage *stage, struct slice filter) {
    struct builder *stages = &((struct union_stage *)stage)->stages;
    builder_open_document(stages, NULL);
    builder_add(stages, "$match", value_document(filter));
    builder_close(stages);
}

static bool union_prepare(struct stage *base, struct error *err) {
    struct union_stage *stage = (struct union_stage *)base;
    if (!scope_open_nested(&stage->scope, PLACE_UNION, stage->collection, (struct slice){0},
                           builder_finish(&stage->stages), &stage->other, err)) {
        return false;
    }
    source_pause(stage->other); /* It reads when its turn comes, at the moment of that batch. */
    arena_defer(base->arena, close_if_unlinked, stage);
    return true;
}

bool union_with_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = union_next, .pause = union_pause, .close = union_close, .explain = stage_explain},
        .take_filter = union_take_filter,
        .prepare = union_prepare,
    };
    struct value name = {0};
    struct value stages = {0};
    const struct stage_option options[] = {{"coll", &name}, {"pipeline", &stages, BSON_TYPE_ARRAY}, {0}};
    if (spec.type == BSON_TYPE_UTF8) {
        name = spec;
    } else if (!stage_read_options(parser, spec, options, ERROR_FAILED_TO_PARSE, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    struct union_stage *stage = STAGE_ADD(parser, &type, struct union_stage);
    stage->scope = parser->scope;
    stage->stages = builder_array(stage->base.arena);
    builder_add_all(&stage->stages, stages.bytes);
    return value_is_missing(name) || stage_read_collection(parser, name, ERROR_TYPE_MISMATCH, &stage->collection, err);
}
