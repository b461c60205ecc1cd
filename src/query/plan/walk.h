/* query/plan/walk.h: moves through the entries of one access, seeking over what its bounds leave out.
 *
 * Ownership: a walk borrows its access. While it is not paused it holds a scan of the read it was last given. */
#pragma once

#include "query/plan/plan.h"
#include "query/source.h"

/* `(struct walk){.access = access}` is at the start. End it with walk_close(). */
struct walk {
    const struct access *access;
    bool tailable;
    bool is_alone;          /* No other walk adds to its rows. */
    bool forgoes_deadlines; /* Its rows need not tell them. */
    int64_t expected;       /* See walk_expect(). */
    bool ended;
    bool at_entry; /* At an entry within the bounds that has not been taken yet. */
    struct scan_entry entry;

    struct scan *scan;
    /* These two go by the index as the scan sees it, which may have more arrays than the plan saw. */
    bool may_skip;
    bool meets_each_once;   /* No document has two entries within the bounds. */
    struct buffer position; /* Of the last entry read; empty before the first. */
    bool repeat;            /* That entry was not taken before a pause, so it comes again. */
    struct buffer target;
    bool is_within; /* The scan stands at an entry within the bounds. */
    size_t lookups_done;
    void *search; /* Of access->search, once it has begun. */

    int64_t keys_examined;
    int64_t seeks;
};

/* Says that at least so many more rows will be taken, if there are that many. */
void walk_expect(struct walk *walk, int64_t count);

/* Reads one entry, which may be outside the bounds: see `ended` and `at_entry`. */
MUST_USE bool walk_step(struct walk *walk, struct read *read, struct error *err);
/* The same, but it may first pass over up to `count` entries that it can tell are live and match. */
MUST_USE bool walk_pass(struct walk *walk, struct read *read, int64_t count, int64_t *passed, struct error *err);
/* For an access with no bounds: goes to the entry that scan_draw() picks, if there is one. */
MUST_USE bool walk_draw(struct walk *walk, struct read *read, const struct store_draws *draws, uint64_t random,
                        struct error *err);

/* Takes the entry. out->document is empty unless it is live and matches the filter. The row lasts until the walk
 * moves or the arena is reset. If it may be `blank`, nobody will look at its fields, so that can spare the fetch. */
MUST_USE bool walk_take(struct walk *walk, struct read *read, bool blank, struct arena *arena, struct row *out,
                        struct error *err);

/* Whether the last of the entry's distinct_count first keys is null or below. Over arrays, such a key may stand for no
 * value at all. */
bool walk_is_at_nullish(const struct walk *walk);
/* Passes over the entries that share the access's distinct_count first fields with the one just taken. */
void walk_skip_alike(struct walk *walk);

/* Goes on from any position within the range of a forward access, also after the end. An empty one is the start. */
MUST_USE bool walk_jump(struct walk *walk, struct read *read, struct slice position, struct error *err);

/* Gives the keys of the entry's first `count` fields, then what follows them. */
void walk_split_entry(const struct walk *walk, size_t count, struct slice *keys);

void walk_pause(struct walk *walk);
void walk_close(struct walk *walk);
