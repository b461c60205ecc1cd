/* store/witness.h: the file ebb.synced, which says how far the store's writes have been synced. RocksDB cannot tell a
 * write-ahead log that has lost its end from one that never had more; with this, the next start can.
 *
 * Invariant:
 *   W1  It is written after the sync that it tells of, so it may say too little but never too much. */
#pragma once

#include "base/error.h"

enum { WITNESS_BOOT_SIZE = 40 };

struct testimony {
    bool is_given;      /* False for a new store, a restored one, and one from before there was this file. */
    bool has_rebooted;  /* So what had not been synced may be in any state. */
    uint64_t sequence;  /* RocksDB's number of the last write that was synced. */
    uint64_t first_log; /* The number of the write-ahead log with which the store was last opened. */
};

MUST_USE bool witness_hear(const char *path, struct testimony *out, struct error *err);

/* One thread at a time may use it. */
struct witness {
    int file; /* Or -1. */
    uint64_t first_log;
    uint8_t boot[WITNESS_BOOT_SIZE];
};

/* For a store that has just opened. The caller must call witness_close() whether or not this succeeds. */
MUST_USE bool witness_open(const char *path, uint64_t sequence, uint64_t first_log, struct witness *out,
                           struct error *err);
void witness_note(const struct witness *witness, uint64_t sequence);
void witness_close(struct witness *witness);
