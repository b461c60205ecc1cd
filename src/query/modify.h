/* query/modify.h: one update or delete by query, as the update, delete and findAndModify commands give it.
 *
 * A plan finds candidates on a snapshot; each is then judged again, locked, as it is stored by then.
 * Invariants:
 *   MODIFY-1  A document is changed only if it matches the filter at that moment, and only once.
 *   MODIFY-2  A statement for one document chooses and changes in one step: if its candidate has expired or been
 *             deleted it takes the next, and if that has changed in a sort, it chooses again.
 *   MODIFY-3  Such a statement matches nothing, and so may upsert, only after a search that found no candidate. */
#pragma once

#include "query/source.h"
#include "query/target.h"

enum modify_keep { MODIFY_KEEP_NOTHING, MODIFY_KEEP_OLD, MODIFY_KEEP_NEW };

struct modify_spec {
    struct slice filter;
    struct value update; /* A document, an array of stages, or missing for a delete. */
    bool is_diff;        /* The update is an oplog entry's (doc/update/oplog_diff.h). Not with `upsert`. */
    struct slice array_filters;
    struct slice constants; /* More variables, for stages. */
    bool multi;
    bool upsert;
    struct slice sort;
    struct value hint;

    enum modify_keep keep; /* Not with `multi`. */
    struct slice projection;

    struct slice collation;
    struct slice let;
    int64_t now_ms;
    bool bypass_validation;
    bool keep_empty_timestamps;
    size_t sort_memory_bytes;
    struct retry_record *retry; /* NULL unless the statement may be sent again. Not with `multi`. */
};

struct modify_result {
    int64_t matched;
    int64_t modified;         /* Changed or deleted. */
    struct value upserted_id; /* Missing unless a document was inserted. */
    struct slice document;    /* The kept one, or empty. */
    const char *plan_summary;
};

/* The result lives in the arena. A statement for many documents that fails may have changed some. */
MUST_USE bool modify_run(struct operation *op, struct target *target, const struct modify_spec *spec,
                         struct arena *arena, struct modify_result *out, struct error *err);

/* For explain: a source that gives no rows but counts what the statement would do. It borrows the target and the
 * spec, and changes nothing. */
MUST_USE bool modify_explain(struct operation *op, struct target *target, const struct modify_spec *spec,
                             struct arena *arena, struct source **out, struct error *err);
