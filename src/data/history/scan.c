/* Reading the history. */
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "data/history/watch.h"
#include "log/log.h"

enum { REST_US_A_WAITER = 500, REST_MAX_US = 200 * 1000 };

struct history_scan {
    const char *scope;
    struct history_place first;
    uint64_t last_time;
    struct store_view *view;
    struct store_iterator *iterator; /* NULL if there is nothing to read. */
    bool in_record;
    struct history_place next;
    struct event_origin origin;
    struct fields events;
};

uint64_t history_time(struct engine *engine) {
    return log_time(engine->log);
}

bool history_await(struct operation *op, struct engine *engine, uint64_t seen, int64_t until_us, int64_t *woke_us,
                   struct error *err) {
    int64_t others = engine->watches->waiters++;
    int64_t rest_us =
        min_int64(*woke_us + min_int64(others * REST_US_A_WAITER, REST_MAX_US), until_us) - clock_steady_us();
    if (rest_us > 0) {
        usleep((useconds_t)rest_us);
    }
    bool ok = log_await(engine->log, op, seen, until_us, err);
    *woke_us = clock_steady_us();
    engine->watches->waiters--;
    return ok;
}

bool history_sync_through(struct engine *engine, uint64_t time, struct error *err) {
    return log_sync_through(engine->log, time, err);
}

bool scope_holds(const char *scope, const char *ns) {
    size_t size = strlen(scope);
    return size == 0 ||
           (strncmp(scope, ns, size) == 0 && (ns[size] == '\0' || (ns[size] == '.' && strchr(scope, '.') == NULL)));
}

/* Whether nothing at that time or before it is wanted. */
static bool starts_after(struct history_place first, uint64_t time) {
    return first.time > time || (first.time == time && first.record == UINT32_MAX);
}

bool history_scan_open(struct engine *engine, const char *scope, struct history_place first, struct history_scan **out,
                       struct error *err) {
    struct history_scan *scan = *out = memory_zeroed(sizeof *scan);
    /* The time is read before the watch. If the watch is still there afterwards, it was recording all the way up to
     * that time. */
    *scan = (struct history_scan){.scope = scope, .first = first, .last_time = history_time(engine)};
    if (!starts_after(first, watches_use(engine, scope))) {
        return error_set(err, ERROR_CHANGE_STREAM_HISTORY_LOST,
                         "changes were not being recorded at that point, because nobody was watching; open a new "
                         "stream from the present");
    }
    if (starts_after(first, scan->last_time)) {
        return true;
    }
    uint64_t trimmed = 0;
    scan->view = store_snapshot(engine->store);
    if (!history_trimmed_time(scan->view, &trimmed, err)) {
        return false;
    }
    struct store_range range = {.table = STORE_EVENTS_TABLE,
                                .lower = STORE_EVENT_KEY(first.time, first.record),
                                .upper = STORE_EVENT_KEY(scan->last_time + 1, 0)};
    scan->iterator = store_iterate(scan->view, range, STORE_FORWARD_ONCE);
    return starts_after(first, trimmed) ||
           error_set(err, ERROR_CHANGE_STREAM_HISTORY_LOST,
                     "the history no longer reaches back to that point; open a new stream from the present, and raise "
                     "the parameter changeStreamHistoryBytes or changeStreamHistorySeconds");
}

static bool enter_next_record(struct history_scan *scan, struct operation *op, struct error *err) {
    struct store_item item;
    bool ok = true;
    scan->in_record = false;
    while (!scan->in_record && scan->iterator != NULL &&
           (ok = operation_check(op, err) && store_next(scan->iterator, &item, err))) {
        if (item.key.data == NULL) {
            store_iterator_close(scan->iterator);
            scan->iterator = NULL;
            break;
        }
        scan->next = (struct history_place){load_be64(item.key.data), load_be32(item.key.data + sizeof(uint64_t))};
        scan->origin = event_record_open(item.value, &scan->events);
        scan->in_record = scope_holds(scan->scope, scan->origin.ns) ||
                          (scan->origin.renamed_to != NULL && scope_holds(scan->scope, scan->origin.renamed_to));
    }
    return ok;
}

bool history_scan_next(struct history_scan *scan, struct operation *op, struct history_item *out, struct error *err) {
    const struct history_place *first = &scan->first;
    do {
        while (scan->in_record && event_record_next(&scan->events, &out->event)) {
            out->place = scan->next;
            scan->next.event++;
            if (out->place.time != first->time || out->place.record != first->record ||
                out->place.event >= first->event) {
                out->origin = scan->origin;
                out->is_end = false;
                return true;
            }
        }
        if (!enter_next_record(scan, op, err)) {
            return false;
        }
    } while (scan->in_record);
    *out = (struct history_item){
        .place = starts_after(*first, scan->last_time) ? *first : history_place_after(scan->last_time), .is_end = true};
    return true;
}

void history_scan_close(struct history_scan *scan) {
    if (scan != NULL) {
        store_iterator_close(scan->iterator);
        store_view_close(scan->view);
        free(scan);
    }
}
