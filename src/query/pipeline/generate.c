/* query/pipeline/generate.c: the stages that start a pipeline with documents of their own: $documents and the
 * server's reports. Each has its documents as soon as it is parsed. */
#include "base/clock.h"
#include "doc/number.h"
#include "query/pipeline/stage.h"
#include "query/target.h"

enum {
    ERROR_INDEX_STATS_ARGUMENT = 28803,
    ERROR_COUNT_OPTIONS = 31170,
    ERROR_NOT_A_DOCUMENT = 40228,
    ERROR_COLL_STATS_ARGUMENT = 5447000,
    ERROR_DOCUMENTS_ARGUMENT = 5858203,
    ERROR_CATALOG_ARGUMENT = 9621302,
};

struct generate_stage {
    struct stage base;
    struct slice documents;
};

static struct source *generate_wrap(struct stage *stage, UNUSED struct source *input) {
    return source_of_array(stage->arena, ((struct generate_stage *)stage)->documents);
}

/* Copies the BSON array. Always true. */
static bool generate(struct parser *parser, struct slice documents) {
    static const struct stage_type type = {.source = {.next = stage_pass_on, .explain = stage_explain},
                                           .wrap = generate_wrap};
    STAGE_ADD(parser, &type, struct generate_stage)->documents = arena_copy(parser->scope.env.arena, documents);
    return true;
}

bool documents_parse(struct parser *parser, struct value spec, struct error *err) {
    const struct expr_env *env = &parser->scope.env;
    const struct expr *expr = NULL;
    struct value documents = value_array(document_empty());
    if (!expr_parse(spec, env, &expr, err) ||
        (!env->checking && !expr_evaluate(expr, document_empty(), env->arena, env->op, &documents, err)) ||
        !stage_require_type(parser, NULL, documents, BSON_TYPE_ARRAY, ERROR_DOCUMENTS_ARGUMENT, err)) {
        return false;
    }
    FOR_EACH_FIELD (element, documents.bytes) {
        if (!stage_require_type(parser, (const char *)element.name.data, element.value, BSON_TYPE_DOCUMENT,
                                ERROR_NOT_A_DOCUMENT, err)) {
            return false;
        }
    }
    return generate(parser, documents.bytes);
}

static bool require_hooks(const struct parser *parser, struct error *err) {
    return parser->scope.hooks != NULL ||
           error_set(err, ERROR_NOT_IMPLEMENTED, "%s is not supported in a view or in $lookup", parser->name);
}

