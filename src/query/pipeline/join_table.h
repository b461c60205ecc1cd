/* query/pipeline/join_table.h: finds the documents that a $lookup or $graphLookup asks for. If no index serves, it
 * holds the collection in memory by the values of one field, and does not scan it for each question. */
#pragma once

#include "base/key_table.h"
#include "query/pipeline/stage.h"

enum table_use {
    TABLE_UNDECIDED, /* Until the first plan is seen. */
    TABLE_WANTED,
    TABLE_UNUSED, /* There is an index, the stages rule it out, or the collection is too large. */
};

/* Set the first five fields and zero the rest. */
struct join_table {
    const char *from;
    struct slice stages; /* For the matches. Unless the use is TABLE_UNUSED, they only filter, and always alike. */
    const struct path *field;
    const struct collation *collation;
    enum table_use use;

    struct slice
        narrowed; /* Or empty. The stages and a filter that the reader will apply anyway, for an index's sake. */

    bool loaded;
    struct arena arena;
    struct buffer rows;     /* Of struct slice. */
    struct key_table index; /* For each value, a struct buffer of positions in `rows`. */
};

struct join_question {
    const struct value *values;
    size_t count;
    struct slice filter; /* Their join_filter(); empty if there are none, which asks for all. */
};

/* *out lives in the scope's arena. The table must stay loaded while that is in use. */
MUST_USE bool join_table_ask(struct join_table *table, const struct scope *scope, struct join_question question,
                             struct source **out, struct error *err);
void join_table_unload(struct join_table *table);
