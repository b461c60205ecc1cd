#include "data/write/write.h"

#include "base/clock.h"
#include "base/logger.h"
#include "data/core/outbox_post.h"
#include "data/core/schema_lock.h"
#include "data/core/workspace.h"
#include "data/schema/duplicate.h"
#include "data/schema/trim.h"
#include "data/series/pack.h"
#include "data/ttl/held.h"
#include "data/write/cascade.h"
#include "data/write/readings.h"
#include "data/write/writer.h"
#include "doc/key.h"
#include "doc/match/match.h"
#include "doc/update/delta.h"
#include "store/view.h"

enum { ATTEMPT_DOCUMENTS_MAX = 1024 };

/* One call's work. */
struct job {
    struct writer writer;
    size_t count;
    const struct slice *documents; /* To insert, or NULL. */
    struct slice highest;          /* For inserts: no record key above this was stored when the attempt began. */
    const struct slice *targets;   /* To modify, or NULL. */
    write_decide decide;
    void *context;
};

static bool check_validator(struct writer *writer, const struct rewrite *rewrite, struct error *err) {
    struct commit *commit = &writer->commit;
    const struct schema *schema = commit->schema;
    if (schema->validator == NULL || writer->options.bypass_validation) {
        return true;
    }
    bool valid = false;
    bool was_valid = true;
    bool may_stay_invalid = schema->validation_moderate && rewrite->before.size > 0 && !rewrite->before_expired;
    if (!match_validate(schema->validator, rewrite->after, &commit->arena, commit->op, &valid, err) ||
        (!valid && may_stay_invalid &&
         !match_validate(schema->validator, rewrite_seen(rewrite), &commit->arena, commit->op, &was_valid, err))) {
        return false;
    }
    if (valid || !was_valid) {
        return true;
    }
    if (schema->validation_warns) {
        logger_write(
            LOGGER_WARNING, "WRITE",
            "a document does not pass the validator of \"%s\"; it is stored because validationAction is \"warn\"",
            schema->ns);
        return true;
    }
    error_fill(err, ERROR_DOCUMENT_VALIDATION_FAILURE, "Document failed validation"); /* Clients compare all of it. */
    err->details = match_validation_details(schema->validator, rewrite->after, &commit->op->arena, commit->op);
    return false;
}

static bool is_marked_multikey(struct writer *writer, const struct rewrite *rewrite) {
    const struct schema *schema = writer->commit.schema;
    for (size_t i = 0; i < schema->index_count; i++) {
        if ((rewrite->new_entries[i].multikey & ~schema->indexes[i].multikey) != 0) {
            writer->wants.multikey_index = schema->indexes[i].id;
            writer->wants.multikey_fields = rewrite->new_entries[i].multikey;
            return false;
        }
    }
    return true;
}

/* What has expired before it is written is never stored, so that it can hold no unique key. A pinned horizon is left to
 * writer_touch_new(). */
static void trim_new_version(struct commit *commit, struct rewrite *rewrite) {
    int64_t horizon_ms = collection_horizon(commit->collection);
    horizon_ms = min_int64(horizon_ms, horizon_clock_ms(commit->collection->engine->horizon));
    struct slice after = trim_document(commit->schema, rewrite->after, horizon_ms, &commit->arena);
    if (after.data != rewrite->after.data && rewrite->description.size > 0) {
        rewrite->description = delta_describe_between(rewrite_seen(rewrite), after, &commit->arena);
    }
    rewrite->after = after;
}

static enum step stage_document(struct writer *writer, struct rewrite *rewrite, struct error *err) {
    struct commit *commit = &writer->commit;
    if (!writer_check_limits(rewrite->after, err) || !check_validator(writer, rewrite, err)) {
        return STEP_FAILED;
    }
    if (schema_trims(commit->schema)) {
        trim_new_version(commit, rewrite);
    }
    if (!rewrite_prepare(commit, rewrite, &commit->arena, err)) {
        return STEP_FAILED;
    }
    if (!is_marked_multikey(writer, rewrite) ||
        !writer_touch_new(writer, schema_deadline(commit->schema, rewrite->after)) ||
        (schema_trims(commit->schema) && !writer_touch_new(writer, trim_deadline(commit->schema, rewrite->after)))) {
        return STEP_RETRY;
    }
    enum step step = writer_declare(writer, commit->collection->id, rewrite->record, err);
    step = step == STEP_DONE ? unique_check(writer, rewrite, err) : step;
    if (step != STEP_DONE) {
        return step;
    }
    if (commit->schema->capped && rewrite->before.size == 0 && !capped_make_room(writer, rewrite->after.size, err)) {
        return STEP_FAILED;
    }
    commit_stage(commit, rewrite);
    return STEP_DONE;
}

