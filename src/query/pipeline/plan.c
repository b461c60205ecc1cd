/* query/pipeline/plan.c: hands the leading stages to the query planner, and chains the rest. */
#include "doc/trim.h"
#include "query/bucket_source.h"
#include "query/find.h"
#include "query/pipeline/summary.h"
#include "query/plan/hint.h"

/* Beyond this no index could hold them all, and collecting them grows costly. */
enum { NEEDED_FIELDS_MAX = 256 };
/* A sample of a larger share would fetch so many documents that reading them all in order is faster. */
enum { DOCUMENTS_PER_SAMPLED_MIN = 20 };
enum { LOOKAHEAD_STAGES_MAX = 16 };

bool stages_add_needs(struct stage_list stages, struct buffer *names) {
    enum needs needs = NEEDS_WHAT_FOLLOWS;
    for (size_t i = 0; i < stages.count && needs == NEEDS_WHAT_FOLLOWS; i++) {
        const struct stage *stage = stages.items[i];
        needs = stage->type->add_needs != NULL ? stage->type->add_needs(stage, names) : NEEDS_EVERYTHING;
        if (BUFFER_COUNT(names, struct slice) > NEEDED_FIELDS_MAX) {
            return false;
        }
    }
    return needs == NEEDS_NO_MORE;
}

/* For the first of these stages. */
static const struct buffer *fields_to_keep(struct stage_list stages) {
    struct arena *arena = stages.items[0]->arena;
    struct buffer *names = ARENA_NEW(arena, struct buffer);
    names->arena = arena;
    stages.count = min_size(stages.count, LOOKAHEAD_STAGES_MAX);
    return stages_add_needs(stages, names) && BUFFER_COUNT(names, struct slice) <= KEPT_FIELDS_MAX ? names : NULL;
}

struct source *stages_link(struct stage_list stages, struct source *input) {
    for (size_t i = 0; i < stages.count; i++) {
        struct stage *stage = stages.items[i];
        stage->kept =
            stage->type->trims ? fields_to_keep((struct stage_list){stages.items + i, stages.count - i}) : NULL;
        stage->source.input = stage->type->wrap != NULL ? stage->type->wrap(stage, input) : input;
        stage->source.is_stateless |=
            stage->type->transform != NULL || stage->type->wrap != NULL || stage->type->role == ROLE_MATCH;
        stage->previous = i > 0 ? stages.items[i - 1] : NULL;
        input = &stage->source;
    }
    return input;
}

/* Removes the first stage and gives it, if it has this role. */
static const struct stage *take_first(struct stage_list *stages, enum role role) {
    if (stages->count == 0 || stages->items[0]->type->role != role) {
        return NULL;
    }
    stages->count--;
    return *stages->items++;
}

static struct slice take_filters(struct stage_list *stages, struct slice filter, struct arena *arena) {
    const struct stage *match = NULL;
    if (filter.size == 0 && (match = take_first(stages, ROLE_MATCH)) != NULL) {
        filter = match->spec.bytes;
    }
    if (stages->count == 0 || stages->items[0]->type->role != ROLE_MATCH) {
        return filter;
    }
    struct builder all = builder_document(arena);
    builder_open_array(&all, "$and");
    builder_push(&all, value_document(filter));
    while ((match = take_first(stages, ROLE_MATCH)) != NULL) {
        builder_push(&all, match->spec);
    }
    builder_close(&all);
    return builder_finish(&all);
}

static void take_order(struct stage_list *stages, struct find_spec *find) {
    const struct stage *sort = take_first(stages, ROLE_SORT);
    if (sort != NULL) {
        find->sort = sort->spec.bytes;
    }
    for (const struct stage *skip = NULL; (skip = take_first(stages, ROLE_SKIP)) != NULL;) {
        find->skip = add_saturating(find->skip, skip->count);
    }
    find->limit = stages_rows_wanted(*stages);
    take_first(stages, ROLE_LIMIT);
}

static void describe_needs(struct stage_list stages, struct find_spec *find, struct arena *arena) {
    struct buffer names = {.arena = arena};
    if (!stages_add_needs(stages, &names)) {
        return;
    }
    size_t count = BUFFER_COUNT(&names, struct slice);
    struct path *paths = ARENA_ARRAY(arena, struct path, count);
    for (size_t i = 0; i < count; i++) {
        struct error unused;
        /* $getField can read a name with a dot in it, which no path spells. */
        if (!path_parse(BUFFER_ITEMS(&names, struct slice)[i], arena, &paths[i], &unused) || paths[i].count > 1) {
            return;
        }
    }
    find->needs_known = true;
    find->needs = paths;
    find->need_count = count;
}

static enum row_use use_of_rows(const struct scope *scope, struct stage_list stages) {
    bool delivers = scope->place == PLACE_COMMAND;
    for (size_t i = 0; i < stages.count; i++) {
        const struct stage_type *type = stages.items[i]->type;
        if (type->summarizes) {
            return ROWS_SUMMARIZED;
        }
        delivers &=
            type->transform != NULL || type->role == ROLE_MATCH || type->role == ROLE_SKIP || type->role == ROLE_LIMIT;
    }
    return delivers ? ROWS_DELIVERED : ROWS_KEPT;
}

