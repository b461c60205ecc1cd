#include "query/series/source.h"

#include "data/read/origin.h"
#include "data/read/readings.h"
#include "doc/geo/near.h"
#include "doc/match/geo.h"
#include "doc/trim.h"
#include "query/geo/planner.h"
#include "query/plan/hint.h"
#include "query/series/route.h"
#include "query/series/shortcut.h"

struct series_source {
    struct source base;
    struct collection *collection;
    const struct schema *schema; /* The one that was planned on. */
    const struct timeseries *series;
    struct slice filter;
    const struct query *near_query; /* NULL unless rows are to carry their distance. */
    struct selection selection;
    int64_t from_ms, to_ms; /* The selection's range, before a read narrowed it. */
    struct route route;
    struct shortcut shortcut;
    const struct field_choice *choice; /* NULL for all fields. */
    bool gives_records;
    bool gives_runs;
    int64_t run_partition;
    bool keeps_snapshot; /* Even if the store asks for it back: see find_forbid_repeats(). */
    int64_t docs_examined;

    struct origin origin;
    struct read read;
    struct readings readings;
    bool reading, ended;

    /* Where to go on after a pause: a segment, and the readings that are left of it. */
    struct buffer segment;
    struct instant from, to;

    struct block_range range; /* What is left of the last that was read. */
    struct block_range batch; /* The readings that were last taken off that, and have been judged by the columns. */
    size_t used;              /* How many of those have been passed. */
    bool passes[BLOCK_READINGS_MAX];
    struct buffer undecided; /* The conditions that the columns could not tell, as pointers. */
    struct buffer document, record;
    struct arena scratch;
};

static bool is_backward(const struct series_source *self) {
    return self->shortcut.backward;
}

static size_t batch_size(const struct series_source *self) {
    return self->batch.end - self->batch.first;
}

static size_t next_row(const struct series_source *self) {
    return is_backward(self) ? self->batch.end - 1 - self->used : self->batch.first + self->used;
}

static bool ends_at(struct block_range range, int64_t time_ms) {
    return range.first < range.end && block_times(range.block)[range.end - 1] == time_ms;
}

/* SEGMENT-2: packing may lower a row's tie to 0. Going backward it would then be met again, unless its whole
 * millisecond is left behind. If another reading is left there, the row keeps its tie. */
static void note_position(struct series_source *self) {
    if (self->used == 0) {
        return;
    }
    struct block *block = self->batch.block;
    size_t last = is_backward(self) ? next_row(self) + 1 : next_row(self) - 1;
    struct instant at = block_instant(block, last);
    const struct segments *segments = &self->readings.segments;
    if (!is_backward(self)) {
        self->from = (struct instant){at.ms, at.tie + 1};
    } else if (at.tie > 0 && (block->header.is_packed || ends_at((struct block_range){block, 0, last}, at.ms) ||
                              ends_at(segments->packed, at.ms))) {
        self->to = (struct instant){at.ms, at.tie - 1};
    } else if (at.ms > INT64_MIN) {
        self->to = (struct instant){at.ms - 1, UINT64_MAX};
    } else {
        self->from = INSTANT_LAST;
    }
}

static void series_pause(struct source *source) {
    struct series_source *self = (struct series_source *)source;
    note_position(self);
    readings_close(&self->readings);
    read_close(&self->read);
    self->reading = false;
    self->range = self->batch = (struct block_range){0};
    self->used = 0;
}

/* Begins on the segment that the route has come to, or goes on with it after a pause. */
static void enter_segment(struct series_source *self) {
    struct slice key = buffer_slice(&self->readings.segments.key);
    self->batch = self->range = (struct block_range){0};
    self->used = 0;
    if (!self->ended && !slice_equal(key, buffer_slice(&self->segment))) {
        buffer_set(&self->segment, key);
        self->ended = !shortcut_enter(&self->shortcut, buffer_slice(&self->segment));
        self->from = (struct instant){self->selection.from_ms, 0};
        self->to = (struct instant){self->selection.to_ms, UINT64_MAX};
    }
    if (!self->ended) {
        readings_enter(&self->readings, self->from, self->to);
    }
}

