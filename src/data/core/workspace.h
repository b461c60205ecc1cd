/* data/core/workspace.h: what an open transaction sees, and what it has written.
 *
 * For each collection that it names, a transaction has a private *copy* of the struct collection, with the schema and
 * the horizon of its snapshot. The ordinary read and write paths work on that copy. They read the snapshot under an
 * overlay (store/overlay.h), and what they commit goes to the overlay alone. The writes are also listed, and
 * data/txn/ stages them again, on the real collections, when the transaction commits.
 *
 * Ownership: one operation at a time may use a transaction, as its op->transaction. A cursor may keep a copy longer,
 * but can read it only in an operation that has a transaction on the same snapshot. */
#pragma once

#include "base/key_table.h"
#include "data/core/commit.h"

enum { ERROR_WRITES_SYSTEM_COLLECTION = 50791 };
enum { TRANSACTION_BYTES_MAX = 128 * MIB, TRANSACTION_NEW_COLLECTIONS_MAX = 1000 };

/* One name's part in a transaction. */
struct part {
    struct collection *copy; /* NULL if the transaction sees no such collection. */
    struct collection *real; /* NULL if the transaction has made it, or it has lost its name since the snapshot. */
    bool is_new;
    struct buffer keys; /* Of struct span: the record keys and unique keys that it has written, each once. */
    int64_t touches_ms; /* The earliest deadline of those documents. */
    uint64_t ticket;    /* Its number among the writers of `real`, or 0. */
    struct part *prev, *next;

    /* While it commits. */
    struct commit *commit;
    struct key_table serials; /* By record key, for those that are staged. */
};

struct logical_write {
    struct part *part;
    struct rewrite rewrite; /* Without its entries. */
};

/* The key over which a transaction has failed. The owner frees the buffer. */
struct conflict {
    uint32_t collection; /* 0 for none. */
    uint32_t table;
    struct buffer key;
};

struct transaction {
    struct arena arena;
    struct engine *engine;
    struct snapshot *snapshot;
    struct store_overlay *overlay;
    struct key_table parts; /* By ns. */
    struct buffer writes;   /* Of struct logical_write, in order. */
    size_t new_count;       /* Of collections that it has made. */
    struct intent_owner owner;
    struct conflict *conflict; /* NULL if it only reads. */
    bool has_write_error;      /* A statement has failed, though its command has not. */
    /* Why a look-up by name failed, since catalog_find_for() cannot report that. transaction_check() does. Its code is
     * 0 if none has failed. */
    struct error failure;
};

/* The part for this name, which is added if the transaction has none yet. */
struct part *workspace_part(struct transaction *transaction, const char *ns);
/* Gives the part its copy. It takes over the reference to the schema. */
void workspace_copy(struct transaction *transaction, struct part *part, uint32_t id, const struct schema *schema);

/* Fails for the server's own collections. */
MUST_USE bool workspace_check_name(const char *ns, struct error *err);
/* Fails unless the part's collection may be written, and is still as the snapshot has it. */
MUST_USE bool workspace_check_writable(const struct transaction *transaction, const struct part *part,
                                       struct error *err);
/* Takes the intent on a key, before it is written. */
MUST_USE bool workspace_take_key(struct transaction *transaction, struct part *part, struct span key,
                                 struct error *err);
/* Always false: fills err with WriteConflict, and notes the key. */
bool workspace_fail_conflict(struct transaction *transaction, const struct part *part, struct span key,
                             struct error *err);

/* Waits until the transactions that have written to the collection so far have ended, so that a change of its schema
 * does not fail them. Later ones are not held back, and may fail. The caller holds no lock request. */
MUST_USE bool workspace_await_writers(struct operation *op, struct collection *collection, struct error *err);

/* Always false: fills err with WriteConflict, for a deadline that the clock has not reached but a pinned horizon has.
 */
bool workspace_fail_clock(struct error *err);

/* For commit_stage() and commit_flush(). The second fails if the transaction has grown too large. */
void workspace_note_write(struct transaction *transaction, struct part *part, const struct rewrite *rewrite);
MUST_USE bool workspace_apply(struct transaction *transaction, const struct store_batch *batch, struct error *err);