static enum step insert_capped(struct writer *writer, struct slice document, struct error *err) {
    struct rewrite rewrite = {.record = capped_next_record(writer), .after = document};
    enum step step = stage_document(writer, &rewrite, err);
    if (step == STEP_FAILED) {
        commit_discard(&writer->commit); /* The room that was being made. */
    } else if (step == STEP_DONE) {
        retry_stage(writer->options.retry, writer->commit.batch, writer->staged.documents, 1);
        step = writer_flush(writer, err) ? STEP_DONE : STEP_FAILED;
    }
    writer->commit.collection->insert_count += step == STEP_DONE;
    return step;
}

/* CASCADE-1. */
static enum step await_cascade(struct writer *writer, const struct rewrite *rewrite, struct error *err) {
    bool pending = false;
    if (!cascade_is_pending(&writer->commit, rewrite, &pending, err)) {
        return STEP_FAILED;
    }
    if (pending) {
        writer->wants.cascade = arena_copy(&writer->commit.op->arena, rewrite->record);
    }
    return pending ? STEP_RETRY : STEP_DONE;
}

static enum step insert_one(struct job *job, struct slice record, struct slice document, struct error *err) {
    struct writer *writer = &job->writer;
    const struct schema *schema = writer->commit.schema;
    if (schema->capped) {
        return insert_capped(writer, document, err);
    }
    struct rewrite rewrite = {.record = record, .after = document};
    int64_t deadline_ms = DEADLINE_NEVER;
    bool surely_new = !writer->repeats && slice_compare(record, job->highest) > 0;
    if (!surely_new && !writer_read(writer, &rewrite, &deadline_ms, err)) {
        return STEP_FAILED;
    }
    if (rewrite.before.size > 0) {
        if (!collection_has_expired(writer->commit.collection, deadline_ms) || outbox_is_closed_to(schema)) {
            duplicate_fill_error(schema, &schema->indexes[0], document, record, &writer->commit.op->arena, err);
            return STEP_FAILED;
        }
        if (!writer_touch_stored(writer, &rewrite, deadline_ms)) {
            return STEP_RETRY;
        }
        rewrite.before_expired = true;
    }
    enum step step = cascade_may_be_pending(&writer->commit) ? await_cascade(writer, &rewrite, err) : STEP_DONE;
    return step == STEP_DONE ? stage_document(writer, &rewrite, err) : step;
}

static enum step modify_one(struct job *job, struct slice record, struct error *err) {
    struct writer *writer = &job->writer;
    struct commit *commit = &writer->commit;
    struct rewrite rewrite = {.record = record};
    int64_t deadline_ms = 0;
    if (!writer_read(writer, &rewrite, &deadline_ms, err)) {
        return STEP_FAILED;
    }
    if (rewrite.before.size == 0 || collection_has_expired(commit->collection, deadline_ms)) {
        return STEP_DONE;
    }
    if (!writer_touch_stored(writer, &rewrite, deadline_ms)) {
        return STEP_RETRY;
    }
    commit_announce_rescue(commit, deadline_ms);
    struct slice current = writer_trim_stored(writer, &rewrite);
    /* A transaction always describes its updates: a stream may begin to watch before it commits. */
    struct write_decision decision = {
        .action = WRITE_SKIP, .wants_description = commit->recorder != NULL || commit->collection->part != NULL};
    /* It is judged again, since a reader may have seen it expire before the rescue was announced (LOCK-4). */
    if (!collection_has_expired(commit->collection, deadline_ms) &&
        !job->decide(job->context, current, &commit->arena, &decision, err)) {
        return STEP_FAILED;
    }
    enum step step = STEP_DONE;
    bool changes = decision.action == WRITE_DELETE ||
                   (decision.action == WRITE_REPLACE && !slice_equal(decision.document, current));
    if (decision.action == WRITE_DELETE) {
        step = writer_remove(writer, &rewrite, err);
    } else if (changes) {
        rewrite.after = decision.document;
        rewrite.description = decision.description;
        step = stage_document(writer, &rewrite, err);
    } else if (decision.touched) {
        rewrite.after = current;
        step = check_validator(writer, &rewrite, err) ? STEP_DONE : STEP_FAILED;
    }
    if (step == STEP_DONE) {
        writer->staged.result.matched += decision.action != WRITE_SKIP;
        writer->staged.result.modified += changes || decision.touched;
    }
    return step;
}

