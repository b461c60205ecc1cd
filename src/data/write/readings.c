#include "data/write/readings.h"

#include "base/key_table.h"
#include "data/core/serial.h"
#include "data/series/pack.h"
#include "doc/bucket/bucket.h"

enum { ATTEMPT_READINGS_MAX = 16384 };

/* The new readings of one segment. */
struct arrivals {
    struct slice label;
    int64_t lifetime_ms;
    struct buffer measurements;
};

/* New readings, sorted into segments. It lives in the commit's arena. */
struct intake {
    struct writer *writer;
    struct key_table segments; /* By label and partition. */
    struct buffer key;
    struct buffer fields; /* Growing leaves the earlier ones where they are. */
};

static struct intake intake_new(struct writer *writer) {
    struct arena *arena = &writer->commit.arena;
    return (struct intake){writer, {.arena = arena}, {.arena = arena}, {.arena = arena}};
}

static struct arrivals *arrivals_for(struct intake *intake, int64_t time_ms) {
    struct commit *commit = &intake->writer->commit;
    size_t label_size = intake->key.size;
    key_add_partition(&intake->key, partition_of(commit->schema->series, time_ms));
    const struct key_entry *known = key_table_find(&intake->segments, buffer_slice(&intake->key));
    if (known != NULL) {
        return known->value;
    }
    struct arrivals *arrivals = ARENA_NEW(&commit->arena, struct arrivals);
    key_table_add(&intake->segments, buffer_slice(&intake->key), arrivals);
    arrivals->label = slice_of(intake->segments.last->key, label_size);
    arrivals->lifetime_ms = label_lifetime_ms(commit->schema, arrivals->label, &commit->arena);
    arrivals->measurements.arena = &commit->arena;
    return arrivals;
}

/* A reading that fits in no bucket would stop every dump of its collection. One that fits also has room for the _id
 * that an archive gives it. */
static bool check_fits_bucket(struct slice reading, struct slice label, struct error *err) {
    enum { SURELY_FITS_SIZE = MIB };
    size_t size = reading.size > SURELY_FITS_SIZE ? bucket_size_of_one(reading, label.size - document_empty().size) : 0;
    return size <= DOCUMENT_SIZE_MAX ||
           error_set(err, ERROR_BSON_OBJECT_TOO_LARGE,
                     "the reading would take %zu bytes in a dump, which has all but its meta field three times; the "
                     "limit is %d",
                     size, DOCUMENT_SIZE_MAX);
}

static enum step intake_add(struct intake *intake, struct slice document, bool sorts_label, struct error *err) {
    struct writer *writer = intake->writer;
    size_t start = intake->fields.size;
    int64_t time_ms = 0;
    intake->key.size = 0;
    if (!writer_check_limits(document, err) ||
        !timeseries_split(writer->commit.schema->series, document, sorts_label, &time_ms, &intake->key, &intake->fields,
                          err) ||
        !check_fits_bucket(document, buffer_slice(&intake->key), err)) {
        return STEP_FAILED;
    }
    struct arrivals *arrivals = arrivals_for(intake, time_ms);
    if (arrivals->lifetime_ms >= 0 && !writer_touch_new(writer, add_saturating(time_ms, arrivals->lifetime_ms))) {
        return STEP_RETRY;
    }
    *BUFFER_PUSH(&arrivals->measurements, struct measurement) = (struct measurement){
        {time_ms, serial_take(&writer->commit)}, slice_after(buffer_slice(&intake->fields), start)};
    return STEP_DONE;
}