static bool begin_reading(struct series_source *self, struct operation *op, struct error *err) {
    self->reading = true;
    self->selection.from_ms = max_int64(self->selection.from_ms, readings_earliest_ms(&self->read));
    readings_open(&self->readings, &self->read, is_backward(self));
    bool ok = route_begin(&self->route, op, &self->readings.segments, buffer_slice(&self->segment), &self->ended, err);
    if (ok) {
        enter_segment(self);
    }
    return ok;
}

static bool resume(struct series_source *self, struct operation *op, struct error *err) {
    bool ok = self->read.view != NULL || moment_read(self->origin.moment, op, self->collection, &self->read, err);
    if (ok ? strcmp(self->read.schema->ns, self->schema->ns) != 0 : err->code == ERROR_NAMESPACE_NOT_FOUND) {
        return error_set(err, ERROR_QUERY_PLAN_KILLED, "collection %s was dropped or renamed while it was being read",
                         self->schema->ns);
    }
    return ok && begin_reading(self, op, err);
}

/* Goes on in a new snapshot, unless it could then meet what its reader has written. */
static void give_back_wanted_snapshot(struct series_source *self) {
    struct moment *moment = self->origin.moment;
    if (self->reading && read_should_renew(&self->read) && !self->keeps_snapshot &&
        (moment == NULL || moment->written != self->collection)) {
        bool is_shared = self->read.borrowers != NULL;
        series_pause(&self->base);
        moment_end(is_shared ? moment : NULL);
    }
}

static bool load_range(struct series_source *self, struct operation *op, struct error *err) {
    struct segments *segments = &self->readings.segments;
    give_back_wanted_snapshot(self);
    bool ok = (self->reading || resume(self, op, err)) && operation_check_now(op, err);
    self->batch = (struct block_range){0};
    self->used = 0;
    while (ok && !self->ended) {
        self->range = (struct block_range){0};
        ok = shortcut_has_enough(&self->shortcut) || segments_read(segments, &self->range, err);
        if (!ok || self->range.block != NULL) {
            break;
        }
        if ((ok = route_next(&self->route, op, segments, &self->ended, err))) {
            enter_segment(self);
        }
    }
    return ok;
}

static void judge_by_columns(struct series_source *self) {
    struct match_list conditions = self->selection.on_fields;
    self->undecided.size = 0;
    memset(self->passes, true, batch_size(self));
    for (const struct match *each = conditions.items; each < conditions.items + conditions.count; each++) {
        if (!selection_test_columns(self->series, each, self->batch, self->passes)) {
            *BUFFER_PUSH(&self->undecided, const struct match *) = each;
        } else if (memchr(self->passes, true, batch_size(self)) == NULL) {
            break;
        }
    }
}

/* Makes sure that the batch has a reading left, unless the source has ended. */
static bool fill_batch(struct series_source *self, struct operation *op, struct error *err) {
    bool has_enough = shortcut_has_enough(&self->shortcut);
    if (self->ended || (self->used < batch_size(self) && !has_enough)) {
        return true;
    }
    if ((self->range.first == self->range.end || has_enough) && !load_range(self, op, err)) {
        return false;
    }
    if (self->ended) {
        series_pause(&self->base); /* A sort or group above may work for long yet. */
        return true;
    }
    size_t count = min_size(self->range.end - self->range.first, BLOCK_READINGS_MAX);
    self->batch = self->range;
    self->used = 0;
    if (is_backward(self)) {
        self->batch.first = self->range.end -= count;
    } else {
        self->batch.end = self->range.first += count;
    }
    judge_by_columns(self);
    return block_check(self->batch.block, err);
}

static void count_examined(struct series_source *self, struct operation *op, size_t count) {
    self->used += count;
    self->docs_examined += (int64_t)count;
    op->counts.docs_examined += (int64_t)count;
}

