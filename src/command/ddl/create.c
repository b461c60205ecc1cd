/* create: a collection or a view. */
#include "command/core/client.h"
#include "command/core/namespace.h"
#include "command/core/subject.h"
#include "command/ddl/collection_options.h"
#include "command/ddl/index_pattern.h"
#include "command/ddl/index_spec.h"
#include "command/monitor/profiler.h"
#include "data/core/outbox.h"
#include "data/schema/timeseries_options.h"
#include "doc/compare.h"

enum {
    CLUSTERED_INDEX_VERSION = 2,
    ERROR_CLUSTERED_INDEX_NOT_UNIQUE = 5979700,
    ERROR_CLUSTERED_INDEX_WITHOUT_SPEC = 5979703,
    ERROR_CLUSTERED_INDEX_VERSION = 5979704,
    ERROR_CLUSTERED_AND_CAPPED = 6049200,
};

struct create_args {
    struct collection_settings settings;
    bool capped;
    struct slice series;
    struct value clustered_index;
    struct slice collation;
    struct slice id_index;
    struct slice storage_engine;
};

#define AT(field) offsetof(struct create_args, field)
static const struct option_spec create_options[] = {
    {"capped", OPTION_FLAG, AT(capped)},
    {"size", OPTION_VALUE, AT(settings.size)},
    {"max", OPTION_VALUE, AT(settings.max)},
    COLLECTION_SETTINGS_OPTIONS(AT(settings)),
    {"timeseries", OPTION_DOCUMENT, AT(series)},
    {"clusteredIndex", OPTION_VALUE, AT(clustered_index)},
    {"collation", OPTION_DOCUMENT, AT(collation)},
    {"idIndex", OPTION_DOCUMENT, AT(id_index)},
    /* These tune mongod's storage, and come with its dumps. */
    {"storageEngine", OPTION_DOCUMENT, AT(storage_engine)},
    {"indexOptionDefaults", OPTION_DOCUMENT, .discarded = true},
    {"flags", OPTION_IGNORED},
    {"encryptedFields", OPTION_UNSUPPORTED},
    {0},
};
#undef AT

struct clustered_index {
    struct slice key;
    bool unique;
    const char *name;
    int64_t version;
};

static const struct option_spec clustered_index_options[] = {
    {"key", OPTION_DOCUMENT, offsetof(struct clustered_index, key), .required = true},
    {"unique", OPTION_FLAG, offsetof(struct clustered_index, unique), .required = true},
    {"name", OPTION_STRING, offsetof(struct clustered_index, name)},
    {"v", OPTION_INTEGER, offsetof(struct clustered_index, version), .initial = CLUSTERED_INDEX_VERSION,
     .min = CLUSTERED_INDEX_VERSION, .max = CLUSTERED_INDEX_VERSION, .range_code = ERROR_CLUSTERED_INDEX_VERSION},
    {0},
};

static bool read_clustered_index(const struct create_args *args, struct arena *arena, struct value *out,
                                 struct error *err) {
    struct clustered_index index;
    bson_type_t type = args->clustered_index.type;
    if (type != VALUE_MISSING && type != BSON_TYPE_BOOL && type != BSON_TYPE_DOCUMENT &&
        !value_is_number(args->clustered_index)) {
        return options_refuse_type("create", "clusteredIndex", "a document", args->clustered_index, err);
    }
    if (!value_is_true(args->clustered_index)) {
        return true;
    }
    if (args->clustered_index.type != BSON_TYPE_DOCUMENT) {
        return error_set(err, ERROR_CLUSTERED_INDEX_WITHOUT_SPEC,
                         "clusteredIndex must be {key: {_id: 1}, unique: true}");
    }
    if (!options_parse(clustered_index_options, "clusteredIndex", args->clustered_index.bytes, arena, &index, err)) {
        return false;
    }
    if (!index_pattern_is_id(index.key)) {
        return error_set(err, ERROR_INVALID_INDEX_SPECIFICATION_OPTION, "a clustered index must have the key {_id: 1}");
    }
    if (!index.unique) {
        return error_set(err, ERROR_CLUSTERED_INDEX_NOT_UNIQUE, "a clustered index must be unique");
    }
    if (args->capped || args->id_index.size > 0) {
        return error_set(err, args->capped ? ERROR_CLUSTERED_AND_CAPPED : ERROR_INVALID_OPTIONS,
                         "a clustered collection cannot be capped or have an idIndex");
    }
    struct builder spec = builder_document(arena);
    builder_add(&spec, "v", value_int32(CLUSTERED_INDEX_VERSION));
    builder_add(&spec, "key", value_document(index.key));
    builder_add(&spec, "name", value_text(index.name != NULL ? index.name : INDEX_ID_NAME));
    builder_add(&spec, "unique", value_bool(true));
    *out = builder_finish_value(&spec);
    return true;
}

