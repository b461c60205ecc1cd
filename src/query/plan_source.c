#include "query/plan_source.h"

#include "data/core/state.h"
#include "data/read/moment.h"
#include "data/read/origin.h"
#include "query/plan/describe.h"
#include "query/plan/hint.h"
#include "query/plan/kinds.h"
#include "query/series/source.h"
#include "store/draw.h"

struct plan_source {
    struct source base;
    struct slice filter;
    struct collection *collection; /* NULL if there is none, and then nothing below is set. */
    const struct schema *schema;   /* The one that was planned on. */
    struct origin origin;
    struct plan_choice choice;
    struct run run;
    struct read read;
    bool reading;
    bool keeps_snapshot; /* Even if the store asks for it back: see find_forbid_repeats(). */
    bool drops_repeats;
    struct key_set given; /* With drops_repeats: the record keys of its rows. */
    int64_t docs_examined;
    struct store_draws draws;

    /* For find_replay(). The arena holds the record key, and then the row and its origin's schema. */
    struct slice replay;
    struct slice replay_metadata;
    struct arena replay_arena;
    struct origin replay_origin;
};

static void plan_source_pause(struct source *source) {
    struct plan_source *self = (struct plan_source *)source;
    if (self->reading) {
        run_pause(&self->run);
        read_close(&self->read);
        self->reading = false;
    }
}

static bool resume(struct plan_source *self, struct operation *op, struct error *err) {
    self->reading = moment_read(self->origin.moment, op, self->collection, &self->read, err);
    if (self->reading ? strcmp(self->read.schema->ns, self->schema->ns) != 0 : err->code == ERROR_NAMESPACE_NOT_FOUND) {
        return error_set(err, ERROR_QUERY_PLAN_KILLED, "collection %s was dropped or renamed while it was being read",
                         self->schema->ns);
    }
    return self->reading;
}

/* Goes on in a new snapshot, as it does in a new batch, unless it could then meet what its pipeline has written. */
static bool renew(struct plan_source *self, struct operation *op, struct error *err) {
    struct moment *moment = self->origin.moment;
    if (self->keeps_snapshot || (moment != NULL && moment->written == self->collection)) {
        return true;
    }
    bool is_shared = self->read.borrowers != NULL;
    plan_source_pause(&self->base);
    moment_end(is_shared ? moment : NULL);
    return resume(self, op, err);
}

static bool renew_if_wanted(struct plan_source *self, struct operation *op, struct error *err) {
    return !read_should_renew(&self->read) || renew(self, op, err);
}

/* Reads the document of find_replay() again. The row gets its own origin, because the rows that a sort still holds were
 * read earlier, and must be checked for expiry against the old one. */
static bool replay(struct plan_source *self, struct operation *op, struct row *out, struct error *err) {
    struct arena *arena = &self->replay_arena;
    struct slice record = self->replay;
    struct record stored;
    bool matches = false;
    self->replay = (struct slice){0};
    if ((!self->reading && !resume(self, op, err)) || !read_stored(&self->read, record, arena, &stored, err) ||
        (stored.document.size > 0 && !match_test(self->run.query->filter, stored.document, arena, op, &matches, err))) {
        return false;
    }
    if (matches) {
        schema_keep(self->read.schema, arena);
        self->replay_origin = origin_of(&self->read, self->origin.moment);
        *out = (struct row){.document = stored.document,
                            .deadline_ms = read_deadline(&self->read, stored.document),
                            .record = record,
                            .serial = stored.serial,
                            .origin = &self->replay_origin,
                            .metadata = self->replay_metadata};
    }
    return true;
}

/* Empties a row that has been given before. */
static bool drop_if_repeat(struct plan_source *self, struct row *row, struct error *err) {
    if (key_set_has(&self->given, row->record)) {
        *row = (struct row){0};
        return true;
    }
    key_set_add(&self->given, row->record);
    return self->given.keys.size <= KEY_SET_BYTES_MAX ||
           error_set(err, ERROR_EXCEEDED_MEMORY_LIMIT,
                     "keeping repeats out of this find takes over %d MiB; ask for fewer documents at once",
                     KEY_SET_BYTES_MAX / MIB);
}

static bool plan_source_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct plan_source *self = (struct plan_source *)source;
    *out = (struct row){0};
    if (self->replay.size > 0) {
        bool ok = replay(self, op, out, err);
        if (!ok || !row_is_end(*out)) {
            return ok;
        }
    }
    if (self->collection == NULL || self->run.ended) {
        return true;
    }
    if (!self->reading && !resume(self, op, err)) {
        return false;
    }
    int64_t docs_before = op->counts.docs_examined;
    while (row_is_end(*out) && !self->run.ended) {
        if (!renew_if_wanted(self, op, err) || !run_step(&self->run, &self->read, out, err) ||
            (self->drops_repeats && !row_is_end(*out) && !drop_if_repeat(self, out, err))) {
            return false;
        }
    }
    self->docs_examined += op->counts.docs_examined - docs_before;
    if (row_is_end(*out)) {
        plan_source_pause(source); /* A sort or group above may work for long yet. */
    } else {
        self->origin.operation_id = op->status.id;
        out->origin = &self->origin;
    }
    return true;
}

