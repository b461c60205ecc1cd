#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "base/logger.h"
#include "base/memory.h"
#include "base/thread.h"
#include "log/apply/applier.h"
#include "log/gossip/gossip.h"
#include "log/redo/redo.h"
#include "store/replay.h"

enum { QUEUED_BYTES_MAX = 64 * MIB, EXIT_CANNOT_APPLY = 14 };

struct applier {
    struct replica *replica;
    pthread_t thread;
    atomic_size_t queued_bytes;
    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t woken;
    struct job *jobs;
    bool stopping;
};

void job_finish(struct job *job, bool applied) {
    for (struct proposal *proposal = job->proposals, *next = NULL; proposal != NULL; proposal = next) {
        next = proposal->next;
        proposal->applied = applied;
        sem_post(&proposal->finished);
    }
    buffer_free(&job->packed);
    free(job);
}

/* An operation of this process that proposed the entry still holds its locks, and updates memory itself. Any other
 * entry goes through the hook `apply`. */
static bool write_job(struct replica *replica, const struct job *job, struct error *err) {
    const struct replica_hooks *hooks = &replica->options.hooks;
    struct store *store = replica->options.store;
    struct slice packed = buffer_slice(&job->packed);
    uint64_t time = job->time > replica->applied_time ? job->time : replica->applied_time;
    struct store_batch *batch = store_batch_unpack(store, packed);
    struct identity identity = replica_identity(replica);
    position_stage(batch, (struct position){identity.set_id, job->index, time});
    bool ok = redo_begin_write(replica->options.redo, batch, 0, err); /* Before what differs from member to member. */
    position_stage_stored(batch, identity.id, job->stored_index);
    if (time > replica->applied_time) {
        hooks->begin_entry(hooks->context, time);
    }
    replica->visible_time = time;
    ok = ok && (job->proposals == NULL && packed.size > 0 ? hooks->apply(hooks->context, batch, err)
                                                          : store_write(store, batch, err));
    redo_end_write(replica->options.redo, ok);
    store_batch_free(batch);
    replica->applied_index = job->index;
    replica->applied_time = time;
    return ok && (!job->changes_config || replica_load_config(replica, err));
}

static bool run_job(struct replica *replica, const struct job *job, struct error *err) {
    if (job->index > replica->applied_index && !write_job(replica, job, err)) {
        return false;
    }
    if (job->on_synced != NULL) {
        if (!store_sync(replica->options.store, err)) {
            return false;
        }
        replica->synced_index = replica->applied_index;
        job->on_synced(replica->consensus);
    }
    bool is_caretaker = job->opens_term != 0 && !replica_is_electable(replica);
    if (is_caretaker) {
        replica->caretaker_term = job->opens_term;
    }
    bool opens = job->opens_term != 0 && !is_caretaker && gossip_await_majority(replica->gossip, job->opens_term);
    if (opens) {
        replica->options.hooks.open_term(replica->options.hooks.context);
    }
    pthread_mutex_lock(&replica->mutex);
    if (opens) {
        replica->open_term = job->opens_term;
        replica_publish(replica);
    }
    pthread_cond_broadcast(&replica->changed);
    pthread_mutex_unlock(&replica->mutex);
    if (job->opens_term != 0 || job->changes_config) {
        replica_wake_membership(replica);
    }
    return true;
}

/* NULL when it is time to stop. */
static struct job *take_job(struct applier *applier) {
    pthread_mutex_lock(&applier->mutex);
    while (applier->jobs == NULL && !applier->stopping) {
        pthread_cond_wait(&applier->woken, &applier->mutex);
    }
    struct job *job = applier->jobs;
    if (job != NULL) {
        DL_DELETE(applier->jobs, job);
    }
    pthread_mutex_unlock(&applier->mutex);
    return job;
}

static void *run(void *argument) {
    struct applier *applier = argument;
    for (struct job *job = take_job(applier); job != NULL; job = take_job(applier)) {
        struct error err;
        if (!run_job(applier->replica, job, &err)) {
            /* Passing over an entry would make this copy differ for good. A restart applies it again. */
            logger_write(LOGGER_ERROR, "REPL", "stopping, because a committed write cannot be applied: %s",
                         err.message);
            _exit(EXIT_CANNOT_APPLY);
        }
        applier->queued_bytes -= job->packed.size;
        job_finish(job, true);
    }
    return NULL;
}

bool applier_start(struct replica *replica, struct error *err) {
    struct applier *applier = memory_zeroed(sizeof *applier);
    *applier =
        (struct applier){.replica = replica, .mutex = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER};
    if (!thread_start(&applier->thread, "applier", run, applier, err)) {
        free(applier);
        return false;
    }
    replica->applier = applier;
    return true;
}

void applier_stop(struct applier *applier) {
    if (applier == NULL) {
        return;
    }
    pthread_mutex_lock(&applier->mutex);
    applier->stopping = true;
    pthread_cond_signal(&applier->woken);
    pthread_mutex_unlock(&applier->mutex);
    pthread_join(applier->thread, NULL);
    free(applier);
}

void applier_add(struct applier *applier, struct job *job) {
    applier->queued_bytes += job->packed.size;
    pthread_mutex_lock(&applier->mutex);
    DL_APPEND(applier->jobs, job);
    pthread_mutex_unlock(&applier->mutex);
    pthread_cond_signal(&applier->woken);
}

bool applier_is_backlogged(const struct applier *applier) {
    return applier->queued_bytes > QUEUED_BYTES_MAX;
}
