/* command/crud/bulk_write_parse.h: reads the statements of a bulkWrite, and checks that the client may run them. */
#pragma once

#include "command/crud/writing.h"

struct bulk_write_args {
    struct documents statements;
    struct documents namespaces;
    bool ordered;
    bool errors_only;
    struct slice cursor;
    struct modify_spec shared; /* What the command sets for all its statements. */
};

struct bulk_statement {
    enum command_kind kind;  /* KIND_INSERT, KIND_UPDATE or KIND_REMOVE. */
    const char *ns;          /* The same pointer for all that name one entry of nsInfo. */
    struct slice shown;      /* As the client wrote it. */
    struct slice document;   /* Of an insert. */
    struct modify_spec spec; /* Of an update or a delete. */
};

/* Gives one for each of args->statements, in the request's arena. It reads them all, so a statement that is malformed
 * or not allowed fails the command before any other has run. */
MUST_USE bool bulk_write_parse(struct request *request, const struct bulk_write_args *args,
                               const struct bulk_statement **out, struct error *err);