static bool plan_source_drop(struct source *source, struct operation *op, int64_t count, int64_t *dropped,
                             struct error *err) {
    struct plan_source *self = (struct plan_source *)source;
    struct run *run = &self->run;
    if (self->collection == NULL || run->ended) {
        return true;
    }
    int64_t docs_before = op->counts.docs_examined;
    int64_t matched_before = run->matched;
    run->blanks = add_saturating(run->matched, count);
    bool ok = self->reading || resume(self, op, err);
    for (struct row row; ok && run->matched < run->blanks && !run->ended;) {
        ok = renew_if_wanted(self, op, err) && run_step(run, &self->read, &row, err);
    }
    run->blanks = 0;
    *dropped = run->matched - matched_before;
    self->docs_examined += op->counts.docs_examined - docs_before;
    if (run->ended) {
        plan_source_pause(source);
    }
    return ok;
}

static void plan_source_expect(struct source *source, int64_t count) {
    struct plan_source *self = (struct plan_source *)source;
    if (self->collection != NULL) {
        run_expect(&self->run, count);
    }
}

static void plan_source_close(struct source *source) {
    struct plan_source *self = (struct plan_source *)source;
    if (self->collection != NULL) {
        run_close(&self->run);
        key_set_free(&self->given);
        arena_free(&self->replay_arena);
        read_close(&self->read);
        schema_release(self->schema);
        collection_release(self->collection);
    }
}

static void plan_source_explain(const struct source *source, bool stats, struct builder *out) {
    const struct plan_source *self = (const struct plan_source *)source;
    if (self->collection == NULL) {
        builder_add(out, "stage", value_text("EOF"));
        return;
    }
    plan_describe(&self->choice.winner, stats ? &self->run : NULL, self->docs_examined, out);
}

static const struct source_type plan_source_type = {.next = plan_source_next,
                                                    .drop = plan_source_drop,
                                                    .expect = plan_source_expect,
                                                    .pause = plan_source_pause,
                                                    .close = plan_source_close,
                                                    .explain = plan_source_explain};

bool plan_source_open(struct operation *op, struct collection *collection, struct query *query,
                      const struct find_spec *spec, struct source **out, struct error *err) {
    struct plan_source *self = ARENA_NEW(query->arena, struct plan_source);
    self->base.type = &plan_source_type;
    self->filter = spec->filter;
    *out = &self->base;
    if (collection == NULL) {
        return kinds_admit(query, err);
    }
    if (!moment_read(spec->moment, op, collection, &self->read, err)) {
        return err->code == ERROR_NAMESPACE_NOT_FOUND;
    }
    query->schema = self->read.schema;
    if (!kinds_admit(query, err) || !hint_resolve(query, spec->hint, err) ||
        !plan_choose(query, &self->read, &self->choice, err)) {
        read_close(&self->read);
        return false;
    }
    self->collection = collection_retain(collection);
    self->schema = schema_retain(query->schema);
    self->origin = origin_of(&self->read, spec->moment);
    self->run = run_start(query, &self->choice.winner);
    self->reading = true;
    return true;
}

struct source *plan_source_to_reread(struct source *chain) {
    while (chain != NULL && chain->is_stateless) {
        chain = chain->input;
    }
    if (series_source_of(chain) != NULL) {
        return series_source_gives_records(series_source_of(chain)) ? chain : NULL;
    }
    const struct plan_source *self = (const struct plan_source *)chain;
    bool can = chain != NULL && chain->type == &plan_source_type && self->collection != NULL &&
               self->run.query->use != ROWS_SUMMARIZED;
    return can ? chain : NULL;
}

void plan_source_rewind(struct source *source) {
    if (series_source_of(source) != NULL) {
        series_source_rewind(series_source_of(source));
        return;
    }
    struct plan_source *self = (struct plan_source *)source;
    run_close(&self->run);
    self->run = run_start(self->run.query, self->run.plan);
}

void plan_source_drop_repeats(struct source *source) {
    ((struct plan_source *)source)->drops_repeats = true;
}

bool plan_source_is_ordered(const struct source *source) {
    const struct plan_source *self = (const struct plan_source *)source;
    return self->collection == NULL || self->choice.winner.ordered;
}

bool plan_source_is_covered(const struct source *source) {
    const struct plan_source *self = (const struct plan_source *)source;
    return self->collection != NULL && plan_is_covered(&self->choice.winner);
}