/* MATCH-4: the filter passes a reading if any of its locations is in reach, but only the nearest counts. */
static bool is_too_near(const struct series_source *self, struct slice document) {
    const struct match *near = self->near_query != NULL ? match_near(self->near_query->filter) : NULL;
    double distance = 0;
    struct value location;
    return near != NULL && near->near->min > 0 &&
           geo_near_measure_document(near->near, &near->path, document, &distance, &location) &&
           distance < near->near->min;
}

/* Builds the reading in self->document, and tests it for what is undecided. */
static bool test_row(struct series_source *self, struct operation *op, size_t row, bool *passes, struct error *err) {
    struct slice document = block_reading(self->batch.block, self->series, row, self->choice, &self->document);
    bool ok = block_check(self->batch.block, err);
    for (size_t i = 0; ok && *passes && i < BUFFER_COUNT(&self->undecided, const struct match *); i++) {
        arena_reset(&self->scratch);
        ok = match_test(BUFFER_ITEMS(&self->undecided, const struct match *)[i], document, &self->scratch, op, passes,
                        err);
    }
    *passes = ok && *passes && !is_too_near(self, document);
    return ok;
}

static struct row row_at(struct series_source *self, struct operation *op, size_t position) {
    struct row row = row_derived(buffer_slice(&self->document));
    if (self->gives_records) {
        struct instant at = block_instant(self->batch.block, position);
        row.deadline_ms = readings_deadline(&self->readings, at.ms);
        row.record = readings_record(&self->readings, at, &self->record);
        row.origin = &self->origin;
        self->origin.operation_id = op->status.id;
    }
    if (self->near_query != NULL) {
        arena_reset(&self->scratch);
        geo_annotate_near(self->near_query, &self->scratch, &row);
    }
    return row;
}

/* True once for each partition, before its first row. */
static bool begins_run(struct series_source *self) {
    int64_t previous = self->run_partition;
    self->run_partition = key_read_partition(buffer_slice(&self->segment));
    return self->run_partition != previous;
}

static bool series_next(struct source *source, struct operation *op, struct row *out, struct error *err) {
    struct series_source *self = (struct series_source *)source;
    *out = (struct row){0};
    for (bool passes = false; !passes;) {
        if (!fill_batch(self, op, err)) {
            return false;
        }
        if (self->ended || (self->gives_runs && begins_run(self))) {
            return true;
        }
        size_t row = next_row(self);
        count_examined(self, op, 1);
        passes = self->passes[row - self->batch.first];
        if (passes && !test_row(self, op, row, &passes, err)) {
            return false;
        }
        if (passes) {
            *out = row_at(self, op, row);
            shortcut_note_row(&self->shortcut, self->batch.block, row, &self->selection);
        }
    }
    return true;
}

const struct timeseries *series_source_options(const struct series_source *self) {
    return self->series;
}

bool series_source_has_batches(const struct series_source *self) {
    return !is_backward(self) && self->shortcut.quota == 0;
}

static bool take_batch(struct series_source *self, struct operation *op, struct reading_batch *out, struct error *err) {
    *out = (struct reading_batch){self->choice};
    bool ok = fill_batch(self, op, err);
    if (!ok || self->ended) {
        return ok;
    }
    bool *passes = self->passes + self->used;
    out->range = (struct block_range){self->batch.block, self->batch.first + self->used, self->batch.end};
    size_t count = out->range.end - out->range.first;
    bool needs_documents = self->undecided.size > 0 || self->near_query != NULL;
    for (size_t i = 0; ok && needs_documents && i < count; i++) {
        ok = !passes[i] || test_row(self, op, out->range.first + i, &passes[i], err);
    }
    out->passes = memchr(passes, false, count) != NULL ? passes : NULL;
    count_examined(self, op, count);
    return ok;
}

