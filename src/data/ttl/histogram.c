#include "data/ttl/histogram.h"

#include "data/schema/frontier.h"
#include "data/series/blocks.h"
#include "data/ttl/dates.h"
#include "data/ttl/estimate.h"

enum {
    ENTRIES_A_SNAPSHOT = 65536,
    ENTRIES_A_BIN_MIN = 16,
    FETCH_COST = 16, /* In entries. */
};

struct histogram {
    const struct index_reading *reading;
    struct histogram_bin *bins;
    size_t count;

    struct store_view *view;
    struct arena arena;   /* For one snapshot. */
    struct arena scratch; /* For one document. */
    struct buffer resume; /* The key to go on from; empty at the end. */
    size_t at;            /* The bin that is being counted, */
    int64_t read_in_bin;  /* and its entries so far. */
    int64_t entries_left;
    struct seen seen;
    struct codec codec;
};

static void add_to_bin(struct histogram_bin *bin, int64_t deadline_ms, int64_t documents, int64_t bytes) {
    bin->first_ms = min_int64(bin->first_ms, deadline_ms);
    bin->documents += documents;
    bin->bytes += bytes;
}

/* A block of readings is read only if it reaches into a later bin. */
static bool count_block(struct histogram *histogram, struct block_entry entry, struct error *err) {
    const struct index *index = histogram->reading->index;
    struct histogram_bin *bin = &histogram->bins[histogram->at];
    if (index_deadline_of_date(index, entry.last_ms) <= bin->end_ms) {
        add_to_bin(bin, index_deadline_of_date(index, entry.first_ms), entry.count, entry.document_bytes);
        return true;
    }
    struct block block;
    arena_reset(&histogram->scratch);
    histogram->entries_left -= FETCH_COST;
    if (!blocks_get(histogram->reading->collection, histogram->view, entry.key, &histogram->codec, &histogram->scratch,
                    &block, err)) {
        return false;
    }
    for (size_t row = 0; row < block.header.count; row++) {
        int64_t deadline_ms = index_deadline_of_date(index, block_times(&block)[row]);
        while (deadline_ms > bin->end_ms) {
            bin++;
        }
        add_to_bin(bin, deadline_ms, 1, entry.document_bytes / entry.count);
    }
    return block_check(&block, err);
}

static bool count_entry(struct histogram *histogram, struct store_item item, int64_t date_ms, struct error *err) {
    const struct index *index = histogram->reading->index;
    histogram->read_in_bin++;
    histogram->entries_left--;
    histogram->reading->op->counts.keys_examined++;
    if (histogram->reading->collection->is_series) {
        return count_block(histogram, block_entry_decode(item), err);
    }
    if (dated_is_repeat(index, item, &histogram->seen)) {
        return true;
    }
    int64_t cost = 0;
    bool counts = false;
    bool ok =
        statistics_counts_entry(histogram->reading, histogram->view, item, &histogram->scratch, &cost, &counts, err);
    histogram->entries_left -= cost;
    if (ok && counts) {
        add_to_bin(&histogram->bins[histogram->at], index_deadline_of_date(index, date_ms), 1,
                   dated_document_size(index, item));
    }
    return ok;
}

/* Moves on to the entry's bin, and tells whether enough of that has been read. */
static bool has_read_enough(struct histogram *histogram, int64_t date_ms) {
    for (; index_deadline_of_date(histogram->reading->index, date_ms) > histogram->bins[histogram->at].end_ms;
         histogram->at++) {
        histogram->read_in_bin = 0;
    }
    return (histogram->entries_left <= 0 && histogram->read_in_bin >= ENTRIES_A_BIN_MIN) ||
           (histogram->at == histogram->count - 1 && histogram->bins[histogram->at].documents > 0 &&
            histogram->bins[histogram->at].first_ms <= index_deadline_of_date(histogram->reading->index, date_ms));
}

