/* query/statement.h: a parsed update or delete, and what it makes of one document. For modify.c and modify_explain.c.
 */
#pragma once

#include "doc/projection/projection.h"
#include "doc/update/update.h"
#include "query/by_id.h"
#include "query/modify.h"
#include "query/pipeline/pipeline.h"

/* Lives in env.arena, and borrows the spec. */
struct statement {
    const struct modify_spec *spec;
    const struct timeseries *series; /* The target's, or NULL. */
    struct expr_env env;
    struct by_id id;
    const struct match *filter; /* NULL if it is id.is_whole and nothing has needed it yet. */
    const struct match *retest; /* What a candidate must still pass once it is locked; NULL for nothing. */
    const struct update *update;
    const struct pipeline_update *stages;
    uint32_t metadata_wanted; /* By the projection. */
    const struct projection *projection;
    int64_t spare_ms; /* For statement_find(), as in struct find_spec, like the next. */
    enum row_use use;
};

MUST_USE bool statement_parse(struct operation *op, const struct target *target, const struct modify_spec *spec,
                              struct arena *arena, struct statement *out, struct error *err);

/* Opens the candidates in `arena`. Their rows have a record key and, if `whole`, the document. */
MUST_USE bool statement_find(struct statement *statement, const struct target *target, bool whole, struct arena *arena,
                             struct source **out, struct error *err);

MUST_USE bool statement_decide(const struct statement *statement, struct slice current, struct arena *arena,
                               struct write_decision *out, struct error *err);

/* The document that an upsert inserts. */
MUST_USE bool statement_upsert_document(struct statement *statement, struct slice *out, struct error *err);

/* Whether the filter is nothing but equality with the key of a DuplicateKey error, so that the holder must match. */
bool statement_matches_holder(const struct statement *statement, const struct error *duplicate);