static int64_t count_matches(const struct reading_batch *batch) {
    size_t count = batch->range.end - batch->range.first;
    if (batch->passes == NULL || memchr(batch->passes, true, count) == NULL) {
        return batch->passes == NULL ? (int64_t)count : 0;
    }
    int64_t matches = 0;
    for (size_t i = 0; i < count; i++) {
        matches += batch->passes[i];
    }
    return matches;
}

bool series_source_next_batch(struct series_source *self, struct operation *op, struct reading_batch *out,
                              struct error *err) {
    bool ok = take_batch(self, op, out, err);
    self->base.returned += count_matches(out);
    return ok;
}

static bool series_drop(struct source *source, struct operation *op, int64_t count, int64_t *dropped,
                        struct error *err) {
    struct series_source *self = (struct series_source *)source;
    bool ok = true;
    while (ok && !self->ended && *dropped < count) {
        struct reading_batch batch;
        struct row row;
        if (series_source_has_batches(self) && count - *dropped >= BLOCK_READINGS_MAX) {
            ok = take_batch(self, op, &batch, err);
            *dropped += count_matches(&batch);
        } else {
            ok = series_next(source, op, &row, err);
            *dropped += !row_is_end(row);
        }
    }
    return ok;
}

static void series_close(struct source *source) {
    struct series_source *self = (struct series_source *)source;
    readings_close(&self->readings);
    read_close(&self->read);
    route_close(&self->route);
    shortcut_close(&self->shortcut);
    buffer_free(&self->segment);
    buffer_free(&self->undecided);
    buffer_free(&self->document);
    buffer_free(&self->record);
    arena_free(&self->scratch);
    schema_release(self->schema);
    collection_release(self->collection);
}

static const char *stage_name(const struct series_source *self) {
    return self->route.index != NULL ? "IXSCAN" : intervals_are_all(self->route.keys) ? "COLLSCAN" : "CLUSTERED_IXSCAN";
}

static void series_explain(const struct source *source, bool stats, struct builder *out) {
    const struct series_source *self = (const struct series_source *)source;
    const struct index *index = self->route.index;
    builder_add(out, "stage", value_text(stage_name(self)));
    builder_add(out, "keyPattern", index != NULL ? value_document(index->pattern) : value_missing());
    builder_add(out, "indexName", index != NULL ? value_text(index->name) : value_missing());
    builder_add(out, "filter", document_is_empty(self->filter) ? value_missing() : value_document(self->filter));
    builder_add(out, "direction", value_text(is_backward(self) ? "backward" : "forward"));
    builder_add(out, "readingsPerSeries",
                self->shortcut.quota > 0 ? value_integer(self->shortcut.quota) : value_missing());
    if (stats) {
        builder_add(out, "keysExamined", value_integer(self->route.keys_examined));
        builder_add(out, "docsExamined", value_integer(self->docs_examined));
    }
}

static const struct source_type series_source_type = {
    .next = series_next, .drop = series_drop, .pause = series_pause, .close = series_close, .explain = series_explain};

/* What the reader, the sort and the conditions on the fields look at. */
static const struct field_choice *choose_fields(const struct query *query, const struct selection *selection) {
    struct buffer names = {.arena = query->arena};
    bool is_known = query->needs_known && query->need_count <= KEPT_FIELDS_MAX;
    for (size_t i = 0; is_known && i < query->need_count + query->sort_count; i++) {
        const struct path *path = i < query->need_count ? &query->needs[i] : &query->sort[i - query->need_count].path;
        is_known = i < query->need_count || query->sort[i - query->need_count].metadata == METADATA_NONE;
        field_names_add(&names, is_known ? path->parts[0].name : (struct slice){0});
    }
    for (size_t i = 0; is_known && i < selection->on_fields.count; i++) {
        is_known = match_add_fields_read(&selection->on_fields.items[i], &names);
    }
    struct field_choice *choice = ARENA_NEW(query->arena, struct field_choice);
    *choice = (struct field_choice){BUFFER_ITEMS(&names, struct slice), BUFFER_COUNT(&names, struct slice)};
    return is_known ? choice : NULL;
}

