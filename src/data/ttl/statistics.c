#include "data/ttl/statistics.h"

#include "base/clock.h"
#include "data/schema/entry.h"
#include "data/schema/frontier.h"
#include "data/series/blocks.h"
#include "data/ttl/dates.h"

/* Costs are counted in entries read. */
enum {
    COST_A_SNAPSHOT = 65536,
    FETCH_COST = 16,
    FETCHED_BYTES_A_COST = 64,
    ENTRY_US = 1000 * 1000 / STATISTICS_ENTRIES_A_SECOND,
    BURST = 2 * STATISTICS_STEP_MAX,
    CHANGES_SHARE = 50, /* STATS-1 */
    /* After fewer changes than that, a pass is due once the last is this old. */
    AGE_MIN_US = 60 * 1000 * 1000,
    AGE_A_COST_US = 100,
    WAIT_MAX_US = 60 * 1000 * 1000,
    /* A bucket takes this share of the documents before it, so early deadlines are told most finely. */
    BUCKET_SHARE = 128,
    BUCKET_DOCUMENTS_MIN = 64,
    UNEVEN_BUCKET_SHARE = 8,
    /* What is read afresh for each count of the undated. */
    UNDATED_COST_MIN = 256,
    UNDATED_COST_MAX = 10 * 1000,
    FETCHES_A_DOCUMENT_MAX = 64,
    /* Of the readings of a time series. */
    SAMPLES_A_BLOCK = 64,
    SAMPLES_MAX = 32768,
    SAMPLES_KEPT = 8192,
};

struct walk {
    const struct index_reading *reading;
    enum statistics_kind kind;
    struct statistics_pass *pass;
    int64_t cost_max;
    struct store_view *view;
    struct arena scratch; /* For one document. */
    struct codec codec;
};

static int64_t fetch_cost(int64_t documents, int64_t bytes) {
    return documents * FETCH_COST + bytes / FETCHED_BYTES_A_COST;
}

static bool fetch(const struct index_reading *reading, struct store_view *view, struct slice record,
                  struct arena *scratch, int64_t *cost, struct slice *document, struct error *err) {
    struct record stored;
    arena_reset(scratch);
    bool ok = collection_get(reading->collection, view, record, scratch, &stored, err);
    *document = stored.document;
    *cost += fetch_cost(1, (int64_t)document->size);
    return ok;
}

bool statistics_counts_entry(const struct index_reading *reading, struct store_view *view, struct store_item entry,
                             struct arena *scratch, int64_t *cost, bool *counts, struct error *err) {
    *counts = reading->index->primary || !entry_is_multikey(entry.value);
    if (*counts) {
        return true;
    }
    struct slice document;
    int64_t date_ms = 0;
    bool ok = fetch(reading, view, slice_after(entry.key, KEY_DATE_SIZE), scratch, cost, &document, err);
    *counts = document.size > 0 && key_read_date(entry.key, &date_ms) &&
              entries_earliest_date(reading->index, document) == date_ms;
    return ok;
}

/* An estimate spreads a bucket's documents evenly, so one that would lie mostly in a gap between dates ends early. */
static bool ends_bucket(const struct statistics_pass *pass, const struct date_bucket *bucket, int64_t next_ms) {
    int64_t wanted = max_int64(pass->documents / BUCKET_SHARE, BUCKET_DOCUMENTS_MIN);
    double gap_ms = (double)next_ms - (double)bucket->last_ms;
    double span_ms = (double)next_ms - (double)bucket->first_ms;
    return bucket->documents >= wanted ||
           (bucket->documents >= wanted / UNEVEN_BUCKET_SHARE && (2 * gap_ms > span_ms || 2 * pass->gap_ms > span_ms));
}