static bool count_some(struct histogram *histogram, struct error *err) {
    const struct index *index = histogram->reading->index;
    arena_reset(&histogram->arena);
    struct store_range range = index_dates_from(histogram->reading->collection, index, INT64_MIN, &histogram->arena);
    range.lower = buffer_slice(&histogram->resume);
    histogram->view = store_snapshot(histogram->reading->collection->engine->store);
    struct store_iterator *iterator = store_iterate(histogram->view, range, STORE_FORWARD_ONCE);
    histogram->resume.size = 0;
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = true;
    for (size_t read = 0;
         ok && (ok = operation_check(histogram->reading->op, err) && store_next(iterator, &item, err)) &&
         key_read_date(item.key, &date_ms);
         read++) {
        if (read == ENTRIES_A_SNAPSHOT) {
            buffer_set(&histogram->resume, item.key);
            break;
        }
        if (!has_read_enough(histogram, date_ms)) {
            ok = count_entry(histogram, item, date_ms, err);
            continue;
        }
        struct histogram_bin *bin = &histogram->bins[histogram->at];
        bin->estimated = true;
        if (bin->end_ms == DEADLINE_NEVER) {
            break;
        }
        store_seek(iterator, index_date_key(index, index_date_of_deadline(index, bin->end_ms) + 1, &histogram->arena));
    }
    store_iterator_close(iterator);
    store_view_close(histogram->view);
    return ok;
}

bool histogram_take(const struct index_reading *reading, struct histogram_bin *bins, size_t count, struct error *err) {
    ASSERT(count > 0 && bins[count - 1].end_ms == DEADLINE_NEVER);
    const struct index *index = reading->index;
    struct histogram histogram = {.reading = reading,
                                  .bins = bins,
                                  .count = count,
                                  .entries_left = reading->entries_max > 0 ? reading->entries_max : INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        bins[i] = (struct histogram_bin){.end_ms = bins[i].end_ms, .first_ms = DEADLINE_NEVER};
    }
    int64_t earliest_ms = frontier_of_index(index);
    if (earliest_ms != DEADLINE_NEVER) {
        buffer_set(&histogram.resume,
                   index_date_key(index, index_date_of_deadline(index, earliest_ms), &histogram.arena));
    }
    bool ok = true;
    while (ok && histogram.resume.size > 0) {
        ok = count_some(&histogram, err);
    }
    buffer_free(&histogram.resume);
    seen_free(&histogram.seen);
    codec_free(&histogram.codec);
    arena_free(&histogram.scratch);
    arena_free(&histogram.arena);
    return ok && estimate_bins(reading, bins, count, err);
}

bool histogram_count_until(const struct index_reading *reading, int64_t until_ms, int64_t *out, struct error *err) {
    struct histogram_bin bins[] = {{.end_ms = until_ms}, {.end_ms = DEADLINE_NEVER}};
    bool ok = frontier_of_index(reading->index) > until_ms || histogram_take(reading, bins, COUNT_OF(bins), err);
    *out = bins[0].documents;
    return ok;
}

bool histogram_last_deadline(const struct index_reading *reading, int64_t until_ms, int64_t *out, struct error *err) {
    const struct index *index = reading->index;
    int64_t earliest_ms = frontier_of_index(index);
    *out = INT64_MIN;
    if (earliest_ms > until_ms) {
        return true;
    }
    struct arena arena = {0};
    struct store_view *view = store_snapshot(reading->collection->engine->store);
    struct store_iterator *iterator = store_iterate(
        view, index_deadlines_between(reading->collection, index, earliest_ms, until_ms, &arena), STORE_BACKWARD);
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = store_next(iterator, &item, err);
    if (ok && key_read_date(item.key, &date_ms)) {
        date_ms = reading->collection->is_series ? block_entry_decode(item).last_ms : date_ms;
        *out = min_int64(index_deadline_of_date(index, date_ms), until_ms);
    }
    store_iterator_close(iterator);
    store_view_close(view);
    arena_free(&arena);
    return ok;
}
