/* query/pipeline/rearrange.c: moves filters, sorts and skips towards the scan, where an index may serve them and fewer
 * documents pass the stages between. */
#include "query/pipeline/stage.h"

enum {
    SPLIT_REACH_MAX = 32,         /* The most stages that a part of a filter passes in one move. */
    COPYING_BYTES_MAX = 32 * MIB, /* Filters are not copied once the pipeline's arena would outgrow this. */
    HANDED_BYTES_MAX = MIB, /* Of all filters that other pipelines take. Planned, they may be 30 times as large. */
};

struct arrangement {
    const struct scope *scope;
    struct stage **stages;
    size_t count;
    size_t handed_bytes;
};

static void move_stage(struct stage **stages, size_t from, size_t to) {
    struct stage *moved = stages[from];
    memmove(stages + to + 1, stages + to, (from - to) * sizeof(struct stage *));
    stages[to] = moved;
}

static bool lets_filters_pass(const struct stage *stage) {
    return stage->type->role == ROLE_MATCH || stage->type->role == ROLE_SORT;
}

static bool is_one_to_one(const struct stage *stage) {
    return stage->type->transform != NULL || (stage->type->joins && stage->source.is_stateless);
}

static bool keeps_all(const struct stage *stage, enum needs needs, const struct buffer *names) {
    bool keeps = stage->type->keeps != NULL && needs != NEEDS_EVERYTHING;
    for (size_t i = 0; keeps && i < BUFFER_COUNT(names, struct slice); i++) {
        keeps = stage->type->keeps(stage, BUFFER_ITEMS(names, struct slice)[i]);
    }
    return keeps;
}

static bool may_copy(const struct stage *match) {
    return match->arena->size + match->spec.bytes.size <= COPYING_BYTES_MAX;
}

/* Moves a $match as far forward as it can go, but never right before another: filters keep their order. Returns its
 * position. */
static size_t advance_whole(struct arrangement *all, size_t position) {
    struct stage **stages = all->stages;
    struct stage *match = stages[position];
    struct buffer names = {.arena = match->arena};
    enum needs needs = match->type->add_needs(match, &names);
    size_t target = position;
    for (size_t i = position; i-- > 0;) {
        if (stages[i]->type->take_filter != NULL && may_copy(match) &&
            all->handed_bytes + match->spec.bytes.size <= HANDED_BYTES_MAX) {
            all->handed_bytes += match->spec.bytes.size;
            stages[i]->type->take_filter(stages[i], match->spec.bytes);
        } else if (!lets_filters_pass(stages[i]) && !keeps_all(stages[i], needs, &names)) {
            break;
        }
        target = stages[i]->type->role == ROLE_MATCH ? target : i;
    }
    move_stage(stages, position, target);
    return target;
}

static bool is_logical(struct slice name) {
    return slice_is(name, "$and") || slice_is(name, "$or") || slice_is(name, "$nor");
}

static struct field_condition condition_of(struct field field, struct arena *arena) {
    struct path path;
    struct error unused;
    bool was_parsed_before = path_parse(field.name, arena, &path, &unused);
    ASSERT(was_parsed_before);
    return (struct field_condition){path.parts[0].name, path.parts + 1, path.count - 1, field.value};
}

/* Takes the condition from position `from` towards `to`. Returns how far it gets. */
static size_t trace(struct stage *const *stages, size_t from, size_t to, struct field_condition *condition) {
    for (; from > to; from--) {
        const struct stage *stage = stages[from - 1];
        if (!lets_filters_pass(stage) && !(stage->type->keeps != NULL && stage->type->keeps(stage, condition->head)) &&
            !(stage->type->admits != NULL && stage->type->admits(stage, condition))) {
            break;
        }
    }
    return from;
}

/* The same for one field of a filter, whose nesting bounds the recursion. $expr stays, since it might fail on a
 * document that another condition leaves out. */
