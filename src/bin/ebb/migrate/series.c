/* A time series gives no events, and its readings have no key. So both sides are tallied by windows of time, and each
 * run of windows that differ is replaced. */
#include "base/clock.h"
#include "base/sort.h"
#include "bin/ebb/migrate/migration.h"

enum { WINDOW_MS = 1 << 16 }; /* About a minute. A power of two, so that the windows end where dates do. */

struct window {
    struct slice key; /* Sorts as from_ms does. */
    int64_t from_ms;
    struct tally source, target;
};

struct pass {
    struct migration *migration;
    struct collection *collection;
    const char *time_field;
    struct key_table windows;
};

static struct window *window_at(struct pass *pass, int64_t ms) {
    int64_t from_ms = ms & -(int64_t)WINDOW_MS;
    uint64_t key = htobe64((uint64_t)from_ms ^ (UINT64_C(1) << 63));
    const struct key_entry *entry = key_table_find(&pass->windows, slice_of(&key, sizeof key));
    if (entry != NULL) {
        return entry->value;
    }
    struct window *window = ARENA_NEW(pass->windows.arena, struct window);
    key_table_add(&pass->windows, slice_of(&key, sizeof key), window);
    *window = (struct window){.key = key_of(pass->windows.last), .from_ms = from_ms};
    return window;
}

static bool tally_windows(struct pass *pass, const struct side *side, struct error *err) {
    struct migration *migration = pass->migration;
    struct scan scan = collection_scan(pass->collection, side, value_document(document_empty()), &migration->scratch);
    bool is_source = side == &migration->source;
    struct slice reading;
    bool ok = true;
    while ((ok = scan_next(&scan, &reading, err)) && reading.size > 0) {
        struct window *window = window_at(pass, document_get(reading, pass->time_field).int64);
        tally_add(is_source ? &window->source : &window->target, reading, KIND_SERIES);
        migration->documents_compared += is_source && !pass->collection->was_compared;
    }
    scan_close(&scan);
    return ok;
}

static bool replace_range(struct pass *pass, int64_t from_ms, int64_t last_ms, struct error *err) {
    struct arena *arena = &pass->migration->scratch;
    struct value range = DOCUMENT(arena, {"$gte", value_date(from_ms)}, {"$lte", value_date(last_ms)});
    struct value filter = DOCUMENT(arena, {pass->time_field, range});
    struct tally written;
    struct tally found;
    return mend_matching(pass->migration, pass->collection, filter, NULL, &written, err) &&
           tally_target(pass->migration, pass->collection, filter, &found, err) &&
           (tally_equal(written, found) ||
            error_set(err, ERROR_OPERATION_FAILED, "the target does not keep the readings that it is given"));
}

bool series_align(struct migration *migration, struct collection *collection, struct error *err) {
    struct arena *arena = &migration->scratch;
    int64_t started_us = clock_steady_us();
    const char *time_field = reply_text(arena, collection->definition.options, "timeseries.timeField");
    struct pass pass = {migration, collection, time_field, {.arena = arena}};
    if (!tally_windows(&pass, &migration->source, err) || !tally_windows(&pass, &migration->target, err)) {
        return false;
    }
    struct window *windows = ARENA_ARRAY(arena, struct window, pass.windows.count);
    size_t count = 0;
    FOR_EACH_ENTRY (entry, &pass.windows) {
        windows[count++] = *(struct window *)entry->value;
    }
    sort_by_key(windows, count, sizeof *windows);
    for (size_t first = 0, end = 0; first < count; first = ++end) {
        for (; end < count && !tally_equal(windows[end].source, windows[end].target); end++) {
            if (windows[end].source.count >= windows[end].target.count ||
                !definition_expires(&collection->definition)) {
                collection_note_write(migration, collection, started_us);
            }
        }
        if (end > first &&
            !replace_range(&pass, windows[first].from_ms, windows[end - 1].from_ms + (WINDOW_MS - 1), err)) {
            return false;
        }
    }
    return true;
}
