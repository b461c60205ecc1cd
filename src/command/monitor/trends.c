#include "command/monitor/trends.h"

#include <uthash.h>

#include "base/alarm.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "command/monitor/usage.h"
#include "data/schema/frontier.h"
#include "data/ttl/histogram.h"

enum {
    PERIOD_MS = 2500,
    REST_FACTOR = 100,      /* TRENDS-2 */
    GAP_MIN_MS = 10 * 1000, /* A sample that is this late follows time in which the server did not run. */
    ALLOWANCE = 100 * 1000, /* For statistics, in each sample. */
};

struct index_trends {
    uint32_t id;
    UT_hash_handle hh;
    struct trend figures[FIGURE_COUNT - FIGURE_BACKLOG];
};

struct index_sample {
    uint32_t id;
    int64_t figures[FIGURE_COUNT]; /* The backlog is TREND_UNSEEN if it could not be read. */
};

/* What the last walk through the collections found. */
struct walk {
    struct buffer samples; /* Of the indexes that have trends of their own. */
    size_t room;           /* For more of those. */
    int64_t backlog;       /* Of all the indexes. */
    int64_t due_ms;        /* No backlog begins before this, unless something is written. */
    uint64_t write_count;
    int64_t disk_bytes;
    bool is_settled; /* Those two were the same a sample earlier, so the collections' counts had caught up. */
};

struct trends {
    struct service *service;
    pthread_t thread;
    bool has_thread;
    struct alarm alarm;
    int64_t removed, operations; /* The totals at the last sample. */
    struct walk walk;

    pthread_mutex_t mutex; /* Guards the rest. Only the thread changes it. */
    int64_t sampled_ms;
    int64_t late_ms; /* When the next sample would be after a gap. */
    struct trend figures[FIGURE_DATA];
    struct index_trends *indexes;
};

static int64_t backlog_of(const struct index_reading *reading) {
    struct error ignored; /* Other readers of the index will report it. */
    int64_t backlog = 0;
    int64_t now_ms = horizon_clock_ms(engine_horizon(collection_engine(reading->collection)));
    return histogram_count_until(reading, now_ms, &backlog, &ignored) ? backlog : TREND_UNSEEN;
}

/* TRENDS-1. */
static bool admit(struct trends *trends, uint32_t id) {
    struct index_trends *known = NULL;
    HASH_FIND(hh, trends->indexes, &id, sizeof id, known);
    if (known != NULL || trends->walk.room == 0) {
        return known != NULL;
    }
    trends->walk.room--;
    return true;
}

static void sample_collection(struct trends *trends, struct index_reading reading) {
    struct walk *walk = &trends->walk;
    int64_t disk_bytes = TREND_UNSEEN;
    for (size_t i = 0; i < reading.schema->index_count; i++) {
        reading.index = &reading.schema->indexes[i];
        if (!index_is_swept(reading.index)) {
            continue;
        }
        walk->due_ms = min_int64(walk->due_ms, frontier_of_index(reading.index));
        int64_t backlog = backlog_of(&reading);
        walk->backlog += max_int64(backlog, 0);
        if (admit(trends, reading.index->id)) {
            if (disk_bytes == TREND_UNSEEN) {
                disk_bytes = collection_total_disk_bytes(reading.collection, reading.schema);
            }
            *BUFFER_PUSH(&walk->samples, struct index_sample) =
                (struct index_sample){reading.index->id,
                                      {[FIGURE_BACKLOG] = backlog,
                                       [FIGURE_DISK] = disk_bytes,
                                       [FIGURE_DATA] = max_int64(collection_size(reading.collection).bytes, 0)}};
        }
    }
}

