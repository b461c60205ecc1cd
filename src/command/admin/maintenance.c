/* validate, compact, autoCompact and shutdown. */
#include <inttypes.h>

#include "base/logger.h"
#include "command/core/client.h"
#include "command/core/subject.h"
#include "data/read/verify.h"

/* Every validation is a full one, on a snapshot. */
static const struct option_spec validate_options[] = {
    {"repair", OPTION_FLAG},
    {"full", OPTION_IGNORED},
    {"scandata", OPTION_IGNORED},
    {"background", OPTION_IGNORED},
    {"metadata", OPTION_IGNORED},
    {"checkBSONConformance", OPTION_IGNORED},
    {"enforceFastCount", OPTION_IGNORED},
    {0},
};

static void push_count(struct request *request, int64_t count, const char *what, const char *where) {
    if (count > 0) {
        builder_push(&request->reply,
                     value_text(arena_format(request->arena, "%" PRId64 " %s in \"%s\"", count, what, where)));
    }
}

static void add_findings(struct request *request, const struct verify_report *report) {
    struct builder *reply = &request->reply;
    builder_open_array(reply, "warnings");
    push_count(request, report->noncompliant_documents, "documents fail the validator", request->ns);
    if (report->counters_unchecked) {
        builder_push(reply, value_text("the collection's count and size were not checked: erasure could not wait"));
    }
    builder_close(reply);
    builder_open_array(reply, "errors");
    push_count(request, report->invalid_documents, "documents are damaged or misplaced", request->ns);
    if (!report->counters_match) {
        builder_push(reply, value_text("the collection's count or size differs from what it holds"));
    }
    for (size_t i = 0; i < report->index_count; i++) {
        const struct verify_index *index = &report->indexes[i];
        push_count(request, index->missing, "index entries are missing", index->name);
        push_count(request, index->extra, "index entries belong to no document", index->name);
        push_count(request, index->duplicates, "unique keys are repeated", index->name);
    }
    builder_close(reply);
}

/* mongod lists the entries themselves. Ebb gives their number, for each index that has some. */
static void add_bad_entries(struct builder *reply, const char *name, const struct verify_report *report, bool extra) {
    builder_open_array(reply, name);
    for (const struct verify_index *index = report->indexes; index < report->indexes + report->index_count; index++) {
        int64_t count = extra ? index->extra : index->missing;
        if (count > 0) {
            builder_open_document(reply, NULL);
            builder_add(reply, "indexName", value_text(index->name));
            builder_add(reply, "count", value_integer(count));
            builder_close(reply);
        }
    }
    builder_close(reply);
}

static void add_indexes(struct builder *reply, const struct verify_report *report) {
    builder_add(reply, "nIndexes", value_integer((int64_t)report->index_count));
    builder_open_document(reply, "keysPerIndex");
    for (size_t i = 0; i < report->index_count; i++) {
        builder_add(reply, report->indexes[i].name, value_integer(report->indexes[i].keys));
    }
    builder_close(reply);
    builder_open_document(reply, "indexDetails");
    for (size_t i = 0; i < report->index_count; i++) {
        const struct verify_index *index = &report->indexes[i];
        builder_open_document(reply, index->name);
        builder_add(reply, "valid", value_bool(index->missing + index->extra + index->duplicates == 0));
        builder_add(reply, "spec", value_document(index->spec));
        builder_close(reply);
    }
    builder_close(reply);
}

static bool validate_run(struct request *request, const void *repair, struct error *err) {
    struct subject subject;
    struct verify_report report;
    if (*(const bool *)repair) {
        return error_set(
            err, ERROR_NOT_IMPLEMENTED,
            "Ebb does not support the option \"repair\" of validate; drop a bad index and create it again");
    }
    if (value_is_true(document_get(request->body, "metadata")) &&
        value_is_true(document_get(request->body, "background"))) {
        return error_set(err, ERROR_INVALID_OPTIONS, "validate takes metadata or background, but not both");
    }
    if (!subject_require(request, request->ns, &subject, err) ||
        !verify_collection(request->op, subject.collection, &report, err)) {
        return false;
    }
    struct builder *reply = &request->reply;
    builder_add(reply, "ns", value_text(request->ns));
    builder_add(reply, "uuid",
                value_binary(request->arena, BSON_SUBTYPE_UUID, slice_of(subject.schema->uuid, SCHEMA_UUID_SIZE)));
    builder_add(reply, "valid", value_bool(report.valid));
    builder_add(reply, "repaired", value_bool(false));
    builder_add(reply, "repairMode", value_text("None"));
    builder_add(reply, "nInvalidDocuments", value_integer(report.invalid_documents));
    builder_add(reply, "nNonCompliantDocuments", value_integer(report.noncompliant_documents));
    builder_add(reply, "nrecords", value_integer(report.documents));
    add_indexes(reply, &report);
    add_findings(request, &report);
    add_bad_entries(reply, "extraIndexEntries", &report, true);
    add_bad_entries(reply, "missingIndexEntries", &report, false);
    return true;
}

