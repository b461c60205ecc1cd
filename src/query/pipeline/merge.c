/* query/pipeline/merge.c: runs $merge, an upsert for each document. A failure keeps what was written before it. */
#include "query/pipeline/merge.h"

#include "base/key_table.h"
#include "data/read/moment.h"
#include "data/read/origin.h"
#include "data/write/write.h"
#include "doc/key.h"
#include "doc/update/update.h"
#include "query/find.h"

enum { ERROR_ON_VALUE_NULL = 51132, ERROR_ON_VALUE_ARRAY = 51185 };

/* Another writer may take or free the key between the search and the write; then both are done again. */
enum { ATTEMPTS_MAX = 8 };

/* The merging of one document. Its memory is the stage's scratch arena. */
struct merging {
    struct merge_stage *stage;
    struct operation *op;
    struct target target;
    struct row row; /* That the document comes from. */
    struct slice document;
    struct find_spec find;
    const struct match *match; /* find.filter, to test again under the lock. */
};

static bool add_condition(struct merging *merging, const struct path *field, struct builder *filter,
                          struct error *err) {
    struct value value = value_document(merging->document);
    for (size_t i = 0; i < field->count && value.type != BSON_TYPE_ARRAY; i++) {
        value = value.type == BSON_TYPE_DOCUMENT ? document_find(value.bytes, field->parts[i].name) : value_missing();
    }
    if (value.type == BSON_TYPE_ARRAY) {
        return error_set(err, ERROR_ON_VALUE_ARRAY, "$merge cannot match on \"%.*s\": a document has an array there",
                         SLICE_ARGS(field->text));
    }
    if (value_is_nullish(value) && merging->stage->on_sparse) {
        return error_set(err, ERROR_ON_VALUE_NULL,
                         "$merge cannot match on \"%.*s\": a document has no value there, and the index is sparse",
                         SLICE_ARGS(field->text));
    }
    builder_open_field(filter, field->text, BSON_TYPE_DOCUMENT);
    builder_add(filter, "$eq", value_is_nullish(value) ? value_null() : value);
    builder_close(filter);
    return true;
}

static bool prepare_search(struct merging *merging, struct error *err) {
    struct merge_stage *stage = merging->stage;
    struct builder filter = builder_document(&stage->base.scratch);
    for (size_t i = 0; i < stage->on_count; i++) {
        if (!add_condition(merging, &stage->on[i], &filter, err)) {
            return false;
        }
    }
    merging->find.filter = builder_finish(&filter);
    return match_parse(merging->find.filter, &merging->find.env, &merging->match, err);
}

/* The fields of `old`, with those of `changes` in their place or after them. */
static struct slice merge_fields(struct slice old, struct slice changes, struct arena *arena) {
    struct key_table unplaced = {.arena = arena};
    FOR_EACH_FIELD (field, changes) {
        if (key_table_find(&unplaced, field.name) == NULL) {
            struct value *value = ARENA_NEW(arena, struct value);
            *value = field.value;
            key_table_add(&unplaced, field.name, value);
        }
    }
    struct builder merged = builder_document(arena);
    FOR_EACH_FIELD (field, old) {
        struct key_entry *change = key_table_find(&unplaced, field.name);
        bool replaced = change != NULL && change->value != NULL;
        builder_add_field(&merged, field.name, replaced ? *(struct value *)change->value : field.value);
        if (replaced) {
            change->value = NULL;
        }
    }
    for (const struct key_entry *change = unplaced.first; change != NULL; change = change->next) {
        if (change->value != NULL) {
            builder_add_field(&merged, slice_of(change->key, change->key_size), *(struct value *)change->value);
        }
    }
    return builder_finish(&merged);
}

static bool run_update(struct merging *merging, struct slice current, struct arena *arena, struct slice *out,
                       struct error *err) {
    struct merge_stage *stage = merging->stage;
    struct expr_env env = scope_reenter(&stage->scope, &stage->base.scratch, merging->op, NULL).env;
    const struct pipeline_update *update = NULL;
    merging->op->metadata = merging->row.metadata; /* The search of the target has replaced it. */
    return bindings_define(stage->bindings, merging->document, &env, err) &&
           pipeline_update_parse(stage->stages, &env, &update, err) &&
           pipeline_update_apply(update, current, arena, merging->op, out, err);
}

static bool decide(void *context, struct slice current, struct arena *arena, struct write_decision *out,
                   struct error *err) {
    struct merging *merging = context;
    bool matched = false;
    bool wants_description = out->wants_description;
    if (!match_test(merging->match, current, arena, merging->op, &matched, err)) {
        return false;
    }
    *out = (struct write_decision){.action = matched ? WRITE_REPLACE : WRITE_SKIP, .document = current};
    enum when_matched mode = merging->stage->when_matched;
    if (!matched || mode == MATCHED_KEEP) {
        return true;
    }
    struct slice result = mode == MATCHED_MERGE ? merge_fields(current, merging->document, arena) : merging->document;
    if ((mode == MATCHED_PIPELINE && !run_update(merging, current, arena, &result, err)) ||
        !document_replace(current, result, false, arena, &out->document, err)) {
        return false;
    }
    if (wants_description && mode != MATCHED_REPLACE) {
        out->description = delta_describe(
            (mode == MATCHED_MERGE ? delta_between_fields : delta_between)(current, out->document, arena), arena);
    }
    return true;
}