static void add_dates(struct statistics_pass *pass, struct date_bucket more) {
    size_t count = BUFFER_COUNT(&pass->buckets, struct date_bucket);
    struct date_bucket *bucket = count > 0 ? &BUFFER_ITEMS(&pass->buckets, struct date_bucket)[count - 1] : NULL;
    if (bucket == NULL || ends_bucket(pass, bucket, more.first_ms)) {
        *BUFFER_PUSH(&pass->buckets, struct date_bucket) = more;
        pass->gap_ms = 0;
    } else {
        double gap_ms = (double)more.first_ms - (double)bucket->last_ms;
        pass->gap_ms = gap_ms > pass->gap_ms ? gap_ms : pass->gap_ms;
        bucket->last_ms = more.last_ms;
        bucket->documents += more.documents;
        bucket->bytes += more.bytes;
    }
    pass->documents += more.documents;
}

/* The blocks of a time series overlap, so its dates do not come in order. Until the pass ends, its buckets are
 * therefore *samples*, in no order: each has one date, and stands for some readings around that. */
static int compare_samples(const void *left, const void *right) {
    int64_t a = ((const struct date_bucket *)left)->first_ms;
    int64_t b = ((const struct date_bucket *)right)->first_ms;
    return (a > b) - (a < b);
}

/* Leaves the pass with none. The caller frees the result, which is in order. */
static struct buffer take_samples(struct statistics_pass *pass) {
    struct buffer samples = pass->buckets;
    pass->buckets = (struct buffer){0};
    if (samples.size > 0) {
        qsort(samples.data, BUFFER_COUNT(&samples, struct date_bucket), sizeof(struct date_bucket), compare_samples);
    }
    return samples;
}

static void add_sample(struct statistics_pass *pass, int64_t date_ms, int64_t documents, int64_t mean_bytes) {
    *BUFFER_PUSH(&pass->buckets, struct date_bucket) =
        (struct date_bucket){date_ms, date_ms, documents, documents * mean_bytes};
}

/* Where in a step to sample. It varies along the pass, so that the errors of like blocks cancel out. */
static int64_t phase_in(const struct statistics_pass *pass, int64_t step) {
    return (int64_t)(((uint64_t)pass->cost * UINT64_C(0x9e3779b97f4a7c15)) >> 32) % step;
}

static void thin_samples(struct statistics_pass *pass) {
    struct buffer samples = take_samples(pass);
    int64_t step = pass->documents / SAMPLES_KEPT + 1;
    int64_t carried = phase_in(pass, step);
    for (size_t i = 0; i < BUFFER_COUNT(&samples, struct date_bucket); i++) {
        const struct date_bucket *sample = &BUFFER_ITEMS(&samples, struct date_bucket)[i];
        carried += sample->documents;
        if (carried >= step) {
            add_sample(pass, sample->first_ms, carried - carried % step, sample->bytes / sample->documents);
            carried %= step;
        }
    }
    buffer_free(&samples);
}

static void summarize_samples(struct statistics_pass *pass) {
    struct buffer samples = take_samples(pass);
    pass->documents = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&samples, struct date_bucket); i++) {
        add_dates(pass, BUFFER_ITEMS(&samples, struct date_bucket)[i]);
    }
    buffer_free(&samples);
}

static bool sample_block(struct walk *walk, struct block_entry entry, struct error *err) {
    struct statistics_pass *pass = walk->pass;
    int64_t mean_bytes = entry.document_bytes / entry.count;
    if (BUFFER_COUNT(&pass->buckets, struct date_bucket) >= SAMPLES_MAX) {
        thin_samples(pass);
    }
    pass->documents += entry.count;
    if (entry.first_ms == entry.last_ms) {
        add_sample(pass, entry.first_ms, entry.count, mean_bytes);
        return true;
    }
    struct block block;
    arena_reset(&walk->scratch);
    if (!blocks_get(walk->reading->collection, walk->view, entry.key, &walk->codec, &walk->scratch, &block, err)) {
        return false;
    }
    pass->cost += fetch_cost(1, entry.stored_bytes);
    int64_t count = (int64_t)block.header.count;
    int64_t step = (count + SAMPLES_A_BLOCK - 1) / SAMPLES_A_BLOCK;
    for (int64_t row = 0; row < count; row += step, pass->cost++) {
        int64_t readings = min_int64(step, count - row);
        add_sample(pass, block_times(&block)[row + phase_in(pass, readings)], readings, mean_bytes);
    }
    return block_check(&block, err);
}

