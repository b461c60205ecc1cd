#include "query/modify.h"

#include "doc/sort_key.h"
#include "query/statement.h"

enum {
    BATCH_RECORDS = 256,
    BATCH_READINGS = 8192,            /* Each batch rewrites the blocks that it touches. */
    READ_AHEAD_BYTES_MAX = 256 * MIB, /* Of candidates that are read early, to be rid of their snapshot. */
    /* An upsert that fails on a duplicate key tries again, as an update. The tries are limited because the filter may
     * never find the document with that key, as under another collation. */
    UPSERT_TRIES_MAX = 100,
    UPSERT_TRIES_BYTES_MAX = 256 * MIB,
    /* A generous guess at how long a sort takes, and so at which candidates may expire during it. */
    SORT_MIN_MS = 100,
    SORTED_PER_MS = 100,
};

struct modification {
    struct operation *op;
    struct target *target;
    struct statement statement;
    struct write_result written;
    struct modify_result *result;

    /* With a sort: where the candidate stood in it when it was chosen. */
    struct sort_spec sort;
    struct buffer chosen_key;
    struct slice metadata; /* The candidate's, from the search. */
    bool met_live;         /* The candidate was live under its lock. */
};

/* Sets the result that the retry record stores with the write that is about to be made, for a client that sends it
 * again. */
static void set_retry_outcome(const struct modification *self, struct value upserted_id, struct slice document) {
    if (self->statement.spec->retry != NULL) {
        self->statement.spec->retry->outcome =
            (struct retry_outcome){upserted_id, document, .metadata = self->metadata};
    }
}

static bool decide(void *context, struct slice current, struct arena *arena, struct write_decision *out,
                   struct error *err) {
    struct modification *self = context;
    self->met_live = true;
    if (self->sort.count > 0) {
        struct buffer key = {.arena = arena};
        if (!sort_key_add_with(&self->sort, current, self->metadata, &key, err)) {
            return false;
        }
        if (!slice_equal(buffer_slice(&key), buffer_slice(&self->chosen_key))) {
            *out = (struct write_decision){.action = WRITE_SKIP};
            return true;
        }
    }
    if (!statement_decide(&self->statement, current, arena, out, err)) {
        return false;
    }
    enum modify_keep keep = self->statement.spec->keep;
    if (keep != MODIFY_KEEP_NOTHING && out->action != WRITE_SKIP) {
        self->result->document =
            arena_copy(self->statement.env.arena, keep == MODIFY_KEEP_NEW ? out->document : current);
    }
    set_retry_outcome(self, value_missing(), self->result->document);
    return true;
}

static struct write_options options_of(const struct modification *self) {
    const struct modify_spec *spec = self->statement.spec;
    return (struct write_options){.bypass_validation = spec->bypass_validation, .retry = spec->retry};
}

static bool write_records(struct modification *self, const struct slice *records, size_t count, struct error *err) {
    return count == 0 || write_modify(self->op, self->target->collection, options_of(self), records, count, decide,
                                      self, &self->written, err);
}

static size_t batch_records(const struct modification *self) {
    return self->statement.series != NULL ? BATCH_READINGS : BATCH_RECORDS;
}

static bool write_in_batches(struct modification *self, const struct buffer *records, struct error *err) {
    size_t count = BUFFER_COUNT(records, struct slice);
    bool ok = true;
    for (size_t first = 0; ok && first < count; first += batch_records(self)) {
        ok = write_records(self, BUFFER_ITEMS(records, struct slice) + first,
                           min_size(count - first, batch_records(self)), err);
    }
    return ok;
}

/* An index scan could meet an updated document again under its new key, so it keeps one snapshot. If the store asks for
 * that back, an update reads all remaining candidates at once. A delete just takes a new snapshot. */
static bool modify_many(struct modification *self, struct error *err) {
    struct arena *arena = self->statement.env.arena;
    struct source *source = NULL;
    self->statement.use = ROWS_DELIVERED; /* Each is read under its lock, so the search need not fetch it too. */
    if (!statement_find(&self->statement, self->target, false, arena, &source, err)) {
        return false;
    }
    self->result->plan_summary = find_summary(source, arena);
    find_forbid_repeats(source);
    bool deletes = value_is_missing(self->statement.spec->update);
    struct arena batch = {0};
    struct buffer records = {0};
    struct row row;
    bool ok = true;
    while (ok && (ok = source_next(source, self->op, &row, err)) && !row_is_end(row)) {
        *BUFFER_PUSH(&records, struct slice) = arena_copy(&batch, row.record);
        bool must_hurry = find_keeps_wanted_snapshot(source);
        bool is_due = must_hurry ? deletes || batch.size + records.size > READ_AHEAD_BYTES_MAX
                                 : BUFFER_COUNT(&records, struct slice) >= batch_records(self) || batch.size > MIB;
        if (is_due) {
            ok = write_in_batches(self, &records, err);
            records.size = 0;
            arena_reset(&batch);
        }
        if (must_hurry && deletes) {
            source_pause(source);
        }
    }
    self->op->counts.docs_examined += max_int64(source->returned - find_work(source).docs_examined, 0);
    source_close(source);
    ok = ok && write_in_batches(self, &records, err);
    buffer_free(&records);
    arena_free(&batch);
    return ok;
}

static bool try_candidate(struct modification *self, struct row row, struct error *err) {
    self->chosen_key.size = 0;
    self->met_live = false;
    self->metadata = row.metadata.size > 0 ? arena_copy(self->statement.env.arena, row.metadata) : row.metadata;
    return (self->sort.count == 0 ||
            sort_key_add_with(&self->sort, row.document, row.metadata, &self->chosen_key, err)) &&
           write_records(self, &row.record, 1, err);
}