bool current_op_parse(struct parser *parser, struct value spec, struct error *err) {
    struct value idle = {0};
    struct value idle_cursors = {0};
    struct value idle_sessions = {0};
    struct value all_users = {0};
    struct value unused;
    const struct stage_option options[] = {
        {"idleConnections", &idle, BSON_TYPE_BOOL, ERROR_TYPE_MISMATCH},
        {"idleCursors", &idle_cursors, BSON_TYPE_BOOL, ERROR_TYPE_MISMATCH},
        {"allUsers", &all_users, BSON_TYPE_BOOL, ERROR_TYPE_MISMATCH},
        {"idleSessions", &idle_sessions, BSON_TYPE_BOOL,
         ERROR_TYPE_MISMATCH}, /* Only a session in a transaction is listed. */
        {"localOps", &unused, BSON_TYPE_BOOL, ERROR_TYPE_MISMATCH},
        {"targetAllNodes", &unused, BSON_TYPE_BOOL, ERROR_TYPE_MISMATCH},
        {"truncateOps", &unused, BSON_TYPE_BOOL, ERROR_TYPE_MISMATCH},
        {0},
    };
    if (!stage_read_options(parser, spec, options, ERROR_TYPE_MISMATCH, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    if (strcmp(parser->scope.spec->database, "admin") != 0) {
        return error_set(err, ERROR_INVALID_NAMESPACE, "$currentOp runs only on the admin database");
    }
    const struct pipeline_hooks *hooks = parser->scope.hooks;
    struct operations_wanted wanted = {.idle = value_is_true(idle),
                                       .idle_sessions = value_is_missing(idle_sessions) || value_is_true(idle_sessions),
                                       .idle_cursors = value_is_true(idle_cursors),
                                       .all_users = value_is_true(all_users)};
    return require_hooks(parser, err) && generate(parser, hooks->operations(hooks->context, wanted));
}

bool list_local_sessions_parse(struct parser *parser, struct value spec, struct error *err) {
    struct value users = {0};
    struct value all_users = {0};
    const struct stage_option options[] = {
        {"allUsers", &all_users, BSON_TYPE_BOOL}, {"users", &users, BSON_TYPE_ARRAY}, {0}};
    if (!stage_read_options(parser, spec, options, ERROR_TYPE_MISMATCH, ERROR_IDL_UNKNOWN_FIELD, err)) {
        return false;
    }
    if (value_is_true(all_users) && !document_is_empty(users.bytes)) {
        return error_set(err, ERROR_UNSUPPORTED_FORMAT, "%s takes allUsers or users, not both", parser->name);
    }
    const struct pipeline_hooks *hooks = parser->scope.hooks;
    struct slice sessions;
    return require_hooks(parser, err) &&
           hooks->sessions(hooks->context, value_is_true(all_users), users.bytes, &sessions, err) &&
           generate(parser, sessions);
}

/* Ebb stores no sessions, so these too are those that this server knows. */
bool list_sessions_parse(struct parser *parser, struct value spec, struct error *err) {
    const struct scope *scope = &parser->scope;
    return (strcmp(scope->spec->database, "config") == 0 && strcmp(scope->collection, "system.sessions") == 0)
               ? list_local_sessions_parse(parser, spec, err)
               : error_set(err, ERROR_INVALID_NAMESPACE, "$listSessions runs only on config.system.sessions");
}

bool list_cluster_catalog_parse(struct parser *parser, struct value spec, struct error *err) {
    struct value shards = {0};
    struct value tracked = {0};
    struct value unused;
    const struct stage_option options[] = {{"shards", &shards, BSON_TYPE_BOOL},
                                           {"tracked", &tracked, BSON_TYPE_BOOL},
                                           {"balancingConfiguration", &unused, BSON_TYPE_BOOL, ERROR_TYPE_MISMATCH},
                                           {0}};
    if (!stage_read_options(parser, spec, options, ERROR_CATALOG_ARGUMENT, ERROR_IDL_UNKNOWN_FIELD, err) ||
        !require_hooks(parser, err)) {
        return false;
    }
    struct builder entries = builder_array(parser->scope.env.arena);
    FOR_EACH_FIELD (entry, parser->scope.hooks->catalog(parser->scope.hooks->context)) {
        builder_open_document(&entries, NULL);
        builder_add_all(&entries, entry.value.bytes);
        builder_add(&entries, "sharded", value_bool(false));
        builder_add(&entries, "tracked", value_is_true(tracked) ? value_bool(false) : value_missing());
        builder_add(&entries, "shards", value_is_true(shards) ? value_array(document_empty()) : value_missing());
        builder_close(&entries);
    }
    return generate(parser, builder_finish(&entries));
}

static const char *own_ns(const struct parser *parser) {
    return arena_format(parser->scope.env.arena, "%s.%s", parser->scope.spec->database, parser->scope.collection);
}

struct stats_options {
    struct value latency, storage, count, execution;
    int64_t scale;
};

static bool read_stats_options(struct parser *parser, struct value spec, struct stats_options *out, struct error *err) {
    struct value scale = value_int32(1);
    struct value histograms = {0};
    struct value unused;
    const struct stage_option options[] = {
        {"latencyStats", &out->latency, BSON_TYPE_DOCUMENT},
        {"storageStats", &out->storage, BSON_TYPE_DOCUMENT},
        {"count", &out->count, BSON_TYPE_DOCUMENT},
        {"queryExecStats", &out->execution, BSON_TYPE_DOCUMENT},
        {0},
    };
    const struct stage_option storage_options[] = {
        {"scale", &scale}, {"verbose", &unused}, {"waitForLock", &unused}, {"numericOnly", &unused}, {0}};
    const struct stage_option latency_options[] = {{"histograms", &histograms, BSON_TYPE_BOOL}, {0}};
    if (!stage_read_options(parser, spec, options, ERROR_COLL_STATS_ARGUMENT, ERROR_IDL_UNKNOWN_FIELD, err) ||
        !stage_read_options(parser, value_document(out->storage.bytes), storage_options, 0, ERROR_IDL_UNKNOWN_FIELD,
                            err) ||
        !stage_read_options(parser, value_document(out->latency.bytes), latency_options, 0, ERROR_IDL_UNKNOWN_FIELD,
                            err)) {
        return false;
    }
    if (!document_is_empty(out->count.bytes) || !document_is_empty(out->execution.bytes)) {
        return error_set(err, ERROR_COUNT_OPTIONS, "count and queryExecStats of $collStats take an empty document");
    }
    if (value_is_true(histograms)) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "$collStats has no histograms");
    }
    out->scale = value_is_number(scale) ? min_int64(number_to_option(scale), INT32_MAX) : value_is_nullish(scale);
    return out->scale >= 1 || error_set(err, value_is_number(scale) ? ERROR_BAD_VALUE : ERROR_TYPE_MISMATCH,
                                        "$collStats.storageStats.scale takes a number of at least 1");
}