static bool count_dated(struct walk *walk, struct store_item entry, struct error *err) {
    if (walk->reading->collection->is_series) {
        return sample_block(walk, block_entry_decode(entry), err);
    }
    bool counts = false;
    int64_t date_ms = 0;
    if (!statistics_counts_entry(walk->reading, walk->view, entry, &walk->scratch, &walk->pass->cost, &counts, err)) {
        return false;
    }
    if (counts && key_read_date(entry.key, &date_ms)) {
        add_dates(walk->pass,
                  (struct date_bucket){date_ms, date_ms, 1, dated_document_size(walk->reading->index, entry)});
    }
    return true;
}

static bool has_other_ttl(const struct index_reading *reading) {
    for (size_t i = 0; i < reading->schema->index_count; i++) {
        if (&reading->schema->indexes[i] != reading->index && index_expires(&reading->schema->indexes[i])) {
            return true;
        }
    }
    return false;
}

/* A document with an array counts at its first entry. */
static bool count_undated(struct walk *walk, struct store_item entry, struct error *err) {
    const struct index_reading *reading = walk->reading;
    if (reading->index->primary) {
        walk->pass->documents +=
            schema_deadline(reading->schema, record_decode(entry.value).document) == DEADLINE_NEVER;
        return true;
    }
    if (!entry_is_multikey(entry.value) && !has_other_ttl(reading)) {
        walk->pass->documents++;
        return true;
    }
    struct slice record = slice_after(entry.key, entry_fields_size(reading->index, entry.key));
    struct slice document;
    struct entries entries = {0};
    if (!fetch(reading, walk->view, record, &walk->scratch, &walk->pass->cost, &document, err) ||
        (document.size > 0 && schema_deadline(reading->schema, document) == DEADLINE_NEVER &&
         !entries_of(reading->index, record, document, &walk->scratch, &entries, err))) {
        return false;
    }
    walk->pass->cost += (int64_t)entries.count;
    walk->pass->documents += entries.count > 0 && slice_equal(entries.items[0].key, entry.key);
    return true;
}

/* Reads on in a new snapshot. It stops early, so that no snapshot is held for long. */
static bool read_range(struct walk *walk, struct store_range range, bool *has_ended, struct error *err) {
    struct statistics_pass *pass = walk->pass;
    if (slice_compare(buffer_slice(&pass->position), range.lower) > 0) {
        range.lower = buffer_slice(&pass->position);
    }
    *has_ended = range.upper.size > 0 && slice_compare(range.lower, range.upper) >= 0;
    if (*has_ended) {
        return true;
    }
    int64_t cost_max = min_int64(walk->cost_max, pass->cost + COST_A_SNAPSHOT);
    walk->view = store_snapshot(walk->reading->collection->engine->store);
    struct store_iterator *iterator = store_iterate(walk->view, range, STORE_FORWARD_ONCE);
    struct store_item item = {0};
    bool ok = true;
    while (ok && (ok = operation_check(walk->reading->op, err) && store_next(iterator, &item, err)) &&
           item.key.data != NULL && pass->cost < cost_max) {
        pass->cost++;
        ok = walk->kind == STATISTICS_DATES ? count_dated(walk, item, err) : count_undated(walk, item, err);
    }
    *has_ended = item.key.data == NULL;
    buffer_set(&pass->position, *has_ended ? range.upper : item.key);
    store_iterator_close(iterator);
    store_view_close(walk->view);
    return ok;
}

