/* The bulkWrite command: inserts, updates and deletes in any collections, with a cursor over their results. */
#include "base/clock.h"
#include "command/core/batch.h"
#include "command/core/listing.h"
#include "command/core/namespace.h"
#include "command/crud/bulk_write_parse.h"
#include "command/monitor/profiler.h"
#include "command/monitor/usage.h"

enum { UPSERTED_IDS_SIZE_MAX = 30 * MIB };

struct bulk_write {
    struct request *request;
    const struct bulk_write_args *args;
    const struct bulk_statement *statements;
    struct modify_result *results; /* For each statement; only the counts and upserted_id last. */
    size_t end;                    /* The statements from here on do not run. */
    size_t upserted_ids_size;
    struct write_errors errors;
    struct arena reused;
};

/* The request as one statement sees it: on that statement's collection, with a report of its own. */
static struct request part_of(const struct request *request, const struct bulk_statement *statement) {
    struct request part = *request;
    part.ns = statement->ns;
    part.collection = namespace_collection(statement->ns);
    part.report = (struct request_report){.statement = statement->shown};
    return part;
}

/* Neighbouring inserts into one collection share their commits. */
static size_t count_together(const struct bulk_write *self, size_t first) {
    const struct bulk_statement *run = self->statements + first;
    size_t count = 1;
    while (run[0].kind == KIND_INSERT && first + count < self->end && run[count].kind == KIND_INSERT &&
           run[count].ns == run[0].ns) {
        count++;
    }
    return count;
}

static bool insert(struct bulk_write *self, struct request *part, size_t first, size_t count, struct error *err) {
    struct slice *documents = ARENA_ARRAY(part->arena, struct slice, count);
    for (size_t i = 0; i < count; i++) {
        documents[i] = self->statements[first + i].document;
    }
    part->report.statement = document_with(part->arena, self->statements[first].shown, "document", value_missing());
    struct insert_spec spec = {.documents = {documents, count},
                               .first = first,
                               .bypass_validation = self->args->shared.bypass_validation,
                               .keep_empty_timestamps = self->args->shared.keep_empty_timestamps};
    return writing_insert(part, &spec, &self->errors, err);
}

static void keep_result(struct bulk_write *self, struct request *part, size_t index, struct modify_result result) {
    struct request_report *report = &part->report;
    report->plan_summary = result.plan_summary;
    if (self->statements[index].kind == KIND_REMOVE) {
        report->deleted = result.modified;
    } else {
        report->matched = result.matched;
        report->modified = result.modified;
        report->upserted = !value_is_missing(result.upserted_id);
    }
    if (report->upserted > 0) {
        struct value id = self->args->errors_only ? value_null() : result.upserted_id;
        struct slice upserted = document_with(part->arena, document_empty(), "_id", id);
        result.upserted_id = document_get(upserted, "_id");
        self->upserted_ids_size += upserted.size;
    }
    self->results[index] = result;
}

static bool modify(struct bulk_write *self, struct request *part, size_t index, struct error *err) {
    const struct bulk_statement *statement = &self->statements[index];
    struct target target = target_open(part->op, part->service->engine, part->ns);
    struct modify_result result;
    bool ok = writing_check_sort(&statement->spec, err) &&
              writing_modify(part, &target, &statement->spec, index, statement->shown, &self->reused, &result, err);
    if (ok) {
        keep_result(self, part, index, result);
    }
    target_close(&target);
    return ok || write_errors_add(&self->errors, index, err);
}

/* The counters and the profiler take each part for a request, so that it shows under its own collection. */
static bool run_part(struct bulk_write *self, size_t first, size_t count, struct error *err) {
    struct request part = part_of(self->request, &self->statements[first]);
    struct command command = *part.command;
    command.kind = self->statements[first].kind;
    command.flags &= ~(unsigned)COMMAND_UNPROFILED;
    part.command = &command;
    part.report.statements = (int64_t)count;

    int64_t started_us = clock_steady_us();
    self->errors.request = &part;
    bool ok = command.kind == KIND_INSERT ? insert(self, &part, first, count, err) : modify(self, &part, first, err);
    self->errors.request = self->request;

    struct request_outcome outcome = {.error = ok ? NULL : err, .duration_us = clock_steady_us() - started_us};
    usage_count_part(&part, outcome.duration_us);
    profiler_note_request(part.service->profiler, &part, &outcome);
    part.op->counts = (struct operation_counts){0};
    arena_reset(&self->reused);
    return ok;
}

static bool run_statements(struct bulk_write *self, struct error *err) {
    for (size_t next = 0; next < self->end && !write_errors_stop(&self->errors);) {
        if (self->upserted_ids_size > UPSERTED_IDS_SIZE_MAX) {
            self->end = next + 1;
            error_fill(err, ERROR_EXCEEDED_MEMORY_LIMIT,
                       "the upserted _ids have passed %d bytes; send the rest separately, or set errorsOnly",
                       UPSERTED_IDS_SIZE_MAX);
            return write_errors_add(&self->errors, next, err);
        }
        size_t count = count_together(self, next);
        if (!run_part(self, next, count, err)) {
            return false;
        }
        next += count;
    }
    return true;
}

struct totals {
    int64_t inserted, matched, modified, upserted, deleted;
};

/* Counts a statement that has succeeded, and gives its `n`. */
static int64_t count_success(enum command_kind kind, const struct modify_result *result, struct totals *totals) {
    if (kind == KIND_INSERT) {
        totals->inserted++;
        return 1;
    }
    if (kind == KIND_REMOVE) {
        totals->deleted += result->modified;
        return result->modified;
    }
    bool has_upserted = !value_is_missing(result->upserted_id);
    totals->matched += result->matched;
    totals->modified += result->modified;
    totals->upserted += has_upserted;
    return result->matched + has_upserted;
}

