/* query/pipeline/group.c: $group, and $sortByCount, which is short for one.
 *
 * Groups are kept in a hash table until they fill the memory allowed. From then on a document of a new group is put
 * aside in a sorter, as a contribution; once the table's groups have grown by another share, so is every document.
 * At the end the sorter gives each group's contributions together and in their first order, so a group is finished
 * from what the table has of it, if anything, followed by those. */
#include "base/key_table.h"
#include "doc/key.h"
#include "query/pipeline/summary.h"
#include "query/series/fold.h"

enum {
    ERROR_GROUP_ARGUMENT = 15947,
    ERROR_GROUP_ID_MISSING = 15955,
    ERROR_GROUP_ID_INCLUSION = 17390,
    ERROR_SORT_BY_COUNT_DOCUMENT = 40147,
    ERROR_SORT_BY_COUNT_STRING = 40148,
    ERROR_SORT_BY_COUNT_TYPE = 40149,
};

enum { OVERFLOW_SHARE = 4 }; /* The sorter, and the growth of groups in a full table, each get 1/4 more memory. */

struct group_stage {
    struct stage base;
    const struct expr *id;
    struct value id_spec;       /* Of a $group. Missing for the other stages that group. */
    struct slice only_id_field; /* If the id is a document of one field, its name. */
    group_classify *classify;
    const void *classify_context;
    struct summary summary;
    const struct grouping *grouping; /* May be NULL. */
    const struct collation *collation;
    size_t memory_bytes;
    const char *spill_path;

    bool loaded;
    struct arena states;    /* Where totals grow. */
    struct arena frozen;    /* What `states` held when the input ended. */
    struct key_table table; /* Of struct totals; NULL once given out. */
    struct buffer key;
    struct key_entry *next_entry;

    struct sorter *sorter; /* NULL unless the table filled up. */
    struct slice pending_key;
    struct row pending; /* The sorter's next contribution. */
};

static bool evaluate_id(struct group_stage *group, struct slice document, struct operation *op, struct value *id,
                        struct error *err) {
    struct arena *scratch = &group->base.scratch;
    if (!expr_evaluate(group->id, document, scratch, op, id, err)) {
        return false;
    }
    if (value_is_missing(*id)) {
        *id = value_null();
    } else if (group->only_id_field.size > 0 && document_is_empty(id->bytes)) {
        /* As in MongoDB, a lone missing field counts as null, though one among several is left out. */
        *id = value_document(document_with(scratch, id->bytes, (const char *)group->only_id_field.data, value_null()));
    }
    return group->classify == NULL || group->classify(group->classify_context, id, err);
}

static bool put_aside(struct group_stage *group, struct value id, struct slice document, struct operation *op,
                      struct error *err) {
    if (group->spill_path == NULL) {
        return error_set(err, ERROR_QUERY_EXCEEDED_MEMORY_LIMIT_NO_DISK_USE_ALLOWED,
                         "%s needs more than %zu bytes of memory; allow it the disk with allowDiskUse: true",
                         group->base.name, group->memory_bytes);
    }
    if (group->sorter == NULL) {
        group->sorter = sorter_new((struct sorter_options){.memory_bytes = group->memory_bytes / OVERFLOW_SHARE,
                                                           .spill_path = group->spill_path});
    }
    struct slice contribution;
    return summary_contribution(&group->summary, id, document, &group->base.scratch, op, &contribution, err) &&
           sorter_add(group->sorter, buffer_slice(&group->key), row_derived(contribution), err);
}

/* *out is NULL if the document is to be put aside. */
static bool find_totals(struct group_stage *group, struct slice document, struct operation *op, struct value *id,
                        struct totals **out, struct error *err) {
    *out = NULL;
    if (!evaluate_id(group, document, op, id, err)) {
        return false;
    }
    group->key.size = 0;
    key_add(&group->key, *id, group->collation);
    const struct key_entry *entry = key_table_find(&group->table, buffer_slice(&group->key));
    /* If there is only one group, it is never spilled: it must fit in memory in the end anyway. */
    bool is_lone = entry != NULL && group->table.first->next == NULL && group->spill_path != NULL;
    if (!is_lone &&
        group->states.size > group->memory_bytes + (entry != NULL ? group->memory_bytes / OVERFLOW_SHARE : 0)) {
        return true;
    }
    if (entry != NULL) {
        *out = entry->value;
        return true;
    }
    if (!totals_start(&group->summary, *id, &group->states, op, out, err)) {
        return false;
    }
    key_table_add(&group->table, buffer_slice(&group->key), *out);
    return true;
}

static bool add_document(struct group_stage *group, struct slice document, struct operation *op, struct error *err) {
    struct value id;
    struct totals *totals = NULL;
    return find_totals(group, document, op, &id, &totals, err) &&
           (totals != NULL ? totals_add_document(&group->summary, totals, document, &group->base.scratch, op, err)
                           : put_aside(group, id, document, op, err));
}