static bool open_on_buckets(const struct scope *scope, struct stage_list stages, struct collection *collection,
                            struct source **out, struct error *err) {
    struct find_spec *find = ARENA_NEW(scope->env.arena, struct find_spec);
    *find = (struct find_spec){.use = ROWS_DELIVERED, .env = scope->env, .moment = scope->moment};
    if (!bucket_source_open(scope->env.op, collection, find, scope->env.arena, out, err)) {
        return false;
    }
    *out = stages_link(stages, *out);
    return true;
}

static bool open_on_input(const struct scope *scope, struct stage_list stages, struct source **out, struct error *err) {
    struct arena *arena = scope->env.arena;
    struct buffer documents = {.arena = &scope->env.op->arena};
    struct slice no_sort = {0};
    int direction = 0;
    if (!hint_read_natural(scope->spec->hint, &no_sort, &direction, err)) {
        return false;
    }
    FOR_EACH_FIELD (element, scope->spec->input) {
        *BUFFER_PUSH(&documents, struct value) = element.value;
    }
    size_t count = BUFFER_COUNT(&documents, struct value);
    struct builder ordered = builder_array(arena);
    for (size_t i = 0; i < count; i++) {
        builder_push(&ordered, BUFFER_ITEMS(&documents, struct value)[direction < 0 ? count - 1 - i : i]);
    }
    *out = stages_link(stages, source_of_array(arena, builder_finish(&ordered)));
    return true;
}

bool stages_open(const struct scope *scope, struct stage_list stages, struct collection *collection,
                 struct slice filter, struct source **out, struct error *err) {
    if (scope->place == PLACE_COMMAND && (scope->spec->on_buckets || scope->spec->input.size > 0)) {
        if (geo_near_is_first(stages)) {
            return error_set(err, ERROR_NO_QUERY_EXECUTION_PLANS,
                             "$geoNear needs a geo index, which these documents lack");
        }
        return scope->spec->on_buckets ? open_on_buckets(scope, stages, collection, out, err)
                                       : open_on_input(scope, stages, out, err);
    }
    if (!geo_near_add_filter(scope, stages, collection, &filter, err)) {
        return false;
    }
    struct arena *arena = scope->env.arena;
    struct sorter_options sorting = scope_sorter_options(scope);
    struct find_spec *find = ARENA_NEW(arena, struct find_spec);
    *find = (struct find_spec){
        .filter = take_filters(&stages, filter, arena),
        .hint = scope->place == PLACE_COMMAND ? scope->spec->hint : value_missing(),
        .env = scope->env,
        .moment = scope->moment,
        .sort_memory_bytes = sorting.memory_bytes,
        .spill_path = sorting.spill_path,
    };
    find->from_geo_near = geo_near_is_first(stages);
    take_order(&stages, find);
    describe_needs(stages, find, arena);
    find->use = use_of_rows(scope, stages);
    if (stages.count > 0 && find->skip == 0 && find->limit == 0) {
        find->grouping = group_grouping(stages.items[0]);
        find->samples = stages.items[0]->type->role == ROLE_SAMPLE && collection != NULL &&
                        document_is_empty(find->filter) && find->sort.size == 0 &&
                        stages.items[0]->count <= collection_size(collection).documents / DOCUMENTS_PER_SAMPLED_MIN;
    }
    struct source *scan = NULL;
    if (!find_open(scope->env.op, scope->env.checking ? NULL : collection, find, arena, &scan, err)) {
        return false;
    }
    if (find_is_reversed(scan)) {
        group_reverse(stages.items[0]);
    }
    *out = stages_link(stages, scan);
    return true;
}

static const struct stage *as_stage(const struct source *source) {
    return source != NULL && source->type->explain == stage_explain ? (const struct stage *)source : NULL;
}

/* The stage or scan before this stage; NULL if it makes its own documents. */
static struct source *feeder_of(const struct stage *stage) {
    return stage->type->wrap != NULL ? stage->source.input->input : stage->source.input;
}

bool pipeline_writes(const struct source *pipeline) {
    const struct stage *last = as_stage(pipeline);
    return last != NULL && last->type->writes;
}

struct source *pipeline_scan(struct source *pipeline) {
    while (as_stage(pipeline) != NULL) {
        pipeline = feeder_of(as_stage(pipeline));
    }
    return pipeline;
}

void pipeline_explain_stages(const struct source *pipeline, bool stats, struct builder *array) {
    const struct stage *stage = as_stage(pipeline);
    if (stage == NULL) {
        return;
    }
    pipeline_explain_stages(feeder_of(stage), stats, array);
    builder_open_document(array, NULL);
    builder_add(array, stage->name, stage->spec);
    if (stats) {
        builder_add(array, "nReturned", value_int64(pipeline->returned));
    }
    if (stats && stage->type->has_spilled != NULL) {
        builder_add(array, "usedDisk", value_bool(stage->type->has_spilled(stage)));
    }
    builder_close(array);
}