/* TRENDS-3. */
static void walk_unless_idle(struct trends *trends, struct operation *op) {
    struct engine *engine = trends->service->engine;
    struct walk *walk = &trends->walk;
    uint64_t write_count = engine_write_count(engine);
    int64_t disk_bytes = engine_disk_bytes(engine);
    bool is_unchanged = write_count == walk->write_count && disk_bytes == walk->disk_bytes;
    if (is_unchanged && walk->is_settled && horizon_clock_ms(engine_horizon(engine)) < walk->due_ms) {
        return;
    }
    buffer_free(&walk->samples);
    *walk = (struct walk){.room = TRENDS_INDEXES_MAX - HASH_COUNT(trends->indexes),
                          .due_ms = DEADLINE_NEVER,
                          .write_count = write_count,
                          .disk_bytes = disk_bytes,
                          .is_settled = is_unchanged};
    struct collection_list all = catalog_list_unsorted(engine, &op->arena);
    int64_t allowance = ALLOWANCE;
    struct error stopping;
    for (size_t i = 0; i < all.count && operation_check(op, &stopping); i++) {
        const struct schema *schema = collection_schema(all.items[i]);
        if (schema->expires) {
            sample_collection(
                trends, (struct index_reading){op, all.items[i], schema, NULL, TRENDS_EXACT_BACKLOG_MAX, &allowance});
        }
        schema_release(schema);
    }
}

static void forget_indexes(struct index_trends **table) {
    struct index_trends *index = *table;
    HASH_CLEAR(hh, *table);
    while (index != NULL) {
        struct index_trends *next = index->hh.next;
        free(index);
        index = next;
    }
}

/* Those that are still there move to a new table, and the rest are forgotten. */
static void note_indexes(struct trends *trends, int64_t now_ms) {
    const struct buffer *samples = &trends->walk.samples;
    struct index_trends *earlier = trends->indexes;
    trends->indexes = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(samples, struct index_sample); i++) {
        const struct index_sample *sample = &BUFFER_ITEMS(samples, struct index_sample)[i];
        struct index_trends *index = NULL;
        HASH_FIND(hh, earlier, &sample->id, sizeof sample->id, index);
        if (index != NULL) {
            HASH_DEL(earlier, index);
        } else {
            index = memory_zeroed(sizeof *index);
            index->id = sample->id;
        }
        HASH_ADD(hh, trends->indexes, id, sizeof index->id, index);
        for (int figure = FIGURE_BACKLOG; figure < FIGURE_COUNT; figure++) {
            struct trend *trend = &index->figures[figure - FIGURE_BACKLOG];
            if (sample->figures[figure] != TREND_UNSEEN) {
                trend_note(trend, now_ms, now_ms > trends->late_ms || trend->noted_ms != trends->sampled_ms,
                           sample->figures[figure]);
            }
        }
    }
    forget_indexes(&earlier);
}

static int64_t count_operations(struct service *service) {
    struct usage_totals totals = usage_totals(service->usage);
    int64_t sum = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        sum += totals.operations[kind];
    }
    return sum;
}

static int64_t rate_since(int64_t *total, int64_t now, int64_t elapsed_ms) {
    int64_t rate = (max_int64(now - *total, 0) * 1000 + elapsed_ms / 2) / max_int64(elapsed_ms, 1);
    *total = now;
    return rate;
}

/* Gives how long to rest. */
static int64_t take_sample(struct trends *trends) {
    struct service *service = trends->service;
    int64_t began_us = clock_thread_us();
    struct operation op;
    operation_attach(&op, engine_operations(service->engine), "Trends", NULL);
    walk_unless_idle(trends, &op);
    int64_t now_ms = max_int64(clock_boot_ms(), trends->sampled_ms + 1);
    int64_t elapsed_ms = now_ms - trends->sampled_ms;
    int64_t figures[COUNT_OF(trends->figures)] = {
        [FIGURE_REMOVAL_RATE] =
            rate_since(&trends->removed, expiry_metrics(service->expiry).deleted_documents, elapsed_ms),
        [FIGURE_OPERATION_RATE] = rate_since(&trends->operations, count_operations(service), elapsed_ms),
        [FIGURE_BACKLOG] = trends->walk.backlog,
        [FIGURE_DISK] = trends->walk.disk_bytes,
    };
    pthread_mutex_lock(&trends->mutex);
    note_indexes(trends, now_ms);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        trend_note(&trends->figures[i], now_ms, now_ms > trends->late_ms, figures[i]);
    }
    int64_t rest_ms = max_int64(PERIOD_MS, (clock_thread_us() - began_us) * REST_FACTOR / 1000);
    trends->sampled_ms = now_ms;
    trends->late_ms = now_ms + rest_ms + GAP_MIN_MS;
    pthread_mutex_unlock(&trends->mutex);
    operation_detach(&op);
    return rest_ms;
}