static size_t reach_of(struct stage *const *stages, size_t from, size_t to, struct field field) {
    if (field.name.data[0] != '$') {
        struct field_condition condition = condition_of(field, stages[from]->arena);
        return trace(stages, from, to, &condition);
    }
    if (!is_logical(field.name)) {
        return from;
    }
    FOR_EACH_FIELD (branch, field.value.bytes) {
        FOR_EACH_FIELD (inner, branch.value.bytes) {
            to = reach_of(stages, from, to, (struct field){inner.name, inner.value});
        }
    }
    return to;
}

/* Adds a field of the filter at position `from` to an open document, as it must read at `to`, which it can reach. */
static void add_traced(struct stage *const *stages, size_t from, size_t to, struct field field, struct builder *out) {
    if (field.name.data[0] != '$') {
        struct field_condition condition = condition_of(field, stages[from]->arena);
        trace(stages, from, to, &condition);
        struct buffer path = {.arena = stages[from]->arena};
        buffer_add(&path, condition.head);
        for (size_t i = 0; i < condition.rest_count; i++) {
            buffer_add_byte(&path, '.');
            buffer_add(&path, condition.rest[i].name);
        }
        builder_add_field(out, buffer_slice(&path), field.value);
    } else if (from == to) {
        builder_add_field(out, field.name, field.value);
    } else {
        builder_open_field(out, field.name, BSON_TYPE_ARRAY);
        FOR_EACH_FIELD (branch, field.value.bytes) {
            builder_open_document(out, NULL);
            FOR_EACH_FIELD (inner, branch.value.bytes) {
                add_traced(stages, from, to, (struct field){inner.name, inner.value}, out);
            }
            builder_close(out);
        }
        builder_close(out);
    }
}

/* A field of a filter, or of a filter in its $and. */
struct part {
    struct field field;
    size_t reach;
};

static void add_parts(struct stage *const *stages, size_t position, struct slice filter, struct buffer *parts) {
    FOR_EACH_FIELD (field, filter) {
        if (slice_is(field.name, "$and")) {
            FOR_EACH_FIELD (branch, field.value.bytes) {
                add_parts(stages, position, branch.value.bytes, parts);
            }
            continue;
        }
        struct part part = {{field.name, field.value}};
        part.reach = reach_of(stages, position, position - min_size(position, SPLIT_REACH_MAX), part.field);
        while (part.reach < position && stages[part.reach]->type->role == ROLE_MATCH) {
            part.reach++;
        }
        *BUFFER_PUSH(parts, struct part) = part;
    }
}

/* Makes a $match for position `to` of the parts that reach `least`, or of the others. *out is NULL if there are none.
 */
static bool match_of_parts(const struct arrangement *all, size_t from, size_t to, const struct buffer *parts,
                           size_t least, struct stage **out, struct error *err) {
    struct parser parser = {.scope = *all->scope, .stages.arena = all->scope->env.arena};
    struct builder filter = builder_document(parser.scope.env.arena);
    bool has_parts = false;
    builder_open_array(&filter, "$and");
    for (size_t i = 0; i < BUFFER_COUNT(parts, struct part); i++) {
        struct part part = BUFFER_ITEMS(parts, struct part)[i];
        if ((part.reach == least) == (to == least)) {
            builder_open_document(&filter, NULL);
            add_traced(all->stages, from, to, part.field, &filter);
            builder_close(&filter);
            has_parts = true;
        }
    }
    builder_close(&filter);
    if (has_parts && !stage_add_implied(&parser, "$match", match_stage_parse, builder_finish(&filter), err)) {
        return false;
    }
    *out = has_parts ? *BUFFER_ITEMS(&parser.stages, struct stage *) : NULL;
    return true;
}

/* Moves the conditions that can go furthest out of a $match, into one of their own at *target. That is `position` if
 * none can move. */
