/* data/latch.h: keeps a collection's writers, sweeps and readers out of each other's way.
 *
 * A *claim* names what its holder may change, in two dimensions:
 *   keys       spans of record keys and of unique keys, or the whole collection;
 *   deadlines  a writer *touches* the deadlines of what it reads and writes; a sweep takes every deadline up to a
 *              moment. So a sweep latches any number of documents at once, before it has even read their keys, and
 *              stands in the way only of writers of expired documents.
 *
 * Invariants:
 *   L1  Two granted claims share no key, and neither sweeps a deadline that the other touches.
 *   L2  A claim waits only while it holds nothing, so there is no deadlock. Once granted it can only try to grow; if
 *       that fails, its holder releases it and asks again for the larger claim.
 *   L3  Waiting claims that conflict are granted in order of arrival.
 *   L4  A reader does not pass while a write is in flight that could bring back a document it would hide. */
#pragma once

#include "base/buffer.h"
#include "base/operation.h"

/* Keys of one table from `first` to `last`, both included. The bytes are borrowed for the claim's life. */
struct span {
    uint32_t table;
    struct slice first;
    struct slice last;
};

struct claim {
    /* Set these before latch_acquire(). */
    struct buffer spans; /* Of struct span: see claim_add(). */
    bool whole;
    int64_t touches_ms; /* The earliest deadline touched. */
    int64_t sweeps_ms;

    bool granted;
    int64_t rescues_ms; /* The earliest deadline that the holder may be putting off. */
    int64_t swept_ms;   /* The furthest that another claim has swept, or asked to, since this one was granted. */
    struct claim *prev, *next;
};

struct latches {
    pthread_mutex_t mutex;
    pthread_cond_t released;
    struct claim *claims; /* In order of arrival. */
};

void latches_init(struct latches *latches);

/* A claim on nothing, whose spans will live in the arena. */
struct claim claim_new(struct arena *arena);
/* Both are for a claim that is not yet acquired. After adding, sort; that returns whether a span was repeated. */
void claim_add(struct claim *claim, struct span span);
bool claim_sort(struct claim *claim);

MUST_USE bool latch_acquire(struct latches *latches, struct claim *claim, struct operation *op, struct error *err);
void latch_release(struct latches *latches, struct claim *claim); /* Accepts a claim that is not granted. */

enum latch_outcome {
    LATCH_TAKEN,
    LATCH_ALREADY_HELD,
    LATCH_BUSY,
};
/* The span must be held already or be apart from those that are. */
enum latch_outcome latch_try_span(struct latches *latches, struct claim *claim, struct span span);
/* Lowers the end of a claim's only span. */
void latch_narrow(struct latches *latches, struct claim *claim, struct slice last);

/* False if a sweep may have removed documents with this deadline since the claim was granted, or may be about to. */
bool latch_try_touch(struct latches *latches, struct claim *claim, int64_t deadline_ms);

/* L4. After this the writer must look at the horizon again: a reader that passed earlier has already moved it. */
void latch_announce_rescue(struct latches *latches, struct claim *claim, int64_t deadline_ms);
/* L4, for a reader that holds latches->mutex: whether it must wait on latches->released. */
bool latch_blocks_reader(const struct latches *latches, int64_t horizon_ms);