static struct write_options options_of(const struct merging *merging) {
    return (struct write_options){.bypass_validation = merging->stage->scope.spec->bypass_validation};
}

/* *found may be true and *written false, if the document changed or went in between. */
static bool update_match(struct merging *merging, bool *found, bool *written, struct error *err) {
    struct arena *scratch = &merging->stage->base.scratch;
    struct source *source = NULL;
    struct row row;
    bool ok = find_open(merging->op, merging->target.collection, &merging->find, scratch, &source, err) &&
              source_next(source, merging->op, &row, err);
    *found = ok && !row_is_end(row);
    struct slice record = *found ? arena_copy(scratch, row.record) : (struct slice){0};
    source_close(source);
    struct write_result result = {0};
    ok = ok && (!*found || write_modify(merging->op, merging->target.collection, options_of(merging), &record, 1,
                                        decide, merging, &result, err));
    *written = result.matched > 0;
    return ok;
}

static bool insert(struct merging *merging, struct error *err) {
    struct merge_stage *stage = merging->stage;
    struct slice document;
    size_t inserted = 0;
    return document_prepare_for_insert(merging->document, false, &stage->base.scratch, &document, err) &&
           target_insert(merging->op, &merging->target, options_of(merging), &document, 1, &inserted, err);
}

/* Whether the pipeline read this very document from the target, and it has expired since. An insert would revive it. */
static bool has_expired_in_target(struct merging *merging) {
    struct row row = merging->row;
    struct value id = document_get(merging->document, "_id");
    const struct schema *schema = merging->target.schema;
    if (row.origin == NULL || schema == NULL || memcmp(row.origin->schema->uuid, schema->uuid, SCHEMA_UUID_SIZE) != 0 ||
        value_is_missing(id) ||
        !deadline_has_passed(row.deadline_ms, horizon_removal_limit(engine_horizon(merging->target.engine)))) {
        return false;
    }
    struct buffer record = {.arena = &merging->stage->base.scratch};
    key_add(&record, id, schema->collation);
    return slice_equal(buffer_slice(&record), row.record);
}

static bool merge_document(struct merging *merging, struct error *err) {
    struct merge_stage *stage = merging->stage;
    struct arena *scratch = &stage->base.scratch;
    if (stage->on_id && value_is_missing(document_get(merging->document, "_id"))) {
        merging->document = document_with(scratch, merging->document, "_id", value_new_oid(scratch));
    }
    if (!prepare_search(merging, err)) {
        return false;
    }
    stage->scope.moment->written = merging->target.collection;
    if (stage->when_matched == MATCHED_FAIL) {
        return insert(merging, err);
    }
    for (int attempt = 1;; attempt++) {
        bool found = false;
        bool written = false;
        if (!operation_check(merging->op, err) || !update_match(merging, &found, &written, err)) {
            return false;
        }
        if (written || (!found && (stage->when_unmatched == UNMATCHED_DISCARD || has_expired_in_target(merging)))) {
            return true;
        }
        if (found) {
            continue;
        }
        if (stage->when_unmatched == UNMATCHED_FAIL) {
            return error_set(err, ERROR_MERGE_STAGE_NO_MATCHING_DOCUMENT, "$merge found no document of \"%s\" with %s",
                             stage->destination.ns, value_describe(scratch, value_document(merging->find.filter)));
        }
        if (insert(merging, err)) {
            return true;
        }
        if (err->code != ERROR_DUPLICATE_KEY || attempt >= ATTEMPTS_MAX) {
            return false;
        }
    }
}

bool merge_stage_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct merge_stage *stage = (struct merge_stage *)source;
    *out = (struct row){0};
    if (stage->scope.spec->explaining) {
        return destination_drain(&stage->base, op, err);
    }
    struct merging merging = {
        .stage = stage,
        .op = op,
        .target = target_open(NULL, stage->scope.spec->engine, stage->destination.ns),
        .find = {.limit = 1, .env = scope_reenter(&stage->scope, &stage->base.scratch, op, NULL).env},
    };
    /* An _id is unique under the target's collation, whatever the pipeline's is. */
    bool ok = stage->on_count > 1 || !stage->on_id ||
              find_collation(merging.target.collection, (struct slice){0}, stage->base.arena,
                             &merging.find.env.collation, err);
    while (ok && (ok = stage_pull(&stage->base, op, &merging.row, err)) && !row_is_end(merging.row)) {
        merging.document = merging.row.document;
        ok = merge_document(&merging, err);
    }
    target_close(&merging.target);
    return ok;
}
