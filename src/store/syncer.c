/* Syncs the write-ahead log: soon after any write, and at once for whoever asks. It sleeps while nothing is written. */
#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "store/inspect.h"
#include "store/internal.h"

enum { SYNC_DELAY_US = 80000 }; /* Leaves 20 of the promised 100 ms to the sync itself. */

struct syncer {
    struct rocks *rocks;
    pthread_t thread;
    _Atomic uint64_t writes;

    pthread_mutex_t sync_mutex; /* Held through a sync. Those who queue here often find their write covered. */
    uint64_t writes_synced;
    struct sync_mark_file mark;

    pthread_mutex_t mutex;
    pthread_cond_t woken;
    atomic_bool pending;
    bool stopping;
};

bool syncer_sync(struct syncer *syncer, struct error *err) {
    uint64_t wanted = syncer->writes;
    bool ok = true;
    pthread_mutex_lock(&syncer->sync_mutex);
    if (syncer->writes_synced < wanted) {
        uint64_t covered = syncer->writes;
        uint64_t sequence = rocks_last_sequence(syncer->rocks);
        ok = rocks_sync(syncer->rocks, err);
        if (ok) {
            syncer->writes_synced = covered;
            sync_mark_advance(&syncer->mark, sequence);
        }
    }
    pthread_mutex_unlock(&syncer->sync_mutex);
    return ok;
}

void syncer_note_write(struct syncer *syncer) {
    syncer->writes++;
    if (!syncer->pending) {
        pthread_mutex_lock(&syncer->mutex);
        if (!atomic_exchange(&syncer->pending, true)) {
            pthread_cond_signal(&syncer->woken);
        }
        pthread_mutex_unlock(&syncer->mutex);
    }
}

/* Returns false when this sync is to be the last. */
static bool await_next_sync(struct syncer *syncer) {
    pthread_mutex_lock(&syncer->mutex);
    while (!syncer->pending && !syncer->stopping) {
        pthread_cond_wait(&syncer->woken, &syncer->mutex);
    }
    if (!syncer->stopping) {
        clock_wait_us(&syncer->woken, &syncer->mutex, SYNC_DELAY_US);
    }
    syncer->pending = false;
    bool goes_on = !syncer->stopping;
    pthread_mutex_unlock(&syncer->mutex);
    return goes_on;
}

static void *run(void *argument) {
    struct syncer *syncer = argument;
    for (bool goes_on = true; goes_on;) {
        goes_on = await_next_sync(syncer);
        struct error err;
        if (!syncer_sync(syncer, &err)) {
            logger_write(LOGGER_ERROR, "STORE", "%s", err.message);
        }
    }
    return NULL;
}

bool syncer_start(struct rocks *rocks, const struct directory *directory, struct syncer **out, struct error *err) {
    struct syncer *syncer = memory_zeroed(sizeof *syncer);
    *syncer = (struct syncer){
        .rocks = rocks,
        .mark = {.descriptor = -1},
        .sync_mutex = PTHREAD_MUTEX_INITIALIZER,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .woken = PTHREAD_COND_INITIALIZER,
    };
    uint64_t first_log = 0;
    disk_await_free(directory->disk, DISK_SMALL_BYTES); /* For a new mark. */
    if (!store_find_newest_log(directory->store_path, &first_log, err) ||
        !sync_mark_open(directory->sync_mark_path, rocks_last_sequence(rocks), first_log, &syncer->mark, err) ||
        !thread_start(&syncer->thread, "syncer", run, syncer, err)) {
        sync_mark_close(&syncer->mark);
        free(syncer);
        return false;
    }
    *out = syncer;
    return true;
}

void syncer_stop(struct syncer *syncer) {
    if (syncer == NULL) {
        return;
    }
    pthread_mutex_lock(&syncer->mutex);
    syncer->stopping = true;
    pthread_cond_signal(&syncer->woken);
    pthread_mutex_unlock(&syncer->mutex);
    pthread_join(syncer->thread, NULL);
    sync_mark_close(&syncer->mark);
    free(syncer);
}