/* Continues the pass for about `cost`, or to its end. */
static bool walk_on(const struct index_reading *reading, enum statistics_kind kind, struct statistics_pass *pass,
                    int64_t cost, struct error *err) {
    const struct index *index = reading->index;
    struct arena arena = {0};
    struct store_table table = index_table(reading->collection, index);
    struct slice too_late = index_date_key(index, index_date_of_deadline(index, DEADLINE_NEVER), &arena);
    struct slice earliest = index_date_key(index, index_date_of_deadline(index, frontier_of_index(index)), &arena);
    const struct store_range dates[] = {{table, earliest, too_late}};
    const struct store_range others[] = {{table, .upper = index_date_key(index, INT64_MIN, &arena)}, {table, too_late}};
    size_t count = kind == STATISTICS_DATES ? COUNT_OF(dates) : COUNT_OF(others);

    struct walk walk = {.reading = reading, .kind = kind, .pass = pass, .cost_max = pass->cost + cost};
    bool ok = true;
    size_t at = 0;
    while (ok && at < count && pass->cost < walk.cost_max) {
        bool has_ended = false;
        ok = read_range(&walk, kind == STATISTICS_DATES ? dates[at] : others[at], &has_ended, err);
        at += has_ended;
    }
    pass->has_ended = ok && at == count;
    if (pass->has_ended && reading->collection->is_series) {
        summarize_samples(pass);
    }
    codec_free(&walk.codec);
    arena_free(&walk.scratch);
    arena_free(&arena);
    return ok;
}

static bool is_unchanged(const struct collection *collection, const struct statistics_pass *pass) {
    return pass->changes == collection->changes && pass->schema_change == collection->last_change;
}

static bool is_due(const struct collection *collection, const struct statistics *statistics, int64_t now_us) {
    const struct statistics_pass *last = &statistics->last;
    int64_t age_us = now_us - statistics->ended_us;
    if (!last->has_ended || statistics->next.cost > 0) {
        return true;
    }
    if (is_unchanged(collection, last)) {
        return false;
    }
    int64_t size = collection->is_series ? min_int64(last->cost, last->documents) : last->cost;
    return (collection->changes - last->changes) * CHANGES_SHARE >= size ||
           last->schema_change != collection->last_change ||
           age_us >= max_int64(AGE_MIN_US, last->cost * AGE_A_COST_US);
}

/* The first few indexes of each request could take all that there is. So once one has gone without, those with a newer
 * summary begin no pass until it has had its turn, or is no longer asked about. */
static bool must_yield(const struct statistics_budget *budget, const struct statistics *statistics, int64_t now_us) {
    return statistics->next.cost == 0 && now_us < budget->waits_until_us &&
           statistics->ended_us > budget->waiter_ended_us;
}

/* STATS-2. Returns how many entries the caller may read. Unless that is 0, it must then call end_step(). It holds the
 * mutex. */
static int64_t begin_step(const struct index_reading *reading, struct statistics *statistics) {
    struct statistics_budget *budget = &reading->collection->engine->statistics;
    int64_t now_us = clock_steady_us();
    if (statistics->is_reading || reading->allowance == NULL || !is_due(reading->collection, statistics, now_us) ||
        must_yield(budget, statistics, now_us)) {
        return 0;
    }
    budget->spent_until_us = max_int64(budget->spent_until_us, now_us - (int64_t)BURST * ENTRY_US);
    int64_t granted = max_int64(min_int64(*reading->allowance, (now_us - budget->spent_until_us) / ENTRY_US), 0);
    budget->spent_until_us += granted * ENTRY_US;
    statistics->is_reading = granted > 0;
    if (granted == 0 && statistics->next.cost == 0) {
        budget->waiter_ended_us = statistics->ended_us;
        budget->waits_until_us = now_us + WAIT_MAX_US;
    } else if (granted > 0 && statistics->ended_us == budget->waiter_ended_us) {
        budget->waits_until_us = 0;
    }
    return granted;
}

static void end_step(const struct index_reading *reading, struct statistics *statistics, int64_t granted,
                     int64_t used) {
    struct statistics_budget *budget = &reading->collection->engine->statistics;
    *reading->allowance -= used;
    budget->spent_until_us -= (granted - used) * ENTRY_US;
    statistics->is_reading = false;
    statistics->found = statistics->next.documents;
    if (statistics->next.has_ended) {
        statistics_pass_free(&statistics->last);
        statistics->last = statistics->next;
        statistics->next = (struct statistics_pass){0};
        statistics->stored = reading->collection->documents;
        statistics->ended_us = clock_steady_us();
    }
}