static bool add_figures(struct parser *parser, const struct stats_options *options, const char *ns, struct builder *out,
                        struct error *err) {
    const struct pipeline_hooks *hooks = parser->scope.hooks;
    struct target target = target_open(NULL, parser->scope.spec->engine, ns);
    struct collection *collection = target.collection;
    bool ok = collection != NULL ? target_refuse_view(&target, err)
                                 : error_set(err, ERROR_NAMESPACE_NOT_FOUND, "there is no collection \"%s\"", ns);
    if (ok && !value_is_missing(options->storage)) {
        builder_add(out, "storageStats", value_document(hooks->storage(hooks->context, collection, options->scale)));
    }
    if (ok && !value_is_missing(options->count)) {
        builder_add(out, "count", value_integer(collection_size(collection).documents));
    }
    if (ok && !value_is_missing(options->execution)) {
        builder_add(out, "queryExecStats", value_document(hooks->scans(hooks->context, ns)));
    }
    target_close(&target);
    return ok;
}

bool coll_stats_parse(struct parser *parser, struct value spec, struct error *err) {
    struct stats_options options = {0};
    if (!read_stats_options(parser, spec, &options, err) || !require_hooks(parser, err)) {
        return false;
    }
    const struct pipeline_hooks *hooks = parser->scope.hooks;
    const char *ns = own_ns(parser);
    struct builder stats = builder_array(parser->scope.env.arena);
    builder_open_document(&stats, NULL);
    builder_add(&stats, "ns", value_text(ns));
    builder_add(&stats, "host", value_text(hooks->host));
    builder_add(&stats, "localTime", value_date(clock_wall_ms()));
    if (!value_is_missing(options.latency)) {
        builder_add(&stats, "latencyStats", value_document(hooks->latency(hooks->context, ns)));
    }
    if ((!value_is_missing(options.storage) || !value_is_missing(options.count) ||
         !value_is_missing(options.execution)) &&
        !add_figures(parser, &options, ns, &stats, err)) {
        return false;
    }
    builder_close(&stats);
    return generate(parser, builder_finish(&stats));
}

static void push_index_stats(struct builder *out, const struct index *index, const char *host) {
    builder_open_document(out, NULL);
    builder_add(out, "name", value_text(index->name));
    builder_add(out, "key", value_document(index->pattern));
    builder_add(out, "host", value_text(host));
    builder_open_document(out, "accesses");
    builder_add(out, "ops", value_int64(index->activity->uses));
    builder_add(out, "since", value_date(index->activity->since_ms));
    builder_close(out);
    builder_add(out, "spec", value_document(index->spec));
    if (index->state != INDEX_READY) {
        builder_add(out, "building", value_bool(true));
    }
    builder_close(out);
}

bool index_stats_parse(struct parser *parser, struct value spec, struct error *err) {
    if (spec.type != BSON_TYPE_DOCUMENT || !document_is_empty(spec.bytes)) {
        return error_set(err, ERROR_INDEX_STATS_ARGUMENT, "$indexStats takes an empty document");
    }
    if (!require_hooks(parser, err)) {
        return false;
    }
    struct builder stats = builder_array(parser->scope.env.arena);
    struct target target = target_open(NULL, parser->scope.spec->engine, own_ns(parser));
    const struct schema *schema = target.schema;
    for (size_t i = schema != NULL && schema->series != NULL; schema != NULL && i < schema->index_count; i++) {
        if (schema->indexes[i].rule == NULL) {
            push_index_stats(&stats, &schema->indexes[i], parser->scope.hooks->host);
        }
    }
    target_close(&target);
    return generate(parser, builder_finish(&stats));
}