static const struct option_spec compact_options[] = {
    {"dryRun", OPTION_FLAG},
    {"force", OPTION_IGNORED},
    {"freeSpaceTargetMB", OPTION_IGNORED},
    {0},
};

static bool compact_run(struct request *request, const void *dry_run, struct error *err) {
    struct subject subject;
    if (*(const bool *)dry_run) {
        return error_set(err, ERROR_NOT_IMPLEMENTED, "Ebb does not support the option \"dryRun\" of compact");
    }
    if (!subject_require(request, request->ns, &subject, err)) {
        return false;
    }
    struct disk_use before = subject_disk_use(subject);
    if (!expiry_compact(request->service->expiry, request->op, subject.collection, err)) {
        return false;
    }
    struct disk_use after = subject_disk_use(subject);
    int64_t freed = before.documents + before.indexes - after.documents - after.indexes;
    builder_add(&request->reply, "bytesFreed", value_integer(max_int64(freed, 0)));
    return true;
}

static const struct option_spec auto_compact_options[] = {
    {"freeSpaceTargetMB", OPTION_INTEGER, offsetof(struct reclaiming, least_megabytes),
     .initial = RECLAIM_LEAST_MEGABYTES, .min = 1, .max = INT64_MAX / MIB},
    {"runOnce", OPTION_BOOL, offsetof(struct reclaiming, is_once)},
    {0},
};

static bool auto_compact_run(struct request *request, const void *args, struct error *err) {
    struct reclaiming order = *(const struct reclaiming *)args;
    if (request->argument.type != BSON_TYPE_BOOL) {
        return options_refuse_type("autoCompact", "autoCompact", "a boolean", request->argument, err);
    }
    order.is_on = request->argument.boolean;
    expiry_steer_reclaimer(request->service->expiry, order);
    logger_write(LOGGER_INFO, "COMMAND", "%s has set autoCompact to %s", request->client->name,
                 !order.is_on    ? "false"
                 : order.is_once ? "run once"
                                 : "true");
    return true;
}

/* In mongod these say how long to wait for secondaries to catch up. Here a majority has every acknowledged write. */
static const struct option_spec shutdown_options[] = {{"force", OPTION_IGNORED}, {"timeoutSecs", OPTION_IGNORED}, {0}};

static bool shutdown_run(struct request *request, UNUSED const void *args, struct error *err) {
    if (!request->client->is_local && !request->service->access.is_enforced) {
        return error_set(err, ERROR_UNAUTHORIZED,
                         "without --auth, shutdown must be sent from the server's own machine");
    }
    if (request->service->host.shut_down == NULL) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "this database is part of a program that it cannot stop");
    }
    logger_write(LOGGER_INFO, "CONTROL", "%s asked for a shutdown", request->client->name);
    request->service->host.shut_down();
    return true;
}

const struct command command_validate = {.name = "validate",
                                         .run = validate_run,
                                         .options = validate_options,
                                         .args_size = sizeof(bool),
                                         .flags = COMMAND_ON_COLLECTION};
const struct command command_compact = {.name = "compact",
                                        .run = compact_run,
                                        .options = compact_options,
                                        .args_size = sizeof(bool),
                                        .flags = COMMAND_ON_COLLECTION | COMMAND_CHANGES_FILES};
const struct command command_auto_compact = {.name = "autoCompact",
                                             .run = auto_compact_run,
                                             .options = auto_compact_options,
                                             .args_size = sizeof(struct reclaiming),
                                             .flags = COMMAND_ADMIN_ONLY};
const struct command command_shutdown = {
    .name = "shutdown", .run = shutdown_run, .options = shutdown_options, .flags = COMMAND_ADMIN_ONLY};