/* Takes the pass that is due, if any, a step further. The caller holds the mutex, which this releases meanwhile. */
static bool keep_up(const struct index_reading *reading, enum statistics_kind kind, struct error *err) {
    struct collection *collection = reading->collection;
    struct statistics *statistics = &index_runtime(reading->index)->statistics[kind];
    struct statistics_pass *pass = &statistics->next;
    int64_t granted = begin_step(reading, statistics);
    if (granted == 0) {
        return true;
    }
    pthread_mutex_unlock(&collection->engine->statistics.mutex);
    int64_t cost_before = pass->cost;
    if (cost_before == 0) {
        pass->changes = collection->changes;
        pass->schema_change = collection->last_change;
    }
    bool ok = walk_on(reading, kind, pass, granted, err);
    int64_t used = pass->cost - cost_before;
    pthread_mutex_lock(&collection->engine->statistics.mutex);
    if (!ok) {
        statistics_pass_free(pass);
    }
    end_step(reading, statistics, granted, used);
    return ok;
}

/* The index is taken to hold the same share of the collection as at the end of the pass. */
static int64_t documents_now(const struct index_reading *reading, const struct statistics *statistics) {
    double share = (double)statistics->last.documents / (double)max_int64(statistics->stored, 1);
    return (int64_t)((share > 1 && !reading->index->trims ? 1 : share) * (double)reading->collection->documents + 0.5);
}

bool statistics_of_dates(const struct index_reading *reading, struct arena *arena, struct date_summary *out,
                         struct error *err) {
    pthread_mutex_t *mutex = &reading->collection->engine->statistics.mutex;
    const struct statistics *statistics = &index_runtime(reading->index)->statistics[STATISTICS_DATES];
    struct buffer buckets = {.arena = arena};
    pthread_mutex_lock(mutex);
    bool ok = keep_up(reading, STATISTICS_DATES, err);
    buffer_add(&buckets, buffer_slice(&statistics->last.buckets));
    *out = (struct date_summary){
        .buckets = BUFFER_ITEMS(&buckets, struct date_bucket),
        .count = BUFFER_COUNT(&buckets, struct date_bucket),
        .documents = documents_now(reading, statistics),
    };
    pthread_mutex_unlock(mutex);
    return ok;
}

/* Each element of an array costs a fetch of its document, so even an exact count needs a bound to stay linear. */
static int64_t undated_cost_max(const struct index_reading *reading) {
    struct collection_size size = collection_size(reading->collection);
    return reading->entries_max > 0 ? min_int64(max_int64(reading->entries_max, UNDATED_COST_MIN), UNDATED_COST_MAX)
                                    : BURST + FETCHES_A_DOCUMENT_MAX * fetch_cost(size.documents, size.bytes);
}

bool statistics_of_undated(const struct index_reading *reading, struct undated_count *out, struct error *err) {
    *out = (struct undated_count){0};
    if (reading->index->trims || reading->collection->is_series) {
        return true; /* Such an index holds only dates. */
    }
    struct statistics_pass fresh = {0};
    bool ok = walk_on(reading, STATISTICS_UNDATED, &fresh, undated_cost_max(reading), err);
    *out = (struct undated_count){fresh.documents, .estimated = !fresh.has_ended};
    statistics_pass_free(&fresh);
    if (!ok || !out->estimated) {
        return ok;
    }
    pthread_mutex_t *mutex = &reading->collection->engine->statistics.mutex;
    const struct statistics *statistics = &index_runtime(reading->index)->statistics[STATISTICS_UNDATED];
    pthread_mutex_lock(mutex);
    ok = keep_up(reading, STATISTICS_UNDATED, err);
    int64_t counted = max_int64(statistics->last.documents, statistics->found);
    out->documents = min_int64(max_int64(out->documents, counted), reading->collection->documents);
    out->estimated = !statistics->last.has_ended || !is_unchanged(reading->collection, &statistics->last);
    pthread_mutex_unlock(mutex);
    return ok;
}