static bool admit(struct query *query, const struct find_spec *spec, struct error *err) {
    if (query->tailable || query->min.size > 0 || query->max.size > 0) {
        return error_set(err, ERROR_INVALID_PIPELINE_OPERATOR,
                         "a time-series collection takes no tailable, min or max");
    }
    if (match_find_kind(query->filter, MATCH_TEXT) != NULL) {
        return error_set(err, ERROR_INDEX_NOT_FOUND, "$text needs a text index, which a time-series collection lacks");
    }
    return (spec->from_geo_near ? geo_admit_near(query, &query->metadata_given, err)
                                : match_refuse_near(query->filter, err)) &&
           (query->metadata_wanted == 0 || metadata_check_given(query->metadata_wanted, query->metadata_given, err)) &&
           hint_resolve(query, spec->hint, err);
}

bool series_source_open(struct operation *op, struct collection *collection, struct query *query,
                        const struct find_spec *spec, struct source **out, struct error *err) {
    struct series_source *self = ARENA_NEW(query->arena, struct series_source);
    if (!moment_read(spec->moment, op, collection, &self->read, err)) {
        *out = source_of_array(query->arena, document_empty());
        return err->code == ERROR_NAMESPACE_NOT_FOUND;
    }
    self->base.type = &series_source_type;
    self->collection = collection_retain(collection);
    query->schema = self->schema = schema_retain(self->read.schema);
    self->series = self->schema->series;
    self->filter = spec->filter;
    self->near_query = spec->from_geo_near ? query : NULL;
    self->origin = origin_of(&self->read, spec->moment);
    self->selection = selection_of(self->series, query->filter, query->arena);
    self->from_ms = self->selection.from_ms;
    self->to_ms = self->selection.to_ms;
    self->shortcut = shortcut_of(query);
    self->gives_runs = spec->spare_ms == 0 && shortcut_follows_sort(&self->shortcut, query);
    self->choice = choose_fields(query, &self->selection);
    self->gives_records = query->use != ROWS_SUMMARIZED || spec->needs_records;
    *out = &self->base;
    if (!admit(query, spec, err) || !route_plan(query, &self->read, &self->selection, &self->route, err)) {
        series_close(&self->base);
        return false;
    }
    return true;
}

struct series_source *series_source_of(struct source *source) {
    return source != NULL && source->type == &series_source_type ? (struct series_source *)source : NULL;
}

struct series_source *series_source_under(const struct source *chain) {
    while (chain != NULL && chain->input != NULL) {
        chain = chain->input;
    }
    return series_source_of((struct source *)chain);
}

bool series_source_has_next_run(const struct source *source) {
    return source->type == &series_source_type && !((const struct series_source *)source)->ended;
}

bool series_source_gives_records(const struct series_source *self) {
    return self->gives_records;
}

void series_source_rewind(struct series_source *self) {
    series_pause(&self->base);
    shortcut_close(&self->shortcut);
    self->shortcut = (struct shortcut){.backward = is_backward(self)};
    self->selection.from_ms = self->from_ms;
    self->selection.to_ms = self->to_ms;
    self->segment.size = 0;
    self->ended = false;
}

const char *series_source_summary(const struct series_source *self, struct arena *arena) {
    const struct index *index = self->route.index;
    return index == NULL ? stage_name(self)
                         : arena_format(arena, "IXSCAN %s", value_describe(arena, value_document(index->pattern)));
}

struct operation_counts series_source_work(const struct series_source *self) {
    return (struct operation_counts){.keys_examined = self->route.keys_examined, .docs_examined = self->docs_examined};
}

void series_source_forbid_repeats(struct series_source *self) {
    self->keeps_snapshot = true;
}

bool series_source_keeps_wanted_snapshot(const struct series_source *self) {
    return self->reading && self->keeps_snapshot && read_should_renew(&self->read);
}
