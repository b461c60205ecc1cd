/* data/read/moment.h: one snapshot and one horizon for several reads, of one collection or of many.
 *
 * A join reads again for each document. If each of those reads took its own snapshot and horizon, a document that was
 * live when the command began could be joined to one row and be missing from the next.
 *
 * Ownership: a moment lives in an arena, and holds its collections until that ends. One thread at a time may use it.
 * Invariant:
 *   MOMENT-1  From its first read until moment_end(), every read of an included collection sees the same documents
 *             and schema, whatever is written, expires or is removed meanwhile. */
#pragma once

#include "data/read/read.h"

struct moment {
    bool shared;                      /* Until the owner sets this, each read is on its own. */
    bool has_nested_reads;            /* Without any there is one read at a time, and nothing to share. */
    const struct collection *written; /* The one that its pipeline has begun to write to, or NULL. Only compared. */

    struct buffer reads;     /* Of struct read, by collection id. One with no schema takes no part for now. */
    struct store_view *view; /* NULL between moment_end() and the next read. */
    size_t borrowers;        /* The open reads of that view. */
};

struct moment *moment_new(struct arena *arena);

/* The collection takes part from the next time that the moment begins. */
void moment_include(struct moment *moment, struct collection *collection, bool nested);

/* Like read_open() with READ_SNAPSHOT, which it is if `moment` is NULL or the collection takes no part. It begins the
 * moment if need be. */
MUST_USE bool moment_read(struct moment *moment, struct operation *op, struct collection *collection, struct read *out,
                          struct error *err);

/* Gives up the snapshot; the next read begins a later moment. Its reads must be closed. Accepts NULL. */
void moment_end(struct moment *moment);
