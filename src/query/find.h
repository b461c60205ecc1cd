/* query/find.h: the documents of a collection that match a filter, as a source.
 *
 * The source opens a snapshot when it is first asked for a row, and again after each pause. If its collection or
 * one of its indexes has gone by then, it fails with QueryPlanKilled. */
#pragma once

#include "data/core/catalog.h"
#include "doc/expr/expr.h"
#include "doc/match/match.h"
#include "query/plan/grouping.h"
#include "query/source.h"

/* Everything a spec points to must live as long as the source. A zeroed spec reads every document. */
struct find_spec {
    struct slice filter;
    const struct match *parsed_filter; /* NULL, unless the caller has parsed it already. */
    struct slice sort;
    struct slice projection; /* As the find command takes it. */
    int64_t skip;
    int64_t limit; /* 0 for none. */
    /* For a writer, whose rows may expire before it locks them. If this is not 0, the source may go on past the limit,
     * and a sort does not count rows with less than this long to live towards it (the spares of query/sorter.h). */
    int64_t spare_ms;

    /* In place of a projection: if `needs_known`, the reader looks only at these paths (none, for a count), and rows
     * may lack the others. */
    bool needs_known;
    const struct path *needs;
    size_t need_count;
    bool
        needs_records; /* The reader tells rows apart by their record keys, so their order counts even without paths. */
    bool distinct;     /* The reader wants the values of its one path, so rows that repeat one may be left out. */
    enum row_use use;
    const struct grouping *grouping; /* NULL, unless the reader wants one row of each group; see find_is_reversed(). */
    bool samples; /* There is no filter or sort, and the reader draws a few rows, or drops nearly all. */
    /* If the reader is a client's find, and the collection has a slide rule: its schema (query/slide.h). Else NULL. */
    const struct schema *sliding;

    struct value hint; /* Missing, an index's name or pattern, or {$natural: 1 or -1}. */
    struct slice min;
    struct slice max;
    bool tailable;
    bool from_geo_near;   /* The filter's $near is that of the stage. A time series takes no other. */
    bool returns_key;     /* Rows are their index keys, whatever the projection. */
    bool shows_record_id; /* Rows end in a field $recordId. */

    struct expr_env env;   /* The variables, and the collation in force. Its arena and op are not read. */
    struct moment *moment; /* NULL, unless other sources are to share its snapshot and horizon (data/read/moment.h). */

    /* For a sort that no index gives. */
    size_t sort_memory_bytes;
    const char *spill_path; /* A directory, or NULL if the sort may not use the disk. */
};

/* The collation that a command's option asks for or, if that is an empty slice, the collection's. Either lives as
 * long as the arena. `collection` may be NULL. */
MUST_USE bool find_collation(struct collection *collection, struct slice option, struct arena *arena,
                             const struct collation **out, struct error *err);

/* `collection` is not a view. The source keeps its own hold on it. If it is NULL, the spec is checked and the source is
 * empty. The caller ends *out with source_close(). */
MUST_USE bool find_open(struct operation *op, struct collection *collection, const struct find_spec *spec,
                        struct arena *arena, struct source **out, struct error *err);

/* The rest take any chain, and look for a source from find_open() at its end. */

/* Whether the rows come in reverse, for a grouping that wants the last of each group. */
bool find_is_reversed(const struct source *source);
/* Before the first row: whether the chain is such a source alone, which `samples`, and about `wanted` rows can be drawn
 * from it at random. If so, each find_draw() gives any live document with equal chance, or else an empty row. After
 * find_end_draws() the source is at its start again. All must be called in one operation, with no pause between. */
MUST_USE bool find_begin_draws(struct source *source, struct operation *op, int64_t wanted, bool *can,
                               struct error *err);
MUST_USE bool find_draw(struct source *source, struct operation *op, uint64_t random, struct row *out,
                        struct error *err);
void find_end_draws(struct source *source);
/* For the last row, which was not delivered: makes the chain read that document again, and give its row next if it
 * still has one. False, with nothing changed, if some stage cannot make a single row again. */
bool find_replay(struct source *source, struct row row);
/* "COLLSCAN", "IXSCAN { a: 1 }", ..., in the arena; NULL if there is no such source. */
const char *find_summary(const struct source *source, struct arena *arena);
/* What the chosen plan has examined so far, without the trial that chose it. */
struct operation_counts find_work(const struct source *source);
/* Adds parsedQuery, rejectedPlans and the work of the trial to an open document. */
void find_explain_choice(const struct source *source, struct builder *out);

/* For a caller that writes the documents which it is given. After find_forbid_repeats(), the source renews its snapshot
 * only if that can give no document twice. find_keeps_wanted_snapshot() tells whether it is keeping one for that
 * reason, though it is wanted back (store/view.h). */
void find_forbid_repeats(struct source *source);
bool find_keeps_wanted_snapshot(const struct source *source);
