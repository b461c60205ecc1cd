/* query/pipeline/destination.h: the collection that $out or $merge writes to. */
#pragma once

#include "query/pipeline/stage.h"
#include "query/target.h"

struct destination {
    const char *database;
    const char *ns;
};

/* The codes with which a stage refuses a target. */
struct destination_errors {
    int system_collection;
    int internal_database;
};

/* `database` is a string, or missing for the pipeline's own; `collection` is a string. */
MUST_USE bool destination_parse(const struct parser *parser, struct value database, struct value collection,
                                struct destination_errors codes, struct destination *out, struct error *err);

/* What a writing stage does under explain: it reads its input to the end. */
MUST_USE bool destination_drain(struct stage *stage, struct operation *op, struct error *err);