/* Tells the collection of the highest of these record keys, and sets job->highest to the one that it had. */
static bool raise_highest(struct job *job, const struct slice *records, size_t count, struct error *err) {
    struct slice highest = {0};
    for (size_t i = 0; i < count; i++) {
        highest = slice_compare(records[i], highest) > 0 ? records[i] : highest;
    }
    return writer_raise_highest(&job->writer.commit, highest, &job->highest, err);
}

/* Empty slices in a capped collection, which numbers each document as it is stored. */
static const struct slice *records_for(const struct slice *documents, size_t count, const struct schema *schema,
                                       struct arena *arena) {
    struct slice *records = ARENA_ARRAY(arena, struct slice, count);
    struct buffer keys = {.arena = arena};
    for (size_t i = 0; i < count && !schema->capped; i++) {
        size_t start = keys.size;
        key_add(&keys, document_get(documents[i], "_id"), schema->collation);
        records[i] = slice_after(buffer_slice(&keys), start);
    }
    return records;
}

static size_t attempt_size(const struct job *job) {
    size_t first = job->writer.committed.documents;
    size_t count = min_size(job->count - first, ATTEMPT_DOCUMENTS_MAX);
    size_t bytes = 0;
    size_t bytes_max = writer_attempt_bytes(&job->writer);
    for (size_t i = 0; job->documents != NULL && i < count; i++) {
        if ((bytes += job->documents[first + i].size) > bytes_max) {
            return i + 1;
        }
    }
    return count;
}

/* `schema` may be out of date, so read only what no change of schema can alter. */
static bool begin_attempt(struct job *job, const struct schema *schema, const struct slice *records, size_t count,
                          struct error *err) {
    struct writer *writer = &job->writer;
    struct lock_request *lock = &writer->commit.lock;
    lock->whole = schema->capped;
    lock->touches_ms = writer->wants.touches_ms;
    buffer_reserve(&lock->spans, writer->wants.spans.size + count * sizeof(struct span));
    buffer_add(&lock->spans, buffer_slice(&writer->wants.spans));
    for (size_t i = 0; i < count && !lock->whole; i++) {
        lock_request_add(lock, (struct span){writer->commit.collection->id, records[i], records[i]});
    }
    writer->repeats = lock_request_sort(lock);
    writer->declared = (struct buffer){.arena = &writer->commit.arena};
    buffer_reserve(&writer->declared, count * sizeof(struct span));
    return commit_begin(&writer->commit, err) && schema_check_keys(writer->commit.schema, err) &&
           (job->documents == NULL || raise_highest(job, records, count, err));
}

static enum step attempt(struct job *job, const struct schema *schema, struct error *err) {
    struct writer *writer = &job->writer;
    struct commit *commit = &writer->commit;
    size_t first = writer->committed.documents;
    size_t count = attempt_size(job);
    const struct slice *records = job->documents != NULL
                                      ? records_for(job->documents + first, count, schema, &commit->arena)
                                      : job->targets + first;
    if (!begin_attempt(job, schema, records, count, err)) {
        return STEP_FAILED;
    }
    enum step step = STEP_DONE;
    size_t bytes_max = writer_attempt_bytes(writer);
    for (size_t i = 0; step == STEP_DONE && i < count && (i == 0 || commit->arena.size < bytes_max); i++) {
        size_t declared_size = writer->declared.size;
        if (!operation_check(commit->op, err) || ((writer->repeats || schema->capped) && !writer_flush(writer, err))) {
            step = STEP_FAILED;
        } else if (job->documents != NULL) {
            step = insert_one(job, records[i], job->documents[first + i], err);
        } else {
            step = modify_one(job, records[i], err);
        }
        if (step == STEP_DONE) {
            writer->staged.documents++;
            writer->wants.spans.size = 0;
            writer->wants.touches_ms = DEADLINE_NEVER;
        } else {
            writer->declared.size = declared_size;
        }
    }
    step = writer_flush(writer, err) ? step : STEP_FAILED;
    struct intents *intents = &commit->collection->engine->intents;
    if (intents->open_count > 0 && writer->declared.size > 0) {
        intents_note_commit(intents, BUFFER_ITEMS(&writer->declared, struct span),
                            BUFFER_COUNT(&writer->declared, struct span));
    }
    return step;
}

