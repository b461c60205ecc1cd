/* data/ddl/alter.h: altering a collection's options and indexes.
 *
 * One change at a time is open on a collection, so the caller can judge alter.schema and then act on it. An open
 * change blocks neither reads nor writes. Specs and options arrive checked and in their listed form.
 *
 * Invariant:
 *   ALTER-1  Nothing that readers have seen as expired comes back: before a lifetime grows or ends, what it has expired
 *            is removed. That wait shows in currentOp and can be killed, which leaves the schema as it was. Where
 *            steering holds such documents back, the change is refused, unless it purges them. */
#pragma once

#include "data/core/catalog.h"

struct alter {
    struct operation *op;
    struct collection *collection;
    const struct schema *schema; /* Replaced by each step that succeeds, which ends pointers into the old one. */
    bool purges;                 /* For ALTER-1. The caller may set it. */
};

/* Waits for any earlier change, such as an index build. On success the caller must call alter_end(). */
MUST_USE bool alter_begin(struct operation *op, struct collection *collection, struct alter *out, struct error *err);
void alter_end(struct alter *alter);
/* Replaces alter->schema with the current one. */
void alter_refresh(struct alter *alter);

/* Makes a build of this index (of any, if the name is empty) fail with IndexBuildAborted. Call it before
 * alter_begin(). Returns whether there was one. */
bool alter_abort_build(struct collection *collection, struct slice index_name);

struct index_edit {
    uint32_t id;
    struct slice spec;    /* The new spec, which must give the same entries. Empty drops the index. */
    struct slice removal; /* New settings for data/schema/steering.h; an empty slice leaves them as they are. */
};

/* Applies the edits, and the options unless they are an empty slice, in one atomic step. A clustered collection's
 * lifetime is its option expireAfterSeconds; the spec of its _id index follows by itself, and so do the indexes of
 * expiry rules (data/schema/rule_index.h), which are built first. */
MUST_USE bool alter_apply(struct alter *alter, struct slice options, const struct index_edit *edits, size_t count,
                          struct error *err);

/* Builds new indexes, all or none, in the calling thread, with its progress in currentOp. A build that fails, is
 * killed or meets a restart is undone. */
MUST_USE bool alter_build_indexes(struct alter *alter, const struct slice *specs, size_t count, struct error *err);
/* The same, but leaves them short of ready, for a change that makes them so in one step with others. If that fails, it
 * calls alter_undo_build(). */
MUST_USE bool alter_fill_indexes(struct alter *alter, const struct slice *specs, size_t count, struct error *err);
void alter_undo_build(struct collection *collection);
