#include "expiry/stream_retention.h"

#include "base/alarm.h"
#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "data/followers.h"
#include "data/garbage.h"
#include "data/history/history.h"

enum {
    ROUND_US = 1000 * 1000,
    /* Trimmed records are compacted away once they are this many bytes and this share of those kept, */
    DEAD_BYTES_MIN = 4 * MIB,
    DEAD_SHARE_MIN = 4,
    /* or have waited this long, or as long as the history lasts; or the disk is full. */
    DEAD_AGE_MAX_MS = 3600 * 1000,
    REST = 3, /* After compacting for a second it rests this many seconds. */
};

struct stream_retention {
    struct engine *engine;
    struct stream_retention_limits limits;
    pthread_t thread;
    struct operation op;
    int64_t compacted_bytes; /* What had been trimmed at the last compaction. A start takes it that none was made. */
    int64_t clean_us;        /* When the disk last held nothing that was trimmed. */
    int64_t rest_until_us;
    int last_failure;
};

static bool compact_if_due(struct stream_retention *retention, struct history_size size, int64_t age_ms,
                           struct error *err) {
    int64_t dead_bytes = size.trimmed_bytes - retention->compacted_bytes;
    int64_t now_us = clock_steady_us();
    if (dead_bytes == 0) {
        retention->clean_us = now_us;
        return true;
    }
    bool is_large = dead_bytes >= max_int64(DEAD_BYTES_MIN, size.kept_bytes / DEAD_SHARE_MIN);
    bool is_old = (now_us - retention->clean_us) / 1000 >= min_int64(age_ms, DEAD_AGE_MAX_MS);
    if (!(is_large || is_old || engine_disk_is_full(retention->engine)) || now_us < retention->rest_until_us) {
        return true;
    }
    operation_set_progress(&retention->op, "Giving back disk space", 0, dead_bytes);
    if (!history_compact(&retention->op, retention->engine, err)) {
        return false;
    }
    retention->compacted_bytes = size.trimmed_bytes;
    retention->clean_us = now_us;
    retention->rest_until_us = now_us + (clock_steady_us() - now_us) * (REST + 1);
    return true;
}

/* Returns whether another round is needed. A primary that cannot be reached must not keep the disk from coming back. */
static bool run_round(struct stream_retention *retention) {
    struct engine *engine = retention->engine;
    struct operation *op = &retention->op;
    struct history_limits limits = {*retention->limits.bytes, *retention->limits.age_s * 1000};
    struct history_size size = {0};
    struct error err;
    operation_begin(op, "none", "", (struct slice){0});
    bool ok = history_tend_watches(op, engine, limits.age_ms, &err);
    ok &= history_trim(op, engine, limits, &err);
    ok &= history_size(engine, &size, &err) && compact_if_due(retention, size, limits.age_ms, &err);
    struct follower_limits following = {*retention->limits.backup_bytes, *retention->limits.backup_s * 1000};
    ok &= !followers_need_tending(engine) || followers_tend(op, engine, following, &err);
    operation_end(op);
    if (!ok && err.code != retention->last_failure && err.code != ERROR_INTERRUPTED_AT_SHUTDOWN) {
        logger_write(LOGGER_WARNING, "STREAMS", "tending the history of changes will be tried again: %s", err.message);
    }
    retention->last_failure = ok ? 0 : err.code;
    return !ok || size.watches > 0 || size.kept_bytes > 0 || size.trimmed_bytes > retention->compacted_bytes;
}

static void *run(void *argument) {
    struct stream_retention *retention = argument;
    struct alarm *alarm = history_alarm(retention->engine);
    while (alarm_await(alarm) && alarm_snooze(alarm, ROUND_US)) {
        if (run_round(retention)) {
            alarm_set(alarm, ALARM_NOW);
        }
    }
    return NULL;
}

void stream_retention_watch(struct stream_retention *retention) {
    if (followers_need_tending(retention->engine)) {
        alarm_set(history_alarm(retention->engine), ALARM_NOW);
    }
}

static void stream_retention_free(struct stream_retention *retention) {
    operation_detach(&retention->op);
    free(retention);
}

bool stream_retention_start(struct engine *engine, struct stream_retention_limits limits, struct stream_retention **out,
                            struct error *err) {
    struct history_size size;
    if (!history_size(engine, &size, err)) {
        return false;
    }
    if (size.kept_bytes > 0 || size.trimmed_bytes > 0) {
        alarm_set(history_alarm(engine), ALARM_NOW);
    }
    struct stream_retention *retention = memory_zeroed(sizeof *retention);
    *retention = (struct stream_retention){.engine = engine, .limits = limits, .clean_us = clock_steady_us()};
    operation_attach(&retention->op, engine_operations(engine), "Historian", NULL);
    if (!thread_start(&retention->thread, "retention", run, retention, err)) {
        stream_retention_free(retention);
        return false;
    }
    *out = retention;
    return true;
}

void stream_retention_stop(struct stream_retention *retention) {
    if (retention != NULL) {
        alarm_cancel(history_alarm(retention->engine));
        operations_shut_down(engine_operations(retention->engine));
        garbage_stop_collecting(retention->engine);
        pthread_join(retention->thread, NULL);
        stream_retention_free(retention);
    }
}