static enum step attempt_on_readings(struct job *job, struct error *err) {
    return job->documents != NULL
               ? readings_insert(&job->writer, job->documents, job->count, err)
               : readings_modify(&job->writer, job->targets, job->count, job->decide, job->context, err);
}

/* For a write in a transaction. A multikey bit is set on the real collection at once, which does no harm if the
 * transaction aborts. The transaction's horizon is frozen, so if that must fall, the real one is released and the
 * transaction fails, for the client to run it again. */
static bool prepare_private_retry(struct operation *op, struct part *part, const struct wants *wants,
                                  struct error *err) {
    if (wants->released_horizon) {
        return (part->is_new ? held_release_horizon(op, part->copy->engine, err)
                             : held_admit_deadline(op, part->real, wants->deadline_ms, err)) &&
               workspace_fail_clock(err);
    }
    return wants->multikey_fields == 0 || part->is_new ||
           schema_lock_mark_multikey(op, part->real, wants->multikey_index, wants->multikey_fields, err);
}

/* Does what the next attempt needs and what cannot be done under a lock. */
static bool prepare_retry(struct operation *op, struct collection *collection, struct writer *writer,
                          struct error *err) {
    struct wants *wants = &writer->wants;
    bool ok = (collection->part == NULL || prepare_private_retry(op, collection->part, wants, err)) &&
              (wants->multikey_fields == 0 ||
               schema_lock_mark_multikey(op, collection, wants->multikey_index, wants->multikey_fields, err)) &&
              (!wants->released_horizon || held_admit_deadline(op, collection, wants->deadline_ms, err)) &&
              (wants->cascade.size == 0 || cascade_complete(op, collection, wants->cascade, err)) &&
              (wants->intent.table == 0 ||
               intents_reserve(&collection->engine->intents, &writer->owner, op, wants->intent, INT64_MAX, err));
    wants->intent.table = 0;
    wants->cascade = (struct slice){0};
    wants->multikey_fields = 0;
    wants->released_horizon = false;
    return ok;
}

/* Gives up the key that the writer has waited for (data/core/intent.h). */
static void end_reservation(struct writer *writer, const struct collection *collection) {
    if (writer->owner.has_waited) {
        intents_release(&collection->engine->intents, &writer->owner, false);
    }
}

static bool run(struct job *job, struct operation *op, struct collection *collection, struct error *err) {
    struct writer *writer = &job->writer;
    writer->wants = (struct wants){.spans = {.arena = &op->arena}, .touches_ms = DEADLINE_NEVER};
    const struct schema *schema = collection_schema(collection);
    bool ok = schema->view_on == NULL ||
              error_set(err, ERROR_COMMAND_NOT_SUPPORTED_ON_VIEW, "\"%s\" is a view and cannot be written", schema->ns);
    ok = ok && (collection->part == NULL || workspace_check_writable(op->transaction, collection->part, err));
    while (ok && writer->committed.documents < job->count) {
        collection->engine->client_wrote_us = clock_steady_us();
        commit_init(&writer->commit, op, collection);
        enum step step = schema->series == NULL ? attempt(job, schema, err) : attempt_on_readings(job, err);
        commit_end(&writer->commit);
        end_reservation(writer, collection);
        ok = step == STEP_DONE || (step == STEP_RETRY && prepare_retry(op, collection, writer, err));
    }
    end_reservation(writer, collection);
    if (writer->row_bytes > 0) {
        pack_after_write(op, collection, writer->row_bytes);
    }
    schema_release(schema);
    return ok;
}

bool write_insert(struct operation *op, struct collection *collection, struct write_options options,
                  const struct slice *documents, size_t count, size_t *inserted, struct error *err) {
    struct job job = {.writer = {.options = options}, .count = count, .documents = documents};
    bool ok = run(&job, op, collection, err);
    *inserted = job.writer.committed.documents;
    if (options.retry != NULL) {
        options.retry->statement += *inserted;
    }
    return ok;
}

bool write_modify(struct operation *op, struct collection *collection, struct write_options options,
                  const struct slice *records, size_t count, write_decide decide, void *context,
                  struct write_result *result, struct error *err) {
    struct job job = {
        .writer = {.options = options}, .count = count, .targets = records, .decide = decide, .context = context};
    bool ok = run(&job, op, collection, err);
    result->matched += job.writer.committed.result.matched;
    result->modified += job.writer.committed.result.modified;
    return ok;
}
