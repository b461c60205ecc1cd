#include "log/log.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/gate.h"
#include "base/halt.h"
#include "base/memory.h"
#include "log/member/time.h"
#include "log/redo/redo.h"
#include "log/replica.h"
#include "store/events.h"
#include "store/freeze.h"

enum { DISK_COPIES = 2 }; /* For a time a batch is both in the write-ahead log and in a table file. */

struct log {
    struct store *store;
    struct redo *redo;
    struct replica *replica;

    /* For a single server. */
    struct gate commits;
    pthread_mutex_t order_mutex; /* Held while a batch with events, or with a redo record, is stamped and written. */
    pthread_mutex_t wait_mutex;
    pthread_cond_t advanced;
    _Atomic uint64_t time;
    _Atomic uint64_t synced_time;
};

struct log *log_open(struct store *store, struct redo *redo, struct replica *replica) {
    struct log *log = memory_zeroed(sizeof *log);
    *log = (struct log){.store = store,
                        .redo = redo,
                        .replica = replica,
                        .commits = GATE_OPEN,
                        .order_mutex = PTHREAD_MUTEX_INITIALIZER,
                        .wait_mutex = PTHREAD_MUTEX_INITIALIZER,
                        .advanced = PTHREAD_COND_INITIALIZER};
    return log;
}

void log_continue_after(struct log *log, uint64_t time) {
    log->time = time;
}

void log_close(struct log *log) {
    free(log);
}

static void wake_readers(struct log *log) {
    pthread_mutex_lock(&log->wait_mutex);
    pthread_cond_broadcast(&log->advanced);
    pthread_mutex_unlock(&log->wait_mutex);
}

static bool write_in_order(struct log *log, struct store_batch *batch, struct error *err) {
    bool has_events = store_batch_has_events(batch);
    pthread_mutex_lock(&log->order_mutex);
    uint64_t time = has_events ? log_time_after(log->time, clock_wall_ms()) : log->time;
    store_batch_stamp(batch, time);
    bool ok = redo_begin_write(log->redo, batch, redo_clock_us(), err) && store_write(log->store, batch, err);
    redo_end_write(log->redo, ok);
    log->time = time;
    pthread_mutex_unlock(&log->order_mutex);
    if (has_events) {
        wake_readers(log);
    }
    return ok;
}

static bool commit(struct log *log, struct operation *op, struct store_batch *batch, struct error *err) {
    halt_if_halted();
    if (log->replica != NULL) {
        return replica_commit(log->replica, op, batch, err);
    }
    gate_enter(&log->commits);
    bool needs_order = store_batch_has_events(batch) || redo_concerns(log->redo, batch);
    bool ok = needs_order ? write_in_order(log, batch, err) : store_write(log->store, batch, err);
    gate_leave(&log->commits);
    return ok;
}

bool log_commit(struct log *log, struct operation *op, struct store_batch *batch, struct error *err) {
    struct disk *disk = store_disk(log->store);
    enum disk_purpose use = store_batch_purpose(batch);
    size_t copies =
        (log->replica != NULL ? REPLICA_DISK_COPIES : DISK_COPIES) + (redo_is_on(log->redo) ? DISK_COPIES : 0);
    size_t bytes = store_batch_size(batch) * copies;
    if (!store_await_thaw(log->store, op, err) ||
        (log->replica != NULL && !replica_check_space(log->replica, use, err)) ||
        !disk_reserve(disk, use, bytes, err)) {
        return false;
    }
    bool ok = commit(log, op, batch, err);
    disk_release(disk, bytes);
    return ok;
}

/* On a member the gate is always empty. It needs no wait, since it writes one entry at a time. */
bool log_await_commits(struct log *log, struct operation *op, struct error *err) {
    gate_close(&log->commits);
    bool ok = gate_await_empty(&log->commits, op, INT64_MAX, err);
    gate_open(&log->commits);
    return ok;
}

/* What a set has committed is on the disks of a majority already. */
bool log_sync(struct log *log, struct error *err) {
    return log->replica != NULL || store_sync(log->store, err);
}

uint64_t log_time(const struct log *log) {
    return log->replica != NULL ? replica_applied_time(log->replica) : log->time;
}

uint64_t log_advance(struct log *log) {
    if (log->replica == NULL) {
        pthread_mutex_lock(&log->order_mutex);
        log->time = log_time_after(log->time, clock_wall_ms());
        pthread_mutex_unlock(&log->order_mutex);
    }
    return log_time(log);
}

bool log_await(struct log *log, struct operation *op, uint64_t seen, int64_t until_us, struct error *err) {
    if (log->replica != NULL) {
        return replica_await_entry(log->replica, op, seen, until_us, err);
    }
    bool ok = true;
    pthread_mutex_lock(&log->wait_mutex);
    while (ok && log->time == seen && clock_steady_us() < until_us) {
        ok = operation_sleep(op, &log->advanced, &log->wait_mutex, until_us, err);
    }
    pthread_mutex_unlock(&log->wait_mutex);
    return ok;
}

bool log_sync_through(struct log *log, uint64_t time, struct error *err) {
    uint64_t written = log->time;
    if (log->replica != NULL || (time < written ? time : written) <= log->synced_time) {
        return true;
    }
    bool ok = store_sync(log->store, err);
    if (ok) {
        log->synced_time = written;
    }
    return ok;
}
