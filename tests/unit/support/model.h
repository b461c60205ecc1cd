/* tests/unit/support/model.h: a model of the expiry promises that knows nothing of indexes, batches or reapers.
 *
 * A document dies the moment its deadline is seen to have passed, and only the brake brings one back. A dead document
 * leaves the store only when an index that has expired it allows that, on a purge, or for its key.
 *
 * An *action* sends commands, holds their replies against the model, and changes the model to match. To add one, write
 * it in the file of its kind, declare it below, and give it a weight in model_test.c. After each action the driver lets
 * documents die, sees what has left the store, and reads everything again. */
#pragma once

#include <inttypes.h>

#include "doc/builder.h"
#include "support/served.h"

enum { IDS = 1600, HOT_IDS = 12, NO_INDEX = -2, NO_LIFETIME = -1, CURSORS = 3, QUERY_SPAN = 40 };

enum { AT, SEEN, KEY, INDEX_COUNT };

enum fate {
    ABSENT,
    LIVE,
    DEAD, /* Expired, and still stored. */
};

/* Its document also has `rank`, a copy of its _id that no index holds. */
struct item {
    enum fate fate;
    int64_t dates[2]; /* Two are stored as an array. */
    int date_count;
    int64_t seen_ms; /* Under the second TTL index, if `flagged`. */
    bool flagged;
    int32_t key; /* Under the unique index, or 0. */
    int32_t version;
    int32_t first_version;           /* Tells it from other documents that have had its _id. */
    int64_t kept_until_ms[SEEN + 1]; /* Unless 0: it died of a shortened lifetime, while keepSeconds was set. */
};

struct rule {
    bool paused;
    bool capped;
    bool has_hours; /* The first minute of the day. */
    int32_t keep_s;
    int64_t shortened_ms;
};

struct waiting_row {
    int32_t id;
    int32_t first_version;
    int64_t deadline_ms; /* When it was read. */
    bool deleted;        /* By a client. */
};

struct open_cursor {
    int64_t id; /* 0 if there is none. */
    const char *collection;
    bool computed; /* Its rows stand as they were read. */
    struct waiting_row rows[2 * QUERY_SPAN];
    size_t count;
    size_t next;
};

/* What the histories have met, so that the test fails if one of its cases never arose. */
struct cases_met {
    int64_t range_deletes;
    int64_t refusals;
    int64_t deaths_in_reads;
    int64_t candidates_passed_over; /* They died between a write's search and its lock. */
    int64_t rows_refreshed;         /* Given by a cursor after the deadline that they had when read. */
    int64_t rows_expired;           /* Left out by a cursor, as is the next. */
    int64_t rows_replaced;          /* Another live document has their _id. */
    int64_t commits;
    int64_t late_commits;      /* Refused, because a document that they change has died. */
    int64_t deaths_unseen;     /* By the transaction in which they came. */
    int64_t windows_fetched;   /* Sums over enough documents to be fetched ahead, with dead ones among them. */
    int64_t samples_drawn;     /* By reading fewer documents than were dead. */
    int64_t fetches_spared[6]; /* By each question of model_index_reads.c, with dead documents in its way. */
};

struct model {
    struct served *served;
    struct fixture *f;
    struct cases_met *met;
    uint64_t seed;
    uint64_t first_seed;
    int step;
    int64_t now_ms;
    bool brake;
    bool periodic;
    int32_t lifetimes[INDEX_COUNT];
    struct rule rules[SEEN + 1];
    int64_t latest_ms; /* That the clock has shown. */
    int32_t taken_key; /* By the current step, or 0. */
    bool removes_live; /* The current step is a pass or a purge in periodic mode. */
    bool purges[SEEN + 1];
    struct item items[IDS];
    int32_t versions;
    struct open_cursor cursors[CURSORS];
};

typedef void model_action(struct model *m);
model_action insert_one, insert_bulk, replace_or_delete, refresh_range, modify_first;        /* model_writes.c */
model_action step_clock, toggle_unique_index, change_ttl_index, steer, change_mode, restart; /* model_rules.c */
model_action reap;                                                                           /* model_removal.c */
model_action run_query, open_cursor, continue_cursor, check_reads;                           /* model_reads.c */
model_action read_from_index;                                                                /* model_index_reads.c */
model_action transact;                                                                       /* model_transactions.c */

/* model.c */

extern const char *const index_names[INDEX_COUNT];

int32_t below(struct model *m, int32_t bound);
void expect(const struct model *m, bool condition, const char *what, int32_t id);

int64_t deadline_by(const struct model *m, const struct item *item, int which);
int64_t deadline_of(const struct model *m, const struct item *item);
bool is_due(const struct model *m, const struct item *item);
/* Whether a read at this time, which is now or later, would see it. */
bool is_seen_at(const struct model *m, const struct item *item, int64_t at_ms);
bool key_is_taken(const struct model *m, int32_t key, int32_t own_id);
struct slice encode(struct model *m, int32_t id, const struct item *item);

/* Whether a step was refused for the sake of dead documents that the clock, under the rules of `m`, would show. */
bool is_refusal(struct model *m, bool ok, const struct error *err, bool whatever_the_clock);
/* A hiding limit refuses new deadlines, but only while the clock is behind where it has been. */
bool met_hiding_limit(struct model *m, bool ok, const struct error *err);

/* Lets the documents die whose deadline has passed. */
void note_deaths(struct model *m);
/* Moves the clock to just before the next death, if one is near. Returns that document's _id, or any. */
int32_t approach_a_death(struct model *m);
/* Runs a command while the clock moves with every reading. It leaves m->now_ms at the start, and gives the end. */
MUST_USE bool try_while_time_passes(struct model *m, struct slice command, struct slice *reply, int64_t *end_ms,
                                    struct error *err);

/* model_removal.c: sees what has left the store, and whether it was allowed to under the rules of `m` or `before`. */
void note_removals(struct model *m, const struct model *before);
/* model_writes.c. A plain item has one date and no key. */
struct item random_item(struct model *m, bool plain);
int32_t hot_id(struct model *m);
/* model_reads.c: a client has deleted this document. */
void note_deletion(struct model *m, int32_t id);
