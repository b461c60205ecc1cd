/* data/write/write.h: the one write path.
 *
 * It locks, reads, applies the validator, unique indexes and caps, and commits each document with its index
 * entries and counters atomically. Many documents share a commit, but a call as a whole is not atomic. An expired
 * document counts as absent, and is removed if it holds a key that a write needs.
 *
 * Documents arrive fit to store: an _id of a permitted type comes first, except in a reading. Size and depth are
 * checked here. Close any read that is no longer needed, but a write may be made while one is open. */
#pragma once

#include "data/core/catalog.h"
#include "data/core/retry.h"

struct write_options {
    bool bypass_validation;
    struct retry_record *retry; /* NULL unless the write may be sent again; then write_modify() takes one record. */
    /* May be NULL. It adds to each commit, which holds the call's documents from `from` up to `to`. */
    void (*stage_progress)(void *context, struct store_batch *batch, size_t from, size_t to);
    void *progress_context;
    bool keeps_size; /* It makes nothing larger, so it goes on when the disk is full. */
};

/* Inserts in order and stops at the first failure, which is that of documents[*inserted]. A DuplicateKey error has
 * keyPattern and keyValue as details, in op->arena. */
MUST_USE bool write_insert(struct operation *op, struct collection *collection, struct write_options options,
                           const struct slice *documents, size_t count, size_t *inserted, struct error *err);

enum write_action {
    WRITE_SKIP,    /* The document no longer matches. */
    WRITE_REPLACE, /* With the same _id. Identical bytes count as matched and write nothing. */
    WRITE_DELETE,
};

struct write_decision {
    enum write_action action;
    struct slice document; /* For WRITE_REPLACE. */
    bool touched;          /* Validate it and count it as modified, even if the bytes are identical. */
    /* Set on the way in if the change is recorded. Then an update also gives what delta_describe() makes of it;
     * without that it counts as a replacement. */
    bool wants_description;
    struct slice description;
};

/* Says what becomes of a live document, which is locked: nobody else can change it before the commit. It must not
 * read or write the engine. It may be called again for the same document, and then only the last call counts.
 * `current` and the arena last until the commit; to keep a result longer, copy it. */
typedef bool (*write_decide)(void *context, struct slice current, struct arena *arena, struct write_decision *out,
                             struct error *err);

struct write_result {
    int64_t matched;  /* Decisions other than WRITE_SKIP. */
    int64_t modified; /* Documents changed or deleted. */
};

/* Visits the documents with these record keys in order, passing over absent ones, and stops at the first failure.
 * What it committed is added to *result either way. */
MUST_USE bool write_modify(struct operation *op, struct collection *collection, struct write_options options,
                           const struct slice *records, size_t count, write_decide decide, void *context,
                           struct write_result *result, struct error *err);
