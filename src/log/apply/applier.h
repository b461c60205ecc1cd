/* log/apply/applier.h: the thread that writes committed entries to the store, in order (REPLICA-2). */
#pragma once

#include <semaphore.h>

#include "log/member/state.h"

/* A batch whose operation is waiting for it. */
struct proposal {
    struct store_batch *batch; /* May be NULL. */
    uint64_t term;
    bool changes_config;
    bool applied;
    sem_t finished;
    struct proposal *prev, *next;
};

/* An entry on its way to the store. */
struct job {
    uint64_t index;
    uint64_t time;
    bool changes_config;
    struct buffer packed;
    struct proposal *proposals; /* NULL if nobody here is waiting. */
    uint64_t opens_term;        /* Set in the first entry of this member's own term. */
    uint64_t stored_index;      /* This member's own log had the entries up to here on disk; 0 if that is not known. */
    void (*on_synced)(struct consensus *consensus); /* If set, the store is synced, and then this is called. */
    struct job *prev, *next;
};

MUST_USE bool applier_start(struct replica *replica, struct error *err);
void applier_stop(struct applier *applier);                 /* Accepts NULL. Finishes what is queued. */
void applier_add(struct applier *applier, struct job *job); /* Takes the job. */
bool applier_is_backlogged(const struct applier *applier);
/* Wakes the proposers, and frees the job. */
void job_finish(struct job *job, bool applied);