/* `failure` is the statement's write error, or empty. */
static void add_result(const struct bulk_write *self, size_t index, struct slice failure, int64_t n,
                       struct builder *out) {
    const struct modify_result *result = &self->results[index];
    builder_open_document(out, NULL);
    builder_add(out, "ok", value_double(failure.size == 0));
    builder_add(out, "idx", value_integer((int64_t)index));
    if (failure.size > 0) {
        builder_add_all(out, document_with(self->request->arena, failure, "index", value_missing()));
    }
    builder_add(out, "n", value_integer(n));
    if (self->statements[index].kind == KIND_UPDATE) {
        builder_add(out, "nModified", value_integer(result->modified));
    }
    if (!value_is_missing(result->upserted_id)) {
        builder_open_document(out, "upserted");
        builder_add(out, "_id", result->upserted_id);
        builder_close(out);
    }
    builder_close(out);
}

/* Adds the statements from `next` up to `end`, which have all succeeded. */
static void add_successes(const struct bulk_write *self, size_t next, size_t end, struct totals *totals,
                          struct builder *out) {
    for (; next < end; next++) {
        int64_t n = count_success(self->statements[next].kind, &self->results[next], totals);
        if (!self->args->errors_only) {
            add_result(self, next, (struct slice){0}, n, out);
        }
    }
}

static struct slice list_results(struct bulk_write *self, struct totals *totals) {
    struct builder out = builder_array(self->request->arena);
    struct slice failures = self->errors.count > 0 ? builder_finish(&self->errors.list) : document_empty();
    size_t next = 0;
    FOR_EACH_FIELD (failure, failures) {
        size_t index = (size_t)document_get(failure.value.bytes, "index").int32;
        add_successes(self, next, index, totals, &out);
        add_result(self, index, failure.value.bytes, 0, &out);
        next = index + 1;
    }
    if (!write_errors_stop(&self->errors)) {
        add_successes(self, next, self->end, totals, &out);
    }
    return builder_finish(&out);
}

static bool reply(struct bulk_write *self, int64_t batch_size, struct error *err) {
    struct request *request = self->request;
    struct totals totals = {0};
    if (!batch_reply_array(request, "admin.$cmd.bulkWrite", list_results(self, &totals), batch_size, err)) {
        return false;
    }
    request->report.returned = 0; /* The rows of this cursor are results, not documents that were read. */
    builder_add(&request->reply, "nErrors", value_integer(self->errors.count));
    builder_add(&request->reply, "nInserted", value_integer(totals.inserted));
    builder_add(&request->reply, "nMatched", value_integer(totals.matched));
    builder_add(&request->reply, "nModified", value_integer(totals.modified));
    builder_add(&request->reply, "nUpserted", value_integer(totals.upserted));
    builder_add(&request->reply, "nDeleted", value_integer(totals.deleted));
    return true;
}

static bool bulk_write_run(struct request *request, const void *data, struct error *err) {
    const struct bulk_write_args *args = data;
    struct bulk_write self = {.request = request,
                              .args = args,
                              .end = args->statements.count,
                              .errors = {.request = request, .ordered = args->ordered}};
    int64_t batch_size = 0;
    if (!listing_read_batch_size(request, args->cursor, &batch_size, err) ||
        !bulk_write_parse(request, args, &self.statements, err)) {
        return false;
    }
    self.results = arena_zeroed(request->arena, self.end * sizeof *self.results);
    bool ok = run_statements(&self, err) && reply(&self, batch_size, err);
    arena_free(&self.reused);
    return ok;
}

static bool bulk_write_explain(struct request *request, const void *data, enum explain_verbosity verbosity,
                               struct error *err) {
    const struct bulk_write_args *args = data;
    const struct bulk_statement *statement = NULL;
    if (!writing_check_explained(args->statements.count, err) || !bulk_write_parse(request, args, &statement, err)) {
        return false;
    }
    if (statement->kind == KIND_INSERT) {
        return error_set(err, ERROR_ILLEGAL_OPERATION, "an insert has no plan to explain");
    }
    request->ns = statement->ns;
    return writing_check_sort(&statement->spec, err) && writing_explain(request, &statement->spec, verbosity, err);
}

static const struct option_spec bulk_write_options[] = {
    {"ops", OPTION_DOCUMENTS, offsetof(struct bulk_write_args, statements), .required = true},
    {"nsInfo", OPTION_DOCUMENTS, offsetof(struct bulk_write_args, namespaces), .required = true},
    {"ordered", OPTION_BOOL, offsetof(struct bulk_write_args, ordered), .initial = true},
    {"errorsOnly", OPTION_BOOL, offsetof(struct bulk_write_args, errors_only)},
    {"cursor", OPTION_DOCUMENT, offsetof(struct bulk_write_args, cursor)},
    {"let", OPTION_DOCUMENT, offsetof(struct bulk_write_args, shared.let)},
    {"bypassDocumentValidation", OPTION_FLAG, offsetof(struct bulk_write_args, shared.bypass_validation)},
    {"bypassEmptyTsReplacement", OPTION_BOOL, offsetof(struct bulk_write_args, shared.keep_empty_timestamps)},
    {0},
};

const struct command command_bulk_write = {.name = "bulkWrite",
                                           .run = bulk_write_run,
                                           .explain = bulk_write_explain,
                                           .options = bulk_write_options,
                                           .args_size = sizeof(struct bulk_write_args),
                                           .flags = COMMAND_ADMIN_ONLY | COMMAND_WRITES | COMMAND_STABLE_API |
                                                    COMMAND_UNPROFILED,
                                           .kind_name = "bulkWrite"};
