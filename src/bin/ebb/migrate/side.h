/* bin/ebb/migrate/side.h: commands and cursors on the source or the target. Errors say which of the two it was. */
#pragma once

#include "bin/ebb/remote.h"
#include "bin/ebb/reply.h"

enum { BATCH_DOCUMENTS = 10000 };

/* A command or a part of one, as a value: `DOCUMENT(arena, {"find", value_text(name)}, {"limit", value_int32(1)})`.
 * Missing values are left out. */
struct pair {
    const char *name;
    struct value value;
};
#define DOCUMENT(arena, ...) document_of_pairs(arena, (const struct pair[]){__VA_ARGS__, {0}})
#define ARRAY(arena, ...) array_of_values(arena, (const struct value[]){__VA_ARGS__, {0}})
struct value document_of_pairs(struct arena *arena, const struct pair *pairs);
struct value array_of_values(struct arena *arena, const struct value *values);

struct side {
    struct remote *remote;
    const char *role; /* "source" or "target" */
    bool is_ebb;
    bool is_set;
    bool has_raw_data;   /* Buckets are reached with rawData, and not as system.buckets.NAME. */
    struct slice hosts;  /* An array of the names that it goes by. */
    uint64_t known_time; /* In a set: reads wait for this cluster time, so that a failover cannot take them back. */
};

/* Fills in the rest from `remote` and `role`, in the arena. */
MUST_USE bool side_greet(struct side *side, struct arena *arena, struct error *err);
bool side_has_streams(const struct side *side);
bool side_has_host_of(const struct side *side, struct slice hosts);
/* Whether the error may pass by itself, as after a failover or a restart. */
bool side_may_recover(const struct error *err);

/* Replies live in the arena. `reply` may be NULL. */
MUST_USE bool side_run(const struct side *side, const char *database, struct value command, struct arena *arena,
                       struct slice *reply, struct error *err);
/* With the write concern "majority". *refusals gets the array of write errors; if it is NULL, the first of them
 * fails the call. */
MUST_USE bool side_write(const struct side *side, const char *database, struct value command, struct arena *arena,
                         struct slice *refusals, struct error *err);
/* Stores an array of documents just as they are. They keep their order only without `refusals`. */
MUST_USE bool side_insert(const struct side *side, const char *database, const char *collection, struct slice documents,
                          struct arena *arena, struct slice *refusals, struct error *err);
MUST_USE bool side_delete(const struct side *side, const char *database, const char *collection, struct value filter,
                          struct arena *arena, struct error *err);
/* Does nothing if there is no such collection. */
MUST_USE bool side_drop(const struct side *side, const char *database, const char *collection, struct arena *arena,
                        struct error *err);
/* Fails with one of the write errors. */
MUST_USE bool side_fail_with(const struct side *side, struct slice refusal, struct arena *arena, struct error *err);
/* Moves known_time to the present, and waits until a majority has all that came before. */
MUST_USE bool side_await_majority(struct side *side, struct arena *arena, struct error *err);

/* Sends nothing until it is read. The caller ends it with scan_close(), which accepts a zeroed one. */
struct scan {
    const struct side *side;
    const char *database;
    const char *collection;
    struct value command; /* Missing once it has been sent. */
    int64_t cursor;
    bool is_stream;
    struct slice reply; /* The latest. */
    struct arena arena; /* These two are for scan_next(). */
    struct fields rest;
};

/* These borrow their arguments, and the arena. The last two read what a majority has. `options` are more fields of
 * `find`. */
struct scan scan_command(const struct side *side, const char *database, const char *collection, struct value command);
struct scan scan_find(const struct side *side, const char *database, const char *collection, struct value options,
                      struct arena *arena);
struct scan scan_aggregate(const struct side *side, const char *database, const char *collection, struct value pipeline,
                           struct arena *arena);
bool scan_has_more(const struct scan *scan);
/* Gives an array, which lives in the arena. */
MUST_USE bool scan_batch(struct scan *scan, struct arena *arena, struct slice *batch, struct error *err);
/* *document is empty at the end, and lives until the next call. */
MUST_USE bool scan_next(struct scan *scan, struct slice *document, struct error *err);
/* Reads it whole into one array, and closes it. */
MUST_USE bool scan_all(struct scan scan, struct arena *arena, struct slice *documents, struct error *err);
void scan_close(struct scan *scan);