/* mongorestore sends the index that the collection would get anyway. */
static bool check_id_index(struct slice given, const struct index_context *context, struct error *err) {
    struct slice spec;
    return given.size == 0 || (index_spec_normalize(context, given, &spec, err) &&
                               (index_pattern_is_id(document_get(spec, "key").bytes) ||
                                error_set(err, ERROR_BAD_VALUE, "idIndex must have the key {_id: 1}")));
}

static bool read_series(const struct create_args *args, struct arena *arena, struct value *out, struct error *err) {
    if (args->series.size == 0) {
        return true;
    }
    if (!value_is_nullish(args->clustered_index) || args->id_index.size > 0) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a time-series collection takes no clusteredIndex or idIndex");
    }
    *out = value_document(document_empty());
    return timeseries_read_settings(args->series, arena, &out->bytes, err);
}

static bool check_storage_engine(struct slice engines, struct error *err) {
    FOR_EACH_FIELD (engine, engines) {
        if (engine.value.type != BSON_TYPE_DOCUMENT) {
            return error_set(err, ERROR_BAD_VALUE, "each field of storageEngine must be a document");
        }
        if (!slice_is(engine.name, "wiredTiger")) {
            return error_set(err, ERROR_INVALID_OPTIONS, "there is no storage engine \"%.*s\"",
                             SLICE_ARGS(engine.name));
        }
    }
    return true;
}

static bool read_options(struct request *request, const struct create_args *args, struct slice *out,
                         struct error *err) {
    struct index_context context = {.arena = request->arena};
    struct collection_options options = {0};
    if (!collation_parse_default(args->collation, request->arena, &context.collation, err) ||
        !check_storage_engine(args->storage_engine, err) || !read_series(args, request->arena, &options.series, err) ||
        !check_id_index(args->id_index, &context, err) ||
        !read_clustered_index(args, request->arena, &options.clustered_index, err)) {
        return false;
    }
    if (args->settings.lifetime.type == BSON_TYPE_UTF8) {
        return options_refuse_type("create", "expireAfterSeconds", "a number", args->settings.lifetime, err);
    }
    if (args->collation.size > 0 && document_is_empty(args->collation)) {
        return error_set(err, ERROR_IDL_FAILED_TO_PARSE, "the collation of a collection needs a \"locale\"");
    }
    if (args->settings.view_on != NULL && args->id_index.size > 0) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a view has no idIndex");
    }
    if (context.collation != NULL) {
        options.collation = value_document(collation_spec(context.collation));
    }
    if (args->capped) {
        options.capped = value_bool(true);
    }
    if (args->settings.view_on != NULL) {
        options.view_on = value_text(args->settings.view_on);
    }
    if (!collection_options_apply(request, &args->settings, &options, err)) {
        return false;
    }
    *out = collection_options_write(request->arena, &options);
    return true;
}

static bool create_run(struct request *request, const void *arguments, struct error *err) {
    const struct create_args *args = arguments;
    struct slice options = {0};
    struct subject subject;
    bool created = false;
    /* A user may make system.profile, to give it another size. */
    bool is_profile = strcmp(request->collection, PROFILE_COLLECTION) == 0 && args->settings.view_on == NULL;
    if (is_profile && args->series.size > 0) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, PROFILE_COLLECTION " cannot be a time series");
    }
    if ((!is_profile && !namespace_check_writable(request->ns, err)) || !read_options(request, args, &options, err) ||
        !subject_ensure(request, options, &subject, &created, err)) {
        return false;
    }
    /* A rule acts once its TTL index exists, and mongorestore builds indexes after it has restored all documents. But a
     * collection with a lifetime of its own expires from the start. A roll-up could then store a group in its target
     * before the dumped group with that _id arrives, which would be lost. So deliveries wait until the client leaves.
     */
    bool expires_at_once = args->settings.rules.size > 0 && !value_is_nullish(args->settings.lifetime);
    if (created && expires_at_once && request->client->is_restoring) {
        outbox_pause(request->service->engine, request->ns, &request->client->arena);
    }
    if (!created && request->demands.in_transaction) {
        return error_set(err, ERROR_NAMESPACE_EXISTS, "\"%s\" already exists", request->ns);
    }
    struct value existing = value_document(subject.schema->options);
    return value_equal(existing, value_document(options), NULL) ||
           error_set(err, ERROR_NAMESPACE_EXISTS, "\"%s\" already exists, with other options: %s", request->ns,
                     value_describe(request->arena, existing));
}

const struct command command_create = {.name = "create",
                                       .run = create_run,
                                       .options = create_options,
                                       .args_size = sizeof(struct create_args),
                                       .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API};