static bool intake_stage(struct intake *intake, struct error *err) {
    struct commit *commit = &intake->writer->commit;
    size_t size_before = store_batch_size(commit->batch);
    bool ok = true;
    for (const struct key_entry *entry = intake->segments.first; ok && entry != NULL; entry = entry->next) {
        struct arrivals *arrivals = entry->value;
        struct measurement *items = BUFFER_ITEMS(&arrivals->measurements, struct measurement);
        size_t count = BUFFER_COUNT(&arrivals->measurements, struct measurement);
        buffer_set(&intake->key, slice_of(entry->key + arrivals->label.size, PARTITION_KEY_SIZE));
        key_add_series(&intake->key, arrivals->label);
        measurements_sort(items, count);
        ok = blocks_put(commit, NULL, buffer_slice(&intake->key), arrivals->label, items, count, err);
    }
    intake->writer->row_bytes += (int64_t)(store_batch_size(commit->batch) - size_before);
    intake->segments = (struct key_table){.arena = &commit->arena};
    return ok;
}

static bool begin(struct writer *writer, struct error *err) {
    return commit_begin(&writer->commit, err) && writer_raise_highest(&writer->commit, (struct slice){0}, NULL, err);
}

enum step readings_insert(struct writer *writer, const struct slice *documents, size_t count, struct error *err) {
    struct commit *commit = &writer->commit;
    commit->lock.touches_ms = writer->wants.touches_ms;
    if (!begin(writer, err)) {
        return STEP_FAILED;
    }
    struct intake intake = intake_new(writer);
    size_t end = min_size(count, writer->committed.documents + ATTEMPT_READINGS_MAX);
    size_t bytes_max = writer_attempt_bytes(writer);
    enum step step = operation_check_now(commit->op, err) ? STEP_DONE : STEP_FAILED;
    for (size_t bytes = 0; step == STEP_DONE && writer->staged.documents < end && bytes < bytes_max;) {
        struct slice document = documents[writer->staged.documents];
        step = intake_add(&intake, document, true, err);
        writer->staged.documents += step == STEP_DONE;
        bytes += document.size;
    }
    return intake_stage(&intake, err) && writer_flush(writer, err) ? step : STEP_FAILED;
}

/* The block that is being changed. What is staged cannot be read, so each is committed before the next is read. */
struct editor {
    struct writer *writer;
    struct intake intake; /* Changed readings, which may belong to another series now. */
    struct codec codec;
    struct slice packed_segment; /* Its rows have been packed, so each of its readings has one place. */

    struct arena arena;
    struct store_item block; /* Its key is empty if there is none. */
    struct slice label;
    struct measurement *items; /* One that has been taken out has no fields. */
    size_t count;
    bool is_changed;
    struct buffer reading;
};

static bool finish_block(struct editor *editor, struct error *err) {
    struct commit *commit = &editor->writer->commit;
    size_t kept = 0;
    for (size_t i = 0; i < editor->count; i++) {
        editor->items[kept] = editor->items[i];
        kept += editor->items[i].fields.size > 0;
    }
    bool only_removes = editor->intake.segments.count == 0;
    bool ok = !editor->is_changed || (blocks_remove(commit, editor->block, err) &&
                                      blocks_put(commit, &editor->codec, segment_of_block(editor->block.key),
                                                 editor->label, editor->items, kept, err) &&
                                      intake_stage(&editor->intake, err));
    if (only_removes) {
        store_batch_mark_as_no_growth(commit->batch);
    }
    ok = ok && writer_flush(editor->writer, err);
    editor->block = (struct store_item){0};
    editor->count = 0;
    editor->is_changed = false;
    arena_reset(&editor->arena);
    return ok;
}

