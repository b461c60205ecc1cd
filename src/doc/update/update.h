/* doc/update/update.h: what an update makes of a document, and what makes a document fit to store.
 *
 * A struct update is immutable, lives in the arena it was parsed into and borrows the BSON it was parsed from.
 * Every document given back has an _id of a permitted type as its first field, and lives in the arena or is the very
 * slice that was passed in. Pipeline updates are the query layer's; it ends them with document_replace(). */
#pragma once

#include "doc/match/match.h"
#include "doc/update/delta.h"

struct update;

/* `spec` is a document of operators or a replacement. `array_filters` is a BSON array of documents, or empty. */
MUST_USE bool update_parse(struct slice spec, struct slice array_filters, const struct expr_env *env,
                           const struct update **out, struct error *err);

bool update_is_replacement(const struct update *update);
/* Whether a path holds `$`. Only then need the caller ask match_test_position() for the position. */
bool update_is_positional(const struct update *update);

struct update_options {
    struct operation *op;       /* May be NULL. */
    int32_t position;           /* From match_test_position(); read only if the update is positional. */
    bool keep_empty_timestamps; /* bypassEmptyTsReplacement */
    bool wants_delta;
};

struct update_result {
    struct slice document; /* If nothing changes, it has the same bytes as the old one. */
    /* MongoDB counts it as modified even if the bytes are the same: it was sorted, say, or replaced by a document
     * that leaves out the _id. */
    bool touched;
    const struct delta *delta; /* NULL for a replacement, and unless wants_delta was set. */
};

MUST_USE bool update_apply(const struct update *update, struct slice document, struct update_options options,
                           struct arena *arena, struct update_result *out, struct error *err);

/* The document to insert when an upsert's filter matched nothing. options.position is not read. */
MUST_USE bool update_upsert(const struct update *update, const struct match *filter, struct update_options options,
                            struct arena *arena, struct slice *out, struct error *err);

/* The fields that the filter's equalities fix, which may not include _id: the input of a pipeline upsert. */
MUST_USE bool update_seed(const struct match *filter, struct arena *arena, struct slice *out, struct error *err);

/* Adds an _id or moves it to the front, and gives the current time to each top-level Timestamp(0, 0) unless told to
 * keep them. Copies nothing if nothing changes. */
MUST_USE bool document_prepare_for_insert(struct slice document, bool keep_empty_timestamps, struct arena *arena,
                                          struct slice *out, struct error *err);

/* `replacement` with the _id of `old`; fails if it has a different one. */
MUST_USE bool document_replace(struct slice old, struct slice replacement, bool keep_empty_timestamps,
                               struct arena *arena, struct slice *out, struct error *err);

/* The same for an upsert. If the seed has no _id, the replacement's own or a new one serves. */
MUST_USE bool document_replace_seed(struct slice seed, struct slice replacement, bool keep_empty_timestamps,
                                    struct arena *arena, struct slice *out, struct error *err);

/* The names of the supported operators, from 0 up; NULL after the last. */
const char *update_operator_name(size_t index);