static const struct plan_source *plan_source_under(const struct source *source) {
    while (source != NULL && source->type != &plan_source_type) {
        source = source->input;
    }
    return (const struct plan_source *)source;
}

bool find_replay(struct source *source, struct row row) {
    bool is_held = false;
    struct plan_source *self = (struct plan_source *)source_begin_replay(source, &plan_source_type, &is_held);
    if (self != NULL) {
        struct arena old = self->replay_arena;
        self->replay_arena = (struct arena){0};
        self->replay = arena_copy(&self->replay_arena, row.record);
        self->replay_metadata = arena_copy(&self->replay_arena, row.metadata);
        self->run.ended |= is_held; /* A limit or a draw may have left it short of its end. */
        arena_free(&old);
    }
    return self != NULL;
}

bool find_is_reversed(const struct source *source) {
    const struct plan_source *self = plan_source_under(source);
    return self != NULL && self->collection != NULL && self->choice.winner.accesses->reversed;
}

bool find_begin_draws(struct source *source, struct operation *op, int64_t wanted, bool *can, struct error *err) {
    struct plan_source *self = (struct plan_source *)source;
    *can = false;
    if (source->type != &plan_source_type || self->collection == NULL || !self->run.query->samples ||
        self->run.query->hinted != NULL || self->run.query->natural != 0) {
        return true;
    }
    if (!self->reading && !resume(self, op, err)) {
        return false;
    }
    self->draws =
        (struct store_draws){op, self->read.view, index_table(self->collection, self->run.plan->accesses->index),
                             collection_size(self->collection).documents, wanted};
    bool is_own = self->read.borrowers == NULL;
    if (!store_prepare_draws(&self->draws, err) || (is_own && !store_can_draw(&self->draws) && !renew(self, op, err))) {
        return false;
    }
    self->draws.view = self->read.view;
    *can = self->read.schema == self->schema && store_can_draw(&self->draws);
    return true;
}

bool find_draw(struct source *source, struct operation *op, uint64_t random, struct row *out, struct error *err) {
    struct plan_source *self = (struct plan_source *)source;
    int64_t docs_before = op->counts.docs_examined;
    bool ok = run_draw(&self->run, &self->read, &self->draws, random, out, err);
    self->docs_examined += op->counts.docs_examined - docs_before;
    self->origin.operation_id = op->status.id;
    out->origin = &self->origin;
    source->returned += !row_is_end(*out);
    return ok;
}

void find_end_draws(struct source *source) {
    run_pause(&((struct plan_source *)source)->run);
}

void find_forbid_repeats(struct source *source) {
    if (series_source_under(source) != NULL) {
        series_source_forbid_repeats(series_source_under(source));
    }
    struct plan_source *self = (struct plan_source *)plan_source_under(source);
    if (self != NULL && self->collection != NULL) {
        const struct plan *plan = &self->choice.winner;
        const struct access *only = plan->access_count == 1 ? plan->accesses : NULL;
        self->keeps_snapshot = only == NULL || (only->index != NULL && !only->index->primary);
    }
}

bool find_keeps_wanted_snapshot(const struct source *source) {
    const struct plan_source *self = plan_source_under(source);
    if (self == NULL) {
        return series_source_under(source) != NULL && series_source_keeps_wanted_snapshot(series_source_under(source));
    }
    return self->reading && self->keeps_snapshot && read_should_renew(&self->read);
}

const char *find_summary(const struct source *source, struct arena *arena) {
    const struct plan_source *self = plan_source_under(source);
    if (self == NULL) {
        return series_source_under(source) != NULL ? series_source_summary(series_source_under(source), arena) : NULL;
    }
    return self->collection == NULL ? "EOF" : plan_summary(&self->choice.winner, arena);
}

struct operation_counts find_work(const struct source *source) {
    const struct plan_source *self = plan_source_under(source);
    if (self == NULL || self->collection == NULL) {
        return series_source_under(source) != NULL ? series_source_work(series_source_under(source))
                                                   : (struct operation_counts){0};
    }
    return (struct operation_counts){.keys_examined = run_keys_examined(&self->run),
                                     .docs_examined = self->docs_examined};
}

void find_explain_choice(const struct source *source, struct builder *out) {
    const struct plan_source *self = plan_source_under(source);
    struct plan_choice choice = self != NULL ? self->choice : (struct plan_choice){0};
    builder_add(out, "parsedQuery", value_document(self != NULL ? self->filter : document_empty()));
    builder_open_array(out, "rejectedPlans");
    for (size_t i = 0; i < choice.rejected_count; i++) {
        builder_open_document(out, NULL);
        plan_describe(&choice.rejected[i], NULL, 0, out);
        builder_close(out);
    }
    builder_close(out);
    builder_add(out, "trialKeysExamined", value_integer(choice.trial.keys_examined));
    builder_add(out, "trialDocsExamined", value_integer(choice.trial.docs_examined));
}
