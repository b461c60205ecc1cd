#include "command/core/batch.h"

#include "base/clock.h"
#include "command/core/membership.h"
#include "command/core/request.h"
#include "command/core/summary.h"
#include "query/find.h"
#include "query/sorter.h"

enum { AWAIT_DEFAULT_MS = 1000, CURSOR_COMMAND_SIZE_MAX = 4 * KIB };

static void open_batch(struct request *request, const char *name) {
    builder_open_document(&request->reply, "cursor");
    builder_open_array(&request->reply, name);
}

/* `token` is missing except for a change stream. */
static void close_batch(struct request *request, struct value token, int64_t id, const char *ns) {
    builder_close(&request->reply);
    builder_add(&request->reply, "postBatchResumeToken", token);
    builder_add(&request->reply, "id", value_int64(id));
    builder_add(&request->reply, "ns", value_text(ns));
    if (request->demands.at_time != 0 && !request->demands.in_transaction) {
        builder_add(&request->reply, "atClusterTime", value_timestamp(request->demands.at_time));
    }
    builder_close(&request->reply);
}

/* Fills in the report for the profiler, and keeps what is left of maxTimeMS for the next batch. */
static void note_batch(struct request *request, struct cursor *cursor, struct cursor_batch batch, bool keep) {
    request->report.returned = batch.count;
    request->report.cursor_exhausted = !keep;
    request->report.plan_summary = find_summary(cursor->source, request->arena);
    request->report.has_sort_stage = source_has_sort(cursor->source, &request->report.used_disk);
    if (keep && request->op->deadline_us != 0 && !cursor->tailable) {
        cursor->time_left_us = max_int64(1, request->op->deadline_us - clock_steady_us());
    }
}

static bool end_stream_batch(struct request *request, struct cursor *cursor, struct cursor_batch batch,
                             struct value *token, struct error *err) {
    *token = value_missing();
    return cursor->stream == NULL ||
           change_stream_end_batch(cursor->stream, batch.count, batch.holds_row, request->arena, token, err);
}

static bool keep_cursor(struct request *request, struct cursor *cursor, struct error *err) {
    cursor->user = arena_copy_text(&cursor->arena, slice_from_text(request->op->status.user));
    cursor->command =
        value_copy(&cursor->arena, command_summary(request->arena, request->body, CURSOR_COMMAND_SIZE_MAX));
    cursor->comment = value_copy(&cursor->arena, request->comment);
    cursor->permits = arena_copy(&cursor->arena, buffer_slice(&request->permits));
    cursor->transaction_number = request_transaction_number(request);
    cursor->snapshot_time = request->demands.in_transaction ? 0 : request->demands.at_time;
    return cursors_add(request->service->cursors, request->service->parameters.cursors_max, cursor, request->session_id,
                       &request->report.cursor_id, err);
}

bool batch_reply_first(struct request *request, struct cursor *cursor, int64_t count_max, bool single_batch,
                       struct error *err) {
    struct cursor_batch batch;
    struct value token;
    open_batch(request, "firstBatch");
    if (!cursor_fill(cursor, request->op, count_max, &request->reply, &batch, err) ||
        !end_stream_batch(request, cursor, batch, &token, err)) {
        err->details = arena_copy(request->arena, err->details);
        cursor_free(cursor);
        return false;
    }
    bool keep = !single_batch && (!batch.drained || cursor->tailable);
    const char *ns = arena_copy_text(request->arena, slice_from_text(cursor->ns));
    note_batch(request, cursor, batch, keep);
    if (!keep) {
        cursor_free(cursor);
    } else if (!keep_cursor(request, cursor, err)) {
        return false;
    }
    close_batch(request, token, request->report.cursor_id, ns);
    return true;
}

bool batch_reply_array(struct request *request, const char *ns, struct slice documents, int64_t count_max,
                       struct error *err) {
    struct cursor *cursor = cursor_new(ns);
    cursor->source = source_of_array(&cursor->arena, arena_copy(&cursor->arena, documents));
    cursor->limit = (int64_t)document_count(documents);
    return batch_reply_first(request, cursor, count_max, cursor->limit == 0, err);
}

void batch_reply_one(struct request *request, struct slice document) {
    open_batch(request, "firstBatch");
    if (document.size > 0) {
        builder_push(&request->reply, value_document(document));
    }
    close_batch(request, value_missing(), 0, request->ns);
    request->report.returned = document.size > 0;
    request->report.cursor_exhausted = true;
}

/* For awaitData, maxTimeMS is how long to wait for a document, and running out of it is no failure. */
static bool fill_or_wait(struct request *request, struct cursor *cursor, int64_t count_max, struct cursor_batch *batch,
                         struct error *err) {
    int64_t until_us = clock_steady_us() + 1000 * (request->max_time_ms > 0 ? request->max_time_ms : AWAIT_DEFAULT_MS);
    request->op->deadline_us = 0;
    for (;;) {
        struct change_stream *stream = cursor->stream;
        uint64_t seen = stream != NULL ? change_stream_time(stream) : collection_insert_count(cursor->awaited);
        if (!cursor_fill(cursor, request->op, count_max, &request->reply, batch, err)) {
            return false;
        }
        int64_t now_us = clock_steady_us();
        if (batch->count > 0 || !cursor->tailable || now_us >= until_us) {
            return true;
        }
        bool woke =
            stream != NULL
                ? membership_check_in_set(request, err) && change_stream_await(stream, request->op, seen, until_us, err)
                : collection_await_insert(request->op, cursor->awaited, seen, (until_us - now_us + 999) / 1000, err);
        request->report.waited_us += clock_steady_us() - now_us;
        if (!woke) {
            err->code = err->code == ERROR_NAMESPACE_NOT_FOUND ? ERROR_QUERY_PLAN_KILLED : err->code;
            return false;
        }
    }
}

static bool awaits_data(const struct cursor *cursor) {
    return cursor->awaited != NULL || cursor->stream != NULL;
}

static bool fill_next(struct request *request, struct cursor *cursor, int64_t count_max, struct cursor_batch *batch,
                      struct error *err) {
    if (awaits_data(cursor)) {
        return fill_or_wait(request, cursor, count_max, batch, err);
    }
    if (cursor->time_left_us > 0) {
        request->op->deadline_us = clock_steady_us() + cursor->time_left_us;
    }
    return cursor_fill(cursor, request->op, count_max, &request->reply, batch, err);
}

bool batch_reply_next(struct request *request, struct cursor *cursor, int64_t count_max, struct error *err) {
    struct cursors *cursors = request->service->cursors;
    if (request->max_time_ms > 0 && !awaits_data(cursor)) {
        cursors_unpin(cursors, cursor, true);
        return error_set(err, ERROR_BAD_VALUE, "getMore takes maxTimeMS only for an awaitData cursor");
    }
    struct cursor_batch batch;
    struct value token;
    open_batch(request, "nextBatch");
    if (!fill_next(request, cursor, count_max, &batch, err) || !end_stream_batch(request, cursor, batch, &token, err)) {
        err->details = arena_copy(request->arena, err->details);
        cursors_unpin(cursors, cursor, false);
        return false;
    }
    bool keep = !batch.drained || cursor->tailable;
    note_batch(request, cursor, batch, keep);
    cursors_unpin(cursors, cursor, keep);
    close_batch(request, token, keep ? request->report.cursor_id : 0, request->ns);
    return true;
}
