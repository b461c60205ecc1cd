/* query/pipeline/join_table.h: a collection held in memory by the values of one field, for a $lookup that has no index
 * and would otherwise scan it once for each document. */
#pragma once

#include "base/key_table.h"
#include "doc/collation.h"
#include "doc/path.h"
#include "query/source.h"

/* Set the first two fields and zero the rest. */
struct join_table {
    const struct path *field;
    const struct collation *collation;

    bool loaded;
    struct arena arena;
    struct buffer rows;     /* Of struct slice. */
    struct key_table index; /* For each value, a struct buffer of positions in `rows`. */
};

/* Whether the table would find what a filter for these values finds. Null and arrays match by rules of their own. */
bool join_table_serves(const struct join_table *table, const struct value *values, size_t count);

/* Reads the source to its end. If that takes more than bytes_max, it succeeds but leaves the table unloaded. */
MUST_USE bool join_table_load(struct join_table *table, struct source *source, struct operation *op, size_t bytes_max,
                              struct error *err);
void join_table_unload(struct join_table *table);

/* The rows that hold one of the values, in the order they were loaded. The table must stay loaded while the source is
 * in use. */
struct source *join_table_open(const struct join_table *table, const struct value *values, size_t count,
                               struct arena *arena);
