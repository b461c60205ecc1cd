/* query/sorter.h: orders rows by keys of bytes, in memory while they fit and through a temporary file beyond that.
 *
 * Rows with equal keys keep the order they were added in. One thread at a time may use a sorter. */
#pragma once

#include "doc/sort_key.h"
#include "query/source.h"

struct sorter_options {
    int natural;            /* For source_sort(): 1 or -1 puts rows that tie in insertion order, or in its reverse. */
    int64_t limit;          /* Only this many of the first rows are wanted; 0 for all. */
    size_t memory_bytes;    /* Beyond this it spills. */
    const char *spill_path; /* A directory; NULL to fail with code 292 rather than spill. */
    /* If `has_spares`, rows with a deadline up to this are *spares*: they are given, but do not count towards the
     * limit. */
    bool has_spares;
    int64_t spares_until_ms;
    /* For source_sort(): NULL, or the only top-level fields that its reader looks at, as an array of struct slice. */
    const struct buffer *kept;
    /* For source_sort(): NULL, unless the input comes in *runs* that follow each other in the order of the sort. It
     * then gives an end after each, and this tells whether another follows. The limit holds for each run. */
    bool (*has_next_run)(const struct source *input);
};

struct sorter;

/* The caller releases it with sorter_free(). */
struct sorter *sorter_new(struct sorter_options options);
void sorter_free(struct sorter *sorter); /* Accepts NULL. */

/* Copies the key and the row. Not after sorter_next(). */
MUST_USE bool sorter_add(struct sorter *sorter, struct slice key, struct row row, struct error *err);
/* Whether a row with this key is already sure to fall beyond the limit. */
bool sorter_would_drop(const struct sorter *sorter, struct slice key);
/* The key and the row are borrowed until the next call. */
MUST_USE bool sorter_next(struct sorter *sorter, struct operation *op, struct slice *key, struct row *out,
                          struct error *err);
bool sorter_has_spilled(const struct sorter *sorter);

/* Reads all of its input, or of a run, when it is first asked for a row. Copies *spec, but not what it points to. */
struct source *source_sort(struct arena *arena, struct source *input, const struct sort_spec *spec,
                           struct sorter_options options);

/* `source` is one from source_sort(). */
bool source_sort_has_spilled(const struct source *source);
/* For the profiler: whether the chain has a source from source_sort(), and whether one of them has spilled. */
bool source_has_sort(const struct source *source, bool *spilled);
