/* The insert command. */
#include "command/crud/writing.h"
#include "doc/update/update.h"

struct insert_args {
    struct documents documents;
    bool ordered;
    bool bypass_validation;
    bool keep_empty_timestamps;
};

struct insertion {
    struct request *request;
    const struct insert_args *args;
    struct target target;
    struct write_errors errors;
    struct slice *prepared; /* For each document, what is to be stored. */
};

static bool has_stopped(const struct insertion *self) {
    return self->args->ordered && self->errors.count > 0;
}

/* Stores the prepared documents from `next` up to `end`. */
static bool store(struct insertion *self, size_t next, size_t end, struct error *err) {
    struct retry_record *retry = self->request->retry;
    struct write_options options = {.bypass_validation = self->args->bypass_validation, .retry = retry};
    while (next < end && !has_stopped(self)) {
        if (retry_find(retry, next) != NULL) {
            self->request->report.inserted++;
            next++;
            continue;
        }
        if (retry != NULL) {
            retry->statement = next;
        }
        size_t inserted = 0;
        bool ok = target_insert(self->request->op, &self->target, options, self->prepared + next,
                                retry_count_undone(retry, next, end), &inserted, err);
        self->request->report.inserted += (int64_t)inserted;
        next += inserted;
        if (!ok && !write_errors_add(&self->errors, next++, err)) {
            return false;
        }
    }
    return true;
}

/* Each run of documents that are fit to store goes to the write path together. */
static bool insert_all(struct insertion *self, struct error *err) {
    struct documents documents = self->args->documents;
    size_t run_start = 0;
    for (size_t i = 0; i < documents.count && !has_stopped(self); i++) {
        struct error unfit;
        if (document_prepare_for_insert(documents.items[i], self->args->keep_empty_timestamps, self->request->arena,
                                        &self->prepared[i], &unfit)) {
            continue;
        }
        if (!store(self, run_start, i, err)) {
            return false;
        }
        if (!has_stopped(self) && !write_errors_add(&self->errors, i, &unfit)) {
            *err = unfit;
            return false;
        }
        run_start = i + 1;
    }
    return store(self, run_start, documents.count, err);
}

static bool insert_run(struct request *request, const void *args, struct error *err) {
    struct insertion self = {.request = request, .args = args};
    if (!writing_begin(request, self.args->documents.count, &self.errors, err)) {
        return false;
    }
    self.prepared = ARENA_ARRAY(request->arena, struct slice, self.args->documents.count);
    self.target = target_open(request->service->engine, request->ns);
    bool ok = insert_all(&self, err);
    target_close(&self.target);
    builder_add(&request->reply, "n", value_integer(request->report.inserted));
    write_errors_reply(&self.errors, &request->reply);
    return ok;
}

static const struct option_spec insert_options[] = {
    {"documents", OPTION_DOCUMENTS, offsetof(struct insert_args, documents), .required = true},
    {"ordered", OPTION_BOOL, offsetof(struct insert_args, ordered), .initial = true},
    {"bypassDocumentValidation", OPTION_FLAG, offsetof(struct insert_args, bypass_validation)},
    {"bypassEmptyTsReplacement", OPTION_BOOL, offsetof(struct insert_args, keep_empty_timestamps)},
    {0},
};

const struct command command_insert = {.name = "insert",
                                       .run = insert_run,
                                       .options = insert_options,
                                       .args_size = sizeof(struct insert_args),
                                       .flags = COMMAND_ON_COLLECTION | COMMAND_WRITES | COMMAND_STABLE_API,
                                       .kind = KIND_INSERT};
