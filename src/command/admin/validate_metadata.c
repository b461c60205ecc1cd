/* validateDBMetadata: finds the indexes and views that lie outside the Stable API. */
#include "command/access/access.h"
#include "command/core/namespace.h"
#include "command/core/request.h"
#include "command/core/stable_api.h"
#include "command/core/subject.h"

enum { ERROR_EMPTY_DATABASE_NAME = 28539 };

struct metadata_args {
    struct slice api;
    const char *database;
    const char *collection;
};

static const struct option_spec metadata_options[] = {
    {"apiParameters", OPTION_DOCUMENT, offsetof(struct metadata_args, api), .required = true},
    {"db", OPTION_STRING, offsetof(struct metadata_args, database)},
    {"collection", OPTION_STRING, offsetof(struct metadata_args, collection)},
    {0},
};

struct api {
    const char *version;
    bool is_strict;
};

static const struct option_spec api_options[] = {
    {"version", OPTION_STRING, offsetof(struct api, version), .required = true},
    {"strict", OPTION_BOOL, offsetof(struct api, is_strict)},
    {"deprecationErrors", OPTION_BOOL, .discarded = true}, /* Version 1 deprecates nothing. */
    {0},
};

static bool check_names(struct request *request, const struct metadata_args *args, struct error *err) {
    const char *ns = NULL;
    if (args->database != NULL && args->database[0] == '\0') {
        return error_set(err, ERROR_EMPTY_DATABASE_NAME, "db must not be empty");
    }
    return (args->database == NULL || namespace_check_database(slice_from_text(args->database), err)) &&
           (args->collection == NULL ||
            namespace_join(request->arena, "", slice_from_text(args->collection), &ns, err));
}

static void push_findings(struct builder *findings, const struct schema *schema) {
    struct error finding;
    for (size_t i = 0; i < schema->index_count; i++) {
        if (!stable_api_check_index(schema->indexes[i].spec, &finding)) {
            builder_open_document(findings, NULL);
            builder_add(findings, "ns", value_text(schema->ns));
            reply_add_error(findings, &finding);
            builder_close(findings);
        }
    }
}

static bool validate_metadata_run(struct request *request, const void *arguments, struct error *err) {
    const struct metadata_args *args = arguments;
    struct api api;
    if (!options_parse(api_options, "apiParameters", args->api, request->arena, &api, err) ||
        !check_names(request, args, err)) {
        return false;
    }
    struct collection_list list = catalog_list(request->service->engine, args->database, request->arena);
    builder_open_array(&request->reply, "apiVersionErrors");
    for (size_t i = 0; api.is_strict && strcmp(api.version, "1") == 0 && i < list.count; i++) {
        const struct schema *schema = subject_of(request, list.items[i]).schema;
        if ((args->collection != NULL && strcmp(schema->name, args->collection) != 0) ||
            namespace_is_reserved(schema->name)) {
            continue;
        }
        if (!access_require(request, ACTION_VALIDATE, (struct resource){schema->database, schema->name}, err) ||
            (schema->view_on != NULL &&
             !stable_api_check_stages(document_get(schema->options, "pipeline").bytes, err))) {
            return false;
        }
        push_findings(&request->reply, schema);
    }
    builder_close(&request->reply);
    return true;
}

const struct command command_validate_metadata = {.name = "validateDBMetadata",
                                                  .run = validate_metadata_run,
                                                  .options = metadata_options,
                                                  .args_size = sizeof(struct metadata_args)};
