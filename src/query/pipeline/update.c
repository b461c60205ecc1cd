/* query/pipeline/update.c: an update that is given as stages. */
#include "query/pipeline/stage.h"

struct pipeline_update {
    struct stage_list stages;
};

bool pipeline_update_parse(struct slice stages, const struct expr_env *env, const struct pipeline_update **out,
                           struct error *err) {
    size_t stage_count = 0;
    struct scope scope = {.env = *env, .place = PLACE_UPDATE, .stage_count = &stage_count};
    struct pipeline_update *update = ARENA_NEW(env->arena, struct pipeline_update);
    *out = update;
    scope.env.metadata_wanted = NULL;
    scope.env.defers_failures = true;
    return stages_parse(&scope, stages, &update->stages, NULL, err);
}

bool pipeline_update_apply(const struct pipeline_update *update, struct slice document, struct arena *arena,
                           struct operation *op, struct slice *out, struct error *err) {
    /* Each stage's result outlives only the next stage, so a long pipeline holds two documents and not all. */
    struct arena turns[2] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < update->stages.count; i++) {
        const struct stage *stage = update->stages.items[i];
        struct arena *scratch = i + 1 == update->stages.count ? arena : &turns[i % 2];
        arena_reset(&turns[i % 2]);
        ok = stage->type->transform(stage, document, scratch, op, &document, err);
        if (ok && update->stages.count > 1) {
            document = arena_copy(scratch, document); /* It may be a part of the stage's input. */
        }
    }
    arena_free(&turns[0]);
    arena_free(&turns[1]);
    *out = document;
    return ok;
}