/* The part of the sort that a candidate is checked by. A random field would differ at each check, and so reject all. */
static bool parse_checked_sort(struct modification *self, struct arena *arena, struct error *err) {
    if (!sort_spec_parse(self->statement.spec->sort, self->statement.env.collation, arena, &self->sort, err)) {
        return false;
    }
    size_t count = 0;
    while (count < self->sort.count && self->sort.fields[count].metadata != METADATA_RANDOM) {
        count++;
    }
    self->sort.count = count;
    return true;
}

/* One search. *found says whether it gave any candidate. */
static bool try_candidates(struct modification *self, struct arena *arena, bool *found, struct error *err) {
    struct slice sort = self->statement.spec->sort;
    bool sorted = !document_is_empty(sort) && value_is_missing(document_get(sort, "$natural"));
    struct source *source = NULL;
    if (!statement_find(&self->statement, self->target, sorted, arena, &source, err)) {
        return false;
    }
    if (self->result->plan_summary == NULL) {
        self->result->plan_summary = find_summary(source, self->statement.env.arena);
    }
    self->chosen_key = (struct buffer){.arena = arena};
    bool ok = !sorted || parse_checked_sort(self, arena, err);
    struct row row;
    while (ok && (ok = source_next(source, self->op, &row, err)) && !row_is_end(row)) {
        ok = try_candidate(self, row, err);
        if (self->written.matched > 0 || (sorted && self->met_live)) {
            break;
        }
    }
    *found = source->returned > 0;
    source_close(source);
    return ok;
}

static bool modify_one(struct modification *self, struct error *err) {
    struct collection *collection = self->target->collection;
    int64_t sort_ms =
        SORT_MIN_MS + (collection != NULL ? max_int64(collection_size(collection).documents, 0) / SORTED_PER_MS : 0);
    struct arena attempt = {0};
    bool found = true;
    bool ok = true;
    while (ok && found && self->written.matched == 0) {
        self->statement.spare_ms = sort_ms;
        ok = operation_check(self->op, err) && try_candidates(self, &attempt, &found, err);
        arena_reset(&attempt);
        sort_ms = self->met_live ? sort_ms : add_saturating(sort_ms, sort_ms);
    }
    arena_free(&attempt);
    return ok;
}

static bool modify_existing(struct modification *self, struct error *err) {
    if (self->statement.id.record.size > 0) {
        self->result->plan_summary = "IDHACK";
        return write_records(self, &self->statement.id.record, 1, err);
    }
    return self->statement.spec->multi ? modify_many(self, err) : modify_one(self, err);
}

static bool upsert(struct modification *self, struct error *err) {
    struct slice document;
    size_t inserted = 0;
    if (!statement_upsert_document(&self->statement, &document, err)) {
        return false;
    }
    struct slice kept = self->statement.spec->keep == MODIFY_KEEP_NEW ? document : (struct slice){0};
    set_retry_outcome(self, document_get(document, "_id"), kept);
    if (!target_insert(self->op, self->target, options_of(self), &document, 1, &inserted, err)) {
        return false;
    }
    self->result->upserted_id = document_get(document, "_id");
    self->result->document = kept;
    return true;
}

static bool project_result(struct modification *self, struct error *err) {
    struct slice *document = &self->result->document;
    self->op->metadata = self->metadata;
    return document->size == 0 || self->statement.projection == NULL ||
           projection_apply(self->statement.projection, *document, self->statement.env.arena, self->op, document, err);
}

static bool repeat_result(struct modification *self, const struct retry_outcome *earlier, struct error *err) {
    if (earlier->is_erased) {
        return error_set(err, ERROR_INCOMPLETE_TRANSACTION_HISTORY,
                         "this write has been made and is not made again, but its result has since been erased");
    }
    bool matched = value_is_missing(earlier->upserted_id);
    *self->result = (struct modify_result){
        .matched = matched, .modified = matched, .upserted_id = earlier->upserted_id, .document = earlier->document};
    self->metadata = earlier->metadata;
    return project_result(self, err);
}

/* On failure, *again says whether nothing was changed and another try may succeed. */
static bool try_modify(struct modification *self, bool *again, struct error *err) {
    if (!modify_existing(self, err)) {
        *again = err->code == ERROR_NAMESPACE_NOT_FOUND && self->written.matched == 0;
        return false;
    }
    self->result->matched = self->written.matched;
    self->result->modified = self->written.modified;
    if (self->written.matched == 0) {
        self->result->document = (struct slice){0};
        if (self->statement.spec->upsert && !upsert(self, err)) {
            *again = err->code == ERROR_DUPLICATE_KEY && statement_matches_holder(&self->statement, err);
            return false;
        }
    }
    return project_result(self, err);
}

bool modify_run(struct operation *op, struct target *target, const struct modify_spec *spec, struct arena *arena,
                struct modify_result *out, struct error *err) {
    if (spec->retry != NULL && spec->multi) {
        return error_set(err, ERROR_INVALID_OPTIONS, "a statement for many documents cannot be a retryable write");
    }
    const struct retry_outcome *earlier = spec->retry != NULL ? retry_find(spec->retry, spec->retry->statement) : NULL;
    for (int tries = 1;; tries++) {
        struct modification self = {.op = op, .target = target, .result = out};
        bool again = false;
        *out = (struct modify_result){0};
        if (!statement_parse(op, target, spec, arena, &self.statement, err)) {
            return false;
        }
        if (earlier != NULL) {
            return repeat_result(&self, earlier, err);
        }
        if (try_modify(&self, &again, err)) {
            return true;
        }
        if (!again || tries == UPSERT_TRIES_MAX || arena->size > UPSERT_TRIES_BYTES_MAX) {
            return false;
        }
        target_reopen(target);
    }
}
