/* bin/ebb/migrate/migration.h: the state of `ebb migrate`, and what its parts do with it.
 *
 * A bulk copy fills the target, and promises nothing. Then a change stream is opened on each side, and each collection
 * is compared. An _id that the comparison finds to differ, or that the source's stream names, is *stale*. Mending it
 * replaces the target's document with the one that the source has now. No event's content is ever applied, so events
 * may repeat, be huge, or be older than the copy. An _id that somebody else writes on the target is *suspect*.
 * Definitions and accounts are not followed by events. Every few seconds a *survey* lists them on both sides, and gives
 * the target those of the source.
 *
 * Invariants:
 *   MIGRATE-1  In a collection that is COMPARED, each document is the same on both sides, or is stale or suspect, or
 *              has an event that is still to be read. So only those need checking at the end.
 *   MIGRATE-2  Nothing expires on the target before the two sides have been found equal. Its TTL indexes are plain ones
 *              until then, which unlike the brake outlasts a restart.
 *   MIGRATE-3  Any step may be cut short and begun again. All that is stored is the marker, which says whose copy the
 *              target is; a new run finds the rest by comparing.
 *   MIGRATE-4  Only collections that the marker lists are ever dropped. */
#pragma once

#include "bin/ebb/migrate/catalog.h"

enum { SECOND_US = 1000 * 1000 };

/* The target is given its rules by collMod, which refuses such a one. */
#define RULE_LACKS_INDEX "waits for its TTL index; on the source, create that or lift the rule"

/* Each key is a document {_id: ...}. A zeroed one is empty, and must not move once it has been added to. */
struct id_set {
    struct arena arena;
    struct key_table table; /* An entry whose value is NULL has been removed. */
    size_t count;
};

enum comparison_state { UNCOMPARED, COMPARING, COMPARED };

/* A namespace that the source has, or had. */
struct collection {
    struct arena arena;
    struct definition definition; /* The source's, at the last survey. */
    bool exists;                  /* On the source. */
    bool is_marked;               /* MIGRATE-4 */
    enum comparison_state state;
    bool was_compared;
    int64_t pass_us;       /* How long its last comparison took. */
    int64_t rest_until_us; /* It is not compared again before this, except at the end. */
    struct id_set stale;
    struct id_set suspects;
};

struct stream {
    struct scan scan;
    struct buffer token; /* Empty before it is first opened. */
};

/* How much of the source's definitions the target is to have. */
enum schema_stage {
    SCHEMA_COPYING,   /* Only unique indexes: a copy made under writes may repeat a key, and fail a later build */
    SCHEMA_FOLLOWING, /* All but expiry */
    SCHEMA_RULES,     /* Also expiryRules, but with the longest TTLs, so that nothing expires before its rule is set */
    SCHEMA_EXPIRING,  /* All */
};

enum phase { PHASE_NONE, PHASE_COPYING, PHASE_COMPARING, PHASE_FOLLOWING, PHASE_FINISHING };

struct migration {
    struct arena arena;   /* For the whole run. */
    struct arena scratch; /* For one round. */
    struct side source, target;
    bool has_accounts;            /* Users and roles are to be moved. */
    struct value run_id;          /* In the marker. */
    struct slice own_accounts;    /* {users, roles}: the ids of those that the target had at first. */
    struct key_table collections; /* From namespaces to struct collection. */
    struct stream source_stream, target_stream;
    struct comparison *comparison; /* NULL, or the one that is under way. */
    int64_t survey_due_us;
    struct slice report; /* An Ebb source's expiryReport, in the round that has read it. */
    bool is_hiding;      /* Whether, by the latest report, the source hides expired documents. */
    bool is_finishing;

    int64_t written_us; /* When the source was last seen to be written, other than by expiry, and where. */
    const struct collection *written;
    struct error refusal; /* Why the target last refused a stale document. */

