/* command/crud/writing.h: what insert, update, delete, findAndModify and bulkWrite share. */
#pragma once

#include "command/core/command.h"
#include "query/modify.h"

/* The statements of one command that have failed so far. */
struct write_errors {
    const struct request *request;
    bool ordered;
    struct builder list;
    int64_t count;
};

/* Checks that a command may have this many statements. */
MUST_USE bool writing_check_count(size_t statement_count, struct error *err);
/* The same for a command on one collection, whose name it checks too. */
MUST_USE bool writing_begin(struct request *request, size_t statement_count, struct error *err);

/* Notes the failure of one statement. False, leaving err as it is, if it is one that fails the whole command. */
MUST_USE bool write_errors_add(struct write_errors *errors, size_t index, const struct error *err);
/* Whether the statements that remain must not run. */
bool write_errors_stop(const struct write_errors *errors);
void write_errors_reply(struct write_errors *errors, struct builder *reply);

/* insert.c */
struct insert_spec {
    struct documents documents;
    size_t first; /* The number of the first among the command's statements. */
    bool bypass_validation;
    bool keep_empty_timestamps;
};
/* Inserts into request->ns, and counts in request->report. False if the whole command fails. */
MUST_USE bool writing_insert(struct request *request, const struct insert_spec *spec, struct write_errors *errors,
                             struct error *err);

/* insert_buckets.c: the same for request->on_buckets. It counts buckets. */
MUST_USE bool writing_insert_buckets(struct request *request, struct documents buckets, struct write_errors *errors,
                                     struct error *err);

/* Runs the command's statement number `index`, an update or delete that the client wrote as `shown`. */
MUST_USE bool writing_modify(struct request *request, struct target *target, const struct modify_spec *spec,
                             size_t index, struct slice shown, struct arena *arena, struct modify_result *out,
                             struct error *err);

/* Fails unless the update is a document or an array of stages, and its arrayFilters are documents. */
MUST_USE bool writing_check_update(const struct modify_spec *spec, struct error *err);
MUST_USE bool writing_check_sort(const struct modify_spec *spec, struct error *err);

/* Fills in what comes from the server and not from the command. */
void writing_complete_spec(const struct request *request, struct modify_spec *spec);

MUST_USE bool writing_check_explained(size_t statement_count, struct error *err);
MUST_USE bool writing_explain(struct request *request, const struct modify_spec *spec, enum explain_verbosity verbosity,
                              struct error *err);
