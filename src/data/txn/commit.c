/* Commits a transaction: locks its collections, then validates and stages its writes in order, into one batch. */
#include <stdlib.h>

#include "data/core/recorder.h"
#include "data/core/schema_lock.h"
#include "data/ddl/names.h"
#include "data/ddl/rule_targets.h"
#include "data/txn/transaction.h"
#include "data/txn/validate.h"
#include "data/write/writer.h"
#include "log/log.h"
#include "store/overlay.h"

struct committer {
    struct operation *op;
    struct transaction *transaction;
    struct event_transaction origin;
    struct store_batch *batch;
    struct part **parts; /* Those that are written, by collection id. */
    size_t count;
};

static int compare_parts(const void *left, const void *right) {
    uint32_t a = (*(struct part *const *)left)->copy->id;
    uint32_t b = (*(struct part *const *)right)->copy->id;
    return (a > b) - (a < b);
}

static void list_parts(struct committer *self) {
    self->parts = ARENA_ARRAY(&self->op->arena, struct part *, self->transaction->parts.count);
    for (const struct key_entry *entry = self->transaction->parts.first; entry != NULL; entry = entry->next) {
        struct part *part = entry->value;
        if (part->is_new || part->keys.size > 0) {
            self->parts[self->count++] = part;
        }
    }
    qsort(self->parts, self->count, sizeof(struct part *), compare_parts);
}

static bool begin(struct committer *self, struct part *part, struct error *err) {
    struct commit *commit = part->commit;
    commit->shared_batch = self->batch;
    if (!commit_begin(commit, err)) {
        return false;
    }
    if (commit->recorder != NULL) {
        commit->recorder->origin.transaction = self->origin;
    }
    return true;
}

/* The collection gets its name at once, under its schema lock: whoever finds it waits for the outcome. */
static bool lock_new(struct committer *self, struct part *part, struct error *err) {
    struct engine *engine = self->transaction->engine;
    const struct schema *schema = part->copy->schema;
    struct collection *rival = catalog_find(engine, schema->ns);
    bool is_taken = rival != NULL;
    collection_release(rival);
    if (is_taken) {
        return error_set(
            err, ERROR_WRITE_CONFLICT,
            "Write conflict: \"%s\" has been created since the transaction began; run the transaction again",
            schema->ns);
    }
    if (!catalog_check_new(engine, schema->ns, err) || !rule_targets_check(engine, schema, schema->ns, err)) {
        return false;
    }
    part->real = collection_new(engine, part->copy->id, schema_retain(schema));
    part->real->knows_highest = true;
    part->commit = ARENA_NEW(&self->op->arena, struct commit);
    schema_lock_init(part->commit, self->op, part->real);
    bool ok = begin(self, part, err);
    catalog_add(engine, collection_retain(part->real));
    return ok;
}

static bool lock_existing(struct committer *self, struct part *part, struct error *err) {
    part->commit = ARENA_NEW(&self->op->arena, struct commit);
    commit_init(part->commit, self->op, part->real);
    struct lock_request *lock = &part->commit->lock;
    buffer_add(&lock->spans, buffer_slice(&part->keys));
    lock_request_sort(lock);
    lock->touches_ms = part->touches_ms;
    bool has_begun = begin(self, part, err);
    return workspace_check_writable(self->transaction, part, err) && has_begun;
}

static void stage_creation(const struct commit *commit) {
    struct arena *arena = &commit->op->arena;
    struct schema bare = *commit->schema;
    bare.index_count = 1;
    store_batch_put(commit->batch, META_TABLE(META_CATALOG), ID_KEY(commit->collection->id),
                    definition_encode(commit->schema, arena));
    recorder_note_creation(commit->recorder, commit->schema);
    recorder_note_indexes(commit->recorder, &bare, commit->schema);
    if (commit->recorder != NULL) {
        recorder_flush(commit->recorder);
    }
}

/* Looks at what the transaction has left under the key of an expired document that it removes. */
static bool note_reinsertion(struct committer *self, const struct part *part, struct rewrite *rewrite,
                             struct arena *scratch, struct error *err) {
    struct record last = {0};
    bool ok = !rewrite->before_expired || rewrite->after.size > 0 ||
              collection_get(part->copy, store_overlay_latest(self->transaction->overlay), rewrite->record, scratch,
                             &last, err);
    rewrite->is_reinserted = last.document.size > 0;
    return ok;
}

