/* command/crud/writing.h: what insert, update, delete and findAndModify share. */
#pragma once

#include "command/core/command.h"
#include "query/modify.h"

/* The statements of one command that have failed so far. */
struct write_errors {
    const struct request *request;
    struct builder list;
    int64_t count;
};

/* Checks the namespace, and that a command may have this many statements. */
MUST_USE bool writing_begin(struct request *request, size_t statement_count, struct write_errors *errors,
                            struct error *err);

/* Notes the failure of one statement. False, leaving err as it is, if it is one that fails the whole command. */
MUST_USE bool write_errors_add(struct write_errors *errors, size_t index, const struct error *err);
void write_errors_reply(struct write_errors *errors, struct builder *reply);

/* Fails unless the update is a document or an array of stages, and its arrayFilters are documents. */
MUST_USE bool writing_check_update(const struct modify_spec *spec, struct error *err);

/* Fills in what comes from the server and not from the command. */
void writing_complete_spec(const struct request *request, struct modify_spec *spec);

MUST_USE bool writing_explain(struct request *request, const struct modify_spec *spec, enum explain_verbosity verbosity,
                              struct error *err);