static bool split_match(struct arrangement *all, size_t position, size_t *target, struct error *err) {
    struct buffer parts = {0};
    add_parts(all->stages, position, all->stages[position]->spec.bytes, &parts);
    *target = position;
    for (size_t i = 0; i < BUFFER_COUNT(&parts, struct part); i++) {
        *target = min_size(*target, BUFFER_ITEMS(&parts, struct part)[i].reach);
    }
    struct stage *moved = NULL;
    struct stage *left = NULL;
    bool ok = *target == position || (match_of_parts(all, position, *target, &parts, *target, &moved, err) &&
                                      match_of_parts(all, position, position, &parts, *target, &left, err));
    buffer_free(&parts);
    if (!ok || moved == NULL) {
        return ok;
    }
    if (left != NULL) {
        struct stage **stages = ARENA_ARRAY(left->arena, struct stage *, all->count + 1);
        memcpy(stages, all->stages, all->count * sizeof(struct stage *));
        stages[all->count] = left;
        move_stage(stages, all->count++, position + 1);
        all->stages = stages;
    }
    all->stages[position] = moved;
    move_stage(all->stages, position, *target);
    return true;
}

/* Each call that it makes is for an earlier position, or for fewer conditions. What is left does not move whole, for
 * its $expr might overtake a condition that guards it. */
static bool advance_parts(struct arrangement *all, size_t position, struct error *err) {
    if (position == 0 || all->count >= PIPELINE_STAGES_MAX || !may_copy(all->stages[position])) {
        return true;
    }
    size_t count = all->count;
    size_t target = 0;
    if (!split_match(all, position, &target, err)) {
        return false;
    }
    bool has_rest = all->count > count;
    return target == position || (advance_parts(all, advance_whole(all, target), err) &&
                                  (!has_rest || advance_parts(all, position + all->count - count, err)));
}

/* A sort goes before joins that leave its fields alone, and a skip before any stage that makes one row of each.
 * Neither goes before $geoNear, which stands for the scan. */
static void advance_order(struct stage_list all, size_t position) {
    struct stage **stages = all.items;
    size_t first = geo_near_is_first(all) ? 1 : 0;
    const struct stage *stage = stages[position];
    struct buffer names = {.arena = stage->arena};
    enum needs needs = stage->type->add_needs(stage, &names);
    size_t target = position;
    while (target > first && is_one_to_one(stages[target - 1]) &&
           (stage->type->role == ROLE_SKIP ||
            (stages[target - 1]->type->joins && keeps_all(stages[target - 1], needs, &names)))) {
        target--;
    }
    move_stage(stages, position, target);
}

static void absorb_following(struct stage_list *stages) {
    struct stage **items = stages->items;
    size_t kept = 0;
    for (size_t i = 0; i < stages->count; i++) {
        if (kept == 0 || items[kept - 1]->type->absorb == NULL ||
            !items[kept - 1]->type->absorb(items[kept - 1], items[i])) {
            items[kept++] = items[i];
        }
    }
    stages->count = kept;
}

int64_t stages_rows_wanted(struct stage_list stages) {
    int64_t skipped = 0;
    for (size_t i = 0; i < stages.count; i++) {
        const struct stage *stage = stages.items[i];
        if (stage->type->role == ROLE_LIMIT) {
            return add_saturating(skipped, stage->count);
        }
        if (stage->type->role == ROLE_SKIP) {
            skipped = add_saturating(skipped, stage->count);
        } else if (!is_one_to_one(stage)) {
            break;
        }
    }
    return 0;
}

bool stages_improve(const struct scope *scope, struct stage_list *stages, struct error *err) {
    struct arrangement all = {scope, stages->items, stages->count};
    for (size_t left = all.count; left > 0; left--) {
        size_t position = all.count - left;
        if (position > 0 && all.stages[position]->type->role == ROLE_MATCH &&
            !advance_parts(&all, advance_whole(&all, position), err)) {
            return false;
        }
    }
    *stages = (struct stage_list){all.stages, all.count};
    absorb_following(stages);
    for (size_t i = 1; i < stages->count; i++) {
        if (all.stages[i]->type->role == ROLE_SORT || all.stages[i]->type->role == ROLE_SKIP) {
            advance_order(*stages, i);
        }
    }
    for (size_t i = 0; i < stages->count; i++) {
        struct stage *stage = all.stages[i];
        if (stage->type->role == ROLE_SORT) {
            stage->count = stages_rows_wanted((struct stage_list){all.stages + i + 1, stages->count - i - 1});
        }
        if (stage->type->prepare != NULL && !stage->type->prepare(stage, err)) {
            return false;
        }
    }
    return true;
}
