/* data/write/writer.h: the state of one call into the write path, shared by the files of data/write/.
 *
 * A call makes *attempts*. Each locks some documents, stages them one by one and commits. When a document needs a
 * lock that is busy, the attempt commits those before it and ends, and the next waits for that lock too (LOCK-2). */
#pragma once

#include "data/core/commit.h"
#include "data/write/write.h"

enum step {
    STEP_DONE,
    STEP_FAILED, /* The error is set. */
    STEP_RETRY,  /* Nothing of this document is staged, and `wants` says what it needs. */
};

/* What the next document needs before it can be written. */
struct wants {
    struct buffer spans;
    int64_t touches_ms;
    uint32_t multikey_index;
    uint32_t multikey_fields;
    bool released_horizon;
    int64_t deadline_ms;  /* With released_horizon: the deadline that a pinned horizon would hide early. */
    struct span intent;   /* A key that a transaction has, or one with table 0. */
    struct slice cascade; /* A record key whose cascade must be completed, or empty. */
};

struct progress {
    size_t documents;
    struct write_result result;
};

struct writer {
    struct commit commit; /* Of the current attempt. */
    struct write_options options;
    struct wants wants; /* Its spans live in the operation's arena. */
    struct progress staged;
    struct progress committed;
    struct buffer declared; /* Of struct span: the keys that this attempt writes. */
    struct intent_owner owner;
    bool repeats;      /* A record key occurs twice in this attempt. */
    int64_t row_bytes; /* Of the readings that the call has left unpacked. */
};

/* Commits what is staged, with the retry record and the caller's progress. */
MUST_USE bool writer_flush(struct writer *writer, struct error *err);

/* About how many bytes of documents an attempt takes. It holds its locks and its memory until it ends. */
size_t writer_attempt_bytes(const struct writer *writer);

/* Fails if the document is too large or too deep to store. */
MUST_USE bool writer_check_limits(struct slice document, struct error *err);

/* These add to `wants` when they fail. The key is borrowed until the attempt ends. */
enum lock_outcome writer_lock_key(struct writer *writer, uint32_t table, struct slice key);
/* Adds the deadline of a new version to the lock. It also fails if collection_hides_early(), so that the write waits
 * until the horizon has fallen. */
MUST_USE bool writer_touch_new(struct writer *writer, int64_t deadline_ms);

/* Before a record key or a unique key is written: takes its intent, or outside a transaction makes sure that none has
 * it (data/core/intent.h). The key is borrowed until the attempt ends. */
enum step writer_declare(struct writer *writer, uint32_t table, struct slice key, struct error *err);
/* Declares and stages a rewrite that only takes away: the document, or what has expired in it. */
enum step writer_remove(struct writer *writer, struct rewrite *rewrite, struct error *err);

/* Before inserts: raises the collection's highest record key to this one. `before` may be NULL, or gets the earlier
 * one, in the commit's arena. Ids that only grow, as ObjectIds and counters do, then need no look-up to show that they
 * are new. */
MUST_USE bool writer_raise_highest(struct commit *commit, struct slice record, struct slice *before, struct error *err);

/* Reads the rewrite's record, which is locked, into `before` and `serial`. *deadline_ms is DEADLINE_NEVER if there is
 * no document. */
MUST_USE bool writer_read(struct writer *writer, struct rewrite *rewrite, int64_t *deadline_ms, struct error *err);
/* Before that document is changed: touches its deadline, and those of its fields and elements (TRIM-3). */
MUST_USE bool writer_touch_stored(struct writer *writer, const struct rewrite *rewrite, int64_t deadline_ms);
/* After that: sets the rewrite's `trimmed`, and returns the document as it is now. */
struct slice writer_trim_stored(struct writer *writer, struct rewrite *rewrite);

/* unique.c: locks the unique keys that the rewrite adds, and removes their expired holders. */
enum step unique_check(struct writer *writer, const struct rewrite *rewrite, struct error *err);

/* capped.c. The attempt has locked the whole collection. */
struct slice capped_next_record(struct writer *writer);
/* Stages the removal of the oldest documents, until one of this size fits. Nothing else may be staged yet. */
MUST_USE bool capped_make_room(struct writer *writer, size_t size, struct error *err);
