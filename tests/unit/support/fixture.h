/* tests/unit/support/fixture.h: an engine in a temporary directory, with a replaced clock. */
#pragma once

#include "data/ddl/alter.h"
#include "data/read/read.h"
#include "data/write/write.h"
#include "expiry/expiry.h"
#include "support/test.h"

struct fixture {
    const char *path;
    struct expiry_options options;
    struct engine *engine;
    struct expiry *expiry;
    struct operation op;
    struct collection *collection; /* "test.c" */
};

enum reaper_kind { REAPER_HELD, REAPER_RUNNING };

/* Exact mode, the clock at 0. A held reaper runs only in fixture_reap(). */
struct fixture *fixture_open(enum reaper_kind reaper, const char *collection_options);
/* Stops cleanly, sets the clock, and starts again with f->options. */
void fixture_restart_at(struct fixture *f, int64_t now_ms);
/* The two halves of that. */
void fixture_stop(struct fixture *f);
void fixture_start(struct fixture *f);
/* Checks that the documents, indexes and counters agree, then removes the directory. */
void fixture_close(struct fixture *f);

void fixture_configure(struct fixture *f, bool enabled, int64_t sleep_s);
void fixture_reap(struct fixture *f);
/* Until the next write, sweeps and builds take their largest steps (data/core/bulk.h). */
void fixture_seem_quiet(struct fixture *f);

MUST_USE bool fixture_try_index(struct fixture *f, struct slice spec, struct error *err);
void fixture_index(struct fixture *f, const char *spec);
/* A missing lifetime drops the index. */
MUST_USE bool fixture_try_lifetime(struct fixture *f, const char *index_name, struct value lifetime, bool purges,
                                   struct error *err);
void fixture_set_lifetime(struct fixture *f, const char *index_name, int32_t lifetime_s);
void fixture_drop_index(struct fixture *f, const char *index_name);
/* Replaces the settings of data/schema/steering.h. */
void fixture_steer(struct fixture *f, const char *index_name, struct slice settings);
/* Returns how many documents it removed. */
int64_t fixture_purge(struct fixture *f, const char *index_name);

/* Inserts {_id: i, at: date(ms), user: i % 7} for each i in [from, to). */
void fixture_fill(struct fixture *f, int32_t from, int32_t to, int64_t ms);
/* Live documents, counted through the named index or, if that is NULL, in natural order. Then it also checks
 * read_count(). */
int64_t fixture_count(struct fixture *f, const char *index_name);
/* Documents that are stored, expired or not. It also checks them as fixture_close() does. */
int64_t fixture_stored(struct fixture *f);

/* These serve any thread, each with its own operation. */
MUST_USE bool put_new(struct operation *op, struct collection *collection, struct slice document, struct error *err);
/* Replaces the document, or deletes it if `document` is empty. */
MUST_USE bool put_over(struct operation *op, struct collection *collection, struct value id, struct slice document,
                       bool *matched, struct error *err);
/* *document is in the operation's arena. */
MUST_USE bool get_by_id(struct operation *op, struct collection *collection, struct value id, struct slice *document,
                        struct error *err);
