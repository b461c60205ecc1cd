#include "data/ttl/estimate.h"

#include "data/ttl/dates.h"
#include "store/compact.h"

enum { FILE_BYTES_AN_ENTRY = 16 }; /* About what one takes, compressed. */

struct amount {
    double documents, bytes;
};

/* How much of the dates from first_ms to last_ms lies from from_ms to to_ms. */
static double share_within(int64_t first_ms, int64_t last_ms, int64_t from_ms, int64_t to_ms) {
    double overlap_ms = (double)min_int64(last_ms, to_ms) - (double)max_int64(first_ms, from_ms) + 1;
    return overlap_ms > 0 ? overlap_ms / ((double)last_ms - (double)first_ms + 1) : 0;
}

/* What the buckets have of the deadlines from first_ms to last_ms, both included. */
static struct amount amount_between(const struct index *index, struct date_summary summary, int64_t first_ms,
                                    int64_t last_ms) {
    int64_t from_ms = index_date_of_deadline(index, first_ms);
    int64_t to_ms = index_date_of_deadline(index, last_ms);
    struct amount sum = {0};
    for (size_t i = 0; i < summary.count && summary.buckets[i].first_ms <= to_ms; i++) {
        const struct date_bucket *bucket = &summary.buckets[i];
        double documents = (double)bucket->documents * share_within(bucket->first_ms, bucket->last_ms, from_ms, to_ms);
        sum.documents += documents;
        sum.bytes += documents * (double)bucket->bytes / (double)bucket->documents;
    }
    return sum;
}

/* The summary is from a while ago. Since then, most likely, its earliest documents have been removed and later ones
 * have been written. So it counts from the first deadline that is left, and what it then lacks is spread over the dates
 * that follow its own. Where that does not explain the difference, it is scaled. */
static bool estimate_from_summary(const struct index_reading *reading, struct date_summary summary,
                                  struct histogram_bin *bins, size_t count, struct error *err) {
    const struct index *index = reading->index;
    int64_t earliest_ms = DEADLINE_NEVER;
    int64_t latest_ms = 0;
    for (size_t i = 0; i < count; i++) {
        earliest_ms = min_int64(earliest_ms, bins[i].first_ms);
    }
    if (!histogram_last_deadline(reading, DEADLINE_NEVER - 1, &latest_ms, err)) {
        return false;
    }
    struct amount left = amount_between(index, summary, earliest_ms, DEADLINE_NEVER);
    struct date_bucket later = {
        .first_ms =
            max_int64(summary.buckets[summary.count - 1].last_ms + 1, index_date_of_deadline(index, earliest_ms)),
        .last_ms = index_date_of_deadline(index, latest_ms),
        .documents = summary.documents - (int64_t)left.documents,
    };
    struct date_summary since = {.buckets = &later, .count = later.documents > 0 && later.first_ms <= later.last_ms};
    double scale = since.count == 0 && left.documents >= 1 ? (double)summary.documents / left.documents : 1;
    for (struct histogram_bin *bin = bins; bin < bins + count - 1; bin++) {
        if (bin->estimated) {
            int64_t from_ms = bin > bins ? max_int64(bin[-1].end_ms + 1, earliest_ms) : earliest_ms;
            struct amount known = amount_between(index, summary, from_ms, bin->end_ms);
            double added = amount_between(index, since, from_ms, bin->end_ms).documents;
            double mean_bytes = known.documents >= 1 ? known.bytes / known.documents
                                                     : (double)bin->bytes / (double)max_int64(bin->documents, 1);
            bin->documents = max_int64(bin->documents, (int64_t)(known.documents * scale + added + 0.5));
            bin->bytes = max_int64(bin->bytes, (int64_t)(mean_bytes * (double)bin->documents));
        }
    }
    return true;
}

static int64_t weight_of(const struct index_reading *reading, struct store_range range) {
    struct store *store = reading->collection->engine->store;
    return store_range_bytes(store, range) + store_range_unflushed(store, range).writes * FILE_BYTES_AN_ENTRY;
}

/* Shares the documents that have not been counted among the unfinished bins and the entries that are no dates. */
static void estimate_from_sizes(const struct index_reading *reading, struct histogram_bin *bins, size_t count,
                                struct arena *arena) {
    const struct index *index = reading->index;
    struct collection *collection = reading->collection;
    struct store_range dates = index_dates_from(collection, index, INT64_MIN, arena);
    int64_t *weights = ARENA_ARRAY(arena, int64_t, count);
    int64_t total_weight = weight_of(reading, (struct store_range){dates.table, .upper = dates.lower}) +
                           weight_of(reading, (struct store_range){dates.table, .lower = dates.upper});
    int64_t uncounted = collection->documents;
    for (size_t i = 0; i < count; i++) {
        if (bins[i].estimated && bins[i].documents > 0) {
            weights[i] = 1 + weight_of(reading, index_deadlines_between(collection, index, bins[i].first_ms,
                                                                        bins[i].end_ms, arena));
        }
        total_weight += weights[i];
        uncounted -= bins[i].documents;
    }
    if (index->filter != NULL || index->sparse) {
        uncounted = min_int64(uncounted, total_weight / FILE_BYTES_AN_ENTRY);
    }
    for (size_t i = 0; uncounted > 0 && i < count; i++) {
        if (weights[i] > 0) {
            int64_t more = (int64_t)((double)weights[i] / (double)total_weight * (double)uncounted);
            bins[i].bytes += bins[i].bytes / bins[i].documents * more;
            bins[i].documents += more;
        }
    }
}

bool estimate_bins(const struct index_reading *reading, struct histogram_bin *bins, size_t count, struct error *err) {
    bool is_needed = false;
    for (size_t i = 0; i < count - 1; i++) {
        /* A block of readings that was passed over may reach into any later bin. */
        bins[i].estimated |= is_needed && reading->collection->is_series;
        is_needed |= bins[i].estimated;
    }
    struct arena arena = {0};
    struct date_summary summary = {0};
    bool ok = !is_needed || statistics_of_dates(reading, &arena, &summary, err);
    if (ok && summary.count > 0) {
        ok = estimate_from_summary(reading, summary, bins, count, err);
    } else if (ok && is_needed) {
        estimate_from_sizes(reading, bins, count, &arena);
    }
    arena_free(&arena);
    return ok;
}