static void *run(void *argument) {
    struct trends *trends = argument;
    for (int64_t rest_ms = PERIOD_MS; alarm_snooze(&trends->alarm, rest_ms * 1000);) {
        rest_ms = take_sample(trends);
    }
    return NULL;
}

bool trends_start(struct service *service, bool samples, struct trends **out, struct error *err) {
    struct trends *trends = *out = memory_zeroed(sizeof *trends);
    trends->service = service;
    trends->sampled_ms = clock_boot_ms();
    trends->walk.write_count = engine_write_count(service->engine);
    trends->walk.disk_bytes = engine_disk_bytes(service->engine);
    pthread_mutex_init(&trends->mutex, NULL);
    alarm_init(&trends->alarm);
    trends->has_thread = samples && thread_start(&trends->thread, "trends", run, trends, err);
    return trends->has_thread || !samples;
}

void trends_stop(struct trends *trends) {
    if (trends == NULL) {
        return;
    }
    if (trends->has_thread) {
        alarm_cancel(&trends->alarm);
        operations_shut_down(engine_operations(trends->service->engine));
        pthread_join(trends->thread, NULL);
    }
    forget_indexes(&trends->indexes);
    buffer_free(&trends->walk.samples);
    pthread_mutex_destroy(&trends->mutex);
    free(trends);
}

struct trend_line trends_read(struct trends *trends, const struct index *index, enum figure figure,
                              enum trend_span span) {
    static const struct trend none;
    ASSERT(index != NULL ? figure >= FIGURE_BACKLOG : figure < FIGURE_DATA);
    int64_t now_ms = clock_boot_ms();
    struct index_trends *own = NULL;
    pthread_mutex_lock(&trends->mutex);
    if (index != NULL) {
        HASH_FIND(hh, trends->indexes, &index->id, sizeof index->id, own);
    }
    const struct trend *trend = index == NULL ? &trends->figures[figure]
                                : own != NULL ? &own->figures[figure - FIGURE_BACKLOG]
                                              : &none;
    struct trend_line line = trend_read(trend, span, now_ms > trends->late_ms ? now_ms : trends->sampled_ms);
    pthread_mutex_unlock(&trends->mutex);
    return line;
}

int64_t trends_latest(struct trends *trends, enum figure figure) {
    pthread_mutex_lock(&trends->mutex);
    int64_t latest = trends->figures[figure].noted_ms > 0 ? trends->figures[figure].latest : TREND_UNSEEN;
    pthread_mutex_unlock(&trends->mutex);
    return latest;
}

void trends_add_line(struct builder *out, const char *name, const struct trend_line *line) {
    bool has_begun = false;
    builder_open_array(out, name);
    for (size_t i = 0; i < TREND_STEPS; i++) {
        has_begun |= line->steps[i] != TREND_UNSEEN;
        if (has_begun) {
            builder_push(out, line->steps[i] != TREND_UNSEEN ? value_integer(line->steps[i]) : value_null());
        }
    }
    builder_close(out);
}

void trends_add_server(struct trends *trends, enum trend_span span, const struct trend_line *backlog,
                       struct builder *out) {
    static const char *const names[FIGURE_DATA] = {"removedPerSecond", "operationsPerSecond", "backlog", "diskBytes"};
    builder_add(out, "stepSeconds", value_integer(trend_step_ms(span) / 1000));
    for (int figure = 0; figure < FIGURE_DATA; figure++) {
        struct trend_line line = figure == FIGURE_BACKLOG ? *backlog : trends_read(trends, NULL, figure, span);
        trends_add_line(out, names[figure], &line);
    }
}
