/* query/pipeline/facet.c: $facet. It keeps its input, in a temporary file if that is large, and plays it to each of
 * its pipelines in turn. */
#include "doc/projection/projection.h"
#include "query/pipeline/stage.h"
#include "query/spill.h"

enum {
    ERROR_DOTTED_NAME = 16412,
    ERROR_FACET_ARGUMENT = 40169,
    ERROR_FACET_NOT_ARRAY = 40170,
    ERROR_FACET_STAGE_TYPE = 40171,
    ERROR_FACET_TOO_LARGE = 4031700,
};

struct facet {
    struct slice name;
    struct stage_list stages;
};

struct facet_stage {
    struct stage base;
    struct facet *facets;
    size_t count;
    struct spill input;
};

struct replay {
    struct source base;
    struct spill_reader reader;
};

static bool replay_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct slice key;
    return operation_check(op, err) && spill_read(&((struct replay *)source)->reader, &key, out, err);
}

static void replay_close(struct source *source) {
    spill_reader_free(&((struct replay *)source)->reader);
}

static bool keep_input(struct facet_stage *stage, struct operation *op, struct error *err) {
    struct row row;
    while (stage_pull(&stage->base, op, &row, err)) {
        if (row_is_end(row)) {
            return true;
        }
        struct row kept = row_derived(row.document);
        kept.metadata = row.metadata;
        if (!spill_add(&stage->input, (struct slice){0}, kept, err)) {
            return false;
        }
    }
    return false;
}

static bool add_facet(struct facet_stage *stage, const struct facet *facet, struct operation *op, struct builder *out,
                      struct error *err) {
    static const struct source_type replay_type = {.next = replay_next, .close = replay_close};
    struct replay replay = {.base.type = &replay_type,
                            .reader = {.spill = &stage->input, .end = spill_size(&stage->input)}};
    struct source *results = stages_link(facet->stages, &replay.base);
    builder_open_field(out, facet->name, BSON_TYPE_ARRAY);
    bool ok = stage_collect(&stage->base, results, op, ERROR_FACET_TOO_LARGE, out, err);
    builder_close(out);
    source_close(results);
    return ok;
}

static bool facet_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct facet_stage *stage = (struct facet_stage *)source;
    *out = (struct row){0};
    if (source->returned > 0) {
        return true;
    }
    if (!keep_input(stage, op, err)) {
        return false;
    }
    struct builder result = builder_document(&stage->base.scratch);
    for (size_t i = 0; i < stage->count; i++) {
        if (!add_facet(stage, &stage->facets[i], op, &result, err)) {
            return false;
        }
    }
    spill_free(&stage->input);
    *out = row_derived(builder_finish(&result));
    return document_check_computed(out->document, err);
}

static void facet_close(struct source *source) {
    spill_free(&((struct facet_stage *)source)->input);
}

static enum needs facet_add_needs(const struct stage *stage, struct buffer *names) {
    const struct facet_stage *facets = (const struct facet_stage *)stage;
    for (size_t i = 0; i < facets->count; i++) {
        if (!stages_add_needs(facets->facets[i].stages, names)) {
            return NEEDS_EVERYTHING;
        }
    }
    return NEEDS_NO_MORE;
}

static bool parse_facet(struct parser *parser, struct slice name, struct value stages, struct facet *out,
                        struct error *err) {
    struct scope scope = parser->scope;
    scope.place = PLACE_FACET;
    /* A copy, since a $score in this facet gives the other facets no score. */
    scope.env.metadata_wanted = ARENA_NEW(scope.env.arena, uint32_t);
    *scope.env.metadata_wanted = *parser->scope.env.metadata_wanted;
    struct path path;
    if (!expr_parse_path(name, scope.env.arena, &path, err) ||
        !stage_require_type(parser, (const char *)name.data, stages, BSON_TYPE_ARRAY, ERROR_FACET_NOT_ARRAY, err)) {
        return false;
    }
    if (path.count > 1) {
        return error_set(err, ERROR_DOTTED_NAME, "the name of facet \"%.*s\" may not hold a dot", SLICE_ARGS(name));
    }
    FOR_EACH_FIELD (stage, stages.bytes) {
        if (stage.value.type != BSON_TYPE_DOCUMENT) {
            return error_set(err, ERROR_FACET_STAGE_TYPE, "the stages of facet \"%.*s\" must be documents",
                             SLICE_ARGS(name));
        }
    }
    out->name = name;
    if (!stages_parse(&scope, stages.bytes, &out->stages, NULL, err)) {
        return false;
    }
    *parser->scope.env.metadata_wanted |= metadata_asked_of_scan(*scope.env.metadata_wanted);
    return stages_improve(&scope, &out->stages, err);
}

bool facet_parse(struct parser *parser, struct value spec, struct error *err) {
    static const struct stage_type type = {
        .source = {.next = facet_next, .close = facet_close, .explain = stage_explain}, .add_needs = facet_add_needs};
    size_t count = spec.type == BSON_TYPE_DOCUMENT ? document_count(spec.bytes) : 0;
    if (count == 0 || count > PIPELINE_STAGES_MAX) {
        return error_set(err, ERROR_FACET_ARGUMENT, "$facet takes a document of 1 to %d pipelines",
                         PIPELINE_STAGES_MAX);
    }
    const struct pipeline_spec *command = parser->scope.spec;
    struct facet_stage *stage = STAGE_ADD(parser, &type, struct facet_stage);
    stage->input =
        (struct spill){.directory = engine_scratch_path(command->engine), .memory_bytes = command->sort_memory_bytes};
    stage->facets = ARENA_ARRAY(stage->base.arena, struct facet, count);
    FOR_EACH_FIELD (field, spec.bytes) {
        if (!parse_facet(parser, field.name, field.value, &stage->facets[stage->count++], err)) {
            return false;
        }
    }
    return true;
}
