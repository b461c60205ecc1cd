#include "data/census.h"

#include "data/dates.h"
#include "data/entry.h"
#include "data/sweep.h"
#include "store/compact.h"

enum {
    ENTRIES_A_SNAPSHOT = 65536,
    ENTRIES_A_BIN_MIN = 16,
    FETCH_COST = 16,          /* In entries. */
    FILE_BYTES_AN_ENTRY = 16, /* About what one takes, compressed. */
};

struct census {
    struct operation *op;
    struct collection *collection;
    const struct index *index;
    struct census_bin *bins;
    size_t count;

    struct arena arena;   /* For one snapshot. */
    struct arena scratch; /* For one document. */
    struct buffer resume; /* The key to go on from; empty at the end. */
    size_t at;            /* The bin that is being counted, */
    int64_t read_in_bin;  /* and its entries so far. */
    int64_t entries_left;
};

/* A document with several dates counts at the earliest. */
static bool count_entry(struct census *census, struct store_item item, int64_t date_ms, struct error *err) {
    const struct index *index = census->index;
    census->read_in_bin++;
    census->entries_left--;
    census->op->counts.keys_examined++;
    if (!index->primary && entry_is_multikey(item.value)) {
        struct slice document;
        arena_reset(&census->scratch);
        census->entries_left -= FETCH_COST;
        if (!store_get(store_latest(census->collection->engine->store), documents_table(census->collection),
                       slice_after(item.key, KEY_DATE_SIZE), &census->scratch, &document, err)) {
            return false;
        }
        if (document.size == 0 || entries_earliest_date(index, document) != date_ms) {
            return true;
        }
    }
    struct census_bin *bin = &census->bins[census->at];
    bin->first_ms = min_int64(bin->first_ms, index_deadline_of_date(index, date_ms));
    bin->documents++;
    bin->bytes += index->primary ? (int64_t)item.value.size : entry_document_size(item.value);
    return true;
}

/* Moves on to the entry's bin, and tells whether enough of that has been read. */
static bool has_read_enough(struct census *census, int64_t date_ms) {
    for (; index_deadline_of_date(census->index, date_ms) > census->bins[census->at].end_ms; census->at++) {
        census->read_in_bin = 0;
    }
    return (census->entries_left <= 0 && census->read_in_bin >= ENTRIES_A_BIN_MIN) ||
           (census->at == census->count - 1 && census->bins[census->at].documents > 0);
}

static bool count_some(struct census *census, struct error *err) {
    const struct index *index = census->index;
    arena_reset(&census->arena);
    struct store_range range = index_dates_from(census->collection, index, INT64_MIN, &census->arena);
    range.lower = buffer_slice(&census->resume);
    struct store_iterator *iterator =
        store_iterate(store_latest(census->collection->engine->store), range, STORE_FORWARD_ONCE);
    census->resume.size = 0;
    struct store_item item;
    int64_t date_ms = 0;
    bool ok = true;
    for (size_t read = 0; ok && (ok = operation_check(census->op, err) && store_next(iterator, &item, err)) &&
                          key_read_date(item.key, &date_ms);
         read++) {
        if (read == ENTRIES_A_SNAPSHOT) {
            buffer_set(&census->resume, item.key);
            break;
        }
        if (!has_read_enough(census, date_ms)) {
            ok = count_entry(census, item, date_ms, err);
            continue;
        }
        struct census_bin *bin = &census->bins[census->at];
        bin->estimated = true;
        if (bin->end_ms == DEADLINE_NEVER) {
            break;
        }
        store_seek(iterator, index_date_key(index, index_date_of_deadline(index, bin->end_ms) + 1, &census->arena));
    }
    store_iterator_close(iterator);
    return ok;
}

static int64_t file_bytes(struct census *census, int64_t first_ms, int64_t last_ms) {
    struct store_range range =
        index_deadlines_between(census->collection, census->index, first_ms, last_ms, &census->arena);
    return store_range_bytes(census->collection->engine->store, range);
}

/* Shares the documents that have not been counted among the unfinished bins, by their bytes in table files. */
static void estimate(struct census *census) {
    const struct index *index = census->index;
    struct collection *collection = census->collection;
    struct store_range undated = {.table = index_table(collection, index),
                                  .upper = index_date_key(index, INT64_MIN, &census->arena)};
    int64_t *weights = ARENA_ARRAY(&census->arena, int64_t, census->count);
    int64_t total_weight = store_range_bytes(collection->engine->store, undated);
    int64_t uncounted = collection->documents;
    for (size_t i = 0; i < census->count; i++) {
        const struct census_bin *bin = &census->bins[i];
        if (bin->estimated && bin->documents > 0) {
            weights[i] = 1 + file_bytes(census, bin->first_ms, bin->end_ms);
        }
        total_weight += weights[i];
        uncounted -= bin->documents;
    }
    if (index->filter != NULL || index->sparse) {
        uncounted = min_int64(uncounted, total_weight / FILE_BYTES_AN_ENTRY);
    }
    for (size_t i = 0; uncounted > 0 && i < census->count; i++) {
        struct census_bin *bin = &census->bins[i];
        if (weights[i] > 0) {
            int64_t more = (int64_t)((double)weights[i] / (double)total_weight * (double)uncounted);
            bin->bytes += bin->bytes / bin->documents * more;
            bin->documents += more;
        }
    }
}

bool census_take(struct operation *op, struct collection *collection, const struct index *index,
                 struct census_bin *bins, size_t count, int64_t entries_max, struct error *err) {
    ASSERT(count > 0 && bins[count - 1].end_ms == DEADLINE_NEVER);
    struct census census = {.op = op,
                            .collection = collection,
                            .index = index,
                            .bins = bins,
                            .count = count,
                            .entries_left = entries_max > 0 ? entries_max : INT64_MAX};
    for (size_t i = 0; i < count; i++) {
        bins[i] = (struct census_bin){.end_ms = bins[i].end_ms, .first_ms = DEADLINE_NEVER};
    }
    int64_t earliest_ms = sweep_index_deadline(index);
    if (earliest_ms != DEADLINE_NEVER) {
        buffer_set(&census.resume, index_date_key(index, index_date_of_deadline(index, earliest_ms), &census.arena));
    }
    bool ok = true;
    while (ok && census.resume.size > 0) {
        ok = count_some(&census, err);
    }
    if (ok && census.entries_left <= 0) {
        estimate(&census);
    }
    buffer_free(&census.resume);
    arena_free(&census.scratch);
    arena_free(&census.arena);
    return ok;
}
