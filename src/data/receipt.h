/* data/receipt.h: makes a write safe to send twice.
 *
 * A client names a write by its session and a number that grows. Each commit of the write also stores which of its
 * statements it holds and what they returned, so every member that has the change knows that it was made. A
 * statement that changed nothing leaves no line, and simply runs again. Only a session's latest write is kept. */
#pragma once

#include "base/buffer.h"
#include "base/operation.h"
#include "doc/value.h"

enum { RECEIPT_SESSION_SIZE = 16 };

struct engine;
struct store_batch;

struct receipt_outcome {
    struct value upserted_id; /* May be missing. */
    struct slice document;    /* What findAndModify returns, or empty. */
};

/* One thread at a time may use it. It is in a list while it is open, so it must not be moved. */
struct receipt {
    /* The caller sets these before each call into the write path. An insert moves `statement` on as it goes. */
    size_t statement;
    struct receipt_outcome outcome;

    struct engine *engine;
    uint8_t session[RECEIPT_SESSION_SIZE];
    int64_t number;
    struct buffer lines;    /* Of this write, as stored when it was opened. */
    struct buffer outdated; /* The statements under which lines of earlier writes are stored. */
    int64_t written_ms;     /* Of the newest line. */
    struct receipt *prev, *next;
};

/* Waits while the session has another write running. Fails if it has made a later one. What it reads lives in
 * op->arena. On success the caller must call receipt_close(). */
MUST_USE bool receipt_open(struct operation *op, struct engine *engine, const uint8_t *session, int64_t number,
                           struct receipt *out, struct error *err);
void receipt_close(struct receipt *receipt);

/* What became of the statement in an earlier try; NULL if it has yet to run, or if `receipt` is NULL. */
const struct receipt_outcome *receipt_find(const struct receipt *receipt, size_t statement);

/* How many statements from `first`, which has yet to run, and before `end` have yet to run, up to the next that has. */
size_t receipt_count_undone(const struct receipt *receipt, size_t first, size_t end);

/* For the write path: notes `count` statements, from receipt->statement + offset, in the batch that holds their
 * changes. It does nothing if the receipt is NULL, or the batch is empty. */
void receipt_stage(struct receipt *receipt, struct store_batch *batch, size_t offset, size_t count);

/* On a primary: forgets the sessions that have not written since then. */
MUST_USE bool receipts_prune(struct operation *op, struct engine *engine, int64_t before_ms, struct error *err);
