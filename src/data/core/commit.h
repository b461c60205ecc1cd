/* data/core/commit.h: changes to one collection, staged under a lock and committed together with their index entries
 * and counters. Writers, sweeps, index builds and schema changes all go through it.
 *
 *     commit_init, fill in commit.lock, commit_begin, then stage and commit_flush as often as needed, commit_end
 *
 * What is staged cannot be read until it is flushed, and is forgotten if it never is. */
#pragma once

#include "data/core/state.h"
#include "data/schema/entry.h"
#include "store/batch.h"

/* What the staged changes add to one TTL index's totals (data/core/ttl_stats.h). */
struct ttl_stats {
    int64_t documents; /* Removed because this index had expired them. */
    int64_t bytes;
    int64_t displaced;
    int64_t wrong_types;
};

/* What the staged changes do to one index. */
struct index_effect {
    int64_t earliest_ms; /* Of the dates added. */
    struct extent removed;
    struct ttl_stats ttl_stats;
};

struct commit_tally {
    struct store_counters counters;
    int64_t keys_inserted;
    int64_t keys_deleted;
    int64_t expired_documents;
    int64_t expired_keys;
    int64_t last_serial;
    int64_t serial_raise;
    bool has_ttl_stats;
    struct buffer moved_slots; /* For data/core/deadline_moves.h. */
};

/* It points into itself, so it must not be moved. */
struct commit {
    struct operation *op;
    struct collection *collection;
    struct arena arena;
    struct lock_request lock;
    struct rescue rescue;
    struct store_batch *shared_batch; /* NULL, or one to borrow for commit_seal(). */

    /* Set by commit_begin(). The lock keeps the schema current. */
    const struct schema *schema;
    struct store_view *view;
    struct store_batch *batch;
    struct recorder *recorder; /* NULL unless the collection is watched (data/history/history.h). */
    struct postings *postings; /* NULL until something is posted (data/core/outbox_post.h). */
    struct commit_tally tally;
    struct extent removed_records;
    struct index_effect *effects; /* For each of schema->indexes. */
};

/* After commit_init() the caller must call commit_end(), whatever happens between. */
void commit_init(struct commit *commit, struct operation *op, struct collection *collection);
MUST_USE bool commit_begin(struct commit *commit, struct error *err);
MUST_USE bool commit_flush(struct commit *commit, struct error *err);
void commit_discard(struct commit *commit);
void commit_end(struct commit *commit);

/* The halves of commit_flush(), before and after log_commit(), for commits that share a batch. All of those must have
 * begun before anything is staged. */
void commit_seal(struct commit *commit);
void commit_publish(struct commit *commit);

/* Tells readers and snapshots that this deadline may be put off (LOCK-4, SNAPSHOT-1). The writer must then read the
 * horizon again, since one that came earlier may have seen the document expire. */
void commit_announce_rescue(struct commit *commit, int64_t deadline_ms);

/* One document's change. An empty slice stands for no document. */
struct rewrite {
    struct slice record;
    struct slice before;
    struct slice after;
    uint64_t serial; /* Of `before`. A replacement keeps it; a new document is given its own. */
    bool before_expired;
    bool is_reinserted;   /* For a removal: a later write of the same transaction stores a document under its key. */
    struct slice trimmed; /* `before` without its expired fields and elements; empty if it has none. */
    struct slice description;    /* For the history: what an update has changed. Empty for a replacement. */
    struct entries *old_entries; /* For each of schema->indexes. */
    struct entries *new_entries;
};

/* `before` as its writer saw it. */
static inline struct slice rewrite_seen(const struct rewrite *rewrite) {
    return rewrite->trimmed.size > 0 ? rewrite->trimmed : rewrite->before;
}

/* Fills in the entries, in the arena. It stages nothing, so a document that an index refuses leaves no trace. */
MUST_USE bool rewrite_prepare(const struct commit *commit, struct rewrite *rewrite, struct arena *arena,
                              struct error *err);
void commit_stage(struct commit *commit, const struct rewrite *rewrite);
/* rewrite_prepare() and commit_stage(), for a removal. */
MUST_USE bool commit_stage_removal(struct commit *commit, struct slice record, struct slice document, bool expired,
                                   struct arena *arena, struct error *err);

/* The parts of commit_stage(), for sweeps and builds, which handle many keys at once. */
void commit_put_entry(struct commit *commit, const struct index *index, const struct entry *entry);
/* `index` is NULL for documents. From `first` to `last`, both included, there must be exactly `count` keys. */
void commit_delete_key(struct commit *commit, const struct index *index, struct slice key);
void commit_delete_keys(struct commit *commit, const struct index *index, struct slice first, struct slice last,
                        size_t count);
/* Gives an expired document that is being removed to change streams and to the rules that have targets. */
void commit_note_expiry(struct commit *commit, struct slice record, struct slice document);
void commit_count_removals(struct commit *commit, size_t documents, int64_t bytes, bool expired);
