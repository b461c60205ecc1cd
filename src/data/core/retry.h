/* data/core/retry.h: makes a write safe to send twice.
 *
 * A client names a write by its session and a number that grows. Each commit of the write also stores a *line* of the
 * session's *retry record*: which of its statements it holds and what they returned. So every member that has the
 * change knows that it was made. A statement that changed nothing leaves no line, and simply runs again. Only a
 * session's latest write is kept. */
#pragma once

#include "base/buffer.h"
#include "base/operation.h"
#include "doc/value.h"

enum { RETRY_SESSION_SIZE = 16 };

struct engine;
struct store_batch;

struct retry_outcome {
    struct value upserted_id; /* May be missing. */
    struct slice document;    /* What findAndModify returns, or empty. */
    bool is_erased;           /* Erasure has removed the _id or the document that it had. */
    struct slice metadata;    /* The document's, from the search (doc/metadata.h), or empty. */
};

/* One thread at a time may use it. It is in a list while it is open, so it must not be moved. */
struct retry_record {
    /* The caller sets these before each call into the write path. An insert moves `statement` on as it goes. */
    size_t statement;
    struct retry_outcome outcome;

    struct engine *engine;
    uint8_t session[RETRY_SESSION_SIZE];
    int64_t number;
    struct buffer lines;    /* Of this write, as stored when it was opened. */
    struct buffer outdated; /* The statements under which lines of earlier writes are stored. */
    int64_t written_ms;     /* Of the newest line. */
    bool is_commit;         /* The number is that of a transaction, which has committed. */
    struct retry_record *prev, *next;
};

/* Waits while the session has another write running. Fails if it has made a later one. What it reads lives in
 * op->arena. On success the caller must call retry_close(). */
MUST_USE bool retry_open(struct operation *op, struct engine *engine, const uint8_t *session, int64_t number,
                         struct retry_record *out, struct error *err);
void retry_close(struct retry_record *retry);

/* What became of the statement in an earlier try; NULL if it has yet to run, or if `retry` is NULL. */
const struct retry_outcome *retry_find(const struct retry_record *retry, size_t statement);

/* The length of the run of statements that have yet to run, from `first`, which must be one, up to `end` at most. */
size_t retry_count_undone(const struct retry_record *retry, size_t first, size_t end);

/* For the write path: notes `count` statements, from retry->statement + offset, in the batch that holds their changes.
 * It does nothing if the retry record is NULL, or the batch is empty. */
void retry_stage(struct retry_record *retry, struct store_batch *batch, size_t offset, size_t count);

/* Notes that the transaction of this number has committed, in the batch that holds it. `retry` may be NULL. */
void retry_stage_commit(struct retry_record *retry, struct store_batch *batch);
/* Always false: refuses a retryable write whose number is that of a transaction. */
bool retry_fail_transaction(int64_t number, struct error *err);

/* For data/erasure/copies.h: whether a stored line holds an _id or a document, and the same line without them. */
bool retry_line_has_result(struct slice line, int64_t *written_ms);
void retry_line_stage_erased(struct store_batch *batch, struct slice key, struct slice line);

/* On a primary: forgets the sessions that have not written since then. */
MUST_USE bool retry_prune(struct operation *op, struct engine *engine, int64_t before_ms, struct error *err);
