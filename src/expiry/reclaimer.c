#include "expiry/reclaimer.h"

#include "base/clock.h"
#include "data/garbage.h"

#define SPARSE_AGE_US (INT64_C(3600) * 1000000)

enum {
    PERIOD_US = 10000000,
    URGENT_PERIOD_US = 500000,
    /* Garbage is dense if the files it lies in are at most this many times its size. */
    DENSE_SPREAD_MAX = 2,
    /* After compacting for a second it rests this many seconds. */
    DENSE_REST = 3,
    SPARSE_REST = 9,
};

struct choice {
    struct collection_list collections;
    int64_t dense_bytes;
    bool has_overdue;
    bool has_any;
};

void reclaimer_steer(struct reclaimer *reclaimer, struct reclaiming order) {
    if (order.is_on && order.is_once) {
        reclaimer->once_bytes = order.least_megabytes * MIB;
    } else {
        reclaimer->once_bytes = 0;
        reclaimer->least_bytes = order.least_megabytes * MIB;
        reclaimer->is_off = !order.is_on;
    }
    alarm_set(garbage_alarm(reclaimer->engine), ALARM_NOW);
}

static struct choice choose(struct reclaimer *reclaimer, int64_t now_us, bool is_urgent, struct arena *arena) {
    int64_t once_bytes = atomic_exchange(&reclaimer->once_bytes, 0);
    struct collection_list all = catalog_list_unsorted(reclaimer->engine, arena);
    struct choice choice = {.collections = {.items = ARENA_ARRAY(arena, struct collection *, all.count)}};
    for (size_t i = 0; i < all.count; i++) {
        struct garbage_report garbage = garbage_report(all.items[i]);
        if (garbage.bytes == 0) {
            continue;
        }
        bool overdue = (garbage.age_us >= SPARSE_AGE_US && now_us >= reclaimer->sparse_rest_until_us) ||
                       (once_bytes != 0 && garbage.bytes >= once_bytes);
        bool dense = is_urgent || collection_size(all.items[i]).documents == 0 ||
                     garbage_spread_bytes(all.items[i]) <= garbage.bytes * DENSE_SPREAD_MAX;
        if (overdue || dense) {
            choice.collections.items[choice.collections.count++] = all.items[i];
        }
        choice.dense_bytes += dense ? garbage.bytes : 0;
        choice.has_overdue |= overdue;
        choice.has_any = true;
    }
    return choice;
}

int64_t reclaimer_period_us(const struct reclaimer *reclaimer) {
    return engine_disk_is_full(reclaimer->engine) ? URGENT_PERIOD_US : PERIOD_US;
}

bool reclaimer_round(struct reclaimer *reclaimer, struct operation *op, bool *waiting, struct error *err) {
    int64_t started_us = clock_steady_us();
    bool is_urgent = engine_disk_is_full(reclaimer->engine);
    *waiting = true;
    if (started_us < reclaimer->dense_rest_until_us ||
        (reclaimer->is_off && reclaimer->once_bytes == 0 && !is_urgent)) {
        return true;
    }
    operation_begin(op, "none", "", (struct slice){0});
    struct choice choice = choose(reclaimer, started_us, is_urgent, &op->arena);
    bool ok = true;
    if (choice.has_overdue || choice.dense_bytes >= (is_urgent ? 1 : reclaimer->least_bytes) ||
        garbage_has_dropped_tables(reclaimer->engine)) {
        operation_set_progress(op, "Giving back disk space", 0, (int64_t)choice.collections.count);
        ok = garbage_collect(op, reclaimer->engine, choice.collections, err);
        reclaimer->compactions += ok;
        int64_t ended_us = clock_steady_us();
        if (choice.has_overdue) {
            reclaimer->sparse_rest_until_us = ended_us + (ended_us - started_us) * SPARSE_REST;
        } else {
            reclaimer->dense_rest_until_us = ended_us + (ended_us - started_us) * DENSE_REST;
        }
    } else {
        *waiting = choice.has_any || is_urgent;
    }
    operation_end(op);
    return ok;
}