/* Makes the current block the first one that ends at or after the instant, if the segment has one. */
static bool load_block(struct editor *editor, struct slice segment, struct instant at, struct error *err) {
    struct commit *commit = &editor->writer->commit;
    bool is_packed = slice_equal(segment, editor->packed_segment);
    if (is_packed && editor->count > 0 && instant_compare(at, editor->items[0].at) >= 0 &&
        instant_compare(at, editor->items[editor->count - 1].at) <= 0) {
        return true;
    }
    if (!finish_block(editor, err) || (!is_packed && !pack_segment_fully(commit, &editor->codec, segment, err))) {
        return false;
    }
    editor->packed_segment = segment;
    struct buffer list = {.arena = &editor->arena};
    struct store_iterator *iterator = blocks_iterate(commit, REGION_PACKED, segment, at, STORE_FORWARD, &editor->arena);
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    if (ok && item.key.data != NULL) {
        editor->block =
            (struct store_item){arena_copy(&editor->arena, item.key), arena_copy(&editor->arena, item.value)};
        ok = blocks_unpack(item.value, &editor->codec, &editor->arena, &list, &editor->label, err);
    }
    store_iterator_close(iterator);
    editor->items = BUFFER_ITEMS(&list, struct measurement);
    editor->count = ok ? BUFFER_COUNT(&list, struct measurement) : 0;
    return ok;
}

/* *out is NULL if there is no such reading. */
static bool find_reading(struct editor *editor, struct slice segment, struct instant at, struct measurement **out,
                         struct error *err) {
    *out = NULL;
    if (!load_block(editor, segment, at, err)) {
        return false;
    }
    struct measurement *found = measurements_find(editor->items, editor->count, at);
    *out = found != NULL && found->fields.size > 0 ? found : NULL;
    /* SEGMENT-2: it may have lost its tie since its record key was read. */
    return found != NULL || at.tie == 0 || find_reading(editor, segment, (struct instant){at.ms, 0}, out, err);
}

static enum step modify_one(struct editor *editor, struct slice record, write_decide decide, void *context,
                            struct error *err) {
    struct writer *writer = editor->writer;
    struct commit *commit = &writer->commit;
    struct measurement *item = NULL;
    if (!operation_check(commit->op, err) ||
        !find_reading(editor, segment_of_record(record), key_read_instant(record), &item, err)) {
        return STEP_FAILED;
    }
    if (item == NULL) {
        return STEP_DONE;
    }
    editor->reading.size = 0;
    struct slice current = measurement_add_reading(commit->schema->series, editor->label, item, &editor->reading);
    int64_t deadline_ms = schema_deadline(commit->schema, current);
    if (!collection_has_expired(commit->collection, deadline_ms)) {
        commit_announce_rescue(commit, deadline_ms);
    }
    struct write_decision decision = {.action = WRITE_SKIP};
    if (!collection_has_expired(commit->collection, deadline_ms) &&
        !decide(context, current, &commit->arena, &decision, err)) {
        return STEP_FAILED;
    }
    bool moves = decision.action == WRITE_REPLACE && !slice_equal(decision.document, current);
    enum step step = moves ? intake_add(&editor->intake, decision.document, false, err) : STEP_DONE;
    if (step == STEP_DONE && (moves || decision.action == WRITE_DELETE)) {
        item->fields.size = 0;
        editor->is_changed = true;
        writer->staged.result.modified++;
    }
    writer->staged.result.matched += step == STEP_DONE && decision.action != WRITE_SKIP;
    return step;
}

enum step readings_modify(struct writer *writer, const struct slice *records, size_t count, write_decide decide,
                          void *context, struct error *err) {
    struct commit *commit = &writer->commit;
    blocks_request_lock(commit);
    if (!begin(writer, err)) {
        return STEP_FAILED;
    }
    struct editor editor = {writer, intake_new(writer)};
    size_t bytes_max = writer_attempt_bytes(writer);
    enum step step = STEP_DONE;
    do {
        step = modify_one(&editor, records[writer->staged.documents], decide, context, err);
        writer->staged.documents += step == STEP_DONE;
    } while (step == STEP_DONE && writer->staged.documents < count && commit->arena.size < bytes_max);
    if (editor.block.key.size > 0 || step != STEP_FAILED) {
        step = finish_block(&editor, err) ? step : STEP_FAILED;
    }
    codec_free(&editor.codec);
    arena_free(&editor.arena);
    buffer_free(&editor.reading);
    return step;
}
