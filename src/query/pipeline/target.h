/* query/pipeline/target.h: the collection that $out or $merge writes to. */
#pragma once

#include "query/pipeline/stage.h"

struct write_target {
    const char *database;
    const char *ns;
};

/* The codes with which a stage refuses a target. */
struct target_errors {
    int system_collection;
    int internal_database;
};

/* `database` is a string, or missing for the pipeline's own; `collection` is a string. */
MUST_USE bool target_parse(const struct parser *parser, struct value database, struct value collection,
                           struct target_errors codes, struct write_target *out, struct error *err);

/* Fails for a view. */
MUST_USE bool target_check_schema(const struct schema *schema, struct error *err);

/* What a writing stage does under explain: it reads its input to the end. */
MUST_USE bool target_drain(struct stage *stage, struct operation *op, struct error *err);