    struct buffer differences; /* Texts, each with its NUL, about what has been found since the last survey began. */
    int64_t documents_total, documents_copied, documents_compared, changes;
    int64_t lag_ms;
    int64_t shown_us;
    enum phase shown_phase;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name being declared.
#define FOR_EACH_ENTRY(entry, table) for (struct key_entry *entry = (table)->first; entry != NULL; entry = entry->next)
// NOLINTEND(bugprone-macro-parentheses)

static inline struct slice key_of(const struct key_entry *entry) {
    return slice_of(entry->key, entry->key_size);
}

/* collection.c */
void id_set_add(struct id_set *set, struct slice id);
void id_set_remove(struct id_set *set, struct slice id);
bool id_set_has(const struct id_set *set, struct slice id);
void id_set_clear(struct id_set *set);
struct slice id_of(struct arena *arena, struct slice document);
/* Takes as many ids from *next on as suit one command, and gives a filter for them. */
struct value id_filter(struct key_entry **next, struct arena *arena);
struct collection *collection_find(const struct migration *migration, const char *ns); /* Or NULL. */
struct collection *collection_get(struct migration *migration, const char *ns);
/* Whether its changes give events on the source. If not, it is compared again and again. */
bool collection_is_followed(const struct collection *collection);
/* For one that has been dropped, replaced or created on either side. */
void collection_start_over(struct collection *collection);
void collection_note_write(struct migration *migration, const struct collection *collection, int64_t at_us);
struct scan collection_scan(const struct collection *collection, const struct side *side, struct value options,
                            struct arena *arena);
/* Options for a scan in the order of _id, from an id on if that is not empty. */
struct value collection_by_id(struct arena *arena, struct slice from);
void collection_free(struct collection *collection);

/* progress.c. Shows the figures now and then, and at once if `phase` is new. */
void progress_show(struct migration *migration, enum phase phase);
void progress_add_difference(struct migration *migration, const char *format, ...) PRINTF_LIKE(2, 3);

/* check.c: prints what would not carry over, and counts it. Only reads. */
MUST_USE bool check_obstacles(struct migration *migration, size_t *count, struct error *err);
/* Prints the documents that a TTL will never expire. It reads them all. */
MUST_USE bool check_lifetimes(struct migration *migration, struct error *err);

/* marker.c. Fails unless the target is empty, or holds a copy of this source. Only reads. */
MUST_USE bool marker_read(struct migration *migration, bool *is_resuming, struct error *err);
/* Makes the target this run's. */
MUST_USE bool marker_write(struct migration *migration, struct error *err);
/* Whether that side has the marker of this very run. */
MUST_USE bool marker_is_on(struct migration *migration, const struct side *side, bool *out, struct error *err);
/* Fails if another run has taken over. */
MUST_USE bool marker_check(struct migration *migration, struct error *err);
MUST_USE bool marker_add(struct migration *migration, struct collection *collection, struct error *err);
MUST_USE bool marker_remove(struct migration *migration, struct error *err);

/* schema.c: reads the source's definitions; gives them to the target. */
MUST_USE bool schema_read(struct migration *migration, struct error *err);
MUST_USE bool schema_read_report(struct migration *migration, struct error *err); /* Only the `report`. */
MUST_USE bool schema_align(struct migration *migration, enum schema_stage stage, struct error *err);

/* accounts.c */
MUST_USE bool accounts_list_own(struct migration *migration, struct error *err);
/* Prints those of the source's that the target's own stand in for, and those who will not be able to log in. */
MUST_USE bool accounts_check(struct migration *migration, struct error *err);
MUST_USE bool accounts_align(struct migration *migration, struct error *err);
/* Drops the target's staging collections, which a run that was killed may have left. */
MUST_USE bool accounts_unstage(struct migration *migration, struct error *err);

/* copy.c: the bulk copy. It goes on from what the target has. */
MUST_USE bool copy_all(struct migration *migration, struct error *err);

/* follow.c. Reads some events; *is_caught_up tells whether there were no more. */
MUST_USE bool follow_source(struct migration *migration, bool *is_caught_up, struct error *err);
/* Reads all the target's events. */
MUST_USE bool follow_target(struct migration *migration, struct error *err);
void follow_close(struct stream *stream);

/* A count and a checksum of some documents. Their order counts only in a capped collection. */
struct tally {
    int64_t count;
    uint64_t hash;
};

/* mend.c. A missing filter matches every document. */
void tally_add(struct tally *tally, struct slice document, enum collection_kind kind);
bool tally_equal(struct tally a, struct tally b);
MUST_USE bool tally_target(struct migration *migration, const struct collection *collection, struct value filter,
                           struct tally *out, struct error *err);
/* Replaces the target's documents that match with the source's, and tallies them. Those that the target refuses go
 * into `refused`; if that is NULL they are an error. */
MUST_USE bool mend_matching(struct migration *migration, const struct collection *collection, struct value filter,
                            struct id_set *refused, struct tally *written, struct error *err);
/* Mends all that is stale. What the target refuses stays so. */
MUST_USE bool mend_stale(struct migration *migration, struct error *err);
/* Adds a difference for each stale document, and each suspect one that differs. */
MUST_USE bool mend_list_differences(struct migration *migration, struct error *err);

/* compare.c: goes on with the comparisons that are due, for a short while. */
MUST_USE bool compare_step(struct migration *migration, struct error *err);
/* After an error: the comparison will go on from where it is, with new cursors. */
void compare_pause(struct migration *migration);
void compare_end(struct migration *migration);

/* capped.c and series.c: each compares a whole collection and mends it. */
MUST_USE bool capped_align(struct migration *migration, struct collection *collection, struct error *err);
MUST_USE bool series_align(struct migration *migration, struct collection *collection, struct error *err);

/* rounds.c: all from the bulk copy on. Returns true only if the sides were equal and expiry has been switched on. */
MUST_USE bool rounds_run(struct migration *migration, struct error *err);
