#include "data/ttl/histogram.h"

#include "data/schema/entry.h"
#include "data/schema/frontier.h"
#include "data/series/blocks.h"
#include "data/ttl/dates.h"
#include "data/ttl/sweep.h"
#include "store/compact.h"

enum {
    ENTRIES_A_SNAPSHOT = 65536,
    ENTRIES_A_BIN_MIN = 16,
    FETCH_COST = 16,          /* In entries. */
    FILE_BYTES_AN_ENTRY = 16, /* About what one takes, compressed. */
};

struct histogram {
    struct operation *op;
    struct collection *collection;
    const struct index *index;
    struct histogram_bin *bins;
    size_t count;

    struct store_view *view;
    struct arena arena;   /* For one snapshot. */
    struct arena scratch; /* For one document. */
    struct buffer resume; /* The key to go on from; empty at the end. */
    size_t at;            /* The bin that is being counted, */
    int64_t read_in_bin;  /* and its entries so far. */
    int64_t entries_left;
    struct codec codec;
};

static void add_to_bin(struct histogram_bin *bin, int64_t deadline_ms, int64_t documents, int64_t bytes) {
    bin->first_ms = min_int64(bin->first_ms, deadline_ms);
    bin->documents += documents;
    bin->bytes += bytes;
}

/* A block of readings is read only if it reaches into a later bin. */
static bool count_block(struct histogram *histogram, struct block_entry entry, struct error *err) {
    const struct index *index = histogram->index;
    struct histogram_bin *bin = &histogram->bins[histogram->at];
    if (index_deadline_of_date(index, entry.last_ms) <= bin->end_ms) {
        add_to_bin(bin, index_deadline_of_date(index, entry.first_ms), entry.count, entry.document_bytes);
        return true;
    }
    struct block block;
    arena_reset(&histogram->scratch);
    histogram->entries_left -= FETCH_COST;
    if (!blocks_get(histogram->collection, histogram->view, entry.key, &histogram->codec, &histogram->scratch, &block,
                    err)) {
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

/* A document with several dates counts at the earliest. */
static bool count_entry(struct histogram *histogram, struct store_item item, int64_t date_ms, struct error *err) {
    const struct index *index = histogram->index;
    histogram->read_in_bin++;
    histogram->entries_left--;
    histogram->op->counts.keys_examined++;
    if (histogram->collection->is_series) {
        return count_block(histogram, block_entry_decode(item), err);
    }
    if (!index->primary && entry_is_multikey(item.value)) {
        struct record stored;
        arena_reset(&histogram->scratch);
        histogram->entries_left -= FETCH_COST;
        if (!collection_get(histogram->collection, histogram->view, slice_after(item.key, KEY_DATE_SIZE),
                            &histogram->scratch, &stored, err)) {
            return false;
        }
        if (stored.document.size == 0 || entries_earliest_date(index, stored.document) != date_ms) {
            return true;
        }
    }
    add_to_bin(&histogram->bins[histogram->at], index_deadline_of_date(index, date_ms), 1,
               index->primary ? (int64_t)record_decode(item.value).document.size : entry_document_size(item.value));
    return true;
}

/* Moves on to the entry's bin, and tells whether enough of that has been read. */
static bool has_read_enough(struct histogram *histogram, int64_t date_ms) {
    for (; index_deadline_of_date(histogram->index, date_ms) > histogram->bins[histogram->at].end_ms; histogram->at++) {
        histogram->read_in_bin = 0;
    }
    return (histogram->entries_left <= 0 && histogram->read_in_bin >= ENTRIES_A_BIN_MIN) ||
           (histogram->at == histogram->count - 1 && histogram->bins[histogram->at].documents > 0 &&
            histogram->bins[histogram->at].first_ms <= index_deadline_of_date(histogram->index, date_ms));
}

static bool count_some(struct histogram *histogram, struct error *err) {
    const struct index *index = histogram->index;
    arena_reset(&histogram->arena);
    struct store_range range = index_dates_from(histogram->collection, index, INT64_MIN, &histogram->arena);
    range.lower = buffer_slice(&histogram->resume);
    histogram->view = store_snapshot(histogram->collection->engine->store);
    struct store_iterator *iterator = store_iterate(histogram->view, range, STORE_FORWARD_ONCE);
    histogram->resume.size = 0;
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = true;
    for (size_t read = 0; ok && (ok = operation_check(histogram->op, err) && store_next(iterator, &item, err)) &&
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

static int64_t file_bytes(struct histogram *histogram, int64_t first_ms, int64_t last_ms) {
    struct store_range range =
        index_deadlines_between(histogram->collection, histogram->index, first_ms, last_ms, &histogram->arena);
    return store_range_bytes(histogram->collection->engine->store, range);
}

/* Shares the documents that have not been counted among the unfinished bins, by their bytes in table files. */
static void estimate(struct histogram *histogram) {
    const struct index *index = histogram->index;
    struct collection *collection = histogram->collection;
    struct store_range undated = {.table = index_table(collection, index),
                                  .upper = index_date_key(index, INT64_MIN, &histogram->arena)};
    int64_t *weights = ARENA_ARRAY(&histogram->arena, int64_t, histogram->count);
    int64_t total_weight = store_range_bytes(collection->engine->store, undated);
    int64_t uncounted = collection->documents;
    for (size_t i = 0; i < histogram->count; i++) {
        const struct histogram_bin *bin = &histogram->bins[i];
        if (bin->estimated && bin->documents > 0) {
            weights[i] = 1 + file_bytes(histogram, bin->first_ms, bin->end_ms);
        }
        total_weight += weights[i];
        uncounted -= bin->documents;
    }
    if (index->filter != NULL || index->sparse) {
        uncounted = min_int64(uncounted, total_weight / FILE_BYTES_AN_ENTRY);
    }
    for (size_t i = 0; uncounted > 0 && i < histogram->count; i++) {
        struct histogram_bin *bin = &histogram->bins[i];
        if (weights[i] > 0) {
            int64_t more = (int64_t)((double)weights[i] / (double)total_weight * (double)uncounted);
            bin->bytes += bin->bytes / bin->documents * more;
            bin->documents += more;
        }
    }
}

bool histogram_take(struct operation *op, struct collection *collection, const struct index *index,
                    struct histogram_bin *bins, size_t count, int64_t entries_max, struct error *err) {
    ASSERT(count > 0 && bins[count - 1].end_ms == DEADLINE_NEVER);
    struct histogram histogram = {.op = op,
                                  .collection = collection,
                                  .index = index,
                                  .bins = bins,
                                  .count = count,
                                  .entries_left = entries_max > 0 ? entries_max : INT64_MAX};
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
    if (ok && histogram.entries_left <= 0) {
        estimate(&histogram);
    }
    buffer_free(&histogram.resume);
    codec_free(&histogram.codec);
    arena_free(&histogram.scratch);
    arena_free(&histogram.arena);
    return ok;
}
