#include "data/read/readings.h"

#include "base/memory.h"
#include "data/series/blocks.h"
#include "data/ttl/dates.h"

void readings_open(struct readings *out, struct read *read, bool backward) {
    *out = (struct readings){.read = read};
    segments_open(&out->segments, read->collection, read->view, backward);
}

void readings_close(struct readings *readings) {
    segments_close(&readings->segments);
    arena_free(&readings->scratch);
}

static int64_t first_live_ms(const struct read *read, int64_t lifetime_ms) {
    return lifetime_ms < 0 || read->horizon_ms == HORIZON_NONE ? INT64_MIN
                                                               : add_saturating(read->horizon_ms, 1 - lifetime_ms);
}

int64_t readings_earliest_ms(const struct read *read) {
    const struct index *own = read->schema->indexes;
    return first_live_ms(read, index_expires(own) ? index_deadline_of_date(own, 0) : -1);
}

void readings_enter(struct readings *readings, struct instant from, struct instant to) {
    struct segments *segments = &readings->segments;
    readings->lifetime_ms =
        label_lifetime_ms(readings->read->schema, buffer_slice(&segments->label), &readings->scratch);
    struct instant live = {first_live_ms(readings->read, readings->lifetime_ms), 0};
    segments->from = instant_compare(from, live) > 0 ? from : live;
    segments->to = to;
}

int64_t readings_deadline(const struct readings *readings, int64_t time_ms) {
    return readings->lifetime_ms < 0 ? DEADLINE_NEVER : add_saturating(time_ms, readings->lifetime_ms);
}

struct slice readings_record(const struct readings *readings, struct instant at, struct buffer *out) {
    buffer_set(out, buffer_slice(&readings->segments.key));
    key_add_instant(out, at);
    return buffer_slice(out);
}

static bool get_exactly(struct read *read, struct slice segment, struct instant at, struct buffer *out,
                        struct error *err) {
    struct readings readings;
    struct block_range range = {0};
    readings_open(&readings, read, false);
    bool ok = segments_seek(&readings.segments, segment, err);
    if (ok && slice_equal(buffer_slice(&readings.segments.key), segment)) {
        readings_enter(&readings, at, at);
        ok = segments_read(&readings.segments, &range, err);
    }
    if (ok && range.block != NULL) {
        block_reading(range.block, read->schema->series, range.first, NULL, out);
        ok = block_check(range.block, err);
    }
    readings_close(&readings);
    return ok;
}

bool readings_get(struct read *read, struct slice record, struct arena *arena, struct slice *document,
                  struct error *err) {
    struct buffer found = {.arena = arena};
    struct instant at = key_read_instant(record);
    /* SEGMENT-2: it may have lost its tie since. */
    bool ok = get_exactly(read, segment_of_record(record), at, &found, err) &&
              (found.size > 0 || at.tie == 0 ||
               get_exactly(read, segment_of_record(record), (struct instant){at.ms, 0}, &found, err));
    *document = buffer_slice(&found);
    return ok;
}

/* A series that several indexes cover is counted in the first of those with the least lifetime. */
static bool count_expired(struct read *read, const struct index *index, struct block_entry entry, struct codec *codec,
                          struct arena *arena, int64_t *out, struct error *err) {
    struct instant last = {index_date_of_deadline(index, read->horizon_ms), UINT64_MAX};
    *out = entry.count;
    if (entry.last_ms <= last.ms && !scan_needs_documents(read->schema, index)) {
        return true;
    }
    struct block block;
    if (!blocks_get(read->collection, read->view, entry.key, codec, arena, &block, err)) {
        return false;
    }
    bool decides = label_deciding_index(read->schema, block.header.label, arena) == index;
    *out = decides ? (int64_t)block_rank(&block, last, true) : 0;
    return block_check(&block, err);
}

bool readings_subtract_expired(struct read *read, const struct index *index, int64_t *count, struct error *err) {
    struct store_range range = index_deadlines_between(
        read->collection, index, min_int64(read->frontier_ms, read->horizon_ms), read->horizon_ms, &read->op->arena);
    struct store_iterator *iterator = store_iterate(read->view, range, STORE_FORWARD);
    struct arena arena = {0};
    struct codec codec = {0};
    struct store_item item;
    bool ok = store_next(iterator, &item, err);
    for (int64_t expired = 0; ok && item.key.data != NULL; *count -= expired) {
        arena_reset(&arena);
        ok = operation_check(read->op, err) &&
             count_expired(read, index, block_entry_decode(item), &codec, &arena, &expired, err) &&
             store_next(iterator, &item, err);
    }
    store_iterator_close(iterator);
    codec_free(&codec);
    arena_free(&arena);
    return ok;
}

struct readings_scan {
    struct readings readings;
    struct buffer lower;
    bool has_begun;
    struct block_range range;
    struct buffer record, document;
};

struct readings_scan *readings_scan_open(struct read *read, struct slice lower) {
    struct readings_scan *scan = memory_zeroed(sizeof *scan);
    readings_open(&scan->readings, read, false);
    buffer_set(&scan->lower, lower);
    return scan;
}

void readings_scan_close(struct readings_scan *scan) {
    if (scan != NULL) {
        readings_close(&scan->readings);
        buffer_free(&scan->lower);
        buffer_free(&scan->record);
        buffer_free(&scan->document);
        free(scan);
    }
}

/* A position may be a record key, or have a byte more. Less than its segment finds both. */
static bool begin_scan(struct readings_scan *scan, struct error *err) {
    size_t size = scan->lower.size > INSTANT_KEY_SIZE ? scan->lower.size - INSTANT_KEY_SIZE - 1 : 0;
    scan->has_begun = true;
    return segments_seek(&scan->readings.segments, slice_of(scan->lower.data, size), err);
}

static bool load_range(struct readings_scan *scan, struct error *err) {
    struct segments *segments = &scan->readings.segments;
    bool ok = scan->has_begun || begin_scan(scan, err);
    while (ok && scan->range.first == scan->range.end && segments->key.size > 0) {
        ok = segments_read(segments, &scan->range, err) && (scan->range.block != NULL || segments_next(segments, err));
    }
    return ok;
}

bool readings_scan_next(struct readings_scan *scan, struct slice *record, struct slice *document, struct error *err) {
    struct read *read = scan->readings.read;
    do {
        *record = *document = (struct slice){0};
        bool ok = load_range(scan, err);
        if (!ok || scan->range.block == NULL) {
            return ok;
        }
        *record =
            readings_record(&scan->readings, block_instant(scan->range.block, scan->range.first++), &scan->record);
    } while (slice_compare(*record, buffer_slice(&scan->lower)) < 0);
    struct slice reading =
        block_reading(scan->range.block, read->schema->series, scan->range.first - 1, NULL, &scan->document);
    read->op->counts.docs_examined++;
    *document = deadline_has_passed(schema_deadline(read->schema, reading), read->horizon_ms) ? *document : reading;
    return block_check(scan->range.block, err);
}
