/* From batches to entries, and from committed entries to the applier. */
#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "log/gossip/gossip.h"
#include "log/member/time.h"
#include "log/raft/entry.h"
#include "log/raft/loop.h"
#include "log/redo/redo.h"
#include "store/events.h"
#include "store/replay.h"

enum {
    /* With few in flight, the batches that arrive meanwhile share an entry, and so its messages and syncs. */
    IN_FLIGHT_MAX = 2,
    ENTRY_BYTES_USUAL = MIB,
    BATCH_BYTES_MAX = 256 * MIB,
};

bool proposals_commit(struct replica *replica, struct operation *op, struct store_batch *batch, bool changes_config,
                      struct error *err) {
    struct consensus *consensus = replica->consensus;
    if (op->term == 0 || consensus == NULL) {
        return replica_fail_not_primary(err);
    }
    if (batch != NULL && store_batch_size(batch) > BATCH_BYTES_MAX) {
        return error_set(err, ERROR_BSON_OBJECT_TOO_LARGE,
                         "in a replica set, one write may take at most %d MiB with its index keys",
                         BATCH_BYTES_MAX / MIB);
    }
    struct proposal proposal = {.batch = batch, .term = op->term, .changes_config = changes_config};
    sem_init(&proposal.finished, 0, 0);
    pthread_mutex_lock(&consensus->mutex);
    DL_APPEND(consensus->waiting, &proposal);
    pthread_mutex_unlock(&consensus->mutex);
    consensus_wake(consensus);
    /* A kill cannot end this wait, for the caller's locks must be held until the batch is applied or is no longer ours.
     * It is short: a leader that hears from no majority steps down. */
    while (sem_wait(&proposal.finished) != 0 && errno == EINTR) {
    }
    sem_destroy(&proposal.finished);
    op->has_committed |= proposal.applied;
    return proposal.applied || error_set(err, ERROR_INTERRUPTED_DUE_TO_REPL_STATE_CHANGE,
                                         "this member stopped being primary; the write may or may not take effect");
}

void proposals_abandon(struct consensus *consensus) {
    while (consensus->in_flight != NULL) {
        struct job *job = consensus->in_flight;
        DL_DELETE(consensus->in_flight, job);
        job_finish(job, false);
    }
    consensus->in_flight_count = 0;
}

/* Moves waiting proposals to the job. Those of another term are failed instead (REPLICA-3). */
static void gather(struct consensus *consensus, struct job *job, bool can_propose) {
    size_t bytes = 0;
    pthread_mutex_lock(&consensus->mutex);
    while (consensus->waiting != NULL && bytes < ENTRY_BYTES_USUAL) {
        struct proposal *proposal = consensus->waiting;
        bool is_current = proposal->term == consensus->leading_term;
        if (is_current && !can_propose) {
            break;
        }
        DL_DELETE(consensus->waiting, proposal);
        if (is_current) {
            DL_APPEND(job->proposals, proposal);
            bytes += proposal->batch != NULL ? store_batch_size(proposal->batch) : 0;
        } else {
            sem_post(&proposal->finished);
        }
    }
    pthread_mutex_unlock(&consensus->mutex);
}

/* It uses the clock only once the majority's time is known. Times never go back, so one from a clock that is years
 * ahead would stay with the set for years. */
static uint64_t next_time(struct consensus *consensus) {
    const struct replica_hooks *hooks = &consensus->replica->options.hooks;
    int64_t now_ms = gossip_knows_majority_time(consensus->replica->gossip) ? hooks->clock_ms(hooks->context) : 0;
    uint64_t applied = consensus->replica->applied_time;
    uint64_t last = applied > consensus->last_time ? applied : consensus->last_time;
    uint64_t stored = consensus->replica->options.latest_time;
    return consensus->last_time = log_time_after(stored > last ? stored : last, now_ms);
}

static void free_request(struct raft_apply *request, UNUSED int status, UNUSED void *result) {
    free(request);
}

/* Makes one batch of the job's proposals, at the job's time. */
static void pack(const struct replica_options *options, struct job *job) {
    struct store_batch *joined = store_batch_new(options->store);
    for (const struct proposal *proposal = job->proposals; proposal != NULL; proposal = proposal->next) {
        job->changes_config |= proposal->changes_config;
        if (proposal->batch != NULL) {
            store_batch_join(joined, proposal->batch);
        }
    }
    options->hooks.make_entry(options->hooks.context, joined);
    redo_stage_time(options->redo, joined);
    store_batch_stamp(joined, job->time);
    buffer_add(&job->packed, store_batch_pack(joined));
    store_batch_free(joined);
}

struct raft_buffer proposals_encode_config(struct consensus *consensus, struct store_batch *batch) {
    struct proposal proposal = {.batch = batch, .changes_config = true};
    struct job job = {.time = next_time(consensus), .proposals = &proposal};
    pack(&consensus->replica->options, &job);
    struct raft_buffer entry = job_encode(&job);
    buffer_free(&job.packed);
    return entry;
}

/* Takes the job. */
static bool propose(struct consensus *consensus, struct job *job) {
    job->time = next_time(consensus);
    pack(&consensus->replica->options, job);
    job->index = raft_last_index(&consensus->raft) + 1;
    struct raft_buffer entry = job_encode(job);
    struct raft_apply *request = memory_zeroed(sizeof *request);
    if (raft_apply(&consensus->raft, request, &entry, 1, free_request) != 0) {
        /* As leader it fails only if the log cannot be written, and then leaves Raft's state unknown. */
        ASSERT(raft_last_index(&consensus->raft) < job->index);
        raft_free(entry.base);
        free(request);
        job_finish(job, false);
        return false;
    }
    DL_APPEND(consensus->in_flight, job);
    consensus->in_flight_count++;
    return true;
}

void proposals_submit(struct consensus *consensus) {
    for (;;) {
        bool can_propose = consensus->leading_term != 0 && consensus->succession.successor == 0 &&
                           consensus->in_flight_count < IN_FLIGHT_MAX;
        struct job next = {.opens_term = can_propose && !consensus->has_opened ? consensus->leading_term : 0};
        if (next.opens_term == 0) {
            gather(consensus, &next, can_propose);
        }
        if (next.opens_term == 0 && next.proposals == NULL) {
            return;
        }
        struct job *job = memory_zeroed(sizeof *job);
        *job = next;
        if (!propose(consensus, job)) {
            return;
        }
        consensus->has_opened = true;
    }
}

int proposals_on_commit(struct raft_fsm *fsm, const struct raft_buffer *entry, void **result) {
    struct consensus *consensus = fsm->data;
    struct replica *replica = consensus->replica;
    uint64_t index = raft_last_applied(&consensus->raft) + 1;
    *result = NULL;
    trim_count(consensus, entry->len);
    /* A new leader may have put its own entry at an index that one of ours had. */
    consensus_refresh_role(consensus);
    struct job *job = consensus->in_flight;
    if (job != NULL && job->index == index) {
        DL_DELETE(consensus->in_flight, job);
        consensus->in_flight_count--;
    } else {
        job = index > replica->applied_index ? job_decode(entry, index) : NULL;
    }
    if (job != NULL) {
        job->stored_index = index < consensus->raft.last_stored ? index : consensus->raft.last_stored;
        applier_add(replica->applier, job);
    }
    return 0;
}
