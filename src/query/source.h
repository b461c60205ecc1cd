/* query/source.h: a stream of documents that its reader pulls. Plans, pipeline stages and cursors are chains of them.
 *
 * Ownership: a source lives in its cursor's arena and outlives requests, so it is given the current operation on each
 * call and keeps nothing from that operation's arena. It owns its input. One thread at a time may use it.
 * Invariants:
 *   SOURCE-1  After pause, no source of the chain holds a snapshot or an iterator.
 *   SOURCE-2  A row that has been read is not judged again by any source, however long it waits. Only a cursor leaves
 *             rows out, in a later batch (CURSOR-3), so a source that keeps or reshapes a row keeps its origin. */
#pragma once

#include "base/operation.h"
#include "doc/builder.h"

#define ROW_NEVER_EXPIRES INT64_MAX

/* Borrowed until the next call of any kind on the source that gave it. */
struct row {
    struct slice document; /* Empty at the end. */
    /* The rest tell of the stored document which the row shows, whole or reshaped. A summary of many has none. */
    int64_t deadline_ms;
    struct slice record;
    uint64_t serial;             /* Its place in insertion order, as scan_serial() gives it. */
    const struct origin *origin; /* It lasts as long as the source that read the document. */
    struct slice metadata;       /* See doc/metadata.h. */
};

/* What becomes of the rows that a scan gives. Those that never wait need not tell their deadline (DEADLINE_UNREAD). */
enum row_use {
    ROWS_KEPT,       /* They may wait for a later batch, or a writer judges them again. */
    ROWS_DELIVERED,  /* Each goes straight into a cursor's batch, unless the find itself has to sort. */
    ROWS_SUMMARIZED, /* One operation reads them all, and keeps only what it computes from them. */
};

struct moment;
struct source;

struct source_type {
    /* May be called again after the end, which a tailable scan may then move past. After a failure only close is. */
    bool (*next)(struct source *source, struct operation *op, struct row *out, struct error *err);
    /* The rest may be NULL, and are reached through the functions below. The last four see to this source alone. */
    bool (*drop)(struct source *source, struct operation *op, int64_t count, int64_t *dropped, struct error *err);
    void (*expect)(struct source *source, int64_t count);
    void (*pause)(struct source *source);
    void (*close)(struct source *source);
    /* Adds fields, "stage" first, to an open document. With `stats`, also what it has done so far. */
    void (*explain)(const struct source *source, bool stats, struct builder *out);
    bool holds_rows; /* It reads all its input first, gives some of those rows, and calls source_pass_replay(). */
};

/* The first member of each kind of source. */
struct source {
    const struct source_type *type;
    struct source *input;  /* NULL for a leaf, and for a source that looks after several inputs itself. */
    int64_t returned;      /* Rows so far. */
    struct moment *moment; /* If the sources beneath share one (data/read/moment.h), which a pause here ends. */
    bool is_stateless;     /* It makes at most one row of each row of its input, and remembers none. */
    bool replays;          /* See source_pass_replay(). */
};

static inline struct row row_derived(struct slice document) {
    return (struct row){.document = document, .deadline_ms = ROW_NEVER_EXPIRES};
}

static inline bool row_is_end(struct row row) {
    return row.document.size == 0;
}

/* The row with another document, and with its record key and metadata copied into the arena. */
static inline struct row row_reshaped(struct row row, struct slice document, struct arena *arena) {
    row.document = document;
    row.record = arena_copy(arena, row.record);
    row.metadata = row.metadata.size > 0 ? arena_copy(arena, row.metadata) : row.metadata;
    return row;
}

MUST_USE static inline bool source_next(struct source *source, struct operation *op, struct row *out,
                                        struct error *err) {
    if (!source->type->next(source, op, out, err)) {
        return false;
    }
    source->returned += !row_is_end(*out);
    op->metadata = out->metadata;
    return true;
}

/* Passes over the next `count` rows, or all that are left if they are fewer. That may cost much less than reading them.
 */
MUST_USE bool source_drop(struct source *source, struct operation *op, int64_t count, int64_t *dropped,
                          struct error *err);
/* Says that the reader is about to take `count` rows, or as many as fill a cursor's batch; INT64_MAX stands for all
 * that there are. A scan may then fetch ahead. It changes no result. */
void source_expect(struct source *source, int64_t count);
/* Ends a batch: each source keeps only what it needs to resume. Accepts NULL. */
void source_pause(struct source *source);
/* The last row was not delivered, so it is not to count towards the limits that it has passed. */
void source_take_back(struct source *source);
/* Readies the chain to pass on one more row of its leaf, out of turn, in place of the last, which was not delivered.
 * Returns the leaf, or NULL if it cannot. *is_held tells whether a source on the way holds rows. */
struct source *source_begin_replay(struct source *source, const struct source_type *leaf_type, bool *is_held);
/* A source that holds rows calls this first in `next`. *out is the replayed row to give, or the end if there is none.
 */
MUST_USE bool source_pass_replay(struct source *source, struct operation *op, struct row *out, struct error *err);
/* Releases all but the arena's memory. Accepts NULL; call it once. */
void source_close(struct source *source);
/* Adds the source's fields to an open document, with "nReturned" if `stats`, and its input as "inputStage". */
void source_explain(const struct source *source, bool stats, struct builder *out);

/* Gives the elements of a BSON array of documents, which must live as long as the arena. */
struct source *source_of_array(struct arena *arena, struct slice documents);
/* Passes over the first `count` rows. */
struct source *source_skip(struct arena *arena, struct source *input, int64_t count);
/* Ends after `count` rows. */
struct source *source_limit(struct arena *arena, struct source *input, int64_t count);