static bool stage_write(struct committer *self, struct logical_write write, struct arena *scratch, struct error *err) {
    struct part *part = write.part;
    struct commit *commit = part->commit;
    struct rewrite *rewrite = &write.rewrite;
    const struct key_entry *earlier = key_table_find(&part->serials, rewrite->record);
    uint64_t *serial = earlier != NULL ? earlier->value : ARENA_NEW(part->serials.arena, uint64_t);
    if (earlier != NULL) {
        rewrite->serial = *serial;
    } else if (validate_first_write(self->transaction, part, rewrite, err)) {
        key_table_add(&part->serials, rewrite->record, serial);
    } else {
        return false;
    }
    if (rewrite->before.size == 0 && rewrite->after.size == 0) {
        return true; /* The reaper has removed the expired document that was in the way. */
    }
    bool inserts = rewrite->after.size > 0 && (rewrite->before.size == 0 || rewrite->before_expired);
    if ((rewrite->after.size > 0 && !validate_deadline(part, rewrite->after, err)) ||
        (inserts && !writer_raise_highest(commit, rewrite->record, NULL, err)) ||
        !note_reinsertion(self, part, rewrite, scratch, err) || !rewrite_prepare(commit, rewrite, scratch, err)) {
        return false;
    }
    commit_stage(commit, rewrite);
    *serial = inserts ? (uint64_t)commit->tally.last_serial : rewrite->serial;
    return true;
}

static bool stage_writes(struct committer *self, struct error *err) {
    const struct logical_write *writes = BUFFER_ITEMS(&self->transaction->writes, struct logical_write);
    size_t count = BUFFER_COUNT(&self->transaction->writes, struct logical_write);
    struct arena scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        arena_reset(&scratch);
        ok = operation_check(self->op, err) && stage_write(self, writes[i], &scratch, err);
        /* Each collection has its own recorder, and events must keep the order of the statements. */
        struct recorder *recorder = writes[i].part->commit->recorder;
        if (recorder != NULL && (i + 1 == count || writes[i + 1].part != writes[i].part)) {
            recorder_flush(recorder);
        }
    }
    arena_free(&scratch);
    return ok;
}

static bool lock_and_stage(struct committer *self, struct error *err) {
    for (size_t i = 0; i < self->count; i++) {
        if (!(self->parts[i]->is_new ? lock_new : lock_existing)(self, self->parts[i], err)) {
            return false;
        }
    }
    for (size_t i = 0; i < self->count; i++) {
        if (self->parts[i]->is_new) {
            stage_creation(self->parts[i]->commit);
        }
    }
    bool ok = stage_writes(self, err);
    for (size_t i = 0; ok && i < self->count; i++) {
        ok = validate_unique_keys(self->transaction, self->parts[i], err);
        commit_seal(self->parts[i]->commit);
    }
    return ok;
}

static void finish(struct part *part, bool has_committed) {
    if (has_committed) {
        commit_publish(part->commit);
    }
    if (part->is_new && has_committed) {
        collection_note_change(part->real);
        if (part->commit->schema->expires) {
            alarm_set(&part->real->engine->reaper_alarm, ALARM_NOW);
        }
    } else if (part->is_new) {
        schema_lock_mark_dropped(part->commit);
        catalog_move_names(part->real->engine, part->real, NULL);
    }
    commit_end(part->commit);
}

bool transaction_commit_with(struct operation *op, struct transaction *transaction, struct event_transaction origin,
                             transaction_stage stage, void *context, struct error *err) {
    struct engine *engine = transaction->engine;
    struct committer self = {op, transaction, origin, store_batch_new(engine->store)};
    list_parts(&self);
    if (transaction->new_count > 0) {
        pthread_mutex_lock(&engine->naming_mutex);
    }
    bool ok = lock_and_stage(&self, err);
    if (ok) {
        stage(context, self.batch);
        ok = log_commit(engine->log, op, self.batch, err);
    }
    for (size_t i = 0; i < self.count && self.parts[i]->commit != NULL; i++) {
        finish(self.parts[i], ok);
    }
    if (transaction->new_count > 0) {
        pthread_mutex_unlock(&engine->naming_mutex);
    }
    intents_release(&engine->intents, &transaction->owner, ok);
    store_batch_free(self.batch);
    return ok;
}

static void stage_retry(void *retry, struct store_batch *batch) {
    retry_stage_commit(retry, batch);
}

bool transaction_commit(struct operation *op, struct transaction *transaction, struct event_transaction origin,
                        struct retry_record *retry, struct error *err) {
    return !transaction_has_writes(transaction) ||
           transaction_commit_with(op, transaction, origin, stage_retry, retry, err);
}
