/* The insert command. */
#include "command/crud/writing.h"
#include "doc/update/update.h"

struct insert_args {
    struct insert_spec spec;
    bool ordered;
};

struct insertion {
    struct request *request;
    const struct insert_spec *spec;
    struct target target;
    struct write_errors *errors;
    struct slice *prepared; /* For each document, what is to be stored. */
};

/* Stores the prepared documents from `next` up to `end`. */
static bool store(struct insertion *self, size_t next, size_t end, struct error *err) {
    struct retry_record *retry = self->request->retry;
    struct write_options options = {.bypass_validation = self->spec->bypass_validation, .retry = retry};
    size_t first = self->spec->first;
    while (next < end && !write_errors_stop(self->errors)) {
        if (retry_find(retry, first + next) != NULL) {
            self->request->report.inserted++;
            next++;
            continue;
        }
        if (retry != NULL) {
            retry->statement = first + next;
            retry->outcome = (struct retry_outcome){0}; /* In a bulkWrite, an upsert may have left one. */
        }
        size_t inserted = 0;
        bool ok = target_insert(self->request->op, &self->target, options, self->prepared + next,
                                retry_count_undone(retry, first + next, first + end), &inserted, err);
        self->request->report.inserted += (int64_t)inserted;
        next += inserted;
        if (!ok && !write_errors_add(self->errors, first + next++, err)) {
            return false;
        }
    }
    return true;
}

/* Each run of documents that are fit to store goes to the write path together. */
static bool insert_all(struct insertion *self, struct error *err) {
    struct documents documents = self->spec->documents;
    bool are_readings = collection_is_series(self->target.collection);
    size_t run_start = 0;
    for (size_t i = 0; i < documents.count && !write_errors_stop(self->errors); i++) {
        struct error unfit;
        self->prepared[i] = documents.items[i];
        if (are_readings || document_prepare_for_insert(documents.items[i], self->spec->keep_empty_timestamps,
                                                        self->request->arena, &self->prepared[i], &unfit)) {
            continue;
        }
        if (!store(self, run_start, i, err)) {
            return false;
        }
        if (!write_errors_stop(self->errors) && !write_errors_add(self->errors, self->spec->first + i, &unfit)) {
            *err = unfit;
            return false;
        }
        run_start = i + 1;
    }
    return store(self, run_start, documents.count, err);
}

bool writing_insert(struct request *request, const struct insert_spec *spec, struct write_errors *errors,
                    struct error *err) {
    struct insertion self = {.request = request,
                             .spec = spec,
                             .target = target_open(request->op, request->service->engine, request->ns),
                             .errors = errors,
                             .prepared = ARENA_ARRAY(request->arena, struct slice, spec->documents.count)};
    bool ok = insert_all(&self, err);
    target_close(&self.target);
    return ok;
}

static bool insert_run(struct request *request, const void *data, struct error *err) {
    const struct insert_args *args = data;
    struct write_errors errors = {.request = request, .ordered = args->ordered};
    if (!writing_begin(request, args->spec.documents.count, err) ||
        !(request->on_buckets ? writing_insert_buckets(request, args->spec.documents, &errors, err)
                              : writing_insert(request, &args->spec, &errors, err))) {
        return false;
    }
    builder_add(&request->reply, "n", value_integer(request->report.inserted));
    write_errors_reply(&errors, &request->reply);
    return true;
}

static const struct option_spec insert_options[] = {
    {"documents", OPTION_DOCUMENTS, offsetof(struct insert_args, spec.documents), .required = true},
    {"ordered", OPTION_BOOL, offsetof(struct insert_args, ordered), .initial = true},
    {"bypassDocumentValidation", OPTION_FLAG, offsetof(struct insert_args, spec.bypass_validation)},
    {"bypassEmptyTsReplacement", OPTION_BOOL, offsetof(struct insert_args, spec.keep_empty_timestamps)},
    {0},
};

const struct command command_insert = {.name = "insert",
                                       .run = insert_run,
                                       .options = insert_options,
                                       .args_size = sizeof(struct insert_args),
                                       .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API |
                                                COMMAND_TAKES_UUID | COMMAND_KNOWS_BUCKETS,
                                       .kind = KIND_INSERT};