static bool find_folded_states(void *stage, struct slice document, struct operation *op,
                               struct accumulator_state ***out, struct error *err) {
    struct group_stage *group = stage;
    struct value id;
    struct totals *totals = NULL;
    arena_reset(&group->base.scratch);
    bool ok = find_totals(group, document, op, &id, &totals, err);
    *out = ok && totals != NULL ? totals->states : NULL;
    return ok;
}

static bool add_folded_document(void *stage, struct slice document, struct operation *op, struct error *err) {
    arena_reset(&((struct group_stage *)stage)->base.scratch);
    return add_document(stage, document, op, err);
}

/* NULL unless the input is the readings of a time-series collection, and their columns can be grouped. */
static struct fold *plan_fold(struct group_stage *group) {
    if (series_source_of(group->base.source.input) == NULL) {
        return NULL;
    }
    const struct accumulator **accumulators =
        ARENA_ARRAY(group->base.arena, const struct accumulator *, group->summary.count);
    for (size_t i = 0; i < group->summary.count; i++) {
        accumulators[i] = group->summary.fields[i].accumulator;
    }
    return fold_plan(group->base.source.input, group->id, accumulators, group->summary.count, group->base.arena);
}

/* Drivers send countDocuments() as such a group. */
static bool only_counts(const struct group_stage *group) {
    struct value id;
    bool counts = expr_as_constant(group->id, &id);
    for (size_t i = 0; counts && i < group->summary.count; i++) {
        counts = accumulator_counts(group->summary.fields[i].accumulator);
    }
    return counts;
}

static bool add_count(struct group_stage *group, struct operation *op, struct error *err) {
    int64_t count = 0;
    bool ok = source_drop(group->base.source.input, op, INT64_MAX, &count, err) &&
              (count == 0 || add_document(group, document_empty(), op, err));
    for (size_t i = 0; ok && count > 1 && i < group->summary.count; i++) {
        ok = accumulator_add(((struct totals *)group->table.first->value)->states[i], value_integer(count - 1), err);
    }
    return ok;
}

static bool add_input(struct group_stage *group, struct operation *op, struct error *err) {
    struct fold *fold = plan_fold(group);
    if (fold != NULL) {
        return fold_run(fold, op, (struct fold_target){group, find_folded_states, add_folded_document}, err);
    }
    struct row row;
    source_expect(group->base.source.input, INT64_MAX);
    do {
        if (!stage_pull(&group->base, op, &row, err) ||
            (!row_is_end(row) && !add_document(group, row.document, op, err))) {
            return false;
        }
    } while (!row_is_end(row));
    return true;
}

static bool load(struct group_stage *group, struct operation *op, struct error *err) {
    if (!(only_counts(group) ? add_count(group, op, err) : add_input(group, op, err))) {
        return false;
    }
    source_pause(group->base.source.input);
    group->loaded = true;
    group->next_entry = group->table.first;
    /* Totals point to `states`, so its blocks move to `frozen` and it starts again empty. What a group allocates from
     * now on can then be freed as soon as that group is given out. */
    group->frozen = group->states;
    group->states = (struct arena){0};
    return group->sorter == NULL || sorter_next(group->sorter, op, &group->pending_key, &group->pending, err);
}

/* Completes the group of the pending contribution. */
static bool gather_pending(struct group_stage *group, struct operation *op, struct totals **out, struct error *err) {
    buffer_set(&group->key, group->pending_key);
    struct key_entry *entry = key_table_find(&group->table, group->pending_key);
    if (entry != NULL) {
        *out = entry->value;
        entry->value = NULL;
    } else if (!totals_start(&group->summary, contribution_id(group->pending.document), &group->states, op, out, err)) {
        return false;
    }
    while (slice_equal(group->pending_key, buffer_slice(&group->key))) {
        if (!totals_add_contribution(*out, group->pending.document, err) ||
            !sorter_next(group->sorter, op, &group->pending_key, &group->pending, err)) {
            return false;
        }
    }
    return true;
}

static bool group_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct group_stage *group = (struct group_stage *)source;
    if (!operation_check(op, err) || (!group->loaded && !load(group, op, err))) {
        return false;
    }
    arena_reset(&group->base.scratch);
    arena_reset(&group->states);
    struct totals *totals = NULL;
    if (!row_is_end(group->pending) && !gather_pending(group, op, &totals, err)) {
        return false;
    }
    for (; totals == NULL && group->next_entry != NULL; group->next_entry = group->next_entry->next) {
        totals = group->next_entry->value;
    }
    if (totals == NULL) {
        arena_free(&group->frozen); /* Later stages may have long to go. */
        *out = (struct row){0};
        return true;
    }
    return totals_finish(&group->summary, totals, &group->base.scratch, out, err);
}

