/* bin/ebb/ttl.h: asking for expiryReport, and what `report` and `top` both say of its reply. */
#pragma once

#include "bin/ebb/remote.h"
#include "bin/ebb/sheet.h"

/* Which indexes are meant. Either may be NULL. */
struct scope {
    const char *database; /* If NULL, the connection string's; "admin", or none, stands for all. */
    const char *collection;
};

/* Runs expiryReport with the fields of `options`. */
MUST_USE bool ttl_ask(struct remote *remote, struct scope scope, struct slice options, struct arena *arena,
                      struct slice *reply, struct error *err);
/* Options for a forecast, unless `steps` is 0, and for estimates, unless entries_max is. */
struct slice ttl_options(struct arena *arena, int64_t step_s, int64_t steps, int64_t entries_max);

/* One TTL index. The first six are cells for a table. */
struct ttl_index {
    struct span ns, name, lifetime, next, lag, state;
    struct slice fields; /* As the server gave them. */
    int64_t concern;     /* 0 if all is well; the higher, the sooner it should be seen. */
};

struct ttl_indexes {
    struct ttl_index *items;
    size_t count;
};

struct ttl_indexes ttl_read(struct arena *arena, struct slice reply);
/* As text, marked if it is an estimate. */
const char *ttl_total_backlog(struct arena *arena, struct ttl_indexes indexes, bool only_held);
/* A count of documents as a cell; marked if the index's counts are estimates. */
struct span ttl_count(struct arena *arena, const struct ttl_index *index, int64_t count);
/* A line each for the brake and the clock guard, if they are on, and for the rules that are stuck. */
void ttl_add_warnings(struct slice reply, struct sheet *sheet);
/* For up to so many of the indexes whose documents will never expire: the command that tells how to mend them. */
void ttl_add_mending(struct ttl_indexes indexes, const char *address, size_t indexes_max, struct sheet *sheet);
