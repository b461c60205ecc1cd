/* convertToCapped and cloneCollectionAsCapped. Each fills a temporary capped collection with the live documents, in
 * the order of their insertion, and then names it, so a failure changes nothing. As in mongod, the copy has the
 * source's options but only the index on _id. */
#include "base/logger.h"
#include "command/access/access.h"
#include "command/core/namespace.h"
#include "command/core/subject.h"
#include "command/ddl/collection_options.h"
#include "data/core/commit.h"
#include "data/ddl/names.h"
#include "doc/number.h"
#include "query/fill.h"
#include "query/find.h"

struct capped_args {
    struct value size;
    struct value to;
};

static const struct option_spec convert_options[] = {{"size", OPTION_VALUE, offsetof(struct capped_args, size)}, {0}};
static const struct option_spec clone_options[] = {
    {"size", OPTION_VALUE, offsetof(struct capped_args, size)},
    {"toCollection", OPTION_VALUE, offsetof(struct capped_args, to)},
    {0},
};

static bool check_size(struct value size, struct error *err) {
    return (value_is_number(size) && number_to_option(size) > 0) ||
           error_set(err, ERROR_INVALID_OPTIONS, "a capped collection needs a size above 0");
}

static bool options_of_copy(struct request *request, const struct schema *source, struct value size, struct slice *out,
                            struct error *err) {
    struct collection_options options = collection_options_read(source->options);
    if (source->series != NULL) {
        return error_set(err, ERROR_COMMAND_NOT_SUPPORTED_ON_VIEW, "the time series \"%s\" cannot be capped",
                         source->ns);
    }
    if (!value_is_missing(options.rules) || !value_is_missing(options.lifetime)) {
        return error_set(err, ERROR_INVALID_OPTIONS,
                         "a capped copy would lose the expiryRules or expireAfterSeconds of \"%s\"; lift that first",
                         source->ns);
    }
    options.capped = value_bool(true);
    options.clustered_index = value_missing();
    if (!collection_options_apply(request, &(struct collection_settings){.size = size}, &options, err)) {
        return false;
    }
    *out = collection_options_write(request->arena, &options);
    return true;
}

static bool fill(struct request *request, struct collection *source, struct collection *copy, struct error *err) {
    struct find_spec spec = {.sort = document_with(request->arena, document_empty(), "$natural", value_int32(1)),
                             .sort_memory_bytes = (size_t)request->service->parameters.sort_memory_bytes};
    struct source *documents = NULL;
    bool ok = find_open(request->op, source, &spec, request->arena, &documents, err) &&
              fill_collection(request->op, copy, documents, true, err);
    source_close(documents);
    return ok;
}

/* Holds up the source's writers meanwhile. A change of its options since `options` were read would be lost. */
static bool fill_and_replace(struct request *request, struct subject source, struct collection *copy,
                             struct error *err) {
    struct commit stopped;
    bool ok = catalog_stop_writes(&stopped, request->op, source.collection, err) &&
              ((slice_equal(stopped.schema->options, source.schema->options) &&
                strcmp(stopped.schema->ns, source.schema->ns) == 0) ||
               error_set(err, ERROR_CONFLICTING_OPERATION_IN_PROGRESS, "\"%s\" was altered meanwhile", request->ns)) &&
              fill(request, source.collection, copy, err) && catalog_replace(&stopped, copy, err);
    commit_end(&stopped);
    return ok;
}

/* `ns` is the copy's name, which may be the source's. */
static bool copy_as_capped(struct request *request, struct subject source, struct value size, const char *ns,
                           struct error *err) {
    struct slice options;
    struct collection *copy = NULL;
    if (!options_of_copy(request, source.schema, size, &options, err) ||
        !temporary_create(request->service->engine, request->database, "capped", options, &copy, err)) {
        return false;
    }
    bool ok = strcmp(ns, request->ns) == 0
                  ? fill_and_replace(request, source, copy, err)
                  : fill(request, source.collection, copy, err) && catalog_rename(request->op, copy, ns, false, err);
    temporary_release(request->op, copy, ok);
    if (ok && source.schema->expires) {
        logger_write(LOGGER_WARNING, "COMMAND",
                     "the capped collection \"%s\" has no TTL index, so its documents no longer expire", ns);
    }
    return ok;
}

static bool convert_run(struct request *request, const void *arguments, struct error *err) {
    const struct capped_args *args = arguments;
    struct subject source;
    return check_size(args->size, err) && namespace_check_writable(request->ns, err) &&
           subject_require(request, request->ns, &source, err) &&
           copy_as_capped(request, source, args->size, request->ns, err);
}

static bool clone_run(struct request *request, const void *arguments, struct error *err) {
    const struct capped_args *args = arguments;
    const char *name = request->command->name;
    if (request->collection == NULL || args->to.type != BSON_TYPE_UTF8) {
        return error_set(err, ERROR_TYPE_MISMATCH, "%s needs two collections' names, as strings", name);
    }
    const char *ns = NULL;
    struct subject source;
    if (!namespace_join(request->arena, request->database, args->to.bytes, &ns, err) ||
        !namespace_check_writable(ns, err) || !namespace_check_writable(request->ns, err) ||
        !access_require(request, ACTION_INSERT | ACTION_CREATE_COLLECTION,
                        (struct resource){request->database, namespace_collection(ns)}, err) ||
        !check_size(args->size, err) || !subject_require(request, request->ns, &source, err)) {
        return false;
    }
    struct subject target = subject_find(request, ns);
    if (target.collection != NULL) {
        return subject_refuse_view(request, target, err) &&
               error_set(err, ERROR_NAMESPACE_EXISTS, "\"%s\" already exists", ns);
    }
    return copy_as_capped(request, source, args->size, ns, err);
}

const struct command command_convert_to_capped = {.name = "convertToCapped",
                                                  .run = convert_run,
                                                  .options = convert_options,
                                                  .args_size = sizeof(struct capped_args),
                                                  .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_ANY_FIELDS};
const struct command command_clone_as_capped = {.name = "cloneCollectionAsCapped",
                                                .run = clone_run,
                                                .options = clone_options,
                                                .args_size = sizeof(struct capped_args),
                                                .flags = COMMAND_ON_COLLECTION | COMMAND_OR_DATABASE | COMMAND_WRITES |
                                                         COMMAND_ANY_FIELDS};