static void group_close(struct source *source) {
    struct group_stage *group = (struct group_stage *)source;
    sorter_free(group->sorter);
    buffer_free(&group->key);
    arena_free(&group->states);
    arena_free(&group->frozen);
}

static enum needs group_add_needs(const struct stage *stage, struct buffer *names) {
    const struct group_stage *group = (const struct group_stage *)stage;
    return summary_add_needs(&group->summary, group->id, names);
}

static bool group_has_spilled(const struct stage *stage) {
    const struct group_stage *group = (const struct group_stage *)stage;
    return group->sorter != NULL && sorter_has_spilled(group->sorter);
}

/* A filter on the id keeps or drops whole groups, so it may test the field that the id is taken from. */
static bool group_admits(const struct stage *stage, struct field_condition *condition) {
    return grouping_admits(((const struct group_stage *)stage)->id_spec, condition);
}

static struct group_stage *group_new(struct parser *parser, const struct expr *id, struct summary summary) {
    static const struct stage_type type = {
        .source = {.next = group_next, .close = group_close, .explain = stage_explain},
        .summarizes = true,
        .add_needs = group_add_needs,
        .admits = group_admits,
        .has_spilled = group_has_spilled,
    };
    struct group_stage *group = STAGE_ADD(parser, &type, struct group_stage);
    group->id = id;
    group->summary = summary;
    group->collation = parser->scope.env.collation;
    group->memory_bytes = parser->scope.spec->group_memory_bytes;
    group->spill_path = scope_sorter_options(&parser->scope).spill_path;
    group->table.arena = &group->states;
    return group;
}

void group_add(struct parser *parser, const struct expr *id, struct summary summary, group_classify *classify,
               const void *context) {
    struct group_stage *group = group_new(parser, id, summary);
    group->classify = classify;
    group->classify_context = context;
}

const struct grouping *group_grouping(const struct stage *stage) {
    return stage->type->source.next == group_next ? ((const struct group_stage *)stage)->grouping : NULL;
}

void group_reverse(struct stage *stage) {
    summary_reverse(&((struct group_stage *)stage)->summary, stage->arena);
}

/* Gives the name of the id's only field, if it is a document with one. */
static bool check_id_fields(struct value id, struct slice *only_field, struct error *err) {
    if (id.type != BSON_TYPE_DOCUMENT || spec_is_computed(id)) {
        return true;
    }
    FOR_EACH_FIELD (field, id.bytes) {
        if (value_is_number(field.value) || field.value.type == BSON_TYPE_BOOL) {
            return error_set(err, ERROR_GROUP_ID_INCLUSION,
                             "a group's _id cannot include \"%.*s\" as a projection would; write \"$%.*s\"",
                             SLICE_ARGS(field.name), SLICE_ARGS(field.name));
        }
        *only_field = field.name;
    }
    if (document_count(id.bytes) > 1) {
        *only_field = (struct slice){0};
    }
    return true;
}

bool group_parse(struct parser *parser, struct value spec, struct error *err) {
    struct summary summary;
    if (!stage_require_type(parser, NULL, spec, BSON_TYPE_DOCUMENT, ERROR_GROUP_ARGUMENT, err) ||
        !summary_parse(document_with(parser->scope.env.arena, spec.bytes, "_id", value_missing()), &parser->scope.env,
                       &summary, err)) {
        return false;
    }
    struct value id = document_get(spec.bytes, "_id");
    if (value_is_missing(id)) {
        return error_set(err, ERROR_GROUP_ID_MISSING, "$group needs an _id; null makes one group of everything");
    }
    struct group_stage *group = group_new(parser, NULL, summary);
    group->id_spec = id;
    group->grouping = summary_grouping(&summary, id, parser->scope.env.arena);
    return check_id_fields(id, &group->only_id_field, err) && expr_parse(id, &parser->scope.env, &group->id, err);
}

bool sort_by_count_parse(struct parser *parser, struct value spec, struct error *err) {
    if (!spec_is_computed(spec)) {
        int code = spec.type == BSON_TYPE_DOCUMENT ? ERROR_SORT_BY_COUNT_DOCUMENT
                   : spec.type == BSON_TYPE_UTF8   ? ERROR_SORT_BY_COUNT_STRING
                                                   : ERROR_SORT_BY_COUNT_TYPE;
        return error_set(err, code, "$sortByCount takes a \"$path\" or an operator");
    }
    struct group_stage *group = group_new(parser, NULL, (struct summary){0});
    return expr_parse(spec, &parser->scope.env, &group->id, err) &&
           summary_parse((struct slice){0}, &parser->scope.env, &group->summary, err) &&
           sort_add(parser, "count", -1, err);
}
