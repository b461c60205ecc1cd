/* The createIndexes command. */
#include "command/core/concern.h"
#include "command/core/namespace.h"
#include "command/core/subject.h"
#include "command/ddl/index_conflict.h"
#include "command/ddl/index_pattern.h"
#include "command/ddl/index_spec.h"
#include "data/ddl/alter.h"
#include "data/schema/timeseries_options.h"
#include "data/txn/transaction.h"

struct create_indexes_args {
    struct documents indexes;
    bool ignores_unknown_options;
    struct value commit_quorum;
};

static const struct option_spec create_indexes_options[] = {
    {"indexes", OPTION_DOCUMENTS, offsetof(struct create_indexes_args, indexes), .required = true},
    {"ignoreUnknownIndexOptions", OPTION_FLAG, offsetof(struct create_indexes_args, ignores_unknown_options)},
    {"commitQuorum", OPTION_VALUE, offsetof(struct create_indexes_args, commit_quorum)},
    {0},
};

/* The indexes of a request that do not exist yet. */
struct build_plan {
    struct slice specs[INDEXES_MAX];
    size_t count;
};

static bool plan_one(struct arena *arena, const struct schema *schema, struct slice spec, struct build_plan *plan,
                     struct error *err) {
    bool is_series = schema != NULL && schema->series != NULL;
    if (is_series && !timeseries_check_index(schema, spec, arena, err)) {
        return false;
    }
    bool same = !is_series && index_pattern_is_id(document_get(spec, "key").bytes);
    size_t ready = schema == NULL || is_series; /* A new collection comes with an index of its own. */
    for (size_t i = is_series; !same && schema != NULL && i < schema->index_count; i++) {
        if (schema->indexes[i].state != INDEX_READY) {
            continue;
        }
        ready++;
        const struct index *index = &schema->indexes[i];
        bool may_clash = index->rule == NULL || slice_is(document_get(spec, "name").bytes, index->name);
        if (may_clash && !index_check_conflict(arena, index->spec, spec, &same, err)) {
            return false;
        }
    }
    if (same) {
        return true;
    }
    for (size_t i = 0; i < plan->count; i++) {
        if (!index_check_conflict(arena, plan->specs[i], spec, &same, err)) {
            return false;
        }
        if (same) {
            return error_set(err, ERROR_INDEX_ALREADY_EXISTS, "the request has index \"%.*s\" twice",
                             SLICE_ARGS(document_get(spec, "name").bytes));
        }
    }
    if (ready + plan->count >= INDEXES_MAX) {
        return error_set(err, ERROR_CANNOT_CREATE_INDEX, "a collection may have %d indexes", INDEXES_MAX);
    }
    plan->specs[plan->count++] = spec;
    return true;
}

/* `schema` is NULL for a collection that is yet to be made. An index that is being built counts as absent: its build
 * may fail, so whoever wants it too must wait and look again. */
static bool plan_build(struct request *request, const struct create_indexes_args *args, const struct schema *schema,
                       struct build_plan *plan, struct error *err) {
    struct index_context context = {.arena = request->arena,
                                    .collation = schema != NULL ? schema->collation : NULL,
                                    .clustered = schema != NULL && schema->clustered,
                                    .is_series = schema != NULL && schema->series != NULL,
                                    .ignores_unknown_options = args->ignores_unknown_options};
    plan->count = 0;
    for (size_t i = 0; i < args->indexes.count; i++) {
        struct slice spec;
        if (!operation_check(request->op, err) || !index_spec_normalize(&context, args->indexes.items[i], &spec, err) ||
            !plan_one(request->arena, schema, spec, plan, err)) {
            return false;
        }
    }
    return true;
}

static void reply_built(struct builder *reply, int32_t count_before, size_t built, bool created_collection) {
    builder_add(reply, "numIndexesBefore", value_int32(count_before));
    builder_add(reply, "numIndexesAfter", value_int32(count_before + (int32_t)built));
    if (built > 0 || created_collection) {
        builder_add(reply, "createdCollectionAutomatically", value_bool(created_collection));
    }
    if (built == 0) {
        builder_add(reply, "note", value_text("all indexes already exist"));
    }
}

static bool build(struct request *request, const struct create_indexes_args *args, struct error *err) {
    struct subject subject;
    struct alter alter;
    struct build_plan plan;
    bool created = false;
    if (!subject_ensure(request, (struct slice){0}, &subject, &created, err) ||
        !subject_refuse_view(request, subject, err) || !alter_begin(request->op, subject.collection, &alter, err)) {
        return false;
    }
    int32_t count_before = subject_index_count(alter.schema);
    bool ok = plan_build(request, args, alter.schema, &plan, err) &&
              (plan.count == 0 || (request->demands.in_transaction
                                       ? transaction_add_indexes(subject.collection, plan.specs, plan.count, err)
                                       : alter_build_indexes(&alter, plan.specs, plan.count, err)));
    alter_end(&alter);
    if (ok) {
        reply_built(&request->reply, count_before, plan.count, created);
    }
    return ok;
}

static bool create_indexes_run(struct request *request, const void *arguments, struct error *err) {
    const struct create_indexes_args *args = arguments;
    if (args->indexes.count == 0) {
        return error_set(err, ERROR_BAD_VALUE, "createIndexes needs at least one index");
    }
    if (!value_is_nullish(args->commit_quorum) && !concern_take_commit_quorum(request, args->commit_quorum, err)) {
        return false;
    }
    /* Applications ask for their indexes at each start. Looking before taking a turn keeps that from waiting for
     * some other build, and keeps a bad request from making a collection. */
    struct subject subject = subject_find(request, request->ns);
    struct build_plan plan;
    if (!namespace_check_writable(request->ns, err) || !subject_refuse_view(request, subject, err) ||
        !plan_build(request, args, subject.schema, &plan, err)) {
        return false;
    }
    if (plan.count > 0 || subject.collection == NULL) {
        return build(request, args, err);
    }
    reply_built(&request->reply, subject_index_count(subject.schema), 0, false);
    return true;
}

const struct command command_create_indexes = {.name = "createIndexes",
                                               .run = create_indexes_run,
                                               .options = create_indexes_options,
                                               .args_size = sizeof(struct create_indexes_args),
                                               .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API |
                                                        COMMAND_TAKES_UUID};
